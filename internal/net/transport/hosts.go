package transport

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// ErrPlain is wrapped by the error for an http or ws URL that may not be used.
var ErrPlain = errors.New("without TLS, anpctl speaks only to a loopback URL that you typed")

// ParseURL reads an absolute https, wss, http or ws URL. Its errors show no token.
func ParseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (!IsPlain(u) && u.Scheme != "https" && u.Scheme != "wss") {
		return nil, fmt.Errorf("%q is not a URL such as https://example.com/anp or wss://example.com/anp",
			secret.MaskURL(text))
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	return u, nil
}

// IsPlain reports whether u is spoken to without TLS.
func IsPlain(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "ws" }

// IsSocket reports whether u is a WebSocket URL.
func IsSocket(u *url.URL) bool { return u.Scheme == "wss" || u.Scheme == "ws" }

// WithScheme returns a copy of u as a WebSocket URL or as an HTTP one. TLS stays on or off.
func WithScheme(u *url.URL, socket bool) *url.URL {
	changed := *u
	changed.Scheme = "http"
	if socket {
		changed.Scheme = "ws"
	}
	if !IsPlain(u) {
		changed.Scheme += "s"
	}
	return &changed
}

// HostPort returns the host of u in lower case, always with a port.
func HostPort(u *url.URL) string {
	port := u.Port()
	if port == "" && IsPlain(u) {
		port = "80"
	} else if port == "" {
		port = "443"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// Origin returns the scheme, host and port of u. A WebSocket URL has the origin of its handshake.
func Origin(u *url.URL) string {
	if IsPlain(u) {
		return "http://" + HostPort(u)
	}
	return "https://" + HostPort(u)
}

// Trust exempts a host[:port] that the user named from the address guard. Its other ports stay guarded.
func (t *Transport) Trust(host string) { t.trusted.Store(HostPort(&url.URL{Host: host}), true) }

// Trusts reports whether a host[:port] is exempt from the address guard.
func (t *Transport) Trusts(host string) bool {
	_, ok := t.trusted.Load(HostPort(&url.URL{Host: host}))
	return ok
}

// TrustURL parses a URL that the user typed or saved, and trusts its host. If it is a loopback URL,
// it may be http or ws.
func (t *Transport) TrustURL(text string) (*url.URL, error) {
	u, err := ParseURL(text)
	if err != nil {
		return nil, err
	}
	if IsPlain(u) {
		if !netguard.IsLoopbackHost(u.Host) {
			return nil, fmt.Errorf("%s: %w; use %ss", secret.MaskURL(u.String()), ErrPlain, u.Scheme)
		}
		t.plain.LoadOrStore(Origin(u), new(sync.Once))
	}
	t.Trust(HostPort(u))
	return u, nil
}

// admit refuses a plain URL that the user did not type, and announces one that they did.
func (t *Transport) admit(u *url.URL) error {
	if !IsPlain(u) {
		return nil
	}
	announce, typed := t.plain.Load(Origin(u))
	if !typed {
		return ErrPlain
	}
	if t.config.OnPlain != nil {
		announce.(*sync.Once).Do(func() { t.config.OnPlain(Origin(u)) })
	}
	return nil
}

func (t *Transport) addMapping(mapping string) error {
	host, target, ok := strings.Cut(mapping, "=")
	host = strings.TrimSpace(host)
	if !ok || host == "" || strings.ContainsAny(host, "/?@%") {
		return fmt.Errorf("--map-host takes HOST[:PORT]=URL, such as example.com=https://localhost:7443, not %q",
			secret.MaskURL(mapping))
	}
	u, err := t.TrustURL(target)
	if err != nil {
		return fmt.Errorf("--map-host %s: %w", host, err)
	}
	t.mapped[HostPort(&url.URL{Host: host})] = u
	return nil
}

// Map returns the URL at which u is really reached: u itself, unless its host is mapped.
// RoundTrip does this too; call it first where the URL is signed.
func (t *Transport) Map(u *url.URL) *url.URL {
	if len(t.mapped) == 0 {
		return u
	}
	base := t.mapped[HostPort(u)]
	if base == nil {
		return u
	}
	mapped := WithScheme(base, IsSocket(u))
	mapped.Path = strings.TrimSuffix(base.Path, "/") + u.Path
	mapped.RawPath = strings.TrimSuffix(base.EscapedPath(), "/") + u.EscapedPath()
	mapped.RawQuery = u.RawQuery
	return mapped
}
