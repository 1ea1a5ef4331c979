package keys

import (
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func TestNewIdentityWithKeyAgreement(t *testing.T) {
	for _, spec := range []Spec{{}, {Method: MethodWeb}, {Type: Secp256k1}, {ProofForm: FormW3C}} {
		spec.Name, spec.KeyAgreement = "alice", true
		identity := must(NewIdentity(spec))
		held, root := identity.AgreementKeys(), must(wire.ParseObject(identity.Document.Raw))
		if len(held) != 1 || held[0].Method.Type != "X25519KeyAgreementKey2019" ||
			!root.Find("/keyAgreement/0").Is(identity.DID+"#key-3") ||
			!strings.HasPrefix(root.Find("/verificationMethod/1/publicKeyMultibase").Text(), "z6LS") {
			t.Errorf("%+v gave %s", spec, identity.Document.Raw)
		}
	}
}

func TestAddKeyAgreementTakesAFreeID(t *testing.T) {
	identity := must(NewIdentity(Spec{Name: "alice", KeyAgreement: true}))
	key := must(GenerateKey(X25519)).Public()
	root := must(wire.ParseObject(must(AddKeyAgreement(identity.Document.Raw, key))))
	if !root.Find("/keyAgreement/1").Is(identity.DID+"#key-4") || root.Get("proof").Exists() ||
		strings.Count(string(root.Raw()), contextX25519) != 1 {
		t.Errorf("got %s", root.Raw())
	}
	if _, err := AddKeyAgreement(identity.Document.Raw, identity.Key.Public()); err == nil {
		t.Error("an Ed25519 key was taken")
	}
}
