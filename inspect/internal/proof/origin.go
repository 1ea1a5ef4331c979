package proof

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// originCheck is the state of P1 A.6 on one message.
type originCheck struct {
	signature
	fields *form.OriginFields
	// request is what was signed: the message itself or, for a push, the request rebuilt from it.
	request   *wire.Envelope
	push      *rebuiltPush
	canonical []byte // of the Signed Request Object; nil if its parts are missing
	sum       [sha256.Size]byte
	targetURI string // "" if there is no target

	// How each step came out, and what the signer is known to have hashed and signed.
	content, signed, authority, timing report.Verdict
	hashedBytes, signedBytes           []byte
}

func (m *subject) prepareOrigin() *originCheck {
	if !m.Auth.Get("origin_proof").Exists() {
		return nil
	}
	m.LintOriginProof()
	c := &originCheck{fields: m.OriginFields, request: &m.Envelope}
	c.subject, c.bytes = m, c.fields.Signature
	if !m.hasSignedParts() {
		c.content = invalid
	} else {
		if catalog.IsPush(m.Summary.Method) {
			c.push = m.rebuildPush(c.fields)
		}
		if c.push != nil {
			c.request, c.canonical = &c.push.request, c.push.canonical
		} else {
			// Parse has accepted the parts
			c.canonical, _ = sign.RequestObject(m.Method.Raw(), m.Meta.Raw(), m.Body.Raw())
		}
		c.sum = sha256.Sum256(c.canonical)
		c.targetURI = m.findTargetURI(c.request)
	}
	if input := c.fields.Input; input != nil {
		if c.keyID = input.KeyID; input.Created != nil {
			c.created = time.Unix(*input.Created, 0)
		}
		components, known := input.Select(sign.OriginComponents(c.request.Method.Text(), c.targetURI,
			c.fields.DigestField))
		if known && c.targetURI != "" && c.fields.DigestField != "" {
			c.message = sign.Base(components, input.Params)
		}
	}
	return c
}

var ruleRequest = rules.Error("proof.request", "P1 A.3, A.4", 1003,
	"A signed request has a method, meta, body and target.",
	"The digest covers the first three, and @target-uri is made from a target whose kind is agent, "+
		"group or service.").
	Fix("add what is missing, and sign again").
	Made(rules.Request.Change(rules.Unsigned, `"target":\{.*?\},`, ""))

func (m *subject) hasSignedParts() bool {
	whole := true
	for part := range m.BadSignedParts() {
		m.Report(ruleRequest, part, "%s is %s, so there is no Signed Request Object to check",
			part.Pointer(), part.Kind())
		whole = false
	}
	return whole
}

func (m *subject) findTargetURI(request *wire.Envelope) string {
	if _, needs := request.BadTarget(); needs == wire.Missing {
		return sign.TargetURI(request.Target())
	}
	at, _ := m.BadTarget()
	if m.Summary.Method == "group.incoming" {
		at = m.Body.Get("group_did")
	}
	m.Report(ruleRequest, at, "%s is %s, so there is no @target-uri to check", at.Pointer(), check.Describe(at)).
		Code = 1014
	return ""
}

func (c *originCheck) conclude() report.Proof {
	fields := c.fields
	proof := report.Proof{Kind: report.OriginProof, Pointer: "/params/auth/origin_proof",
		Verdict: verified, Signer: c.signer(), KeyID: c.keyID}
	copy(proof.Digest[:], fields.Digest)
	proof.Delivered = c.push != nil
	proof.InputStart, proof.InputEnd = fields.InputAt.Span()
	if fields.Malformed || c.targetURI == "" {
		proof.Verdict = invalid
	}

	if c.keyID != "" {
		c.authority = c.judgeSender()
		c.authority.Worsen(c.judgeKey(fields.InputAt, keyRole{authentication, "P1 A.7", c.ProofCode(), c.push != nil}))
		c.authority.Worsen(c.judgeDevice())
	}
	c.judgeBytes()
	c.judgeAlgorithm()
	for _, part := range [...]wire.Value{c.Meta, c.Body, c.Auth.Get("origin_context")} {
		if c.CheckIntegers(part) != verified {
			c.content.Worsen(unconfirmed)
		}
	}
	for _, part := range [...]report.Verdict{c.authority, c.content, c.signed} {
		proof.Verdict.Worsen(part)
	}
	if c.authority != verified || c.content != verified || c.signed != verified {
		proof.Verdict.Worsen(unconfirmed) // a step that did not run has not passed
	}
	proof.Authentic = proof.Verdict == verified

	if input := fields.Input; input != nil && input.Created != nil {
		proof.Nonce = input.Nonce
		proof.Created, proof.Expires = input.Window()
		c.timing = c.judgeTime(input, fields.InputAt, c.push != nil)
		proof.Verdict.Worsen(c.timing)
	}
	if c.options.Explain {
		proof.Steps = c.steps(&proof)
	}
	return proof
}

