package sign

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Scheme is the value of auth.scheme beside an origin proof (P1 A.1).
const Scheme = "anp-rfc9421-origin-proof-v1"

// OriginComponentNames returns the components that an origin proof covers (P1 A.2).
func OriginComponentNames() []string { return []string{"@method", "@target-uri", "content-digest"} }

// OriginComponents returns the lines of an origin proof's signature base (P1 A.4).
func OriginComponents(method, targetURI, contentDigest string) []Component {
	return []Component{{"@method", method}, {"@target-uri", targetURI}, {"content-digest", contentDigest}}
}

// TargetURI returns the value of @target-uri for a meta.target (P1 A.4).
func TargetURI(kind, did string) string {
	return "anp://" + kind + "/" + strings.ReplaceAll(url.QueryEscape(did), "+", "%20")
}

// RequestObject returns the canonical Signed Request Object (P1 A.3) from the JSON text of its parts.
func RequestObject(method, meta, body []byte) ([]byte, error) {
	method, methodErr := wire.CanonicalPart(method)
	meta, metaErr := wire.CanonicalPart(meta)
	body, bodyErr := wire.CanonicalPart(body)
	return CanonicalRequestObject(method, meta, body), cmp.Or(methodErr, metaErr, bodyErr)
}

// CanonicalRequestObject is [RequestObject] for parts that are canonical already.
func CanonicalRequestObject(method, meta, body []byte) []byte {
	return wire.NewObject(wire.Set("body", body), wire.Set("meta", meta), wire.Set("method", method))
}

// Request returns the envelope on one line with a new origin proof, in place of any that it had.
// A missing meta.sender_did is filled in from the key id; another sender is an error.
func Request(envelope []byte, key Signer, p Params) ([]byte, error) {
	e, err := parseRequest(envelope)
	if err != nil {
		return nil, err
	}
	meta := e.Meta.Raw()
	signer, _, _ := strings.Cut(p.KeyID, "#")
	switch sender := e.Meta.Get("sender_did"); {
	case !sender.Exists():
		meta = e.Meta.Edit(wire.SetText("sender_did", signer))
	case !sender.Is(signer):
		return nil, sender.Refuse(fmt.Sprintf("sender_did is %s, but the key belongs to %s",
			safetext.Clip(string(sender.Raw()), 200), signer),
			"sign as that sender, or remove sender_did to have it filled in")
	}
	if err := cmp.Or(refuseRounding(e.Meta), refuseRounding(e.Body)); err != nil {
		return nil, err
	}
	object, err := RequestObject(e.Method.Raw(), meta, e.Body.Raw())
	if err != nil {
		return nil, err
	}
	digest := ContentDigest(object)
	input, signature, err := signComponents(OriginComponents(e.Method.Text(), TargetURI(e.Target()), digest), key, p)
	if err != nil {
		return nil, err
	}
	proof := wire.NewObject(wire.SetText("contentDigest", digest), wire.SetText("signatureInput", input),
		wire.SetText("signature", signature))
	auth := e.Auth.Edit(wire.SetText("scheme", Scheme), wire.Set("origin_proof", proof))
	return finish(e.Root, e.WithParams(wire.Set("meta", meta), wire.Set("auth", auth)))
}

