package examine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testKey(kind keys.KeyType, seed byte) *keys.PrivateKey {
	return must(keys.NewPrivateKey(kind, bytes.Repeat([]byte{seed}, 32)))
}

func testIdentity(seed byte) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "example.com", Key: testKey(keys.Ed25519, seed)}))
}

func edited(d *keys.Document, edits ...wire.Member) *keys.Document {
	return must(keys.ParseDocument(must(wire.ParseObject(d.Raw)).Edit(edits...)))
}

func signedBy(d *keys.Document, fragment string, key *keys.PrivateKey) *keys.Document {
	options := sign.ObjectOptions{VerificationMethod: d.ID + fragment, Base64URL: true}
	if key.Public().Type() == keys.Secp256k1 {
		options.Cryptosuite = "didwba-jcs-ecdsa-secp256k1-2025"
	}
	return must(keys.ParseDocument(must(sign.Object(d.Raw, key, options))))
}

func set(name, value string) wire.Member { return wire.Set(name, []byte(value)) }

func multikey(id string, key *keys.PrivateKey) string {
	return `{"id":"` + id + `","type":"Multikey","publicKeyMultibase":"` + key.Public().String() + `"}`
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want kind %v with %q", err, kind, text)
	}
}

func withSecondKey(identity *keys.Identity, key *keys.PrivateKey) *keys.Document {
	both := `["#key-1","#key-2"]`
	return edited(identity.Document,
		set("verificationMethod", "["+multikey("#key-1", identity.Key)+","+multikey("#key-2", key)+"]"),
		set("authentication", both), set("assertionMethod", both))
}

// site is example.com, on a loopback TLS socket, with a resolver.
type site struct {
	*keys.WebResolver
	pages sync.Map // of request URI, to http.HandlerFunc
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := s.pages.Load(r.RequestURI); ok && r.Header.Get("Accept") == "application/json" {
			page.(http.HandlerFunc)(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	client := server.Client()
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	s.WebResolver = keys.NewWebResolver(keys.ResolverOptions{Client: client})
	return s
}

func (s *site) answer(path string, status int, body string) {
	s.pages.Store(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
}

func (s *site) host(documents ...*keys.Document) {
	for _, d := range documents {
		s.answer(d.DID().DocumentPath(), http.StatusOK, string(d.Raw))
	}
}
