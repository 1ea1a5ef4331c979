package agent

import (
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// must panics, which fails the test, on an error in its set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIdentity(name string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Domain: name + ".test"}))
}

func newAgent(t testing.TB, config client.Config) *Agent {
	if config.Transport == nil {
		config.Transport = must(transport.New(transport.Config{}))
	}
	a := &Agent{Client: client.New(config), home: home.Dir(t.TempDir())}
	t.Cleanup(a.Close)
	return a
}

func textTo(did, text string) catalog.Draft {
	return catalog.Draft{Method: "direct.send", Target: did, Body: wire.NewObject(wire.SetText("text", text))}
}

const someone = "did:wba:example.test"

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want it to hold %q", err, part)
		}
	}
}
