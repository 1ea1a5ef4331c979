// Package servertest runs the local endpoint for a test, in a temporary home and on a free port.
package servertest

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/keys"
)

// Endpoint is a running endpoint, which is closed when its test ends.
type Endpoint struct {
	*server.Server
	Home  string
	Host  string // localhost:PORT
	Store *keys.Store
	Pool  *x509.CertPool // trusts the endpoint
	// Client trusts the endpoint, and serves for websocket.DialOptions too.
	Client *http.Client

	t      testing.TB
	config server.Config

	mu     sync.Mutex
	events []server.Event
	logged chan struct{}
}

// Start starts an endpoint. Each option may change its configuration first.
func Start(t testing.TB, options ...func(*server.Config)) *Endpoint {
	t.Helper()
	e := &Endpoint{t: t, logged: make(chan struct{})}
	e.config = server.Config{Home: t.TempDir(), Listen: "127.0.0.1:0", Log: e.record}
	for _, option := range options {
		option(&e.config)
	}
	e.Home, e.Store = e.config.Home, keys.OpenStore(e.config.Home)
	ca, err := localca.Ensure(e.Home)
	e.check(err)
	e.Pool = ca.Pool()
	trust := &tls.Config{RootCAs: e.Pool}
	e.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: trust, MaxIdleConnsPerHost: 128}}
	e.start()
	t.Cleanup(e.stop)
	return e
}

func (e *Endpoint) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *Endpoint) start() {
	started, err := server.Start(e.config)
	e.check(err)
	address, err := url.Parse(started.URL)
	e.check(err)
	e.Server, e.Host = started, address.Host
	e.config.Listen = "127.0.0.1:" + address.Port()
}

func (e *Endpoint) stop() {
	e.Client.CloseIdleConnections()
	e.check(e.Close())
}

// Restart stops the endpoint and starts it again, on the same home and port.
func (e *Endpoint) Restart() {
	e.stop()
	e.start()
}

// NewIdentity adds an identity to the home. Its DID and its service name this endpoint.
func (e *Endpoint) NewIdentity(name string) *keys.Identity {
	e.t.Helper()
	identity, err := keys.NewIdentity(keys.Spec{Name: name, Domain: e.Host})
	e.check(err)
	e.check(e.Store.Add(identity))
	return identity
}

func (e *Endpoint) record(event server.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.events = append(e.events, event)
	close(e.logged)
	e.logged = make(chan struct{})
}

// Events returns the log so far. A request is logged before it is answered.
func (e *Endpoint) Events() []server.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.events)
}

// Await waits until the log has count events with an outcome, and returns the last of them.
func (e *Endpoint) Await(outcome server.Outcome, count int) server.Event {
	for next := 0; ; {
		e.mu.Lock()
		events, logged := e.events, e.logged
		e.mu.Unlock()
		for ; next < len(events); next++ {
			if events[next].Outcome == outcome {
				if count--; count == 0 {
					return events[next]
				}
			}
		}
		<-logged
	}
}
