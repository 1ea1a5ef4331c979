package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func offering(profiles ...string) mock.Reply {
	return mock.Respond(`"result":{"service_did":"did:wba:runtime.test","supported_profiles":["` + strings.Join(profiles, `","`) + `"],
		"supported_security_profiles":["transport-protected"],"supported_content_types":["Text/Plain; charset=utf-8"],
		"limits":{"max_message_bytes":"10","max_request_bytes":2000}}`)
}

// sentProfiles lists the profile of each request, with "?" for anp.get_capabilities.
func sentProfiles(server *mock.Server) (profiles []string) {
	for _, r := range server.Requests() {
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
	alice := newIdentity("alice")
	server, self := mock.Start(t, offering(catalog.DirectBase), mock.HangUp, mock.Accept), newAgent(t, client.Config{Identity: alice})
	must(self.Invoke(t.Context(), must(self.Endpoint(server.URL)), textTo(someone, "hi")))
	first, second := server.Requests()[1], server.Requests()[2]
	if string(first.Meta.Raw()) != string(second.Meta.Raw()) || string(first.Auth.Raw()) == string(second.Auth.Raw()) {
		t.Errorf("want the same meta and another proof:\n%s\n%s", first.Text, second.Text)
	}
	if err := sign.VerifyRequest(second.Text, alice.Key.Public()); err != nil {
		t.Error(err)
	}
}

func TestPrivateMethodIsRetriedOnlyWithTheCallersOperationID(t *testing.T) {
	for operationID, want := range map[string]int{"": 1, "op": 2} {
		self := newAgent(t, client.Config{Identity: newIdentity("alice")})
		result, _ := self.Invoke(t.Context(), must(self.Endpoint(mock.Start(t, mock.HangUp, mock.Accept).URL)), catalog.Draft{Method: "acme.charge", OperationID: operationID})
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
		server, self := mock.Start(t, offering(catalog.DirectBase, catalog.DirectE2EE)), newAgent(t, client.Config{Identity: newIdentity("alice")})
		d := textTo(someone, "0123456789")
		change(&d)
		_, err := self.Invoke(t.Context(), must(self.Endpoint(server.URL)), d)
		if wantError(t, err, want); len(server.Requests()) != 1 {
			t.Errorf("%s: it was sent", want)
		}
	}
}

func TestRuntimeAnswersBeatHints(t *testing.T) {
	for _, c := range []struct {
		capabilities     mock.Reply
		profile, service string
		negotiated       bool
	}{
		{offering(catalog.GroupBase), catalog.GroupBase, "did:wba:runtime.test", true},
		{mock.Respond(`"error":{"code":-32601,"message":""}`), catalog.GroupBaseV2, "did:wba:hint.test", false},
		{mock.Status(404, ""), catalog.GroupBaseV2, "did:wba:hint.test", false},
		{mock.Accept, catalog.GroupBaseV2, "did:wba:hint.test", false},
	} {
		self := newAgent(t, client.Config{Identity: newIdentity("alice")})
		endpoint := must(self.Endpoint(mock.Start(t, c.capabilities).URL))
		endpoint.Service = keys.Service{ServiceDID: "did:wba:hint.test", Profiles: []string{catalog.GroupBaseV2}}
		m := must(self.Prepare(t.Context(), endpoint, catalog.Draft{Method: "group.create"}, true))
		if got := m.Report.Summary; got.Profile != c.profile || got.Target != c.service || (m.NoCapabilities == nil) != c.negotiated {
			t.Errorf("got %s for %s (%v), want %+v", got.Profile, got.Target, m.NoCapabilities, c)
		}
	}
}

func TestCapabilitiesLastAcrossRunsUntilTheyFail(t *testing.T) {
	v1, v2 := catalog.GroupBase, catalog.GroupBaseV2
	server := mock.Start(t,
		offering(v1), mock.Accept,
		mock.Accept,
		mock.Respond(`"error":{"code":1001,"message":""}`), offering(v2), mock.Accept,
		offering(v2, catalog.DirectBase), mock.Accept)
	config := client.Config{Identity: newIdentity("alice"), CacheFile: filepath.Join(t.TempDir(), "cache", "capabilities.json")}
	for _, d := range []catalog.Draft{groupText(), groupText(), groupText(), textTo(someone, "refused by the cache")} {
		self := newAgent(t, config)
		d.Body = groupText().Body
		if result := must(self.Invoke(t.Context(), must(self.Endpoint(server.URL+"?token=s3cret")), d)); result.Failed {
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
