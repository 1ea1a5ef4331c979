package inspect

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// originCheck is the state of P1 A.6 on one message.
type originCheck struct {
	signature
	fields *originFields
	// request is what was signed: the message itself or, for a push, the request rebuilt from it.
	request   *wire.Envelope
	push      *rebuiltPush
	canonical []byte // of the Signed Request Object; nil if its parts are missing
	sum       [sha256.Size]byte
	targetURI string // "" if there is no target

	// How each step came out, and what the signer is known to have hashed and signed.
	content, signed, authority, timing Verdict
	hashedBytes, signedBytes           []byte
}

// prepareOrigin does what needs no key. It returns nil if there is no origin proof.
func (j *job) prepareOrigin() *originCheck {
	if !j.Auth.Get("origin_proof").Exists() {
		return nil
	}
	j.lintOriginProof()
	c := &originCheck{fields: j.originFields, request: &j.Envelope}
	c.bytes = c.fields.signature
	if !j.hasSignedParts() {
		c.content = Invalid
	} else {
		if catalog.IsPush(j.summary.Method) {
			c.push = j.rebuildPush(c.fields)
		}
		if c.push != nil {
			c.request, c.canonical = &c.push.request, c.push.canonical
		} else {
			c.canonical, _ = sign.RequestObject(j.Method.Raw(), j.Meta.Raw(), j.Body.Raw()) // Parse has accepted the parts
		}
		c.sum = sha256.Sum256(c.canonical)
		c.targetURI = j.targetURI(c.request)
	}
	if input := c.fields.input; input != nil {
		c.keyID = input.KeyID
		components, known := input.Select(sign.OriginComponents(c.request.Method.Text(), c.targetURI, c.fields.digestField))
		if known && c.targetURI != "" && c.fields.digestField != "" {
			c.message = sign.Base(components, input.Params)
		}
	}
	return c
}

func (j *job) hasSignedParts() bool {
	whole := true
	for _, part := range [...]struct {
		value wire.Value
		kind  wire.Kind
	}{{j.Method, wire.String}, {j.Meta, wire.Object}, {j.Body, wire.Object}} {
		if part.value.Kind() != part.kind {
			j.report(ruleProofRequest, part.value, "%s is %s, so there is no Signed Request Object to check", part.value.Pointer(), part.value.Kind())
			whole = false
		}
	}
	return whole
}

// targetURI returns the request's @target-uri, or reports why it has none.
func (j *job) targetURI(request *wire.Envelope) string {
	kind, did := request.Target()
	at := j.Meta.Get("target")
	switch {
	case did != "" && (kind == "agent" || kind == "group" || kind == "service"):
		return sign.TargetURI(kind, did)
	case j.summary.Method == "group.incoming":
		at = j.Body.Get("group_did")
	case at.Kind() == wire.Object && did == "":
		at = at.Get("did")
	case at.Kind() == wire.Object:
		at = at.Get("kind")
	}
	j.report(ruleProofRequest, at, "%s is %s, so there is no @target-uri to check", at.Pointer(), describeValue(at)).Code = 1014
	return ""
}

func (j *job) concludeOrigin(c *originCheck) Proof {
	fields, codes := c.fields, j.originCodes()
	proof := Proof{Kind: OriginProof, Pointer: "/params/auth/origin_proof", Verdict: Verified, Signer: c.signer(), KeyID: c.keyID}
	copy(proof.Digest[:], fields.digest)
	proof.delivered = c.push != nil
	proof.inputStart, proof.inputEnd = fields.inputAt.Span()
	if fields.malformed || c.targetURI == "" {
		proof.Verdict = Invalid
	}

	if c.keyID != "" {
		c.authority = j.judgeSender(c)
		c.authority.worsen(j.judgeKey(&c.signature, fields.inputAt, keyRole{authentication, "P1 A.7", codes.invalid, c.push != nil}))
		c.authority.worsen(j.judgeDevice(c))
	}
	j.judgeBytes(c)
	j.judgeAlgorithm(c)
	for _, part := range [...]wire.Value{j.Meta, j.Body, j.Auth.Get("origin_context")} {
		if j.checkIntegers(part) != Verified {
			c.content.worsen(Unconfirmed)
		}
	}
	for _, part := range [...]Verdict{c.authority, c.content, c.signed} {
		proof.Verdict.worsen(part)
	}
	if c.authority != Verified || c.content != Verified || c.signed != Verified {
		proof.Verdict.worsen(Unconfirmed) // a step that did not run has not passed
	}
	proof.Authentic = proof.Verdict == Verified

	if input := fields.input; input != nil && input.Created != nil {
		proof.Nonce = input.Nonce
		proof.Created, proof.Expires = input.Window()
		c.timing = j.judgeTime(input, fields.inputAt, c.push != nil)
		proof.Verdict.worsen(c.timing)
	}
	if j.options.Explain {
		proof.Steps = j.originSteps(c, &proof)
	}
	return proof
}

