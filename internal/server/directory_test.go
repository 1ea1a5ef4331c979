package server_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// didHost stands in for the network behind a real resolver.
type didHost func(*http.Request) (*http.Response, error)

func (h didHost) RoundTrip(r *http.Request) (*http.Response, error) { return h(r) }

func answering(status int, body io.Reader) didHost {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
	}
}

func TestOutageOfADIDHostIsRetryable(t *testing.T) {
	t.Parallel()
	silent := func(r *http.Request) (*http.Response, error) { <-r.Context().Done(); return nil, r.Context().Err() }
	for name, c := range map[string]struct {
		host      didHost
		retryable bool
	}{
		"timeout":   {silent, true},
		"cut short": {answering(200, iotest.ErrReader(io.ErrUnexpectedEOF)), true},
		"500":       {answering(500, http.NoBody), true},
		"503":       {answering(503, http.NoBody), true},
		"429":       {answering(429, http.NoBody), true},
		"302":       {answering(302, http.NoBody), false},
		"403":       {answering(403, http.NoBody), false},
		"404":       {answering(404, http.NoBody), false},
		"not JSON":  {answering(200, strings.NewReader("<html>")), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sender := foreigner("sender")
			var recovered atomic.Bool
			client := &http.Client{Timeout: time.Second, Transport: didHost(func(r *http.Request) (*http.Response, error) {
				if recovered.Load() {
					return answering(200, bytes.NewReader(sender.Document.Raw))(r)
				}
				return c.host(r)
			})}
			w := newWorld(t, func(c *server.Config) {
				c.Resolver = keys.NewWebResolver(keys.ResolverOptions{Client: client, Now: c.Now})
			})
			message := w.signAs(sender, w.draft("m"), "")
			if a := w.expect(2005, message); *a.Error.Data.Retryable != c.retryable {
				t.Errorf("the proof got %s", a.raw)
			}
			_, a := w.tryDial(w.upgradeHeader(sender, ""))
			if !c.retryable {
				expectChallenge(t, a, "invalid_did")
			} else if a.status != 503 || a.header.Get("Retry-After") == "" || !*a.Error.Data.Retryable {
				t.Errorf("the hop got HTTP %d %s", a.status, a.raw)
			}
			recovered.Store(true)
			w.advance(10 * time.Second)
			w.expect(0, message)
			w.dial(w.upgradeHeader(sender, ""))
		})
	}
}

func webIdentity(name string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Method: keys.MethodWeb, Domain: "agents.example"}))
}

func to(who *keys.Identity) func(*catalog.Draft) {
	return func(d *catalog.Draft) { d.Target = who.DID }
}

// overwrite changes a file in place, and keeps its time.
func overwrite(path string, content []byte) {
	before := must(os.Stat(path))
	must(0, os.WriteFile(path, content, 0o600))
	must(0, os.Chtimes(path, before.ModTime(), before.ModTime()))
}

func TestChangedDocumentTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"home", "file", "folder"} {
		for _, change := range []string{"replaced", "deactivated", "removed"} {
			t.Run(place+"/"+change, func(t *testing.T) {
				t.Parallel()
				old, next := webIdentity("carol"), webIdentity("carol")
				path := filepath.Join(t.TempDir(), "did.json")
				must(0, os.WriteFile(path, old.Document.Raw, 0o600))
				w := newWorld(t, requireHopAuth, func(c *server.Config) {
					if root := map[string]string{"file": path, "folder": filepath.Dir(path)}[place]; root != "" {
						c.Documents, c.DocumentPaths = must(keys.LoadDocuments(root)).All(), []string{root}
					}
				})
				if place == "home" {
					must(0, w.Store.Add(old))
					path = filepath.Join(w.Store.Folder("carol"), "did.json")
				}
				post := func(message []byte) int { return w.do(w.signedPost(w.alice, message, "")).Error.Code }
				get := func() *answer {
					return w.do(w.request(http.MethodGet, "https://"+w.Host+old.Document.DID().DocumentPath(), nil))
				}
				granted := w.do(w.signedPost(old, w.signAs(old, w.draft("before"), ""), ""))
				bearer := http.Header{"Authorization": {"Bearer " + parameter(granted.header, "Authentication-Info", "access_token")}}
				listener, idle := w.dial(bearer), w.dial(http.Header{"Authorization": bearer["Authorization"], server.MailboxHeader: {"none"}})
				time.Sleep(100 * time.Millisecond) // so that the next use trusts the file's status
				get()

				var content []byte
				switch {
				case change == "replaced":
					content = next.Document.Raw
					overwrite(path, content)
				case change == "deactivated":
					content = []byte(`{"id":"` + old.DID + `","deactivated":true}`)
					overwrite(path, content)
				case place == "home":
					must(0, w.Store.Remove("carol"))
				default:
					must(0, os.Remove(path))
				}

				got := [...]int{
					post(w.message("in", to(old))), post(w.signAs(old, w.draft("old"), "")), post(w.signAs(next, w.draft("new"), "")),
				}
				want := [...]int{1007, 2005, 2005}
				if change == "replaced" {
					want = [...]int{0, 2005, 0}
				}
				if got != want {
					t.Errorf("a message to it, from its old key and from a new one got %v, want %v", got, want)
				}
				if a := get(); content != nil && !bytes.Equal(a.raw, content) || content == nil && a.status != 404 {
					t.Errorf("its URL gives HTTP %d %s", a.status, a.raw)
				}
				_, refusal := w.tryDial(bearer)
				expectChallenge(t, refusal, "invalid_access_token")
				for _, s := range []*socket{listener, idle} {
					if frame, err := s.tryRead(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
						t.Errorf("an open socket got %s, %v", frame, err)
					}
				}
				if change == "replaced" {
					w.dial(w.upgradeHeader(next, "")).expect("in")
				}
			})
		}
	}
}

