package conformance

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// idPrefix marks a run's messages, in the endpoint's log and in the recipient's mailbox.
const idPrefix = "anpctl-check"

func newID() string { return catalog.NewID(idPrefix) }

// edit changes a request's text.
type edit func([]byte) []byte

// set puts JSON text at a pointer, in place of whatever is there.
func set(pointer, value string) edit {
	return func(text []byte) []byte {
		root, _ := wire.Parse(text)
		return replace(root, strings.Split(pointer, "/")[1:], []byte(value))
	}
}

func setText(pointer, text string) edit { return set(pointer, string(wire.Quote(text))) }

func drop(pointer string) edit { return set(pointer, "") }

// replacing rewrites every match of a regular expression.
func replacing(pattern, with string) edit {
	matches := regexp.MustCompile(pattern)
	return func(text []byte) []byte { return matches.ReplaceAll(text, []byte(with)) }
}

func replace(parent wire.Value, path []string, value []byte) []byte {
	if len(path) > 1 {
		value = replace(parent.Get(path[0]), path[1:], value)
	} else if len(value) == 0 {
		value = nil
	}
	return parent.Edit(wire.Set(path[0], value))
}

func apply(text []byte, edits ...edit) []byte {
	for _, change := range edits {
		text = change(text)
	}
	return text
}

// build cannot fail on the drafts of this package, whose text is all its own or a parsed DID.
func build(d catalog.Draft, edits ...edit) []byte {
	text, _ := catalog.Build(d)
	return apply(text, edits...)
}

func (s *session) capabilitiesCall(edits ...edit) []byte {
	d := catalog.Draft{Method: "anp.get_capabilities", ID: newID()}
	if s.namesSender {
		d.Sender = s.Client.Identity().DID
	}
	return build(d, edits...)
}

// unknownIdentity returns an identity that nobody knows. It claims the endpoint's own domain, so that the
// endpoint has no other host to ask about it.
func (s *session) unknownIdentity() (*keys.Identity, error) {
	spec := keys.Spec{Name: "nobody", Domain: "anpctl-check.invalid", Path: "user:" + idPrefix}
	for _, text := range []string{s.To, s.offered("service_did").Text()} {
		if did, err := keys.ParseDID(text); err == nil && did.Host() != "" {
			spec.Domain = did.Host()
		}
	}
	return keys.NewIdentity(spec)
}

// proof holds the choices that go into an origin proof, so that a probe can make one of them
// wrongly and all else right. Package sign would refuse.
type proof struct {
	key              sign.Signer
	keyID, nonce     string
	created, expires time.Time
	label            string
	components       []string
	keyIDFirst       bool
	digest           func(signedObject []byte) string
	targetURI        func(kind, did string) string
	signed           func(base, signedObject []byte) []byte
}

func newProof(signer *keys.Identity) *proof {
	now := time.Now()
	return &proof{
		key: signer.Key, keyID: signer.KeyID, nonce: rand.Text(), created: now, expires: now.Add(sign.Lifetime),
		label: sign.Label, components: sign.OriginComponentNames(), digest: sign.ContentDigest,
		targetURI: sign.TargetURI,
		signed:    func(base, _ []byte) []byte { return base },
	}
}

// attach is the edit that signs a request, whatever it lacks.
func (p *proof) attach(request []byte) []byte {
	e, _ := wire.ParseEnvelope(request)
	object, _ := sign.RequestObject(e.Method.Raw(), e.Meta.Raw(), e.Body.Raw()) // parsed, so it has a canonical form
	digest := p.digest(object)
	params := []string{
		fmt.Sprintf("created=%d", p.created.Unix()), fmt.Sprintf("expires=%d", p.expires.Unix()),
		fmt.Sprintf("nonce=%q", p.nonce), fmt.Sprintf("keyid=%q", p.keyID),
	}
	if p.keyIDFirst {
		slices.Reverse(params)
	}
	input := `("` + strings.Join(p.components, `" "`) + `");` + strings.Join(params, ";")
	covered := slices.DeleteFunc(sign.OriginComponents(e.Method.Text(), p.targetURI(e.Target()), digest),
		func(c sign.Component) bool { return !slices.Contains(p.components, c.Name) })
	signature, _ := p.key.Sign(p.signed(sign.Base(covered, input), object)) // only a key-agreement key cannot sign
	originProof := wire.NewObject(
		wire.SetText("contentDigest", digest),
		wire.SetText("signatureInput", p.label+"="+input),
		wire.SetText("signature", byteSequence(p.label, signature)),
	)
	auth := wire.NewObject(wire.SetText("scheme", sign.Scheme), wire.Set("origin_proof", originProof))
	return e.WithParams(wire.Set("auth", auth))
}

func byteSequence(label string, value []byte) string {
	return label + "=:" + base64.StdEncoding.EncodeToString(value) + ":"
}

// signed returns a request with a good, fresh proof.
func (s *session) signed(request []byte, edits ...edit) []byte {
	return newProof(s.Client.Identity()).attach(apply(request, edits...))
}
