package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/anpctl/anpctl/internal/net/netguard"
)

// Tunnels are made here, beneath the guard, and not by net/http, which would hand the proxy a name
// to resolve as it likes. For a guarded host the proxy is given the address that was checked.

type dialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

func (f dialFunc) Dial(network, addr string) (net.Conn, error) {
	return f(context.Background(), network, addr)
}

func (f dialFunc) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return f(ctx, network, addr)
}

// proxyFor returns the proxy that the environment names for a host, or nil. HTTP_PROXY never
// applies, because plain HTTP goes to loopback only.
func (t *Transport) proxyFor(hostPort string) (*url.URL, error) {
	env := t.config.Getenv
	if env == nil || netguard.IsLoopbackHost(hostPort) {
		return nil, nil
	}
	config := httpproxy.Config{
		HTTPSProxy: cmp.Or(env("HTTPS_PROXY"), env("https_proxy"), env("ALL_PROXY"), env("all_proxy")),
		NoProxy:    cmp.Or(env("NO_PROXY"), env("no_proxy")),
	}
	return config.ProxyFunc()(&url.URL{Scheme: "https", Host: hostPort})
}

// proxyError is a failure to get a tunnel.
type proxyError struct {
	host string
	err  error
}

func (e proxyError) Error() string { return fmt.Sprintf("the proxy %s: %v", e.host, e.err) }
func (e proxyError) Unwrap() error { return e.err }

func (t *Transport) through(via *url.URL) dialFunc {
	direct := t.config.Dialer
	direct.Allow = func(string) bool { return true } // the user named the proxy
	return func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
		if via.Scheme == "http" || via.Scheme == "https" {
			conn, err = t.connect(ctx, direct.DialContext, via, addr)
		} else {
			conn, err = socks(ctx, direct.DialContext, via, network, addr)
		}
		if err != nil {
			return nil, proxyError{via.Host, err}
		}
		return conn, nil
	}
}

func socks(ctx context.Context, dial dialFunc, via *url.URL, network, addr string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, dial)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, network, addr)
}

func (t *Transport) connect(ctx context.Context, dial dialFunc, via *url.URL, addr string) (net.Conn, error) {
	conn, err := dial(ctx, "tcp", HostPort(via))
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		config := t.tlsConfig("")
		config.ServerName = via.Hostname()
		conn = tls.Client(conn, config)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = requestTunnel(conn, via.User, addr)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, addr string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The buffer swallows nothing of the tunnel, since in TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 { // any 2xx opens the tunnel (RFC 9110 §9.3.6)
		return fmt.Errorf("answered HTTP %d %s when asked for %s",
			response.StatusCode, http.StatusText(response.StatusCode), addr)
	}
	return nil
}
