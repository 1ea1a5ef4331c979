package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
)

var echoPath = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })

func startTLS(t *testing.T, config *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(echoPath)
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func writePEM(t *testing.T, blocks ...*pem.Block) string {
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func certificateOf(server *httptest.Server) *pem.Block {
	return &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
}

func newTransport(t *testing.T, config Config, typed ...string) *Transport {
	t.Helper()
	transport, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(transport.CloseIdleConnections)
	for _, url := range typed {
		if _, err := transport.TrustURL(url); err != nil {
			t.Fatal(err)
		}
	}
	return transport
}

// get returns the body, or the error's text.
func get(transport *Transport, url string) string {
	response, err := transport.Client().Get(url)
	if err != nil {
		failure, _ := errors.AsType[*Error](err)
		return failure.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to hold %q", got, want)
	}
}

func TestPlainHTTPNeedsATypedLoopbackURL(t *testing.T) {
	server := httptest.NewServer(echoPath)
	defer server.Close()
	var notices []string
	transport := newTransport(t, Config{OnPlain: func(origin string) { notices = append(notices, origin) }})
	transport.Trust(server.Listener.Addr().String())
	contains(t, get(transport, server.URL), ErrPlain.Error())

	if _, err := transport.TrustURL("http://example.test/?token=abc"); !errors.Is(err, ErrPlain) || strings.Contains(err.Error(), "abc") {
		t.Errorf("a remote http URL gave %v", err)
	}
	if _, err := transport.TrustURL(server.URL); err != nil {
		t.Fatal(err)
	}
	if got := get(transport, server.URL+"/a") + get(transport, server.URL+"/b"); got != "/a/b" || len(notices) != 1 {
		t.Errorf("got %q and the notices %q", got, notices)
	}
}

func TestCertificates(t *testing.T) {
	home := t.TempDir()
	early := newTransport(t, Config{LocalCAFile: localca.CertFile(home)})
	ca, err := localca.Ensure(home)
	if err != nil {
		t.Fatal(err)
	}
	config, err := ca.ServerConfig()
	if err != nil {
		t.Fatal(err)
	}
	local, foreign := startTLS(t, config), startTLS(t, nil)
	caFiles := []string{writePEM(t, certificateOf(foreign))}

	contains(t, get(early, local.URL), netguard.ErrPrivate.Error())
	early.Trust(local.Listener.Addr().String())
	contains(t, get(early, local.URL+"/local"), "/local")
	contains(t, get(newTransport(t, Config{LocalCAFile: localca.CertFile(home)}, foreign.URL), foreign.URL), "unknown authority; give that CA's certificate with --cacert")
	contains(t, get(newTransport(t, Config{CAFiles: caFiles}, foreign.URL), foreign.URL+"/given"), "/given")
	otherName := strings.Replace(foreign.URL, "127.0.0.1", "other.localhost", 1)
	contains(t, get(newTransport(t, Config{CAFiles: caFiles}, otherName), otherName), "is not valid")
}

func TestClientCertificate(t *testing.T) {
	server := startTLS(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert})
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	both := writePEM(t, certificateOf(server), &pem.Block{Type: "PRIVATE KEY", Bytes: key})
	with := newTransport(t, Config{CAFiles: []string{both}, CertFile: both}, server.URL)
	contains(t, get(with, server.URL+"/in"), "/in")
	if got := get(with.Anonymous(), server.URL+"/in"); got == "/in" {
		t.Error("the anonymous transport presented a certificate")
	}
}

func TestMapHost(t *testing.T) {
	server := httptest.NewServer(echoPath)
	defer server.Close()
	transport := newTransport(t, Config{MapHosts: []string{"LocalHost=" + server.URL + "/base/"}})
	contains(t, get(transport, "https://localhost/a%2Fb?c=d"), "/base/a%2Fb?c=d")
	if u, _ := ParseURL("wss://localhost:7/x"); transport.Map(u) != u {
		t.Error("another port of the host was mapped")
	}
	for _, bad := range []string{"example.test", "https://example.test=" + server.URL, "a=b", "a=http://example.test"} {
		if _, err := New(Config{MapHosts: []string{bad}}); err == nil {
			t.Errorf("--map-host %s was taken", bad)
		}
	}
}

func TestGuardHoldsBehindAProxy(t *testing.T) {
	origin := startTLS(t, nil) // its certificate is for example.com and the names under it
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host + " " + r.Header.Get("Proxy-Authorization")
		far, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	env := map[string]string{"https_proxy": "http://a:b@" + proxy.Listener.Addr().String(), "NO_PROXY": "direct.example.com"}
	transport := newTransport(t, Config{
		CAFiles: []string{writePEM(t, certificateOf(origin))},
		Getenv:  func(name string) string { return env[name] },
		Dialer: netguard.Dialer{
			Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
				if addr != proxy.Listener.Addr().String() {
					return nil, errors.New("went direct")
				}
				return new(net.Dialer).DialContext(ctx, network, addr)
			},
			Lookup: func(_ context.Context, host string) ([]netip.Addr, error) {
				if strings.HasPrefix(host, "private.") {
					return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
				}
				return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
			},
		},
	}, "https://named.example.com")

	for _, c := range []struct{ host, result, tunnel string }{
		{"named.example.com", "/ok", "named.example.com:443 Basic YTpi"},
		{"public.example.com", "/ok", "203.0.113.7:443 Basic YTpi"},
		{"private.example.com", netguard.ErrPrivate.Error(), ""},
		{"direct.example.com", "went direct", ""},
	} {
		contains(t, get(transport, "https://"+c.host+"/ok"), c.result)
		tunnel := ""
		if len(asked) > 0 {
			tunnel = <-asked
		}
		if tunnel != c.tunnel {
			t.Errorf("for %s the proxy was asked for %q, want %q", c.host, tunnel, c.tunnel)
		}
	}
}

func TestRedirectsAreNotFollowedAndTracesAreMasked(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere?token=s3cret", http.StatusTemporaryRedirect))
	defer server.Close()
	var seen []string
	transport := newTransport(t, Config{
		OnRequest:  func(r Request) { seen = append(seen, strings.TrimPrefix(r.URL, server.URL)) },
		OnResponse: func(r Response) { seen = append(seen, r.Header.Get("Location")) },
	}, server.URL)
	get(transport, server.URL+"/?token=s3cret")
	if got := strings.Join(seen, " "); got != "/?token=REDACTED /elsewhere?token=REDACTED" {
		t.Errorf("saw %s", got)
	}
}
