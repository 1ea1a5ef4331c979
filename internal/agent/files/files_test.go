package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func newClient(t *testing.T, config client.Config, settings transport.Config) *Client {
	config.Transport = must(transport.New(settings))
	self := func() (*keys.Identity, error) { return config.Identity, nil }
	a := agent.New(config, agent.NewDirectory(config.Transport, keys.ResolverOptions{}, nil, self), home.Dir(t.TempDir()))
	t.Cleanup(a.Close)
	return &Client{Agent: a, Retries: 1}
}

func textSource(name, content string) *Source {
	return &Source{Attachment: Attachment{Name: name, MediaType: "text/plain", Size: int64(len(content))}, Content: strings.NewReader(content)}
}

// send uploads the sources and sends their manifest, both to where the recipient is.
func send(t *testing.T, c *Client, to string, sources ...*Source) (*Message, error) {
	m := &Message{ID: "m", Sender: c.Identity().DID, Target: to, Security: catalog.TransportProtected}
	e := c.Through(t.Context(), must(c.Route(t.Context(), to, nil)))
	var err error
	o := Outgoing{Endpoint: e, TargetKind: catalog.Agent, Target: to, Security: m.Security, MessageID: m.ID}
	if m.Attachments, err = c.Upload(t.Context(), o, sources); err != nil {
		return nil, err
	}
	body := wire.NewObject(wire.Set("payload", Manifest(m.Attachments, "")))
	if result := must(c.Invoke(t.Context(), e, catalog.Draft{Method: "direct.send", Target: to, MessageID: m.ID, Body: body})); result.Failed {
		t.Fatalf("%s", result.Response)
	}
	return m, nil
}

func TestFilesOfOneNameKeepTheirOrderDespiteLostAnswers(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) {
		c.Faults, c.FaultSeed = []server.Fault{must(server.ParseFault("drop@30%"))}, 1
	})
	settings := transport.Config{CAFiles: []string{e.CAFile}}
	alice, bob := newClient(t, client.Config{Identity: e.NewIdentity("alice")}, settings), newClient(t, client.Config{Identity: e.NewIdentity("bob")}, settings)
	var sources []*Source
	for i := range 2 * parallel {
		sources = append(sources, textSource("a", strings.Repeat("x", (2*parallel-1-i)*50_000)))
	}
	m := must(send(t, alice, bob.Identity().DID, sources...))
	folder := &Folder{Path: t.TempDir()}
	fetched := slices.Collect(bob.Fetch(t.Context(), m, folder))
	for i, s := range sources {
		name := strings.TrimSuffix(fmt.Sprint("a-", i), "-0")
		if f := fetched[i]; f.Err != nil || f.Path != filepath.Join(folder.Path, name) || int64(len(read(f.Path))) != s.Size {
			t.Errorf("file %d is at %q: %v", i, f.Path, f.Err)
		}
	}
	if objects := must(os.ReadDir(filepath.Join(e.Home, "objects"))); len(objects) != len(sources) {
		t.Errorf("%d objects were uploaded", len(objects))
	}
}

func TestAFileReachesAnotherEndpointThatIsNotForwardedTo(t *testing.T) {
	here := servertest.Start(t)
	sender := here.NewIdentity("alice")
	there := servertest.Start(t, func(c *server.Config) { c.Resolver = keys.NewDocuments(sender.Document) })
	settings := transport.Config{CAFiles: []string{here.CAFile, there.CAFile}}
	alice, bob := newClient(t, client.Config{Identity: sender}, settings), newClient(t, client.Config{Identity: there.NewIdentity("bob")}, settings)
	alice.Transport().Trust(there.Host)
	bob.Transport().Trust(here.Host)
	m := must(send(t, alice, bob.Identity().DID, textSource("a", "hello")))
	if f := slices.Collect(bob.Fetch(t.Context(), m, &Folder{Path: t.TempDir()}))[0]; f.Err != nil || read(f.Path) != "hello" {
		t.Error(f.Err)
	}
}

