package awiki

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is a server and a home. intercept, if set, handles requests in the server's place.
type world struct {
	*testing.T
	server    *recorded.Server
	dir       home.Dir
	store     *keys.Store
	intercept atomic.Pointer[func(w http.ResponseWriter, r *http.Request, server http.Handler)]
}

func newWorld(t *testing.T, c recorded.Config) *world {
	w := &world{T: t, dir: home.Dir(t.TempDir())}
	w.store = keys.OpenStore(string(w.dir))
	c.Wrap = func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if intercept := w.intercept.Load(); intercept != nil {
				(*intercept)(out, r, server)
			} else {
				server.ServeHTTP(out, r)
			}
		})
	}
	w.server = must(recorded.Start(c))
	t.Cleanup(w.server.Close)
	return w
}

// on has handle take the requests to a path.
func (w *world) on(path string, handle func(http.ResponseWriter, *http.Request, http.Handler)) {
	w.intercept.Store(new(func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == path {
			handle(out, r, server)
		} else {
			server.ServeHTTP(out, r)
		}
	}))
}

func loseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func loseRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func (w *world) transport(mappings ...string) *transport.Transport {
	return must(transport.New(transport.Config{MapHosts: mappings}))
}

func (w *world) register(name string) error {
	_, _, err := Register(w.Context(), w.dir, w.store, w.transport(), Registration{Name: name, URL: w.server.URL})
	return err
}

// open is an identity as a new process has it. It is registered if there is none.
func (w *world) open(name string, mappings ...string) (*agent.Agent, *Account) {
	if _, err := w.store.Get(name); err != nil {
		w.check(w.register(name))
	}
	identity := must(w.store.Get(name))
	self := func() (*keys.Identity, error) { return identity, nil }
	t := w.transport(append(HostMappings(w.dir, w.store, self), mappings...)...)
	account := must(Open(w.dir, identity, t))
	a := agent.New(client.Config{Transport: t, Identity: identity, Account: account},
		agent.NewDirectory(t, keys.ResolverOptions{}, w.store, self), w.dir)
	w.Cleanup(a.Close)
	return a, account
}

func (w *world) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) call(a *agent.Agent) error {
	_, err := (&listener{self: a, endpoint: must(a.Home())}).call(w.Context(), "inbox.get")
	return err
}

// age makes the stored tokens older by this machine's clock.
func (w *world) age(a *Account, by time.Duration) record {
	r := must(readRecord(a.path))
	r.RefreshAt, r.ExpiresAt = r.RefreshAt.Add(-by), r.ExpiresAt.Add(-by)
	w.check(os.WriteFile(a.path, must(json.Marshal(r)), 0o600))
	return r
}

func (w *world) refreshes() (n int) {
	for _, r := range w.server.Requests() {
		if r.Path == refreshPath {
			n++
		}
	}
	return n
}

func TestSimultaneousCommandsRefreshOnceAndStoreFirst(t *testing.T) {
	w := newWorld(t, recorded.Config{NoLogin: true})
	_, account := w.open("alice")
	old := w.age(account, 50*time.Minute)
	w.on(userPath, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		if stored := must(readRecord(account.path)); stored.Access == old.Access || r.Header.Get("Authorization") != "Bearer "+stored.Access {
			t.Error("a request has a token that is not the new one on disk")
		}
		server.ServeHTTP(out, r)
	})
	var commands sync.WaitGroup
	for range 16 {
		a, _ := w.open("alice")
		commands.Go(func() {
			if err := w.call(a); err != nil {
				t.Error(err)
			}
		})
	}
	if commands.Wait(); w.refreshes() != 1 {
		t.Errorf("%d refreshes, want 1", w.refreshes())
	}
}