func (j *job) judgeAlgorithm(c *originCheck) {
	if c.key == nil {
		return
	}
	if err := c.fields.input.CheckAlgorithm(c.key); err != nil {
		j.report(ruleProofAlgorithm, c.fields.inputAt, "%s", err).narrow(c.fields.inputAt, "alg").Code = j.originCodes().invalid
		c.signed = Invalid
	}
}

func (j *job) judgeSender(c *originCheck) Verdict {
	signer, sender := c.signer(), j.Meta.Get("sender_did")
	if signer == "" || sender.Is(signer) || j.Meta.Kind() != wire.Object {
		return Verified
	}
	j.report(ruleProofSigner, sender, "sender_did is %s, but the key belongs to %s", describeValue(sender), clipDID(signer)).
		name("signer-mismatch").Code = j.originCodes().mismatch
	return Invalid
}

// judgeDevice holds a proof to the signing key of the device that it claims to come from.
func (j *job) judgeDevice(c *originCheck) Verdict {
	device := j.Meta.Get("sender_device_id")
	if device.Kind() != wire.String || c.document == nil {
		return Verified
	}
	if j.deviceSigningWith(c.document, device, c.keyID, 1016) != nil {
		return Verified
	}
	if c.push != nil && !slices.ContainsFunc(c.document.Devices, func(d keys.Device) bool { return device.Is(d.ID) }) {
		return Unproven // the device may have been retired since
	}
	return Invalid
}

// deviceSigningWith returns the device with the given id if keyID is its signing key, and otherwise reports.
func (j *job) deviceSigningWith(document *keys.Document, id wire.Value, keyID string, code int) *keys.Device {
	i := slices.IndexFunc(document.Devices, func(d keys.Device) bool { return id.Is(d.ID) })
	switch {
	case i < 0:
		j.report(ruleProofDevice, id, "the signer's deviceManifest has no device %s", describeValue(id)).Code = code
	case document.Devices[i].SigningKeyID != keyID:
		j.report(ruleProofDevice, id, "the device %s signs with %s, and this proof names another key", describeValue(id), clipDID(document.Devices[i].SigningKeyID)).Code = code
	default:
		return &document.Devices[i]
	}
	return nil
}

// judgeBytes judges the digest and the signature, separately, and looks for the cause where one fails.
func (j *job) judgeBytes(c *originCheck) {
	fields := c.fields
	digest := diagnose.Result{Found: true, Bytes: c.canonical}
	digestFails := c.canonical != nil && fields.digest != nil && !bytes.Equal(fields.digest, c.sum[:])
	if digestFails {
		digest = j.memory.Digest(c.signer(), c.request, [sha256.Size]byte(fields.digest))
		c.hashedBytes = digest.Bytes
	}

	var signed diagnose.Result
	if !c.holds && c.checkable() && !j.cancelled() {
		signed = j.diagnoseSignature(c, digest.Bytes)
		c.signedBytes = signed.Bytes
	}

	switch {
	case digestFails && c.push != nil && !c.push.exact && (!digest.Found || slices.Equal(digest.Causes, []string{"member-added"})):
		c.content = j.reportUnconfirmed(c, digest)
	case digestFails:
		c.content = Invalid
		j.reportDigest(c, digest, c.holds || signed.Found)
	case c.canonical == nil || fields.digest == nil:
	case c.push != nil:
		c.content = j.reportUncovered(c.push)
	default:
		c.content = Verified
	}

	switch {
	case c.holds:
		c.signed = Verified
	case c.checkable():
		if c.key != nil || len(signed.Causes) > 0 {
			c.signed = Invalid
		}
		j.reportSignature(ruleProofSignature, &c.signature, fields.signatureAt, signed).Code = j.originCodes().invalid
	}
}

func (j *job) diagnoseSignature(c *originCheck, digested []byte) diagnose.Result {
	if digested == nil {
		digested = c.canonical
	}
	kind, did := c.request.Target()
	return j.memory.Signature(&diagnose.Origin{
		Signed: c.suspects(), Method: c.request.Method.Text(), TargetKind: kind, TargetDID: did,
		ContentDigest: c.fields.digestField, SignatureInput: c.fields.inputField, Input: *c.fields.input, Digested: digested,
	})
}

func (j *job) reportDigest(c *originCheck, result diagnose.Result, digestWasSigned bool) {
	at, message := c.fields.digestAt, "the digest does not match the message"
	switch {
	case result.Added.Exists():
		at, message = j.received(c, result.Added), safetext.Quote(result.Added.Name())+" was added after signing"
	case result.Found && (strings.HasPrefix(result.Causes[0], "json-") || result.Causes[0] == "unicode-normalized"):
		message = "the digest was not taken over RFC 8785 bytes"
	case result.Found:
		message = "the digest was not taken over {method, meta, body}"
	case digestWasSigned && !result.CutShort:
		result.Causes = []string{"content-changed"}
	}
	f := j.report(ruleProofDigest, at, "%s", message).explain(result)
	f.Code = j.originCodes().invalid
	if !result.Added.Exists() {
		f.Expected = sign.ContentDigest(c.canonical)
	}
}
