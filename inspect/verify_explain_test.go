package inspect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
)

func TestAStepThatCouldNotRunIsSkipped(t *testing.T) {
	options := testOptions()
	options.Explain = true
	origin, object := originCases(), objectCases()
	// A letter for each step: passed, failed or skipped.
	for _, tc := range []struct{ message, want string }{
		{origin["Ed25519"].message, "pppppppppp"},
		{origin["altered"].message, "ppppfppppp"},
		{origin["61 s late"].message, "pppppppppf"},
		{origin["an unknown signer"].message, "pppppppsfp"},
		{origin["no body"].message, "ppfssssspp"},
		{origin["a null proof"].message, "fsppsppsss"},
		{object["a receipt"].message, "ppppppppp"},
		{object["a forged receipt"].message, "pppppppfp"},
		{object["an expired bundle"].message, "ppppppppf"},
		{object["a list of proofs"].message, "fsssssssp"},
	} {
		var got strings.Builder
		for _, step := range inspect.NewVerifier(options).Verify(t.Context(), []byte(tc.message)).Proofs[0].Steps {
			got.WriteByte(step.Status[0])
		}
		if got.String() != tc.want {
			t.Errorf("got %s, want %s for %s", &got, tc.want, tc.message)
		}
	}
}

func TestAgainstShowsTheFirstByteThatDiffers(t *testing.T) {
	hello := helloRequest()
	_, _, base := careless{}.signed(hello, carolDID+"#ed")
	_, _, crlfBase := careless{"base-crlf"}.signed(hello, carolDID+"#ed")
	canonical := careless{}.digested(hello, carolDID)
	for _, tc := range []struct {
		signer     careless
		peer, want string
	}{
		{careless{"json-spaces"}, careless{"json-spaces"}.digested(hello, carolDID) + "\n", `canonical JSON first differs at byte 9 (line 1): it has ' ' (0x20) where ours has '{'`},
		{careless{"base-crlf"}, string(crlfBase), `signature base first differs at byte 23 (line 1): it has '\r' (0x0D) where ours has '\n'`},
		{careless{"json-trailing-newline"}, canonical + "\n", `it has '\n' (0x0A) where ours has ended`},
		{nil, canonical + "\r\n", "canonical JSON is the same as ours"},
		{nil, string(base), "signature base is the same as ours"},
	} {
		options := testOptions()
		options.Against = []byte(tc.peer)
		report := inspect.NewVerifier(options).Verify(t.Context(), []byte(tc.signer.sign(hello, carolDID+"#ed", carolKeys["#ed"])))
		f := report.Findings[len(report.Findings)-1]
		if !strings.Contains(f.Message, tc.want) || report.OK != (tc.signer == nil) || strings.Contains(f.Diagnosis, "made over the peer's bytes") == report.OK {
			t.Errorf("%v: %+v", tc.signer, f)
		}
	}
}

func TestCoverGivesTheBytesThatWereSigned(t *testing.T) {
	hello := helloRequest()
	_, _, base := careless{}.signed(hello, carolDID+"#ed")
	canonical := careless{}.digested(hello, carolDID)
	for _, tc := range []struct{ message, json, base string }{
		{byCarol(hello), canonical, string(base)},
		{asPush(byCarol(hello)), canonical, string(base)},
		{hello.envelope(carolDID, ""), canonical, ""},
		{objectByCarol(`{"b":1.0,"a":2}`), `{"a":2,"b":1}`, ""},
		{inResult(""), "", ""},
	} {
		got, findings := inspect.Cover([]byte(tc.message))
		if string(got.JSON) != tc.json || string(got.Base) != tc.base || (tc.base == "") == (len(findings) == 0) {
			t.Errorf("%s: got %q and %q, %v", tc.message, got.JSON, got.Base, findings)
		}
	}
}

// Rules and causes are tested where they are made. This makes sure that none is left out.
func TestEveryProofRuleAndCauseHasACase(t *testing.T) {
	var outlines []string
	for _, cases := range []map[string]verdictCase{originCases(), pushCases(), objectCases(), documentCases(t)} {
		for _, tc := range cases {
			outlines = append(outlines, tc.want)
		}
	}
	all := strings.Join(outlines, "\n")
	ownTests := []string{"proof.replay", "proof.wanted-signer", "proof.against", "proof.unsignable", "object.limit"}
	for _, rule := range inspect.Rules() {
		family, _, _ := strings.Cut(rule.ID, ".")
		if slices.Contains([]string{"proof", "object", "document"}, family) && !strings.Contains(all, rule.ID+" ") && !slices.Contains(ownTests, rule.ID) {
			t.Errorf("no case breaks %s", rule.ID)
		}
	}

	tested := append(testedHTTPCauses(), "json-indented", "json-integer-names-first", "json-sorted-top-only")
	for _, tc := range mistakeCases(t) {
		tested = append(tested, tc.Causes...)
	}
	rare := rareMistakes()
	for _, cause := range inspect.Causes() {
		if id := string(cause.ID); !slices.Contains(tested, id) && rare[id] == "" && !strings.Contains(all, "["+id+"]") {
			t.Errorf("no case makes the mistake %s", id)
		}
	}
}

func TestLintAndVerificationTogetherReportEachFaultOnce(t *testing.T) {
	options := testOptions()
	options.Lint = true
	for _, cases := range []map[string]verdictCase{originCases(), pushCases(), objectCases()} {
		for name, tc := range cases {
			alone, both := verifyText(tc.message), inspect.NewVerifier(options).Verify(t.Context(), []byte(tc.message))
			if both.Verdict != alone.Verdict || !slices.Equal(namedCauses(both), namedCauses(alone)) {
				t.Errorf("%s:\nalone %s\n both %s", name, outlineOf(alone), outlineOf(both))
			}
			if parts := strings.Split(outlineOf(both), "; "); len(slices.Compact(slices.Sorted(slices.Values(parts)))) != len(parts) {
				t.Errorf("%s: a finding is repeated: %s", name, outlineOf(both))
			}
		}
	}
}