// VerifyRequest checks a request's digest, and that key made its signature. It does not look at the
// time, the nonce or whose key it is. A mismatch is [ErrDigest], [ErrAlgorithm] or [ErrSignature].
func VerifyRequest(envelope []byte, key Verifier) error {
	e, err := parseRequest(envelope)
	if err != nil {
		return err
	}
	proof := e.Auth.Get("origin_proof")
	digestField := proof.Get("contentDigest").Text()
	algorithm, digest, digestErr := ParseBytes(digestField)
	input, inputErr := ParseInput(proof.Get("signatureInput").Text())
	label, signature, signatureErr := ParseBytes(proof.Get("signature").Text())
	object, objectErr := RequestObject(e.Method.Raw(), e.Meta.Raw(), e.Body.Raw())
	if err := errors.Join(digestErr, inputErr, signatureErr, objectErr); err != nil {
		return fmt.Errorf("malformed origin proof: %w", err)
	}
	sum, algErr := sha256.Sum256(object), input.CheckAlgorithm(key)
	switch {
	case algorithm != "sha-256" || label != Label || input.Label != Label ||
		!slices.Equal(input.Components, OriginComponentNames()):
		return errors.New("the origin proof departs from P1 A.2")
	case !bytes.Equal(digest, sum[:]):
		return ErrDigest
	case algErr != nil:
		return algErr
	case !key.Verify(Base(OriginComponents(e.Method.Text(), TargetURI(e.Target()), digestField), input.Params),
		signature):
		return ErrSignature
	}
	return cmp.Or(checkRounding(e.Meta), checkRounding(e.Body))
}

// parseRequest checks what a signature base needs of an envelope, and nothing more.
func parseRequest(envelope []byte) (wire.Envelope, error) {
	e, err := wire.ParseEnvelope(envelope)
	if err != nil {
		return e, err
	}
	if !e.IsCall() {
		return e, e.Root.Refuse("this is not a JSON-RPC request, so it takes no origin proof",
			"an object takes an object proof, which `anpctl sign --object` makes")
	}
	if catalog.IsPush(e.Method.Text()) {
		return e, e.Method.Refuse("a push has no proof of its own: it carries that of the request which it delivers",
			"sign that request, and copy its auth")
	}
	refuse := func(part wire.Value, kind wire.Kind) error {
		message := fmt.Sprintf("%s is %s, and an origin proof needs %s there", part.Pointer(), part.Kind(), kind)
		return part.Refuse(message, "a proof covers method, meta and body, and names meta.target")
	}
	for part, kind := range e.BadSignedParts() {
		if part != e.Method && e.Params.Kind() != wire.Object {
			part = e.Params
		}
		return e, refuse(part, kind)
	}
	switch part, kind := e.BadTarget(); {
	case kind != wire.Missing && part.Kind() != kind:
		return e, refuse(part, kind)
	case part.Name() == "kind":
		return e, part.Refuse("the target's kind is "+safetext.Quote(part.Text()), "use agent, group or service")
	case part.Name() == "did":
		return e, part.Refuse("the target's did is empty", "give the recipient's DID")
	case strings.ContainsAny(e.Method.Text(), "\r\n"):
		return e, e.Method.Refuse("the method has a line break, which a signature base cannot", "remove it")
	}
	return e, nil
}

// refuseRounding keeps a signature from covering another number than the one that is sent.
func refuseRounding(v wire.Value) error {
	for number := range v.RoundedIntegers() {
		canonical, _ := wire.Canonical(number.Raw())
		return number.Refuse(fmt.Sprintf("the integer %s would be signed as %s",
			safetext.Clip(string(number.Raw()), 40), canonical),
			"write it as a decimal string, as P1 §7.3 requires")
	}
	return nil
}

// checkRounding keeps a good signature from vouching for digits that it does not cover.
func checkRounding(v wire.Value) error {
	for number := range v.RoundedIntegers() {
		return fmt.Errorf("%w: the integer %s is covered only as a double",
			ErrDigest, safetext.Clip(string(number.Raw()), 40))
	}
	return nil
}

// finish puts a signed text on one line, and refuses one that its proof took past a limit.
func finish(original wire.Value, signed []byte) ([]byte, error) {
	if original.HasWhitespace() {
		signed = wire.Compact(signed)
	}
	const valuesInProof = 16
	if len(signed) > wire.MaxBytes || original.Count() > wire.MaxValues-valuesInProof {
		if _, err := wire.Parse(signed); err != nil {
			return nil, fmt.Errorf("with its proof, %w", err)
		}
	}
	return signed, nil
}
