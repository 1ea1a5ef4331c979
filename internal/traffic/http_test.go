package traffic

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func signedCall(who *keys.Identity, method, signedURL, calledURL, body string) capture.Frame {
	r := must(http.NewRequest(method, signedURL, nil))
	must(0, sign.HTTPRequest(r, []byte(body), who.Key, sign.Params{KeyID: who.KeyID, Created: testenv.VectorTime}))
	return capture.Frame{Kind: capture.KindOfBody(method, []byte(body)), Direction: capture.ToServer, Data: []byte(body),
		Time: testenv.VectorTime, HTTP: &capture.Exchange{Method: method, URL: calledURL, RequestHeader: r.Header}}
}

func verdictsOf(entries []*Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, e.Mark()+" "+string(e.Report.Verdict))
	}
	return lines
}

func TestSignedRequestsAreJudgedBeforeMaskingAndStayTruthfulInACapture(t *testing.T) {
	const url, token = "https://b.example/rpc", "Zx81kQpv7TnB42mLw9Rc"
	who := identityAt("hop", "a.example")
	get := signedCall(who, "GET", url, url, "")
	older := signedCall(who, "GET", url, url, "")
	older.HTTP.RequestHeader = http.Header{"Authorization": {
		must(sign.NewDIDWba("1.1", "b.example", who.Key, sign.Params{KeyID: who.KeyID, Created: testenv.VectorTime})).String()}}
	upgrade := signedCall(who, "GET", url+"/", "wss://b.example/rpc", "")
	upgrade.Kind = capture.Handshake
	frames := []capture.Frame{
		get, get, upgrade, older, signedCall(who, "GET", url+"?token="+token, url+"?token="+token, ""),
		signedCall(who, "POST", url, url, `{"password":"`+token+`"}`),
	}
	for _, inOrder := range []bool{true, false} {
		path := filepath.Join(t.TempDir(), "capture.jsonl")
		config := Config{Resolver: keys.NewDocuments(who.Document), InOrder: inOrder, Record: must(capture.Create(path))}
		entries := judged(t, config, framesSource(frames...))
		must(0, config.Record.Close())
		want := []string{"✓ verified", "✗ invalid", "✗ invalid", "! unconfirmed", "✓ verified", "✓ verified"}
		if got := verdictsOf(entries); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		signature := older.HTTP.RequestHeader.Get("Authorization")
		signature = signature[len(signature)-40:]
		for _, e := range entries {
			if shown := fmt.Sprint(e.Report.Findings); strings.Contains(shown, token) || strings.Contains(shown, signature) {
				t.Errorf("a finding has a secret: %s", shown)
			}
		}

		config.Record = nil
		want = append(want[:3], "! unproven", "! unproven", "! unconfirmed")
		if got := verdictsOf(judged(t, config, Reader(bytes.NewReader(must(os.ReadFile(path)))))); !slices.Equal(got, want) {
			t.Errorf("reopened: got %q", got)
		}
	}
}

func TestAnEarlierRelaysCaptureDoesNotBlameTheSigner(t *testing.T) {
	who := identityAt("hop", "a.example")
	header := signedCall(who, "GET", "https://127.0.0.1:41234/rpc", "", "").HTTP.RequestHeader
	line := fmt.Sprintf(`{"anpctl_capture":1,"kind":"http","direction":"to-server","http":{"method":"GET",`+
		`"url":"https://localhost:7443/rpc","request_headers":{"Signature":[%q],"Signature-Input":[%q]}}}`+"\n",
		header.Get("Signature"), header.Get("Signature-Input"))
	e := judged(t, Config{Resolver: keys.NewDocuments(who.Document), AtCreated: true}, Reader(strings.NewReader(line)))[0]
	if e.Report.Verdict != inspect.Unproven || e.Report.FirstError() != nil {
		t.Errorf("got %+v", e.Report)
	}
}

func TestAFrameworks401AnswersItsRequest(t *testing.T) {
	const url = "https://b.example/rpc"
	who := identityAt("hop", "a.example")
	request := signedCall(who, "POST", url, url, `{"jsonrpc":"2.0","id":"1","method":"book"}`)
	answer := textFrame(capture.ToClient, `{"detail":"Verification error: "}`)
	answer.HTTP = &capture.Exchange{Method: "POST", URL: url, Status: http.StatusUnauthorized}
	entries := judged(t, Config{Resolver: keys.NewDocuments(who.Document), InOrder: true}, framesSource(request, answer))
	if got := entries[0].Outcome() + ", " + entries[1].Outcome() + ", " + entries[1].Remark(); got != "verified, HTTP 401, "+string(answer.Data) {
		t.Error(got)
	}
	if len(entries[1].RequestReport().Proofs) != 1 {
		t.Error("the answer does not show what was found in its request's headers")
	}
}
