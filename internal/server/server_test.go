package server_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func TestStartNamesWhatIsInTheWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	damaged, spare := t.TempDir(), t.TempDir()
	must(0, os.WriteFile(server.StoreFile(damaged), []byte("hello"), 0o600))
	for want, config := range map[string]server.Config{
		`another "anpctl serve" is running`: {Home: w.Home, Listen: w.Host},
		"another program listens":           {Home: spare, Listen: w.Host},
		"damaged":                           {Home: damaged, Listen: "127.0.0.1:0"},
		"--tls-cert":                        {Home: spare, Listen: "0.0.0.0:0"},
		"write HOST:PORT":                   {Home: spare, Listen: "https://localhost:7443"},
	} {
		if _, err := server.Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	// None of that kept the store, and a port alone means loopback.
	for _, listen := range []string{"0", " :0", "localhost:0"} {
		s := must(server.Start(server.Config{Home: spare, Listen: listen}))
		if s.Close(); !strings.HasPrefix(s.URL, "https://localhost:") {
			t.Errorf("%q gave %s", listen, s.URL)
		}
	}
}

func TestServesEveryIdentityWhateverPortItNames(t *testing.T) {
	t.Parallel()
	given := foreigner("given")
	w := newWorld(t, func(c *server.Config) { c.Documents = []*keys.Document{given.Document} })
	get := func(path string) *answer { return w.do(w.request(http.MethodGet, "https://"+w.Host+path, nil)) }
	for _, spec := range []keys.Spec{{Name: "usual"}, {Name: "web", Method: keys.MethodWeb, Domain: "example.com"}, {Name: "k1", Type: keys.Secp256k1}} {
		identity := must(keys.NewIdentity(spec))
		path, message := identity.Document.DID().DocumentPath(), w.signAs(identity, w.draft("m", func(d *catalog.Draft) { d.Target = identity.DID }), "")
		if a := get(path); a.status != http.StatusNotFound {
			t.Errorf("before it is made, %s gets HTTP %d", path, a.status)
		}
		w.expect(2005, message)
		must(0, w.Store.Add(identity))
		if a := get(path); must(keys.ParseDocument(a.raw)).Check() != nil || !bytes.Contains(a.raw, []byte(identity.DID)) {
			t.Errorf("%s is %s", path, a.raw)
		}
		w.expect(0, message)
		w.dial(w.upgradeHeader(identity, "")).expect("m")
	}
	if a := get(given.Document.DID().DocumentPath()); !bytes.Equal(a.raw, given.Document.Raw) {
		t.Errorf("got %s", a.raw)
	}
	service := must(keys.ParseDocument(get("/.well-known/did.json").raw))
	entry := service.MessageServices()[0]
	if want := "did:wba:" + strings.Replace(w.Host, ":", "%3A", 1); service.ID != want || w.ServiceDID != want || entry.ServiceDID != want || entry.Endpoint != w.URL {
		t.Errorf("the service's document is %s", service.Raw)
	}
	for path, status := range map[string]int{"/": 404, "/anp": 405, "/../identities/bob/did.json": 404, "/ca/ca-key.pem": 404} {
		if a := get(path); a.status != status {
			t.Errorf("%s gets HTTP %d", path, a.status)
		}
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{w.Host, "https://" + w.Host, 200}, {"127.0.0.1:1", "", 200}, {"[::1]:1", "", 200},
		{w.Host, "https://pages.example", 403}, {w.Host, "http://localhost:1", 403}, {w.Host, "null", 403},
		{"pages.example", "", 403}, {"pages.example", "https://pages.example", 403}, {"localhost.pages.example", "", 403},
	} {
		for _, request := range []*http.Request{
			w.request(http.MethodPost, w.URL, capabilitiesRequest()), w.request(http.MethodGet, w.bob.Document.DID().DocumentURL(), nil),
		} {
			request.Host = c.host
			request.Header.Set("Origin", c.origin)
			if a := w.do(request); a.status != c.status {
				t.Errorf("%s with %+v got HTTP %d", request.Method, c, a.status)
			}
		}
	}
	if _, refusal := w.tryDial(http.Header{"Origin": {"https://pages.example"}}); refusal == nil || refusal.status != http.StatusForbidden {
		t.Errorf("an upgrade got %+v", refusal)
	}
}

