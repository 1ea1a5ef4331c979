package client

import (
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/keys"
)

// must panics, which fails the test, on an error in its set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIdentity(name, endpoint string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Domain: name + ".test", Endpoint: endpoint}))
}

// newClient gives config a transport, if it has none, that trusts the URLs as if they had been typed.
func newClient(t testing.TB, config Config, typed ...string) *Client {
	if config.Transport == nil {
		config.Transport = must(transport.New(transport.Config{}))
	}
	for _, url := range typed {
		must(config.Transport.TrustURL(url))
	}
	c := New(config)
	t.Cleanup(c.Close)
	return c
}

// keyed is a private method with an operation_id, spelt as no encoder would; unkeyed has none.
const (
	keyed   = `{ "id":"\u0061", "method":"x.y", "params":{"meta":{"operation_id":"op"},"n":1.0} }`
	unkeyed = `{"id":"a","method":"x.y","params":{}}`
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want it to hold %q", err, part)
		}
	}
}
