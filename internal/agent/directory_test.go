package agent

import (
	"testing"

	"github.com/anpctl/anpctl/internal/agent/groupnames"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/keys"
)

func TestOnlyAHostThatTheUserNamedIsTrusted(t *testing.T) {
	const did = "did:wba:private.test:groups:g1"
	dir, reach := home.Dir(t.TempDir()), must(transport.New(transport.Config{}))
	must(0, groupnames.Save(dir, "team", did))
	directory := NewDirectory(reach, keys.ResolverOptions{}, keys.OpenStore(string(dir)), nil)
	directory.UseGroups(dir)
	for _, typed := range []string{"team", did} {
		if got := must(directory.Recipient(t.Context(), typed)); got != did || reach.Trusts("private.test:443") != (typed == did) {
			t.Errorf("%s gave %s, and its host is trusted: %t", typed, got, reach.Trusts("private.test:443"))
		}
	}
}
