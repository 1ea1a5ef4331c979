package client

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func TestCacheFile(t *testing.T) {
	asked := time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)
	frozen := capabilityCache{file: filepath.Join("testdata", "capabilities-v1.json")}
	for at, want := range map[time.Duration]bool{-time.Second: false, time.Minute: true, CapabilityLifetime: false} {
		if c, ok := frozen.get("key", asked.Add(at)); ok != want || c.MaxMessageBytes != 262144 || c.Profiles[0] != catalog.DirectBase {
			t.Errorf("after %v: %+v, %t", at, c, ok)
		}
	}
	for text, replaced := range map[string]bool{`{"version":2,"endpoints":[]}`: false, `{"version":1,"endp`: true} {
		cache := capabilityCache{file: filepath.Join(t.TempDir(), "capabilities.json")}
		if err := os.WriteFile(cache.file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := cache.put("key", Capabilities{}, asked); (err == nil) != replaced || (string(must(os.ReadFile(cache.file))) != text) != replaced {
			t.Errorf("over %s: %v", text, err)
		}
	}
}

func TestDiscovery(t *testing.T) {
	document := func(did, members string) *keys.Document {
		return must(keys.ParseDocument([]byte(`{"id":"` + did + `","verificationMethod":[],` + members + `}`)))
	}
	service := func(url, profile string) string {
		return `{"id":"#m","type":"ANPMessageService","serviceEndpoint":"` + url + `","profiles":["` + profile + `"]}`
	}
	noNetwork := func(_ context.Context, _, addr string) (net.Conn, error) { return nil, errors.New("dialled " + addr) }
	client := newClient(t, Config{
		Transport: must(transport.New(transport.Config{Dialer: netguard.Dialer{Dial: noNetwork}})),
		Resolver: keys.NewDocuments(
			document("did:web:two.test", `"service":[`+service("https://203.0.113.1", catalog.DirectBase)+","+service("https://203.0.113.2", catalog.GroupBaseV2)+"]"),
			document("did:web:private.test", `"service":[`+service("https://10.0.0.1/anp", "")+"]"),
			document("did:web:plain.test", `"service":[`+service("http://203.0.113.1/anp", "")+"]"),
			document("did:web:named.test", `"service":[`+service("https://named.test:8443/anp", "")+"]"),
			document("did:web:none.test", `"service":[]`),
			document("did:web:old.test", `"deactivated":true,"successorDid":"did:web:two.test"`),
		),
	}, "https://named.test")
	for did, want := range map[string]string{
		"did:web:two.test":     "dialled 203.0.113.2:443",
		"did:web:private.test": netguard.ErrPrivate.Error(),
		"did:web:plain.test":   transport.ErrPlain.Error(),
		"did:web:named.test":   "dialled named.test:8443",
		"did:web:none.test":    "no ANPMessageService",
		"did:web:old.test":     "did:web:two.test",
	} {
		endpoint, err := client.Route(t.Context(), did, catalog.Default("group.send"))
		if err == nil {
			_, err = client.Post(t.Context(), endpoint, nil)
		}
		wantError(t, err, want)
	}
}
