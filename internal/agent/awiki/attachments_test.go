package awiki_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// filesUser registers at the first server, and can reach all of them.
func filesUser(t *testing.T, name string, servers ...*recorded.Server) *files.Client {
	user, token, err := servers[0].NewUser(name)
	var settings transport.Config
	for _, s := range servers {
		settings.MapHosts = append(settings.MapHosts, s.Domain+"="+s.URL)
	}
	via, transportErr := transport.New(settings)
	if err := errors.Join(err, transportErr); err != nil {
		t.Fatal(err)
	}
	user.Settings.SendURL = servers[0].URL + recorded.UserPath
	directory := agent.NewDirectory(via, keys.ResolverOptions{}, nil, func() (*keys.Identity, error) { return user, nil })
	a := agent.New(client.Config{Transport: via, Identity: user, Bearer: token}, directory, home.Dir(t.TempDir()))
	t.Cleanup(a.Close)
	return &files.Client{Agent: a, Workaround: awiki.AttachmentWorkaround}
}

func TestAttachments(t *testing.T) {
	here, err := recorded.Start(recorded.Config{})
	there, thereErr := recorded.Start(recorded.Config{Domain: "there.localhost"})
	if err := errors.Join(err, thereErr); err != nil {
		t.Fatal(err)
	}
	defer here.Close()
	defer there.Close()
	alice, bob, carol := filesUser(t, "alice", here), filesUser(t, "bob", here), filesUser(t, "carol", there, here)
	own, _ := alice.Home()
	m := files.Message{ID: "m", Sender: alice.Identity().DID, Target: bob.Identity().DID}
	o := files.Outgoing{Endpoint: own, TargetKind: catalog.Agent, Target: m.Target, Security: catalog.TransportProtected}
	source := &files.Source{Attachment: files.Attachment{Name: "a.csv", MediaType: "text/csv", Size: 3}, Content: strings.NewReader("1,2")}
	if m.Attachments, err = alice.Upload(t.Context(), o, []*files.Source{source}); err != nil || m.Attachments[0].MediaType != "text/csv" {
		t.Fatal(m.Attachments, err)
	}
	fetch := func(c *files.Client) files.Fetched {
		return slices.Collect(c.Fetch(t.Context(), &m, &files.Folder{Path: t.TempDir()}))[0]
	}
	f := fetch(bob)
	if content, _ := os.ReadFile(f.Path); string(content) != "1,2" {
		t.Errorf("got %q: %v", content, f.Err)
	}

	wantAdvice := func(c *files.Client, part string) {
		err := fetch(c).Err
		if refusal, ok := errors.AsType[*files.RefusedError](err); !ok || !strings.Contains(refusal.Advice, part) {
			t.Errorf("no advice about %q: %v", part, err)
		}
	}
	m.Target = carol.Identity().DID
	wantAdvice(carol, "another domain")
	m.Group = "did:wba:localhost:groups:g"
	wantAdvice(bob, "a group's attachments")

	source.Size = 10<<20 + 1
	if _, err := alice.Upload(t.Context(), o, []*files.Source{source}); err == nil || !strings.Contains(err.Error(), "up to 10 MiB") {
		t.Errorf("a file over the limit: %v", err)
	}
}

func TestTheRecordedManifestIsReadWithAWarning(t *testing.T) {
	for line := range bytes.Lines(testenv.Read(t, testenv.Vectors(t, "real-server/http.jsonl"))) {
		if exchange, _ := wire.Parse(line); exchange.Get("name").Is("attachment-send-manifest") {
			request, _ := wire.ParseEnvelope([]byte(exchange.Get("request_body").Text()))
			if a := files.Read(&request).Attachments[0]; a.Invalid != nil || a.Size != 17 || a.Digest[0] != 0x28 || a.Warning == "" {
				t.Errorf("got %+v", a)
			}
			return
		}
	}
	t.Error("the recording has no manifest")
}
