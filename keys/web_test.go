package keys

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/net/netguard"
)

// site is example.com, on a loopback TLS socket, with a resolver whose clock the test moves.
type site struct {
	*WebResolver
	pages    sync.Map // of request URI, to http.HandlerFunc
	requests atomic.Int32
	elapsed  time.Duration
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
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
	s.WebResolver = NewWebResolver(ResolverOptions{Client: client, Now: func() time.Time { return time.Unix(0, 0).Add(s.elapsed) }})
	return s
}

func (s *site) answer(path string, status int, body string, header ...string) {
	s.pages.Store(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
}

func (s *site) host(documents ...*Document) {
	for _, d := range documents {
		s.answer(d.DID().DocumentPath(), http.StatusOK, string(d.Raw))
	}
}

func TestWhatAHostCanAnswer(t *testing.T) {
	alice := testIdentity(1).Document
	for _, c := range []struct {
		status int
		body   string
		kind   error
		want   string
	}{
		{404, "", ErrNotFound, "answered 404 Not Found"},
		{410, "", ErrNotFound, "answered 410"},
		{503, "", ErrTemporary, "answered 503"},
		{302, "", nil, "to /elsewhere; redirects are not followed"},
		{200, "\n<html>", ErrBadDocument, "an HTML page"},
		{200, `{"id":`, ErrBadDocument, "did.json:1:"},
		{200, string(testIdentity(2).Document.Raw), ErrBadDocument, "another DID"},
		{200, strings.Replace(string(alice.Raw), "example.com", "Example.com", 1), ErrBadDocument, "letter case"},
		{200, string(alice.Raw) + strings.Repeat(" ", MaxDocumentBytes), ErrBadDocument, "limit of 1 MiB"},
	} {
		s := newSite(t)
		s.answer(alice.DID().DocumentPath(), c.status, c.body, "Location", "/elsewhere?token=secret")
		s.answer("/elsewhere?token=secret", http.StatusOK, string(alice.Raw))
		_, err := s.Resolve(t.Context(), alice.ID)
		if wantError(t, err, c.kind, c.want); errors.Is(err, ErrNotFound) != (c.kind == ErrNotFound) {
			t.Errorf("%v must not mean that there is no such DID", err)
		}
	}
}

func TestCacheLifetimes(t *testing.T) {
	alice := testIdentity(1).Document
	for _, c := range []struct {
		status       int
		cacheControl string
		lifetime     time.Duration
	}{
		{200, "", documentLifetime},
		{200, "public, max-age=86400", documentLifetime},
		{200, "public, Max-Age=60", time.Minute},
		{200, "no-store", FailureLifetime},
		{503, "", FailureLifetime},
	} {
		s := newSite(t)
		s.answer(alice.DID().DocumentPath(), c.status, string(alice.Raw), "Cache-Control", c.cacheControl)
		fetches := func(elapsed time.Duration, want int32) {
			t.Helper()
			s.elapsed = elapsed
			if _, err := s.Resolve(t.Context(), alice.ID); (err == nil) != (c.status == 200) || s.requests.Load() != want {
				t.Errorf("%+v: %d requests after %v, want %d: %v", c, s.requests.Load(), elapsed, want, err)
			}
		}
		start := time.Now()
		fetches(0, 1)
		late := c.lifetime + time.Since(start)
		fetches(c.lifetime-time.Millisecond, 1)
		fetches(late, 2)
		s.fetched.drop(alice.ID)
		fetches(late, 3)
	}
}

func TestOneFetchServesAllWhoWait(t *testing.T) {
	s, alice, bob := newSite(t), testIdentity(1).Document, testIdentity(2).Document
	asked, release := make(chan struct{}), make(chan struct{})
	s.host(bob)
	s.pages.Store(alice.DID().DocumentPath(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-release
		_, _ = w.Write(alice.Raw)
	}))
	impatient, giveUp := context.WithCancel(t.Context())
	go func() { <-asked; giveUp() }()
	_, err := s.Resolve(impatient, alice.ID)
	wantError(t, err, context.Canceled, "")

	var group sync.WaitGroup
	for range 16 {
		group.Go(func() { must(ActiveDocument(t.Context(), s, alice.ID)) })
	}
	must(s.Resolve(t.Context(), bob.ID)) // not held up by alice's
	close(release)
	group.Wait()
	if got := s.requests.Load(); got != 2 {
		t.Errorf("%d requests", got)
	}
}

func TestCacheStaysInItsBudget(t *testing.T) {
	var c cache
	large := &Document{Raw: make([]byte, MaxDocumentBytes)}
	find := func(context.Context, string) (*Document, time.Duration, error) { return large, time.Hour, nil }
	for i := range 200 {
		must(c.get(t.Context(), fmt.Sprint(i), time.Now(), find))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := len(c.entries) * MaxDocumentBytes; held > cacheBudget || held < cacheBudget/4 || c.entries["199"].document == nil {
		t.Errorf("%d entries", len(c.entries))
	}
}

func TestOfflineSources(t *testing.T) {
	store := OpenStore(t.TempDir())
	stored, shadowed := add(t, store, "stored"), add(t, store, "shadowed")
	given := edited(shadowed.Document, set("note", "1"))
	r := NewWebResolver(ResolverOptions{Given: NewDocuments(given), Store: store, Offline: true})
	if must(r.Resolve(t.Context(), shadowed.DID)) != given {
		t.Error("the store wins over a given document")
	}
	must(r.Resolve(t.Context(), stored.DID))
	must(r.Resolve(t.Context(), stored.Key.Public().DIDKey()))
	_, err := r.Resolve(t.Context(), "did:wba:example.com")
	wantError(t, err, ErrOffline, "offline")
	_, err = r.ResolveHandle(t.Context(), "alice.example.com")
	wantError(t, err, ErrOffline, "offline")
}

func TestDefaultClientIsGuarded(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	host := fmt.Sprint("localhost:", server.Listener.Addr().(*net.TCPAddr).Port)
	did, r := rootDID(MethodWBA, host), NewWebResolver(ResolverOptions{})
	_, err := r.Resolve(t.Context(), did)
	wantError(t, err, netguard.ErrPrivate, "")
	r.Trust(host)
	r.fetched.drop(did)
	_, err = r.Resolve(t.Context(), did)
	wantError(t, err, nil, "TLS certificate")
}

// What each message of a stream costs once its signer is known.
func BenchmarkSignerLookUp(b *testing.B) {
	store := OpenStore(b.TempDir())
	var stored, didKeys []string
	var documents []*Document
	for i := range 1000 {
		identity := add(b, store, fmt.Sprint("signer", i))
		stored, documents = append(stored, identity.KeyID), append(documents, identity.Document)
		didKeys = append(didKeys, identity.Key.Public().DIDKey()+"#"+identity.Key.Public().String())
	}
	run := func(name string, options ResolverOptions, keyIDs []string) {
		b.Run(name, func(b *testing.B) {
			r, i := NewWebResolver(options), 0
			for b.Loop() {
				must(AuthenticationKey(b.Context(), r, keyIDs[i%len(keyIDs)]))
				i++
			}
		})
	}
	run("given", ResolverOptions{Given: NewDocuments(documents...)}, stored)
	run("stored", ResolverOptions{Store: store}, stored)
	run("did:key", ResolverOptions{}, didKeys)
}
