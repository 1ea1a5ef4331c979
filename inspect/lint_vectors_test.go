package inspect

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func ExampleLint() {
	report := Lint([]byte(`{"jsonrpc":"2.0","id":1,"method":"anp.get_capabilities","params":{"body":{},
		"meta":{"profil":"anp.core.binding.v1","security_profile":"transport-protected","created_at":"2026-03-29T12:00:00Z"}}}`), LintOptions{})
	for _, f := range report.Findings {
		fmt.Println(f.Code, f.Pointer, f.Message)
	}
	// Output:
	// 1000 /id id is 1, where a string belongs
	// 1003 /params/meta/profil unknown member "profil" in meta; did you mean "profile"?
}

func ExampleDecodeError() {
	decoded, _ := DecodeError([]byte(`{"jsonrpc":"2.0","id":"1","error":{"code":-32001,"message":"group.not_member"}}`))
	fmt.Println(decoded.StandardCode, decoded.ANPCode, decoded.Retryable, decoded.Meaning)
	// Output: 3000 group.not_member false The caller is not an active member of the group.
}

func TestLintVectors(t *testing.T) {
	for _, c := range testenv.Lines[struct {
		Name    string  `json:"name"`
		Message string  `json:"message"`
		Pointer *string `json:"pointer"`
		Code    int     `json:"code"`
	}](t, "testdata/lint/cases.jsonl") {
		report := Lint([]byte(c.Message), LintOptions{})
		f := report.FirstError()
		if c.Pointer == nil && f != nil ||
			c.Pointer != nil && (report.Count(Error) != 1 || !strings.HasPrefix(f.Pointer+"/", *c.Pointer+"/") || c.Code != 0 && f.Code != c.Code) {
			t.Errorf("%s: %s", c.Name, briefly(report))
		}
	}
}

func TestLintAcceptsWhatTheSDKsWrite(t *testing.T) {
	var messages [][]byte
	for _, name := range []string{"go-sdk.jsonl", "python-sdk.jsonl"} {
		messages = slices.AppendSeq(messages, bytes.Lines(testenv.Read(t, testenv.Vectors(t, "sdk/"+name))))
	}
	documents, _ := filepath.Glob(testenv.Vectors(t, "*/dids/*.json"))
	for _, path := range documents {
		messages = append(messages, testenv.Read(t, path))
	}
	for _, message := range messages {
		if report := Lint(message, LintOptions{}); !report.OK {
			t.Errorf("%.60s: %s", message, briefly(report))
		}
	}
}

type recordedExchange struct {
	Name     string `json:"name"`
	Request  string `json:"request_body"`
	Response string `json:"response_body"`
}

func TestLintOfRecordedTraffic(t *testing.T) {
	// Outside its probes, the recording departs from the profiles in these ways and no other.
	departures := map[string]string{
		"group-create":   "/params/body/group_policy/permissions",
		"attachment-":    "/params/body/",
		"hop-direct-":    "/params/client",
		"register-":      "/params/meta",
		"group-list-mes": "/params/meta",
		"inbox-":         "/params/meta",
		"sync-":          "/params/meta",
	}
	judged := 0
	for _, x := range testenv.Lines[recordedExchange](t, testenv.Vectors(t, "real-server/http.jsonl")) {
		if strings.Contains(x.Name, "probe-") || !strings.Contains(x.Request, `"jsonrpc"`) {
			continue
		}
		judged++
		request := Lint([]byte(x.Request), LintOptions{})
		if x.Response != "" {
			request.Add(Lint([]byte(x.Response), LintOptions{Answering: request.Summary}).Findings...)
		}
		for _, f := range request.Findings {
			known := false
			for name, pointer := range departures {
				known = known || strings.Contains(x.Name, name) && strings.HasPrefix(f.Pointer, pointer)
			}
			if f.Severity == Error && !known {
				t.Errorf("%s: %s: %s", x.Name, f.Pointer, f.Message)
			}
		}
	}
	if judged < 20 {
		t.Errorf("only %d exchanges were judged", judged)
	}
}

func TestDecodeRecordedErrors(t *testing.T) {
	// The answers that the recording's notes give for a conforming server.
	want := map[string]int{
		"probe-direct-wrong-target-kind": 1014, "probe-direct-unsupported-profile": 1001, "probe-group-unsupported-security-profile": 1002,
		"probe-direct-unknown-recipient": 1007, "probe-direct-no-bearer": 1005, "probe-direct-stale-bearer": 1005,
		"probe-direct-idempotency-conflict": 1008, "probe-group-idempotency-conflict": 1008, "probe-public-direct-expired-proof": 2005,
		"probe-public-unknown-method": 0, "register-twice": 0,
	}
	for _, x := range testenv.Lines[recordedExchange](t, testenv.Vectors(t, "real-server/http.jsonl")) {
		decoded, ok := DecodeError([]byte(x.Response))
		if ok != strings.Contains(x.Response, `"error":{`) || ok && (decoded.Spec == "" || decoded.Fix == "") {
			t.Errorf("%s: %+v", x.Name, decoded)
		}
		if code, listed := want[x.Name]; listed && ok && decoded.StandardCode == code {
			delete(want, x.Name)
		}
	}
	if len(want) > 0 {
		t.Errorf("not decoded as expected: %v", want)
	}
}

func TestDecodeError(t *testing.T) {
	for object, want := range map[string]string{
		`{"code":1011,"message":"Slow down"}`:                                                    "1011 0 anp.rate_limited true",
		`{"code":1011,"message":"x","data":{"retryable":false}}`:                                 "1011 0 anp.rate_limited false",
		`{"code":2005,"message":"anp.forbidden","data":{"retryable":true}}`:                      "2005 0 direct.invalid_origin_proof true",
		`{"code":-32602,"message":"Invalid params"}`:                                             "-32602 0  false",
		`{"code":-32602,"message":"x","data":{"anp_code":"anp.invalid_params_shape"}}`:           "-32602 1003 anp.invalid_params_shape false",
		`{"code":-32000,"message":"group.host_unavailable: try later"}`:                          "-32000 3007 group.host_unavailable true",
		`{"code":-32001,"message":"Unauthorized"}`:                                               "-32001 1005 anp.unauthorized false",
		`{"code":-32000,"message":"Forbidden characters in the name"}`:                           "-32000 0  false",
		`{"code":1001,"message":"x","data":{"anp_code":"anp.not_supported"}}`:                    "1001 0 anp.unsupported_profile false",
		`{"code":9000,"message":"Own","data":{"anp_code":"acme.out_of_stock","retryable":true}}`: "9000 0 acme.out_of_stock true",
		`{"code":"1007","message":"x"}`:                                                          "1007 0 anp.target_not_found false",
		`{"code":1007.0,"message":"x"}`:                                                          "1007 0 anp.target_not_found false",
		`"rate_limited"`:                                                                         "0 1011 anp.rate_limited true",
	} {
		d, ok := DecodeError([]byte(`{"jsonrpc":"2.0","id":"1","error":` + object + `}`))
		if got := fmt.Sprintf("%d %d %s %t", d.Code, d.StandardCode, d.ANPCode, d.Retryable); !ok || got != want || d.Meaning == "" || d.Fix == "" {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
	for _, other := range []string{``, `[]`, `{"result":{},"error":null}`, `{"method":"a.b"}`} {
		if _, ok := DecodeError([]byte(other)); ok {
			t.Errorf("%q was taken for an error", other)
		}
	}
}
