package inspect

import (
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

var (
	authShape     = membersNamed("scheme", "origin_proof")
	pushAuthShape = membersNamed(authMembers...)
	contextShape  = membersNamed(contextMembers...)
)

func (l callLinter) needsProof() bool {
	return l.row != nil && !l.unsigned && (l.row.Proof == catalog.ProofRequired || l.row.Proof == catalog.ProofCopiedRequired)
}

func (l callLinter) authMissing() {
	auth, f := l.need(ruleProofMissing, l.params, paramsShape, "auth")
	if f.Code = l.originCodes().invalid; !auth.Exists() {
		f.Message = l.row.Name + " needs an origin proof, and has none"
		f.Fix = "sign it with `anpctl sign`, or lint it with --unsigned"
	}
	l.blame(l.params.Get("auth"))
}

func (l callLinter) auth(auth wire.Value) {
	// Only the second version of P6 rules out a proof on its notice.
	if l.row != nil && l.row.Proof == catalog.ProofForbidden && (l.row.Name != "group.e2ee.notice" || l.version == catalog.V2) {
		atName(l.fault(ruleAuthForbidden, auth, "%s has no auth under this profile", l.row.Name), auth).Spec = l.row.Spec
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
		atName(l.fault(ruleAuthUnneeded, auth, "%s defines no auth, so a server need not check this one", l.row.Name), auth)
	}
	if auth == l.Auth && l.reportFlatProof() {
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
		l.lintOriginProof()
		l.signerIsSender()
	}
}

func (l callLinter) signerIsSender() {
	sender := l.meta.Get("sender_did")
	if input := l.originFields.input; input != nil && input.KeyID != "" && l.sound(sender) {
		signer, _, _ := strings.Cut(input.KeyID, "#")
		switch {
		case !strings.HasPrefix(signer, "did:") || signer == input.KeyID:
			l.fault(ruleAuthKeyID, l.originFields.inputAt, "keyid is %s, where a full DID URL belongs", safetext.Quote(input.KeyID)).
				name("key-not-found").Code = l.originCodes().invalid
		case !sender.Is(signer):
			l.fault(ruleProofSigner, sender, "sender_did is %s, but the key belongs to %s", describeValue(sender), clipDID(signer)).
				name("signer-mismatch").Code = l.originCodes().mismatch
		}
	}
}

// originContext judges what a P6 v2 host adds to auth, so that the signed meta can be rebuilt.
func (l callLinter) originContext(context wire.Value) {
	if !l.fits(ruleAuthContext, context, anObject) {
		return
	}
	l.fits(ruleAuthContext, context.Get("created_at"), aTime)
	l.noOthers(ruleAuthContext, context, contextShape)
	if extra := context.Get("extra_meta"); l.fits(ruleAuthContext, extra, anObject) {
		for member := range extra.Children() {
			if name := member.Name(); metaShape.Field(name) != nil && name != "anp_version" && name != "trace_id" {
				atName(l.fault(ruleAuthContext, member, "extra_meta may not set %s, which is rebuilt from the frame", name), member)
			}
		}
	}
}
