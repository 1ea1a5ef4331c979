package inspect

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// objectKind is what an object's own profile adds to P1 Appendix B.
type objectKind struct {
	name   string // also the member that it stands in
	spec   string
	issuer string // the member that names the DID that must sign
	code   int
	shape  *catalog.Shape
	// telltales are members by which an object that stands alone is known.
	telltales     []string
	proofOptional bool
}

var (
	groupReceipt = &objectKind{
		name: "group_receipt", spec: "P4 §7.9", issuer: "group_did", code: 3010, shape: catalog.GroupReceipt, proofOptional: true,
		telltales: []string{"receipt_type", "payload_digest"},
	}
	prekeyBundle = &objectKind{
		name: "prekey_bundle", spec: "P5 §6.2", issuer: "owner_did", code: 4001, shape: catalog.PrekeyBundle,
		telltales: []string{"signed_prekey", "static_key_agreement_id"},
	}
	didBinding = &objectKind{
		name: "did_wba_binding", spec: "P6 §6.3", issuer: "agent_did", code: 5002, shape: catalog.Binding,
		telltales: []string{"leaf_signature_key_b64u", "verification_method"},
	}
	objectKinds = []*objectKind{groupReceipt, prekeyBundle, didBinding}
	// otherObject has no profile. If it names a DID as its issuer, that DID must sign.
	otherObject = &objectKind{name: "object", spec: "P1 B.5", issuer: "issuer", shape: new(catalog.Shape), proofOptional: true}
)

func kindOfObject(object wire.Value) *objectKind {
	name := object.Name()
	for _, kind := range objectKinds {
		if name == kind.name || name == "" && slices.ContainsFunc(kind.telltales, func(member string) bool { return object.Get(member).Exists() }) {
			return kind
		}
	}
	return otherObject
}

func (k *objectKind) issuerOf(object wire.Value) (issuer wire.Value, ruled bool) {
	issuer = object.Get(k.issuer)
	return issuer, k != otherObject || strings.HasPrefix(issuer.Text(), "did:")
}