func TestGivenFilesComeAndGo(t *testing.T) {
	t.Parallel()
	folder, first, second := t.TempDir(), webIdentity("first"), webIdentity("second")
	w := newWorld(t, func(c *server.Config) { c.DocumentPaths = []string{folder} })
	path := filepath.Join(folder, "agent.json")
	w.expect(1007, w.message("1", to(first)))
	must(0, os.WriteFile(path, first.Document.Raw, 0o600))
	w.expect(0, w.message("1", to(first)))

	overwrite(path, first.Document.Raw[:20])
	w.expect(1012, w.message("2", to(first)))
	a := w.expect(2005, w.signAs(first, w.draft("2"), ""))
	if !*a.Error.Data.Retryable || bytes.Contains(a.raw, []byte(folder)) {
		t.Errorf("with a half-written file, a sender got %s", a.raw)
	}
	overwrite(path, second.Document.Raw)
	w.expect(0, w.message("3", to(second)))
	w.expect(1007, w.message("3", to(first)))

	conflicting := filepath.Join(folder, "other.json")
	must(0, os.WriteFile(conflicting, []byte(`{"id":"`+second.DID+`","deactivated":true}`), 0o600))
	w.expect(2005, w.signAs(second, w.draft("4"), ""))
	must(0, os.Remove(conflicting))
	w.expect(0, w.signAs(second, w.draft("4"), ""))
}

// waitingResolver finds its document only once the look-up is cancelled.
type waitingResolver struct {
	document *keys.Document
	began    chan struct{}
}

func (waitingResolver) Invalidate(string) bool { return false }

func (r waitingResolver) Resolve(ctx context.Context, _ string) (*keys.Document, error) {
	r.began <- struct{}{}
	<-ctx.Done()
	return r.document, nil
}

func TestWorkStopsWhenItsCallerLeaves(t *testing.T) {
	t.Parallel()
	slow := foreigner("slow")
	resolver := waitingResolver{slow.Document, make(chan struct{})}
	w := newWorld(t, func(c *server.Config) { c.Resolver = resolver })
	ctx, leave := context.WithCancel(t.Context())
	go func() { <-resolver.began; leave() }()
	if a, err := w.try(w.request(http.MethodPost, w.URL, w.signAs(slow, w.draft("post"), "")).WithContext(ctx)); err == nil {
		t.Fatalf("got %s", a.raw)
	}
	s := w.dial(nil)
	s.write(w.signAs(slow, w.draft("socket"), ""))
	<-resolver.began
	s.CloseNow()
	if event := w.Await(server.Refused, 2); !strings.Contains(event.Detail, "the caller left") {
		t.Errorf("the log says %+v", event)
	}
	w.expectMail()
}

func TestRemovedDIDKeyLosesItsSocket(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bare := must(keys.NewIdentity(keys.Spec{Name: "bare", Method: keys.MethodKey}))
	must(0, w.Store.Add(bare))
	s := w.dial(w.upgradeHeader(bare, ""))
	must(0, w.Store.Remove("bare")) // it still resolves
	if frame, err := s.tryRead(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("got %s, %v", frame, err)
	}
}
