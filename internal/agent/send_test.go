package client

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/netguard"
	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func offering(profiles ...string) reply {
	return respond(`"result":{"service_did":"did:wba:runtime.test","supported_profiles":["` + strings.Join(profiles, `","`) + `"],
		"supported_security_profiles":["transport-protected"],"supported_content_types":["Text/Plain; charset=utf-8"],
		"limits":{"max_message_bytes":"10","max_request_bytes":2000}}`)
}

// sentProfiles lists the profile of each request, with "?" for anp.get_capabilities.
func sentProfiles(server *mock) (profiles []string) {
	for _, r := range server.seen() {
		profiles = append(profiles, strings.Replace(r.Profile(), catalog.CoreBinding, "?", 1))
	}
	return profiles
}

func groupText() catalog.Draft {
	d := textTo(someone, "hi")
	d.Method = "group.send"
	return d
}

func TestRetryKeepsTheMessageAndRenewsItsProof(t *testing.T) {
	alice := newIdentity("alice", "")
	server, client := startMock(t, offering(catalog.DirectBase), hangUp, accept), newClient(t, Config{Identity: alice})
	must(client.Invoke(t.Context(), must(client.Endpoint(server.URL)), textTo(someone, "hi")))
	first, second := server.seen()[1], server.seen()[2]
	if string(first.Meta.Raw()) != string(second.Meta.Raw()) || string(first.Auth.Raw()) == string(second.Auth.Raw()) {
		t.Errorf("want the same meta and another proof:\n%s\n%s", first.text, second.text)
	}
	if err := sign.VerifyRequest(second.text, alice.Key.Public()); err != nil {
		t.Error(err)
	}
}

func TestPrivateMethodIsRetriedOnlyWithTheCallersOperationID(t *testing.T) {
	for operationID, want := range map[string]int{"": 1, "op": 2} {
		client := newClient(t, Config{Identity: newIdentity("alice", "")})
		result, _ := client.Invoke(t.Context(), must(client.Endpoint(startMock(t, hangUp, accept).URL)), catalog.Draft{Method: "acme.charge", OperationID: operationID})
		if result.Attempts != want {
			t.Errorf("with the operation_id %q: %d attempts", operationID, result.Attempts)
		}
	}
}

func TestWhatTheEndpointCannotTakeIsNotSent(t *testing.T) {
	for want, change := range map[string]func(*catalog.Draft){
		"the profile anp.group.base.v1":            func(d *catalog.Draft) { d.Method = "group.send" },
		"the content type application/json":        func(d *catalog.Draft) { d.Body = []byte(`{"payload":{}}`) },
		"(max_message_bytes), and this one has 12": func(d *catalog.Draft) { *d = textTo(someone, "你好你好") },
		"(max_request_bytes)":                      func(d *catalog.Draft) { d.ID = strings.Repeat("x", 2000) },
		"the security profile direct-e2ee": func(d *catalog.Draft) {
			d.Profile, d.Body = catalog.DirectE2EE, nil
			d.Body = must(wire.ParseEnvelope(must(catalog.Template(*d)))).Body.Raw()
		},
	} {
		server, client := startMock(t, offering(catalog.DirectBase, catalog.DirectE2EE)), newClient(t, Config{Identity: newIdentity("alice", "")})
		d := textTo(someone, "0123456789")
		change(&d)
		_, err := client.Invoke(t.Context(), must(client.Endpoint(server.URL)), d)
		if wantError(t, err, want); len(server.seen()) != 1 {
			t.Errorf("%s: it was sent", want)
		}
	}
}

func TestRuntimeAnswersBeatHints(t *testing.T) {
	for _, c := range []struct {
		capabilities     reply
		profile, service string
		negotiated       bool
	}{
		{offering(catalog.GroupBase), catalog.GroupBase, "did:wba:runtime.test", true},
		{respond(`"error":{"code":-32601,"message":""}`), catalog.GroupBaseV2, "did:wba:hint.test", false},
		{status(404, ""), catalog.GroupBaseV2, "did:wba:hint.test", false},
		{accept, catalog.GroupBaseV2, "did:wba:hint.test", false},
	} {
		client := newClient(t, Config{Identity: newIdentity("alice", "")})
		endpoint := must(client.Endpoint(startMock(t, c.capabilities).URL))
		endpoint.Service = keys.Service{ServiceDID: "did:wba:hint.test", Profiles: []string{catalog.GroupBaseV2}}
		m := must(client.Prepare(t.Context(), endpoint, catalog.Draft{Method: "group.create"}, true))
		if got := m.Report.Summary; got.Profile != c.profile || got.Target != c.service || (m.Unnegotiated == nil) != c.negotiated {
			t.Errorf("got %s for %s (%v), want %+v", got.Profile, got.Target, m.Unnegotiated, c)
		}
	}
}

func TestCapabilitiesLastAcrossRunsUntilTheyFail(t *testing.T) {
	v1, v2 := catalog.GroupBase, catalog.GroupBaseV2
	server := startMock(t,
		offering(v1), accept,
		accept,
		respond(`"error":{"code":1001,"message":""}`), offering(v2), accept,
		offering(v2, catalog.DirectBase), accept)
	config := Config{Identity: newIdentity("alice", ""), CacheFile: filepath.Join(t.TempDir(), "cache", "capabilities.json")}
	for _, d := range []catalog.Draft{groupText(), groupText(), groupText(), textTo(someone, "refused by the cache")} {
		client := newClient(t, config)
		d.Body = groupText().Body
		if result := must(client.Invoke(t.Context(), must(client.Endpoint(server.URL+"?token=s3cret")), d)); result.Failed {
			t.Errorf("got %s", result.Response)
		}
	}
	if got, want := sentProfiles(server), []string{"?", v1, v1, v1, "?", v2, "?", catalog.DirectBase}; !slices.Equal(got, want) {
		t.Errorf("sent %q, want %q", got, want)
	}
	if strings.Contains(string(must(os.ReadFile(config.CacheFile))), "s3cret") {
		t.Error("the cache holds the token")
	}
}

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
