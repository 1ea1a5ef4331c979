package group

import (
	"testing"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/keys"
)

func TestAnIdentitysNameIsNotFreeForAGroup(t *testing.T) {
	dir := t.TempDir()
	if err := keys.OpenStore(dir).Add(must(keys.NewIdentity(keys.Spec{Name: "Bob"}))); err != nil {
		t.Fatal(err)
	}
	for name, free := range map[string]bool{"Bob": false, "bOB": false, "bobs": true, "bob/": true, "..": true} {
		if err := CheckName(home.Dir(dir), name, ""); (err == nil) != free {
			t.Errorf("%q: %v", name, err)
		}
	}
}
