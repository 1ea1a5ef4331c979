package relay

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// rig is a server over TLS, a relay in front of it, and a client that trusts both.
type rig struct {
	*Relay
	testing.TB
	server *httptest.Server
	client *http.Client
	frames chan capture.Frame
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRig gives the relay's transport a client certificate, which the server would accept.
func newRig(t testing.TB, handler http.HandlerFunc) *rig {
	home := t.TempDir()
	ca := must(localca.Ensure(home))
	server := httptest.NewUnstartedServer(handler)
	server.TLS = must(ca.ServerConfig())
	server.TLS.ClientAuth = tls.RequestClientCert
	server.StartTLS()
	t.Cleanup(server.Close)

	pair, certFile := server.TLS.Certificates[0], filepath.Join(home, "client.pem")
	if err := os.WriteFile(certFile, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...), 0o600); err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, server: server, frames: make(chan capture.Frame, 100)}
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}}
	t.Cleanup(r.client.CloseIdleConnections)
	r.Relay = must(Start(Config{
		Listen: "0", Upstream: server.URL + "/anp", TLS: must(ca.ServerConfig()),
		Transport: must(transport.New(transport.Config{LocalCAFile: localca.CertFile(home), CertFile: certFile, UserAgent: "anpctl"})),
		OnFrame: func(f capture.Frame) {
			if _, benchmark := t.(*testing.B); !benchmark {
				r.frames <- f
			}
		},
	}))
	t.Cleanup(func() { r.Close() })
	return r
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}

// expect checks the next frame that the relay reported.
func (r *rig) expect(kind capture.Kind, direction capture.Direction, data string) capture.Frame {
	r.Helper()
	f := receive(r.TB, r.frames)
	if f.Kind != kind || f.Direction != direction || string(f.Data) != data || f.Time.IsZero() || f.Connection == "" {
		r.Fatalf("got %s %s %.80q (%s), want %s %s %.80q", f.Kind, f.Direction, f.Data, f.Note, kind, direction, data)
	}
	return f
}