func TestOwnCertificateNamesTheService(t *testing.T) {
	t.Parallel()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{DNSNames: []string{"*.lab.example", "anp.example"}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	leaf := must(x509.ParseCertificate(der))
	w := newWorld(t, func(c *server.Config) {
		c.Certificate = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	})
	port, named := strings.CutPrefix(w.Host, "anp.example:")
	if !named || w.ServiceDID != "did:wba:anp.example%3A"+port || w.CAFile != "" {
		t.Fatalf("got %s, %s and %q", w.URL, w.ServiceDID, w.CAFile)
	}
	w.Pool.AddCert(leaf)
	w.Client.Transport.(*http.Transport).TLSClientConfig.ServerName = "anp.example"
	for host, status := range map[string]int{w.Host: 200, "a.lab.example": 200, "other.example": 403} {
		request := w.request(http.MethodPost, "https://127.0.0.1:"+port+server.Path, capabilitiesRequest())
		request.Host = host
		if a := w.do(request); a.status != status {
			t.Errorf("%s got HTTP %d", host, a.status)
		}
	}
}

func TestLogTellsAClientWhichCAToTrust(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if conn, err := tls.Dial("tcp", w.Host, &tls.Config{RootCAs: x509.NewCertPool()}); err == nil {
		conn.Close()
	}
	if event := w.Await(server.Failed, 1); !strings.Contains(event.Detail, w.CAFile) {
		t.Errorf("the log says %+v", event)
	}
}

func TestStalledPeersAreCutOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *server.Config) { c.Timeout = 2 * time.Second })
	head := fmt.Sprintf("POST /anp HTTP/1.1\r\nHost: %s\r\n", w.Host)
	upgrade := strings.Replace(head, "POST", "GET", 1) +
		"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	const halfAFrame = "\x81\x85\x00\x00\x00\x00{"
	stalled := []net.Conn{must(net.Dial("tcp", w.Host))} // says nothing at all
	for _, start := range []string{"", head, head + "Content-Length: 16000000\r\n\r\n{", upgrade + halfAFrame} {
		conn := must(tls.Dial("tcp", w.Host, &tls.Config{RootCAs: w.Pool}))
		must(io.WriteString(conn, start))
		stalled = append(stalled, conn)
	}
	idle := w.listen()
	for i, conn := range stalled {
		must(0, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Errorf("peer %d is still connected", i)
		}
		conn.Close()
	}
	w.send("m")
	idle.expect("m")
}

func TestPeerThatReadsNoAnswersIsCutOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *server.Config) { c.Timeout = 2 * time.Second })
	s := w.dial(nil)
	request := withMember(capabilitiesRequest(), "id", `"`+strings.Repeat("x", 1<<20)+`"`)
	for s.Write(t.Context(), websocket.MessageText, request) == nil { //nolint:revive // it ends when the endpoint hangs up
	}
	w.Await(server.Closed, 1)
	w.expectMail()
}

func TestCloseSaysGoodbyeAndWaitsForNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.send("m")
	w.listen().expect("m") // and then reads no more
	silent := must(net.Dial("tcp", w.Host))
	defer silent.Close()
	polite, ended := w.dial(nil), make(chan error, 1)
	go func() {
		_, err := polite.tryRead()
		ended <- err
	}()
	w.Restart()
	if err := <-ended; websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the socket ended with %v", err)
	}
	w.expectMail("m")
}

func TestServiceKeepsItsKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	published := func() *keys.PublicKey {
		a := w.do(w.request(http.MethodGet, "https://"+w.Host+"/.well-known/did.json", nil))
		return must(keys.ParseDocument(a.raw)).Methods[0].Key
	}
	before, path := published(), filepath.Join(w.Home, "endpoint-key.pem")
	if w.Restart(); !published().Equal(before) {
		t.Error("the key changed")
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key's mode is %s", mode)
	}
	w.Close()
	must(0, os.WriteFile(path, nil, 0o600))
	_, err := server.Start(server.Config{Home: w.Home, Listen: "0"})
	if err == nil || !strings.Contains(err.Error(), path) || len(must(os.ReadFile(path))) != 0 {
		t.Errorf("a damaged key gave %v", err)
	}
}