func TestAFileThatChangesIsNotSent(t *testing.T) {
	e := servertest.Start(t)
	alice := newClient(t, client.Config{Identity: e.NewIdentity("alice")}, transport.Config{CAFiles: []string{e.CAFile}})
	for _, size := range []int64{10, 2 << 20} {
		path := filepath.Join(t.TempDir(), "log")
		must(0, os.WriteFile(path, make([]byte, 1<<20), 0o600))
		source := must(Open(path))
		alice.OnProgress = func(*Attachment, int64) { _ = os.Truncate(path, size) }
		if _, err := send(t, alice, alice.Identity().DID, source); !errors.Is(err, errChanged) {
			t.Errorf("at %d bytes: %v", size, err)
		}
		source.Close()
	}
}

// stranger is a service that issues any ticket, and answers a GET as a test says.
type stranger struct {
	*Client
	message *Message
	folder  *Folder
	binding string
	tickets atomic.Int32
}

func newStranger(t *testing.T, settings transport.Config, get http.HandlerFunc) *stranger {
	s := &stranger{folder: &Folder{Path: t.TempDir()}, binding: "{}"}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			get(w, r)
			return
		}
		call := must(wire.ParseEnvelope(must(io.ReadAll(r.Body))))
		result := `{"service_did":"did:web:example.test","supported_profiles":["anp.attachment.v1"]}`
		if call.Method.Is(getTicket) {
			result = fmt.Sprintf(`{"download_ticket_b64u":"ticket%d","ticket_binding":%s}`, s.tickets.Add(1), s.binding)
		}
		_, _ = w.Write(wire.NewResult(call.ID.Raw(), []byte(result)))
	}))
	t.Cleanup(service.Close)
	bob := must(keys.NewIdentity(keys.Spec{Name: "bob", Domain: "example.test"}))
	s.Client = newClient(t, client.Config{Identity: bob, Bearer: "own-token", Header: http.Header{"X-Own": {"1"}}}, settings)
	s.Only = new(must(s.Endpoint(service.URL)))
	digest := sha256.Sum256([]byte("hello"))
	s.message = &Message{ID: "m", Sender: "did:web:example.test", Target: bob.DID, Attachments: []Attachment{
		{ID: "a", Name: "a.txt", URI: strings.Replace(service.URL, "//", "//user:secret@", 1) + "/a", Size: 5, Digest: digest[:]},
	}}
	return s
}

func (s *stranger) wantFailure(t *testing.T, part string) {
	t.Helper()
	f := slices.Collect(s.Fetch(t.Context(), s.message, s.folder))[0]
	if left := must(os.ReadDir(s.folder.Path)); f.Err == nil || !strings.Contains(f.Err.Error(), part) || len(left) > 0 {
		t.Errorf("want %q, got %v, and the folder has %v", part, f.Err, left)
	}
}

func streams(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(w, content)
	}
}

