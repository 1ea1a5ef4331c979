// Package transport is the one way in which anpctl speaks HTTP to others. It reaches only public
// addresses, over TLS, unless the user named the host, and it never follows a redirect.
package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/net/netguard"
)

// DefaultTimeout is how long one exchange may take unless Config says otherwise.
const DefaultTimeout = 30 * time.Second

// Config is what the user chose. The zero value uses the system's roots and no proxy.
type Config struct {
	LocalCAFile       string              // trusted for loopback hosts, from when it exists
	CAFiles           []string            // PEM, trusted beside the system's roots
	CertFile, KeyFile string              // a client certificate; its key may be in CertFile
	MapHosts          []string            // each HOST=URL
	Getenv            func(string) string // gives the proxy variables
	Timeout           time.Duration       // for one exchange
	UserAgent         string

	// OnPlain is told once of each origin that is spoken to without TLS.
	OnPlain func(origin string)
	// OnRequest and OnResponse see each exchange, with its secrets masked.
	OnRequest  func(Request)
	OnResponse func(Response)

	// Dialer reaches the network. Its Allow is replaced.
	Dialer netguard.Dialer
}

// Transport is an http.RoundTripper that is safe for concurrent use.
type Transport struct {
	config       Config
	authorities  [][]byte // the PEM of CAFiles
	certificates []tls.Certificate
	mapped       map[string]*url.URL // by host:port

	trusted sync.Map // of host:port
	plain   sync.Map // of origin, to the *sync.Once that announces it

	mu    sync.Mutex
	pools map[string]*http.Transport // by loopback host name; "" serves all other hosts
}

// New checks a configuration and reads the files that it names. It does no other slow work.
func New(config Config) (*Transport, error) {
	if config.Timeout == 0 {
		config.Timeout = DefaultTimeout
	}
	t := &Transport{config: config, mapped: map[string]*url.URL{}, pools: map[string]*http.Transport{}}
	t.config.Dialer.Allow = t.Trusts
	for _, mapping := range config.MapHosts {
		if err := t.addMapping(mapping); err != nil {
			return nil, err
		}
	}
	if err := t.loadCertificates(); err != nil {
		return nil, err
	}
	return t, nil
}

// Timeout returns how long one exchange may take.
func (t *Transport) Timeout() time.Duration { return t.config.Timeout }

// Client returns an HTTP client on t that has the timeout and hands redirects back to its caller.
func (t *Transport) Client() *http.Client {
	return &http.Client{
		Transport:     t,
		Timeout:       t.config.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// RoundTrip makes one exchange, with no timeout of its own. Any error is an *Error.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if mapped := t.Map(r.URL); mapped != r.URL {
		r = r.WithContext(r.Context())
		r.URL, r.Host = mapped, ""
	}
	return t.Send(r)
}

// Send is RoundTrip for a request whose URL has been through Map already.
func (t *Transport) Send(r *http.Request) (*http.Response, error) {
	if err := t.admit(r.URL); err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, t.Explain(r.URL, err)
	}
	if t.config.UserAgent != "" && r.Header.Get("User-Agent") == "" {
		r = r.Clone(r.Context())
		r.Header.Set("User-Agent", t.config.UserAgent)
	}
	response, err := t.observe(r, t.pool(r.URL))
	if err != nil {
		return nil, t.Explain(r.URL, err)
	}
	return response, nil
}

// CloseIdleConnections closes the connections that are kept for later requests.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pool := range t.pools {
		pool.CloseIdleConnections()
	}
}

func (t *Transport) pool(u *url.URL) *http.Transport {
	loopback := ""
	if netguard.IsLoopbackHost(u.Host) && t.Trusts(HostPort(u)) {
		loopback = strings.ToLower(u.Hostname())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pools[loopback] == nil {
		t.pools[loopback] = &http.Transport{
			DialContext:            t.dial,
			TLSClientConfig:        t.tlsConfig(loopback),
			TLSHandshakeTimeout:    t.config.Timeout,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second}, // or retries would reuse a dead connection
			MaxIdleConns:           256,
			MaxIdleConnsPerHost:    256,
			IdleConnTimeout:        90 * time.Second,
			MaxResponseHeaderBytes: 1 << 20,
		}
	}
	return t.pools[loopback]
}

func (t *Transport) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	// net/http lets a dial outlive its request, so the request's deadline does not bound it.
	ctx, cancel := context.WithTimeout(ctx, t.config.Timeout)
	defer cancel()
	dialer := t.config.Dialer
	proxy, err := t.proxyFor(hostPort)
	if err != nil {
		return nil, dialError{err}
	}
	if proxy != nil {
		dialer.Dial = t.through(proxy)
	}
	conn, err := dialer.DialContext(ctx, network, hostPort)
	if err != nil {
		return nil, dialError{err}
	}
	return conn, nil
}