var ruleAlgorithm = rules.Error("proof.algorithm", "RFC 9421 §3.2", 2005,
	"An alg parameter names the algorithm of the key.",
	"That is ed25519, ecdsa-p256-sha256 or, for secp256k1, which has no registered name, "+
		"ecdsa-secp256k1-sha256 or ecdsa-k256-sha256.").
	Fix("leave alg out, as the official SDKs do, and sign again").
	Made(rules.Request.Change(rules.Input, ";nonce", `;alg="rsa-pss-sha512"$0`))

func (c *originCheck) judgeAlgorithm() {
	if c.key == nil {
		return
	}
	if err := c.fields.Input.CheckAlgorithm(c.key); err != nil {
		c.Report(ruleAlgorithm, c.fields.InputAt, "%s", err).Narrow("alg").Code = c.ProofCode()
		c.signed = invalid
	}
}

func (c *originCheck) judgeSender() report.Verdict {
	signer, sender := c.signer(), c.Meta.Get("sender_did")
	if signer == "" || sender.Is(signer) || c.Meta.Kind() != wire.Object {
		return verified
	}
	c.Report(lint.RuleProofSigner, sender, "sender_did is %s, but the key belongs to %s",
		check.Describe(sender), check.ClipDID(signer)).
		Name("signer-mismatch").Code = c.MismatchCode()
	return invalid
}

func (c *originCheck) judgeDevice() report.Verdict {
	device := c.Meta.Get("sender_device_id")
	if device.Kind() != wire.String || c.document == nil {
		return verified
	}
	if c.deviceSigningWith(c.document, device, c.keyID, 1016) != nil {
		return verified
	}
	if c.push != nil && !slices.ContainsFunc(c.document.Devices, func(d keys.Device) bool { return device.Is(d.ID) }) {
		return unproven // the device may have been retired since
	}
	return invalid
}

var ruleDevice = rules.Error("proof.device", "P1 1.2 A.6", 1016,
	"A proof that names a device is made with that device's signing key.",
	"The device must be in the signer's deviceManifest, and the proof's key must be its signing_key_id.").
	Fix("sign with the device's own key, or publish the device in the DID document").
	Made(rules.Request.Change(rules.Unsigned, `"target"`, `"sender_device_id":"unlisted",$0`))

func (m *subject) deviceSigningWith(document *keys.Document, id wire.Value, keyID string, code int) *keys.Device {
	i := slices.IndexFunc(document.Devices, func(d keys.Device) bool { return id.Is(d.ID) })
	switch {
	case i < 0:
		m.Report(ruleDevice, id, "the signer's deviceManifest has no device %s", check.Describe(id)).Code = code
	case document.Devices[i].SigningKeyID != keyID:
		m.Report(ruleDevice, id, "the device %s signs with %s, and this proof names another key",
			check.Describe(id), check.ClipDID(document.Devices[i].SigningKeyID)).Code = code
	default:
		return &document.Devices[i]
	}
	return nil
}

var ruleSignature = rules.Error("proof.signature", "P1 A.5", 2005,
	"The named key signed the RFC 9421 signature base.",
	"The base is rebuilt with the digest as carried, so this is judged apart from the digest. "+
		"If it fails, anpctl tries the ways in which signers get a base wrong.").
	Fix("compare what the signer signed with `anpctl canon --base`, or give it to `anpctl verify --against`").
	Made(rules.Request.Change(rules.Signed, "direct.send", "POST"))