func TestATokenThatExpiresEarlyIsRefreshed(t *testing.T) {
	var ahead atomic.Int64
	w := newWorld(t, recorded.Config{NoLogin: true, Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	a, _ := w.open("alice")
	ahead.Add(int64(2 * time.Hour))
	w.check(w.call(a))
	ahead.Add(int64(2 * time.Hour))
	must(a.Dial(t.Context(), must(a.PushEndpoint()), client.Consume, nil)).CloseNow()
	if n := w.refreshes(); n != 2 {
		t.Errorf("%d refreshes, want 2", n)
	}
}

// Each case leaves the files and the server as a process does that is killed at that step of a refresh.
func TestAKillAtEachStep(t *testing.T) {
	blank := strings.Repeat(" ", maxRecordBytes)
	for step, c := range map[string]struct {
		asked, needsLogin bool
		next              func(text string) string
	}{
		"created":   {next: func(string) string { return "" }},
		"reserved":  {next: func(string) string { return blank }},
		"answered":  {asked: true, needsLogin: true, next: func(string) string { return blank }},
		"written":   {asked: true, next: func(text string) string { return text + blank[len(text):] }},
		"truncated": {asked: true, next: func(text string) string { return text }},
	} {
		t.Run(step, func(t *testing.T) {
			w := newWorld(t, recorded.Config{NoLogin: !c.needsLogin})
			_, account := w.open("alice")
			r := w.age(account, 2*time.Hour)
			if c.asked {
				r = must(account.renew(r))
			}
			w.check(os.WriteFile(account.path+nextSuffix, []byte(c.next(string(must(json.Marshal(r))))), 0o600))
			a, _ := w.open("alice")
			w.check(w.call(a))
		})
	}
}

func TestNoRefreshWithoutRoomForItsAnswer(t *testing.T) {
	w := newWorld(t, recorded.Config{NoLogin: true})
	a, account := w.open("alice")
	w.check(os.Mkdir(account.path+nextSuffix, 0o700))
	w.age(account, 50*time.Minute)
	w.check(w.call(a)) // the old token still works
	w.age(account, time.Hour)
	if err := w.call(a); err == nil || !strings.Contains(err.Error(), "could not be stored") || w.refreshes() != 0 {
		t.Fatalf("got %v after %d refreshes", err, w.refreshes())
	}
	w.check(os.Remove(account.path + nextSuffix))
	w.check(w.call(a))
}

func TestALostRefresh(t *testing.T) {
	for _, noLogin := range []bool{false, true} {
		w := newWorld(t, recorded.Config{NoLogin: noLogin})
		a, account := w.open("alice")
		w.age(account, 2*time.Hour)
		var lost atomic.Bool
		w.on(refreshPath, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
			if !lost.Swap(true) {
				loseAnswer(out, r, server)
			}
			server.ServeHTTP(out, r)
		})
		if err := w.call(a); noLogin && !errors.Is(err, errLockedOut) || !noLogin && err != nil {
			t.Errorf("without login %v: got %v", noLogin, err)
		}
	}
}

func TestAnInterruptedRegistrationIsFinished(t *testing.T) {
	for _, lose := range []func(http.ResponseWriter, *http.Request, http.Handler){loseRequest, loseAnswer} {
		for _, byUse := range []bool{false, true} {
			w := newWorld(t, recorded.Config{})
			w.on(authPath, lose)
			if err := w.register("alice"); err == nil || !strings.Contains(err.Error(), "the key is kept") {
				t.Fatalf("got %v", err)
			}
			did := must(w.store.Get("alice")).DID
			if w.intercept.Store(nil); !byUse {
				w.check(w.register("alice"))
			}
			a, _ := w.open("alice")
			if w.check(w.call(a)); a.Identity().DID != did {
				t.Error("the key was replaced")
			}
		}
	}
}

func TestAnotherKindOfServerLeavesNothing(t *testing.T) {
	for _, answer := range []http.HandlerFunc{
		http.NotFound,
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"error":{"code":-32601}}`)) },
	} {
		w := newWorld(t, recorded.Config{})
		w.on(authPath, func(out http.ResponseWriter, r *http.Request, _ http.Handler) { answer(out, r) })
		err := w.register("alice")
		if left := must(os.ReadDir(w.dir.Accounts())); err == nil || !strings.Contains(err.Error(), notAWiki) || len(left)+len(w.store.Names()) > 0 {
			t.Errorf("got %v, and %v %v are left", err, left, w.store.Names())
		}
	}
}

func TestMappingFor(t *testing.T) {
	for _, c := range []struct{ base, flag, want string }{
		{"https://a.test", "", ""},
		{"https://a.test/awiki", "", ""},
		{"https://a.test:8443", "", "a.test=https://a.test:8443"},
		{"http://127.0.0.1:1", "", "a.test=http://127.0.0.1:1"},
		{"https://b.test", "a.test=https://b.test", "a.test=https://b.test"},
		{"https://b.test", "", "refused"},
	} {
		tr := must(transport.New(transport.Config{MapHosts: strings.Fields(c.flag)}))
		got, err := mappingFor(tr, "a.test", must(baseURL(tr, c.base)))
		if err != nil {
			got = "refused"
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheTokenGoesOnlyToItsServer(t *testing.T) {
	w, other := newWorld(t, recorded.Config{}), newWorld(t, recorded.Config{})
	a, _ := w.open("alice")
	must(a.Post(t.Context(), must(a.Endpoint(other.server.URL+userPath)), []byte("{}")))
	if got := other.server.Requests()[0].Header.Get("Authorization"); got != "" {
		t.Errorf("another server got %q", got)
	}
}
