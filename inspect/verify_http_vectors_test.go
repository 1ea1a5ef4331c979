package inspect_test

import (
	"bufio"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func rawRequest(t testing.TB, text string) inspect.Input {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(r.Body)
	r.Header.Set("Host", r.Host)
	return inspect.Input{Message: body, HTTP: &inspect.HTTPRequest{Method: r.Method, URL: r.RequestURI, Header: r.Header}}
}

func verifyInput(t testing.TB, v *inspect.Verifier, in inspect.Input) inspect.Report {
	return v.VerifyBatch(t.Context(), []inspect.Input{in})[0]
}

func TestEveryRecordedHTTPMistakeIsNamed(t *testing.T) {
	const dids = "testdata/http-mistakes/dids"
	shared := verifierFor(t, dids, testenv.VectorTime)
	for _, tc := range testenv.Lines[struct {
		Name    string   `json:"name"`
		Request string   `json:"request"`
		Causes  []string `json:"causes"`
	}](t, filepath.Join("testdata", "http-mistakes", "cases.jsonl")) {
		for _, verifier := range []*inspect.Verifier{verifierFor(t, dids, testenv.VectorTime), shared} {
			report := verifyInput(t, verifier, rawRequest(t, tc.Request))
			good := len(tc.Causes) == 0
			if !slices.Equal(namedCauses(report), tc.Causes) || report.OK != good || (report.Verdict == inspect.Invalid) == good {
				t.Errorf("%s: %s", tc.Name, outlineOf(report))
			}
			if len(tc.Causes) <= 1 && len(report.Findings) != len(tc.Causes) {
				t.Errorf("%s: %s", tc.Name, outlineOf(report))
			}
			failed := slices.ContainsFunc(report.Proofs[0].Steps, func(s inspect.Step) bool { return s.Status == inspect.Failed })
			if failed == good {
				t.Errorf("%s: the steps disagree with the verdict: %+v", tc.Name, report.Proofs[0].Steps)
			}
		}
	}
}

func TestRequestsToTheSDKsServersGetTheirRecordedVerdicts(t *testing.T) {
	verifier := verifierFor(t, testenv.Vectors(t, "sdk-agents/dids"), time.Unix(1798907629, 0))
	expected := map[string]string{
		"signed as GET": "http-method", "signed as GET without a body": "digest-not-covered http-method",
		"signed for another URL": "http-path", "signed for https": "http-scheme", "body changed": "content-changed",
		"expired": "expired", "replayed nonce": "http.replay", "unknown DID": "proof.unresolved",
		"signed for another host": "didwba-audience", "signed for host with port": "didwba-audience",
	}
	var replays inspect.ReplaySet
	checked := 0
	for _, x := range testenv.Lines[struct {
		Name    string            `json:"name"`
		Method  string            `json:"method"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"request_headers"`
		Body    string            `json:"request_body"`
		Expect  string            `json:"expect"`
	}](t, testenv.Vectors(t, "sdk-agents/http.jsonl")) {
		if x.Expect == "" {
			continue
		}
		checked++
		header := http.Header{}
		for name, value := range x.Headers {
			header.Set(name, value)
		}
		report := verifyInput(t, verifier, inspect.Input{Message: []byte(x.Body),
			HTTP: &inspect.HTTPRequest{Method: x.Method, URL: x.URL, Header: header}})
		replays.Check(&report)
		got := strings.Join(namedCauses(report), " ")
		if first := report.FirstError(); got == "" && first != nil {
			got = first.Rule
		}
		verdict, findings := inspect.Verified, 0
		if header.Get("Signature") == "" {
			verdict, findings = inspect.Unconfirmed, 1
		}
		if got != expected[x.Expect] || x.Expect == "valid" && (report.Verdict != verdict || len(report.Findings) != findings) {
			t.Errorf("%s: want %s, got %s", x.Name, x.Expect, outlineOf(report))
		}
	}
	if checked != 40 {
		t.Errorf("checked %d requests", checked)
	}
}
