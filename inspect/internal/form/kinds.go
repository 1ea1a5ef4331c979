package form

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Kind is what an object's own profile adds to P1 Appendix B.
type Kind struct {
	Name   string // also the member that it stands in
	Spec   string
	Issuer string // the member that names the DID that must sign
	Code   int
	Shape  *catalog.Shape
	// telltales are members by which an object that stands alone is known.
	telltales     []string
	ProofOptional bool
}

var (
	GroupReceipt = &Kind{
		Name: "group_receipt", Spec: "P4 §7.9", Issuer: "group_did", Code: 3010, Shape: catalog.GroupReceipt, ProofOptional: true,
		telltales: []string{"receipt_type", "payload_digest"},
	}
	PrekeyBundle = &Kind{
		Name: "prekey_bundle", Spec: "P5 §6.2", Issuer: "owner_did", Code: 4001, Shape: catalog.PrekeyBundle,
		telltales: []string{"signed_prekey", "static_key_agreement_id"},
	}
	DidBinding = &Kind{
		Name: "did_wba_binding", Spec: "P6 §6.3", Issuer: "agent_did", Code: 5002, Shape: catalog.Binding,
		telltales: []string{"leaf_signature_key_b64u", "verification_method"},
	}
	Kinds = []*Kind{GroupReceipt, PrekeyBundle, DidBinding}
	// OtherObject has no profile. If it names a DID as its issuer, that DID must sign.
	OtherObject = &Kind{Name: "object", Spec: "P1 B.5", Issuer: "issuer", Shape: new(catalog.Shape), ProofOptional: true}
)

func KindOf(object wire.Value) *Kind {
	name := object.Name()
	for _, kind := range Kinds {
		if name == kind.Name || name == "" && slices.ContainsFunc(kind.telltales, func(member string) bool { return object.Get(member).Exists() }) {
			return kind
		}
	}
	return OtherObject
}

func (k *Kind) IssuerOf(object wire.Value) (issuer wire.Value, ruled bool) {
	issuer = object.Get(k.Issuer)
	return issuer, k != OtherObject || strings.HasPrefix(issuer.Text(), "did:")
}