func TestNothingIsLeftOfAWrongDownload(t *testing.T) {
	for want, get := range map[string]http.HandlerFunc{
		"its digest is wrong": streams("HELLO"),
		"the object has 4":    streams("hell"),
		"the object has more": streams("hello!"),
		"the object has 6":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello!") },
		"follows no redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/b", http.StatusFound) },
		`says: gone\u001b[2J`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"detail":"gone\u001b[2J"}`, http.StatusNotFound)
		},
		"closed the connection": func(w http.ResponseWriter, r *http.Request) {
			streams("he")(w, r)
			panic(http.ErrAbortHandler)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			newStranger(t, transport.Config{}, get).wantFailure(t, want)
		})
	}
}

func TestAStalledDownloadTimesOut(t *testing.T) {
	t.Parallel()
	s := newStranger(t, transport.Config{Timeout: time.Second}, func(w http.ResponseWriter, r *http.Request) {
		streams("")(w, r)
		<-r.Context().Done()
	})
	s.Retries = 0
	s.wantFailure(t, "no answer within 1s")
}

func TestAnInterruptedFetchLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newStranger(t, transport.Config{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "he")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	s.OnProgress = func(*Attachment, int64) { cancel() }
	s.message.Attachments = slices.Repeat(s.message.Attachments, 3*parallel)
	if fetched := slices.Collect(s.Fetch(ctx, s.message, s.folder)); len(fetched)+len(must(os.ReadDir(s.folder.Path))) > 0 {
		t.Errorf("got %v and %v", fetched, must(os.ReadDir(s.folder.Path)))
	}
}

func TestAnObjectGetsOnlyItsTicketAndANewOneAfterARefusal(t *testing.T) {
	s := newStranger(t, transport.Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Own")+r.Header.Get("Signature")+r.URL.RawQuery != "" || r.Header.Get("Authorization") != "Bearer ticket2" {
			http.NotFound(w, r)
			return
		}
		streams("hello")(w, r)
	})
	if f := slices.Collect(s.Fetch(t.Context(), s.message, s.folder))[0]; f.Err != nil || read(f.Path) != "hello" {
		t.Error(f.Err)
	}
	s.folder.Path, s.binding = t.TempDir(), `{"object_uri":"https://example.test/other"}`
	s.wantFailure(t, "a ticket for another object_uri")
}

func TestAManifestsURLIsGuarded(t *testing.T) {
	var s *stranger
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != s.Only.URL.Host {
			t.Errorf("%s was dialled", address)
			return nil, errors.New("no network")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	s = newStranger(t, transport.Config{Dialer: netguard.Dialer{Dial: dial}}, nil)
	other := httptest.NewServer(nil)
	defer other.Close()
	for uri, want := range map[string]string{
		"https://" + other.Listener.Addr().String(): "not a public address",
		other.URL: "without TLS", "file:///a": "not an https URL", "wss://" + s.Only.URL.Host: "not an https URL",
	} {
		s.message.Attachments[0].URI = uri
		s.wantFailure(t, want)
	}
}

func TestEncryptedObjectIsReleasedOnlyIfItOpens(t *testing.T) {
	object, key := e2ee.SealObject([]byte("hello"))
	_, other := e2ee.SealObject([]byte("hello"))
	digest, info := sha256.Sum256(object), must(wire.Parse(key.Info()))
	s := newStranger(t, transport.Config{}, streams(string(object)))
	a := &s.message.Attachments[0]
	a.Size, a.Digest = int64(len(object)), digest[:]
	for problem, encryption := range map[string][]byte{
		"does not decrypt it":      other.Info(),
		"its manifest says 4":      info.Edit(wire.SetText("plaintext_size", "4")),
		"may have up to 256 MiB":   info.Edit(wire.SetText("plaintext_size", "268435457")),
		"nonce_b64u has 3 bytes":   info.Edit(wire.SetText("nonce_b64u", "AAAA")),
		"is not chacha20":          info.Edit(wire.SetText("object_cipher", "aes")),
		"which anpctl cannot open": info.Edit(wire.SetText("mode", "other")),
	} {
		a.Encryption = encryption
		s.wantFailure(t, problem)
	}
	a.Encryption = key.Info()
	if f := slices.Collect(s.Fetch(t.Context(), s.message, s.folder))[0]; f.Err != nil || read(f.Path) != "hello" {
		t.Error(f.Err)
	}
}

func TestAnEntryThatCannotBeCheckedIsInvalid(t *testing.T) {
	good := must(wire.Parse(Placeholders([]*Source{textSource("a", "hello")})[0].entry()))
	if a := readEntry(good); a.Invalid != nil || a.Warning != "" || a.Size != 5 {
		t.Fatalf("got %+v", a)
	}
	for _, fault := range []wire.Member{
		wire.Drop("size"), wire.SetText("size", "-1"), wire.SetText("size", "9223372036854775807"), wire.Drop("digest"),
		wire.Set("digest", good.Get("digest").Edit(wire.SetText("alg", "md5"))), wire.Drop("access_info"),
		wire.Set("digest", good.Get("digest").Edit(wire.SetText("value_b64u", "AAAA"))), wire.Drop("attachment_id"),
	} {
		if readEntry(must(wire.Parse(good.Edit(fault)))).Invalid == nil {
			t.Errorf("%s %s is taken", fault.Name, fault.Value)
		}
	}
}
