package cmd

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

// plainVerifier checks a signature as the official SDKs do, with none of anpctl's code, against the URL that rebuild gives.
func plainVerifier(key []byte, rebuild func(*http.Request) (scheme, host, rest string), accepted *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		scheme, host, rest := rebuild(r)
		base := fmt.Sprintf("\"@method\": %s\n\"@target-uri\": %s://%s%s\n\"@authority\": %[3]s\n", r.Method, scheme, host, rest)
		if sum := sha256.Sum256(body); len(body) > 0 {
			base += `"content-digest": sha-256=:` + base64.StdEncoding.EncodeToString(sum[:]) + ":\n"
		}
		base += `"@signature-params": ` + strings.TrimPrefix(r.Header.Get("Signature-Input"), "sig1=")
		signature, _ := base64.StdEncoding.DecodeString(strings.Trim(strings.TrimPrefix(r.Header.Get("Signature"), "sig1="), ":"))
		if !ed25519.Verify(key, []byte(base), signature) {
			w.Header().Set("WWW-Authenticate", `DIDWba error="invalid_signature"`)
			http.Error(w, "Verification error: ", http.StatusUnauthorized)
			return
		}
		accepted.Add(1)
		fmt.Fprintf(w, "%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Authorization"), body)
	}
}

func asCalled(r *http.Request) (scheme, host, rest string) { return "http", r.Host, r.RequestURI }

func (c *correspondents) try(args ...string) (stdout, stderr string, code int) {
	command := c.command(args...)
	output, _ := command.Output()
	return string(output), fmt.Sprint(command.Stderr), command.ProcessState.ExitCode()
}

func TestHTTPSendsWhatCurlWouldSend(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	peer := httptest.NewServer(plainVerifier(c.alice.Key.Public().Bytes(), asCalled, new(atomic.Int32)))
	defer peer.Close()
	for want, args := range map[string][]string{
		"GET /  ":                           {peer.URL},
		"GET /a%20b?x=%C3%A9&q=a+%26b  ":    {peer.URL + "/a b?x=é", "q==a &b"},
		`POST /a/../b?[1]  {"a":"it's $x"}`: {peer.URL + "/a/../b?[1]", "a=it's $x"},
		`DELETE /1  {"n":1.0}`:              {"delete", peer.URL + "/1", "n:=1.0"},
	} {
		if stdout, stderr, _ := c.try(append([]string{"http"}, args...)...); stdout != want {
			t.Errorf("%q printed %q\n%s", args, stdout, stderr)
		}
		testenv.Program(t, "curl")
		script, _, _ := c.try(append([]string{"http", "--curl"}, args...)...)
		if output, err := exec.CommandContext(t.Context(), testenv.Program(t, "sh"), "-c", script).Output(); string(output) != want {
			t.Errorf("%s\nprinted %q: %v", script, output, err)
		}
	}
}

func TestDiagnoseFindsTheURLThatTheServerRebuilds(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	for causes, rebuilt := range map[string]string{
		"http-scheme":                       "https://127.0.0.1:PORT/api/v1/rpc?a=1",
		"http-port":                         "http://127.0.0.1/api/v1/rpc?a=1",
		"http-host":                         "http://localhost:PORT/api/v1/rpc?a=1",
		"http-query":                        "http://127.0.0.1:PORT/api/v1/rpc",
		"http-path":                         "http://127.0.0.1:PORT/rpc?a=1",
		"http-scheme, http-port, http-path": "https://127.0.0.1/v1/rpc?a=1",
		"":                                  "http://backend.test/api/v1/rpc?a=1",
	} {
		var accepted atomic.Int32
		var want string
		peer := httptest.NewUnstartedServer(plainVerifier(c.alice.Key.Public().Bytes(), func(*http.Request) (string, string, string) {
			parts := regexp.MustCompile(`(\w+)://([^/]+)(.*)`).FindStringSubmatch(want)
			return parts[1], parts[2], parts[3]
		}, &accepted))
		_, port, _ := net.SplitHostPort(peer.Listener.Addr().String())
		want = strings.Replace(rebuilt, "PORT", port, 1)
		peer.Start()
		address := peer.URL + "/api/v1/rpc?a=1"
		stdout, stderr, code := c.try("http", address, "n:=1")
		if code != exitRefused || stdout != "Verification error: \n" || !strings.Contains(stderr, `"@target-uri": `+address+"\n") {
			t.Errorf("without --diagnose: exit code %d, %q\n%s", code, stdout, stderr)
		}
		_, stderr, code = c.try("http", address, "n:=1", "--diagnose")
		if causes == "" && (code != exitRefused || !strings.Contains(stderr, "other spellings")) ||
			causes != "" && (code != exitOK || accepted.Load() != 1 || !strings.Contains(stderr, want+" ["+causes+"]")) {
			t.Errorf("%s: exit code %d, carried out %d times\n%s", rebuilt, code, accepted.Load(), stderr)
		}
		peer.Close()
	}
}

func TestTheOlderHeaderAnswersAChallenge(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	// As the Java SDK does, it knows only the member "service".
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		field := func(name string) string {
			return append(regexp.MustCompile(` `+name+`="([^"]*)"`).FindStringSubmatch(r.Header.Get("Authorization")), "", "")[1]
		}
		sum := sha256.Sum256(fmt.Appendf(nil, `{"did":%q,"nonce":"n1","service":"127.0.0.1","timestamp":%q}`, c.alice.DID, field("timestamp")))
		signature, _ := base64.RawURLEncoding.DecodeString(field("signature"))
		if !ed25519.Verify(c.alice.Key.Public().Bytes(), sum[:], signature) || field("verification_method") != "key-1" {
			w.Header().Set("WWW-Authenticate", `Bearer method="DIDWba", nonce="n1"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer peer.Close()
	if _, stderr, code := c.try("http", peer.URL, "--auth", "didwba", "--diagnose"); code != exitOK || !strings.Contains(stderr, "[didwba-version]") {
		t.Errorf("exit code %d\n%s", code, stderr)
	}
}

func TestHTTPStreamsALargeAnswerAndTimesOutOnAPause(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	const size = 20 << 20
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, size))
		if r.URL.Path == "/pause" {
			<-r.Context().Done()
		}
	}))
	defer peer.Close()
	if stdout, stderr, code := c.try("http", peer.URL); len(stdout) != size || code != exitOK {
		t.Errorf("got %d bytes\n%s", len(stdout), stderr)
	}
	if _, stderr, code := c.try("http", peer.URL+"/pause", "--timeout", "500ms"); code != exitNoAnswer || !strings.Contains(stderr, "no answer within 500ms") {
		t.Errorf("exit code %d\n%s", code, stderr)
	}
}
