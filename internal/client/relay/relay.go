// Package relay sits between somebody's agent and its server, and reports what passes.
//
// After a WebSocket upgrade the relay copies bytes and only observes them. It answers no ping and
// writes no close frame of its own, so each side learns about the other just what it would learn
// without the relay. It holds no credentials: a caller reaches the server as itself.
package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Config says where a relay listens and whom it calls.
type Config struct {
	Listen    string               // a loopback HOST:PORT, or just a port
	Upstream  string               // the server's https or wss URL; http or ws if it is on loopback
	TLS       *tls.Config          // what the relay serves with; nil for plain HTTP
	Transport *transport.Transport // its client certificate is never presented
	// OnFrame gets each frame, unmasked, before its receiver has all of it. Calls never overlap,
	// and traffic waits for them.
	OnFrame func(capture.Frame)
}

// Relay is a running relay.
type Relay struct {
	URL   string // what the agent should POST to
	WSURL string // what it should open a socket to

	upstream  *url.URL
	transport signingTransport
	server    *http.Server
	stop      context.CancelFunc
	requests  atomic.Int64

	mu      sync.Mutex
	onFrame func(capture.Frame) // nil once the relay is closed
}

// Start listens, and relays until Close.
func Start(c Config) (*Relay, error) {
	upstream, err := trustUpstream(c.Transport, c.Upstream)
	if err != nil {
		return nil, err
	}
	listener, err := listen(c.Listen)
	if err != nil {
		return nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	reached := c.Transport.Map(upstream)
	if netguard.IsLoopbackHost(reached.Host) && reached.Port() == strconv.Itoa(address.Port) {
		listener.Close()
		return nil, fmt.Errorf("the relay would call itself: port %d is also the server's", address.Port)
	}
	own := url.URL{Scheme: "http", Host: address.String(), Path: upstream.Path, RawPath: upstream.RawPath}
	if c.TLS != nil {
		// An upgrade needs HTTP/1.1.
		config := c.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		listener, own.Scheme = tls.NewListener(listener, config), "https"
	}

	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{
		URL: own.String(), WSURL: "ws" + strings.TrimPrefix(own.String(), "http"),
		upstream: upstream, transport: signingTransport{c.Transport.Anonymous(), c.TLS}, stop: stop, onFrame: c.OnFrame,
	}
	r.server = &http.Server{
		Handler:           http.HandlerFunc(r.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          log.New(serverLog{r}, "", 0),
	}
	go r.server.Serve(listener) //nolint:errcheck // it ends only by Close
	return r, nil
}

// signingTransport lets a local endpoint of the same home accept a hop signature that was made for the relay.
type signingTransport struct {
	*transport.Transport
	own *tls.Config
}

func (v signingTransport) RoundTrip(out *http.Request) (*http.Response, error) {
	local := out.URL.Scheme == "https" && netguard.IsLoopbackHost(out.URL.Host)
	// The Host must be the relay's own, or any program could bring here a signature that was made for it.
	forRelay := out.Header.Get("Signature") != "" && localca.NamesListener(out, out.Host)
	if local && forRelay && v.own != nil && len(v.own.Certificates) > 0 {
		out = out.Clone(out.Context()) // frames show the request as the agent sent it
		if err := localca.SignRelayed(out, &v.own.Certificates[0]); err != nil {
			return nil, err
		}
	}
	return v.Transport.RoundTrip(out)
}

// Close drops every connection. OnFrame is not called after it returns.
func (r *Relay) Close() error {
	r.mu.Lock()
	r.onFrame = nil
	r.mu.Unlock()
	r.stop()
	r.transport.CloseIdleConnections()
	return r.server.Close()
}

func (r *Relay) emit(f capture.Frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onFrame != nil {
		f.Time = time.Now()
		r.onFrame(f)
	}
}

func (r *Relay) nameConnection(prefix string) string {
	return prefix + "-" + strconv.FormatInt(r.requests.Add(1), 10)
}

// serverLog shows what net/http would print. Nearly always that is an agent that does not trust
// the relay's certificate, which would otherwise leave the screen empty.
type serverLog struct{ relay *Relay }

func (l serverLog) Write(line []byte) (int, error) {
	note := strings.TrimSpace(strings.TrimPrefix(string(line), "http: "))
	if strings.HasPrefix(note, "TLS handshake error") {
		note += "; the agent must use https or wss, and trust the local CA"
	}
	l.relay.emit(capture.Frame{
		Connection: l.relay.nameConnection("tls"), Kind: capture.Close, Direction: capture.ToServer,
		CloseCode: capture.Dropped, Note: note,
	})
	return len(line), nil
}

func trustUpstream(t *transport.Transport, text string) (*url.URL, error) {
	u, err := t.TrustURL(text)
	if err != nil {
		return nil, err
	}
	if u.User != nil || u.RawQuery != "" {
		return nil, errors.New("a relay adds no token or password for its callers: " +
			"take the query and user name out of the server's URL, and let the agent send its own")
	}
	return transport.WithScheme(u, false), nil
}

func listen(address string) (net.Listener, error) {
	address = strings.TrimSpace(address)
	host, port, err := net.SplitHostPort(address)
	if _, notPort := strconv.ParseUint(address, 10, 16); notPort == nil {
		host, port, err = "", address, nil
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%q is not an address to listen on, such as 127.0.0.1:8443", address)
	case host != "" && !netguard.IsLoopbackHost(host):
		return nil, fmt.Errorf("a relay listens on loopback only, and %s is not; use 127.0.0.1:%s", host, port)
	case net.ParseIP(host) == nil:
		host = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}
