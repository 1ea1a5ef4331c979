package lint

import (
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

var (
	authShape     = membersNamed("scheme", "origin_proof")
	pushAuthShape = membersNamed(form.AuthMembers...)
	contextShape  = membersNamed(form.ContextMembers...)
)

func (l callLinter) needsProof() bool {
	return l.row != nil && !l.unsigned &&
		(l.row.Proof == catalog.ProofRequired || l.row.Proof == catalog.ProofCopiedRequired)
}

// RuleProofMissing is shared with proof.
var RuleProofMissing = rules.Error("proof.missing", "P1 §6.1", 2005,
	"A method that requires an origin proof has one.",
	"Without it, sender_did is only a claim.").
	Fix("pipe the message through `anpctl sign`").
	Example(rules.Send, "auth", "")

func (l callLinter) authMissing() {
	auth, f := l.need(RuleProofMissing, l.params, paramsShape, "auth")
	if f.Code = l.ProofCode(); !auth.Exists() {
		f.Message = l.row.Name + " needs an origin proof, and has none"
		f.Fix = "sign it with `anpctl sign`, or lint it with --unsigned"
	}
	l.blame(l.params.Get("auth"))
}

var ruleAuthForbidden = rules.Error("auth.forbidden", "P5 §3.8", 1013,
	"Direct E2EE calls and group notices have no auth.",
	"The session's encryption authenticates the sender. "+
		"A signature would also let the recipient prove to others who wrote the message.").
	Fix("leave auth out").
	Example(rules.Encrypted, "auth", `{"scheme":"anp-rfc9421-origin-proof-v1"}`)

var ruleAuthObject = rules.Error("auth.object", "P1 §6.1", badParams,
	"auth is an object.",
	"It contains the scheme and the origin proof. Where there is none, it is left out, not null.").
	Example(rules.Capabilities, "auth", `null`)

var ruleAuthUnneeded = rules.Note("auth.unneeded", "P1 §6.1",
	"auth is there only where the profile asks for it.",
	"This method defines no origin proof. One is harmless, but the server goes by the connection's credentials.").
	Example(rules.Call("group.leave"), "/method", `"group.get_info"`)

var ruleAuthContext = rules.Error("auth.origin-context", "P6 §13.6", badParams,
	"An encrypted group push carries what is needed to rebuild the signed meta.",
	"Under anp.group.e2ee.v2 the host adds auth.origin_context, "+
		"with the original created_at and any further members of meta in extra_meta. "+
		"These may not override what the frame states.").
	Fix("copy the request's created_at, and its x_ members as extra_meta, into auth.origin_context").
	Example(rules.Under("group.incoming", catalog.GroupE2EEV2), "auth/origin_context/extra_meta",
		`{"sender_did":"did:example:eve"}`, `{"x_trace_id":"t-1"}`)

var ruleAuthUnknown = rules.Error("auth.unknown", "P1 §12.1", badParams,
	"auth has only scheme and origin_proof.",
	"A receiver must refuse a member of auth that it does not know. Tokens belong to the transport.").
	Fix("remove it; a bearer token goes in the Authorization header").
	Example(rules.Send, "auth/token", `"abc"`)

func (l callLinter) auth(auth wire.Value) {
	// Only the second version of P6 rules out a proof on its notice.
	if l.row != nil && l.row.Proof == catalog.ProofForbidden &&
		(l.row.Name != "group.e2ee.notice" || l.version == catalog.V2) {
		l.fault(ruleAuthForbidden, auth, "%s has no auth under this profile", l.row.Name).AtName().Spec = l.row.Spec
		return
	}
	if !l.fits(ruleAuthObject, auth, anObject) {
		return
	}
	// A private profile may have a scheme of its own.
	if l.row == nil && !auth.Get("origin_proof").Exists() && !auth.Get("scheme").Is(sign.Scheme) {
		return
	}
	if l.row != nil && (l.row.Proof == catalog.ProofNone || l.row.Proof == catalog.ProofForbidden) {
		l.fault(ruleAuthUnneeded, auth, "%s defines no auth, so a server need not check this one", l.row.Name).AtName()
	}
	if auth == l.Auth && l.ReportFlatProof() {
		return
	}
	shape := pushAuthShape
	switch {
	case l.row == nil:
	case l.row.Proof == catalog.ProofCopiedRequired:
		l.originContext(l.required(ruleAuthContext, auth, shape, "origin_context"))
	default:
		shape = authShape
	}
	misspelt := false
	for member := range auth.Children() {
		if name := member.Name(); shape.Field(name) == nil {
			l.unknown(ruleAuthUnknown, member, shape)
			misspelt = misspelt || l.meant(name, auth, authShape) != ""
		}
	}
	if auth == l.Auth && !misspelt {
		l.LintOriginProof()
		l.signerIsSender()
	}
}

var ruleAuthKeyID = rules.Error("auth.keyid", "P1 A.7", 2005,
	"keyid is a full DID URL.",
	"The verifier finds the signer's document from keyid alone, so a fragment or a bare DID is not enough.").
	Fix("give the sender's DID, then # and the key's fragment, and sign again").
	Example(rules.Send, "auth/origin_proof/signatureInput", string(wire.Quote(rules.PlaceholderInput("#key-1"))))

// RuleProofSigner is shared with proof.
var RuleProofSigner = rules.Error("proof.signer", "P1 A.7", 2006,
	"The key belongs to meta.sender_did.",
	"A good signature by somebody else says nothing about the sender. "+
		"DIDs are compared exactly, so %3a differs from %3A.").
	Example(rules.Send, "meta/sender_did", `"did:example:eve"`)

func (l callLinter) signerIsSender() {
	sender := l.sender()
	if input := l.OriginFields.Input; input != nil && input.KeyID != "" && l.valid(sender) {
		signer, _, _ := strings.Cut(input.KeyID, "#")
		switch {
		case !strings.HasPrefix(signer, "did:") || signer == input.KeyID:
			l.fault(ruleAuthKeyID, l.OriginFields.InputAt, "keyid is %s, where a full DID URL belongs",
				safetext.Quote(input.KeyID)).
				Name("key-not-found").Code = l.ProofCode()
		case !sender.Is(signer):
			l.fault(RuleProofSigner, sender, "sender_did is %s, but the key belongs to %s",
				describe(sender), check.ClipDID(signer)).
				Name("signer-mismatch").Code = l.MismatchCode()
		}
	}
}

func (l callLinter) originContext(context wire.Value) {
	if !l.fits(ruleAuthContext, context, anObject) {
		return
	}
	l.fits(ruleAuthContext, context.Get("created_at"), aTime)
	l.noOthers(ruleAuthContext, context, contextShape)
	if extra := context.Get("extra_meta"); l.fits(ruleAuthContext, extra, anObject) {
		for member := range extra.Children() {
			if name := member.Name(); metaShape.Field(name) != nil && name != "anp_version" && name != "trace_id" {
				l.fault(ruleAuthContext, member, "extra_meta may not set %s, which is rebuilt from the frame", name).
					AtName()
			}
		}
	}
}