// post takes headers as names and values in turn.
func (r *rig) post(url, body string, headers ...string) (status int, answer string, err error) {
	request := must(http.NewRequestWithContext(r.Context(), http.MethodPost, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func TestPOSTPassesAsItCameAndBorrowsNothing(t *testing.T) {
	seen := make(chan *http.Request, 1)
	r := newRig(t, func(w http.ResponseWriter, in *http.Request) {
		seen <- in
		body := must(io.ReadAll(in.Body))
		w.WriteHeader(http.StatusTeapot)
		must(w.Write(append([]byte("echo "), body...)))
	})
	const body = "{ \"a\": 1.0, \xff"
	status, answer, err := r.post(r.URL+"?a=1;b&token=mine", body, "Authorization", "Bearer mine", "User-Agent", "")
	if status != http.StatusTeapot || answer != "echo "+body || err != nil {
		t.Errorf("got %d %q, %v", status, answer, err)
	}
	in := <-seen
	if in.RequestURI != "/anp?a=1;b&token=mine" || "https://"+in.Host != r.server.URL || in.Header.Get("Authorization") != "Bearer mine" {
		t.Errorf("the server got %s%s with %v", in.Host, in.RequestURI, in.Header)
	}
	if len(in.TLS.PeerCertificates) > 0 || len(in.Header) != 3 {
		t.Errorf("the relay presented %d certificates, or added to %v", len(in.TLS.PeerCertificates), in.Header)
	}
	asked, answered := r.expect(capture.Message, capture.ToServer, body), r.expect(capture.Message, capture.ToClient, answer)
	if asked.Connection != answered.Connection || asked.HTTP.Status != 0 || answered.HTTP.Status != status {
		t.Errorf("reported %+v and %+v", asked, answered)
	}
}

func TestWhatTheServerIsAskedFor(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, in *http.Request) {
		must(io.WriteString(w, "https://"+in.Host+in.RequestURI+" "+in.Header.Get("Origin")))
	})
	own := strings.TrimSuffix(r.URL, "/anp")
	for _, c := range []struct{ path, header, value, want string }{
		{"/", "Accept", "*/*", r.server.URL + "/anp "},
		{"/a%2Fb/did.json", "Accept", "*/*", r.server.URL + "/a%2Fb/did.json "},
		{"//elsewhere.example/x", "Accept", "*/*", r.server.URL + "//elsewhere.example/x "},
		{"/anp", "Signature-Input", "sig1=()", own + "/anp "},
		{"/anp", "Origin", own, r.server.URL + "/anp " + r.server.URL},
	} {
		if _, got, err := r.post(own+c.path, "{}", c.header, c.value); got != c.want {
			t.Errorf("%s with %s: got %q, %v; want %q", c.path, c.header, got, err, c.want)
		}
	}
}

func TestAGzippedBodyIsRecordedReadablyAndPassedOnUnchanged(t *testing.T) {
	compress := func(text string) string {
		var out strings.Builder
		w := gzip.NewWriter(&out)
		must(io.WriteString(w, text))
		w.Close()
		return out.String()
	}
	r := newRig(t, func(w http.ResponseWriter, in *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		must(w.Write(must(io.ReadAll(in.Body))))
	})
	const answer = `{"jsonrpc":"2.0","id":"1","result":{}}`
	largest := strings.Repeat(" ", capture.MaxData)
	for _, c := range []struct{ sent, recorded, note string }{
		{compress(answer), answer, "decompressed"},
		{compress(largest + answer), largest, cutNote},
		{"not gzip", "not gzip", ""},
		{compress(answer)[:30], "", "left out"},
	} {
		if _, got, err := r.post(r.URL, c.sent, "Accept-Encoding", "gzip", "Content-Encoding", "gzip"); got != c.sent {
			t.Errorf("the agent got %.80q, %v", got, err)
		}
		for _, direction := range []capture.Direction{capture.ToServer, capture.ToClient} {
			f := r.expect(capture.KindOfBody(http.MethodPost, []byte(c.recorded)), direction, c.recorded)
			if !strings.Contains(f.Note, c.note) || f.DataChanged != (c.note != "") {
				t.Errorf("%s: the note is %q, want %q; changed %v", direction, f.Note, c.note, f.DataChanged)
			}
		}
	}
}

func TestWebPagesAreRefused(t *testing.T) {
	r := newRig(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	for _, header := range [][]string{
		{"Origin", "https://page.example"}, {"Origin", "null"}, {"Origin", "https://localhost.page.example"},
		{"Host", "page.example"}, {"Sec-Fetch-Site", "cross-site"},
		{"Origin", "https://page.example", "Upgrade", "websocket", "Connection", "Upgrade"},
	} {
		if status, _, err := r.post(r.URL, "{}", header...); status != http.StatusForbidden {
			t.Errorf("%q: got %d, %v", header, status, err)
		}
		if f := receive(t, r.frames); !strings.HasPrefix(f.Note, "answered by the relay") {
			t.Errorf("%q: reported %+v", header, f)
		}
	}
}

func TestAFailedPOSTFailsInTheSameWay(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, in *http.Request) {
		if string(must(io.ReadAll(in.Body))) == "midway" {
			must(io.WriteString(w, "half"))
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	})
	for _, when := range []string{"before", "midway"} {
		if status, answer, err := r.post(r.URL, when); err == nil {
			t.Errorf("a drop %s became %d %q", when, status, answer)
		}
		r.expect(capture.Message, capture.ToServer, when)
		direction := capture.ToClient
		if when == "midway" {
			r.expect(capture.Message, direction, "half")
			direction = capture.Unknown
		}
		r.expect(capture.Close, direction, "")
	}
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	refusing := netguard.Dialer{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }}
	relay := must(Start(Config{Listen: "localhost:0", Upstream: "wss://server.example/anp", Transport: must(transport.New(transport.Config{Dialer: refusing}))}))
	defer relay.Close()
	status, answer, err := (&rig{TB: t, client: http.DefaultClient}).post(relay.URL, "{}")
	if status != http.StatusBadGateway || !strings.Contains(answer, "server.example") {
		t.Errorf("got %d %q, %v", status, answer, err)
	}
}

func TestAnAgentThatDistrustsTheCAIsShown(t *testing.T) {
	r := newRig(t, nil)
	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}}
	if _, _, err := r.post(r.URL, "{}"); err == nil {
		t.Fatal("the certificate was trusted")
	}
	if f := r.expect(capture.Close, capture.ToServer, ""); !strings.Contains(f.Note, "trust the local CA") {
		t.Errorf("the note is %q", f.Note)
	}
}

func TestABodyOverTheLimitPassesWhole(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, in *http.Request) { must(w.Write(must(io.ReadAll(in.Body)))) })
	body := string(bytes.Repeat([]byte("x"), capture.MaxData+1000))
	if _, answer, err := r.post(r.URL, body); answer != body {
		t.Fatalf("got %d bytes, %v", len(answer), err)
	}
	for _, direction := range []capture.Direction{capture.ToServer, capture.ToClient} {
		if f := r.expect(capture.Message, direction, body[:capture.MaxData]); f.Note != cutNote {
			t.Errorf("the note is %q", f.Note)
		}
	}
}

func TestStartRefuses(t *testing.T) {
	for _, c := range []struct{ listen, upstream, want string }{
		{"0.0.0.0:0", "wss://server.example", "loopback only"},
		{"[::]:0", "wss://server.example", "loopback only"},
		{"server.example:0", "wss://server.example", "loopback only"},
		{"here", "wss://server.example", "not an address"},
		{":0", "ws://server.example", "TLS"},
		{":0", "wss://server.example/ws?token=s3cret", "no token"},
		{":0", "wss://me:s3cret@server.example", "password"},
	} {
		_, err := Start(Config{Listen: c.listen, Upstream: c.upstream, Transport: must(transport.New(transport.Config{}))})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s to %s: %v", c.listen, c.upstream, err)
		}
	}
}
