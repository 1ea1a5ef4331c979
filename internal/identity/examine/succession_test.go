package examine

import (
	"fmt"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

func TestSuccession(t *testing.T) {
	a, b, c := testIdentity(1), testIdentity(2), testIdentity(3)
	stranger := must(keys.NewIdentity(keys.Spec{Name: "bob", Domain: "example.com"}))
	k1 := must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "example.com", Type: keys.Secp256k1}))
	hint := func(from *keys.Document, to string) *keys.Document {
		return edited(from, set("deactivated", "true"), wire.SetText("successorDid", to), wire.Drop("proof"))
	}
	moved := func(from, to *keys.Identity) *keys.Document {
		return signedBy(hint(from.Document, to.DID), "#key-1", from.Key)
	}
	var endless []*keys.Document
	for i := range byte(maxTransitions + 1) {
		endless = append(endless, moved(testIdentity(i), testIdentity(i+1)))
	}

	for name, c := range map[string]struct {
		chain      []*keys.Document
		given      bool // from files, not from the host
		assurances string
		kind       error
		want       string
	}{
		"active":               {chain: []*keys.Document{a.Document}, assurances: "[]"},
		"signed":               {chain: []*keys.Document{moved(a, b), moved(b, c), c.Document}, assurances: "[verified verified]"},
		"unsigned":             {chain: []*keys.Document{moved(a, b), hint(b.Document, c.DID), c.Document}, assurances: "[verified provider_asserted]"},
		"unsigned, from files": {chain: []*keys.Document{hint(a.Document, b.DID), b.Document}, given: true, assurances: "[unverified]"},
		"by an added key":      {chain: []*keys.Document{signedBy(hint(withSecondKey(a, b.Key), b.DID), "#key-2", b.Key), b.Document}, assurances: "[unverified]"},
		"bad proof":            {[]*keys.Document{signedBy(hint(a.Document, b.DID), "#key-1", b.Key), b.Document}, false, "[]", ErrTransition, "does not verify"},
		"bad end":              {[]*keys.Document{hint(a.Document, b.DID), edited(b.Document, wire.Drop("proof"))}, false, "[unverified]", ErrTransition, "requires one"},
		"missing end":          {[]*keys.Document{hint(a.Document, b.DID)}, false, "[unverified]", keys.ErrNotFound, "could not fetch"},
		"no successor":         {[]*keys.Document{hint(a.Document, "")}, false, "[]", keys.ErrDeactivated, "no successor"},
		"other subject":        {[]*keys.Document{moved(a, stranger), stranger.Document}, false, "[]", ErrTransition, "under did:wba:example.com:user:alice"},
		"from a k1":            {[]*keys.Document{moved(k1, a), a.Document}, false, "[]", ErrTransition, "only an e1_ DID"},
		"cycle":                {[]*keys.Document{moved(a, b), moved(b, a)}, false, "[verified]", ErrTransition, "cycle"},
		"endless":              {endless, false, "[verified verified verified verified verified verified verified verified]", ErrTransition, "limit of 8"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.host(c.chain...)
			var r keys.Resolver = s
			if c.given {
				r = keys.NewDocuments(c.chain...)
			}
			steps, err := succession(t.Context(), r, must(r.Resolve(t.Context(), c.chain[0].ID)))
			var assurances []Assurance
			for _, step := range steps {
				assurances = append(assurances, step.Assurance)
			}
			if c.kind != nil {
				wantError(t, err, c.kind, c.want)
			}
			if fmt.Sprint(assurances) != c.assurances || c.kind == nil && err != nil {
				t.Errorf("got %v, %v", assurances, err)
			}
		})
	}
}
