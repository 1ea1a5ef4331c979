package inspect_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
)

func verifierFor(t *testing.T, documents string, at time.Time) *inspect.Verifier {
	t.Helper()
	resolver, err := keys.LoadDocuments(documents)
	if err != nil {
		t.Fatal(err)
	}
	return inspect.NewVerifier(inspect.Options{Resolver: resolver, Now: func() time.Time { return at }, Explain: true})
}

type mistakeCase struct {
	Name    string   `json:"name"`
	Message string   `json:"message"`
	Causes  []string `json:"causes"`
	Pointer string   `json:"pointer"`
}

func mistakeCases(t *testing.T) []mistakeCase {
	return testenv.Lines[mistakeCase](t, filepath.Join("testdata", "mistakes", "cases.jsonl"))
}

func TestEveryRecordedMistakeIsNamed(t *testing.T) {
	shared := verifierFor(t, "testdata/mistakes/dids", testenv.VectorTime)
	for _, tc := range mistakeCases(t) {
		slices.Sort(tc.Causes)
		for _, verifier := range []*inspect.Verifier{verifierFor(t, "testdata/mistakes/dids", testenv.VectorTime), shared} {
			report := verifier.Verify(t.Context(), []byte(tc.Message))
			good := len(tc.Causes) == 0
			if !slices.Equal(namedCauses(report), tc.Causes) || report.OK != good || (report.Verdict == inspect.Invalid) == good {
				t.Errorf("%s: %s", tc.Name, outlineOf(report))
			}
			if len(tc.Causes) == 1 && (len(report.Findings) != 1 || tc.Pointer != "" && report.Findings[0].Pointer != tc.Pointer) {
				t.Errorf("%s: one fault gave %s", tc.Name, outlineOf(report))
			}
			if failed := slices.ContainsFunc(report.Proofs[0].Steps, func(s inspect.Step) bool { return s.Status == inspect.Failed }); failed == good {
				t.Errorf("%s: the steps disagree with the verdict: %+v", tc.Name, report.Proofs[0].Steps)
			}
		}
	}
}

func TestEverythingByTheOfficialSDKsVerifies(t *testing.T) {
	verifier := verifierFor(t, testenv.Vectors(t, "sdk/dids"), testenv.VectorTime)
	files, _ := filepath.Glob(testenv.Vectors(t, "sdk/dids/*.json"))
	var texts [][]byte
	for _, file := range files {
		texts = append(texts, testenv.Read(t, file))
	}
	for _, file := range []string{"sdk/go-sdk.jsonl", "sdk/python-sdk.jsonl"} {
		texts = slices.AppendSeq(texts, bytes.Lines(testenv.Read(t, testenv.Vectors(t, file))))
	}
	for _, text := range texts {
		if report := verifier.Verify(t.Context(), text); report.Verdict != inspect.Verified || report.Count(inspect.Note) != len(report.Findings) {
			t.Errorf("%.80s: %s", text, outlineOf(report))
		}
	}
	if len(texts) != 38 {
		t.Errorf("checked %d texts, want 38", len(texts))
	}
}

func TestTheW3CCredentialVerifies(t *testing.T) {
	if report := verifyText(string(testenv.Read(t, testenv.Vectors(t, "eddsa-jcs-2022/signedJCS.json")))); report.Verdict != inspect.Verified {
		t.Error(outlineOf(report))
	}
}

func TestARealServersTrafficGetsItsRecordedVerdicts(t *testing.T) {
	type exchange struct {
		Name     string `json:"name"`
		Request  string `json:"request_body"`
		Response string `json:"response_body"`
		Verdict  string `json:"origin_proof"`
	}
	verifier := verifierFor(t, testenv.Vectors(t, "real-server/dids"), time.Unix(1798892200, 0))
	rules := map[string]string{"bad-signature": "proof.signature", "digest-mismatch": "proof.digest", "expired": "proof.time"}
	requests, receipts := 0, 0
	for _, e := range testenv.Lines[exchange](t, testenv.Vectors(t, "real-server/http.jsonl")) {
		if e.Verdict != "" {
			requests++
			report := verifier.Verify(t.Context(), []byte(e.Request))
			if want := rules[e.Verdict]; (want == "") != (report.Verdict == inspect.Verified) || want != "" && (report.Count(inspect.Error) != 1 || report.FirstError().Rule != want) {
				t.Errorf("%s is %s, and got %s", e.Name, e.Verdict, outlineOf(report))
			}
		}
		if strings.Contains(e.Response, `"group_receipt":{`) && e.Name != "sync-delta" { // that one has them in payloads
			receipts++
			want := inspect.Verified
			if e.Name == "group-list-messages" { // no standard result, and the messages in it are unsigned
				want = inspect.Unproven
			}
			if e.Name == "probe-group-unknown-meta-field" { // without that member, the digest cannot vouch for the echoed body
				want = inspect.Unproven
			}
			if report := verifier.Verify(t.Context(), []byte(e.Response)); report.Verdict != want || report.FirstError() != nil {
				t.Errorf("the answer to %s got %s", e.Name, outlineOf(report))
			}
		}
	}
	if requests != 49 || receipts == 0 {
		t.Errorf("checked %d requests and %d answers", requests, receipts)
	}
}