func (c *originCheck) judgeBytes() {
	fields := c.fields
	digest := diagnose.Result{Found: true, Bytes: c.canonical}
	digestFails := c.digestFails()
	if digestFails {
		digest = c.search.Digest(c.signer(), c.request, [sha256.Size]byte(fields.Digest))
		c.hashedBytes = digest.Bytes
	}

	var signed diagnose.Result
	if c.fails() {
		signed = c.diagnoseSignature(digest.Bytes)
		c.signedBytes = signed.Bytes
	}

	switch {
	case digestFails && c.push != nil && !c.push.exact &&
		(!digest.Found || slices.Equal(digest.Causes, []string{"member-added"})):
		c.content = c.reportUnconfirmed(digest)
	case digestFails:
		c.content = invalid
		c.reportDigest(digest, c.valid || signed.Found)
	case c.canonical == nil || fields.Digest == nil:
	case c.push != nil:
		c.content = c.push.reportUncovered()
	default:
		c.content = verified
	}

	switch {
	case c.valid:
		c.signed = verified
	case c.checkable():
		if c.key != nil || len(signed.Causes) > 0 {
			c.signed = invalid
		}
		c.reportSignature(ruleSignature, fields.SignatureAt, signed).Code = c.ProofCode()
	}
}

func (c *originCheck) digestFails() bool {
	return c.canonical != nil && c.fields.Digest != nil && !bytes.Equal(c.fields.Digest, c.sum[:])
}

func (c *originCheck) diagnoseSignature(digested []byte) diagnose.Result {
	if digested == nil {
		digested = c.canonical
	}
	kind, did := c.request.Target()
	return c.search.Signature(&diagnose.Origin{
		Signed: c.suspects(), Method: c.request.Method.Text(), TargetKind: kind, TargetDID: did,
		ContentDigest: c.fields.DigestField, SignatureInput: c.fields.InputField, Input: *c.fields.Input,
		Digested: digested, URL: c.calledURL(),
	})
}

var ruleDigest = rules.Error("proof.digest", "P1 A.3", 2005,
	"contentDigest is the SHA-256 of the RFC 8785 form of {method, meta, body}.",
	"The digest is recomputed from the message. "+
		"If it differs, anpctl hashes the message as common libraries would, to find out which one the signer used.").
	Fix("compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`").
	DespiteLint().
	Made(rules.Request.Change(rules.Sent, "pay 100", "pay 900"))

func (c *originCheck) reportDigest(result diagnose.Result, digestWasSigned bool) {
	at, message := c.fields.DigestAt, "the digest does not match the message"
	switch {
	case result.Added.Exists():
		at, message = c.received(result.Added), safetext.Quote(result.Added.Name())+" was added after signing"
	case result.Found && (strings.HasPrefix(result.Causes[0], "json-") || result.Causes[0] == "unicode-normalized"):
		message = "the digest was not taken over RFC 8785 bytes"
	case result.Found:
		message = "the digest was not taken over {method, meta, body}"
	case digestWasSigned && !result.CutShort:
		result.Causes = []string{"content-changed"}
	}
	f := c.Report(ruleDigest, at, "%s", message).Explain(result)
	f.Code = c.ProofCode()
	if !result.Added.Exists() {
		f.Expected = sign.ContentDigest(c.canonical)
	}
}

// Cover returns the canonical JSON and the signature base of a message, as far as it has them.
func Cover(message []byte) (canonical, base []byte, _ []report.Finding) {
	m := &subject{Message: form.Parse(message), ctx: context.Background()}
	switch m.Summary.Kind {
	case report.Unreadable:
	case report.Request, report.Notification:
		if origin := m.prepareOrigin(); origin != nil {
			canonical, base = origin.canonical, origin.message
		} else if m.hasSignedParts() {
			// Parse has accepted the parts
			canonical, _ = sign.RequestObject(m.Method.Raw(), m.Meta.Raw(), m.Body.Raw())
			m.Report(lint.RuleProofMissing, m.Auth.Get("origin_proof"),
				"a signature base contains the proof's parameters, and this message has no proof")
		}
	case report.Result, report.ErrorResponse:
		m.Report(ruleRequest, m.Root, "this is a response, and no proof covers a whole response").
			Fix = "take the signed object out, for example with jq"
	default:
		canonical, _ = wire.Canonical(m.Root.Edit(wire.Drop("proof"))) // as above
		m.Report(ruleRequest, m.Root, "this is no request, so it has no signature base").
			Fix = "`anpctl verify --explain` shows the hashes that an object proof signs"
	}
	return canonical, base, m.Finish("").Findings
}
