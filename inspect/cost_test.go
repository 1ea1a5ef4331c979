package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// swollen makes one name or string of a message long, with many faults below or beside it.
func swollen(random *rand.Rand, message string, size int) []byte {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	root, _ := wire.Parse([]byte(message))
	values := append(slices.Collect(root.Descendants()), root)
	at := values[random.IntN(len(values))]
	start, end := at.Span()

	long := pick("", "é", `\u0061`, `\n`) + strings.Repeat(pick("a", "a", "~", "/", "0"), size)
	faults, fault := make([]string, 60), pick(`9007199254740993`, `{"group_receipt":{"proof":{}}}`, `{"prekey_bundle":{}}`, `{"Group_Receipt":1}`, `1e400`)
	for i := range faults {
		faults[i] = fault
	}
	member := `"` + long + `":[` + strings.Join(faults, ",") + `]`
	switch {
	case at.Kind() == wire.String && random.IntN(2) == 0:
		return []byte(message[:end-1] + long + message[end-1:])
	case at.Kind() == wire.Object && at.Len() > 0:
		return []byte(message[:start+1] + member + "," + message[start+1:])
	}
	return []byte(message[:start] + "{" + member + "}" + message[end:])
}

func TestCostFollowsTheSizeOfTheInput(t *testing.T) {
	if testenv.Race {
		t.Skip("it counts allocations")
	}
	const size = 256 << 10
	var messages []string
	for _, cases := range []map[string]verdictCase{pushCases(), objectCases(), unsignedPartCases(), {"good": originCases()["Ed25519"]}} {
		for _, name := range sortedNames(cases) {
			messages = append(messages, cases[name].message)
		}
	}
	// Without documents no signature is diagnosed. That search has a budget, and a test, of its own.
	verifier := inspect.NewVerifier(inspect.Options{Lint: true, Explain: true})
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		text := swollen(random, messages[random.IntN(len(messages))], size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report := verifier.Verify(t.Context(), text)
		shown := 0
		for _, f := range report.Findings {
			shown += len(render.Style{}.Finding("a.json", wire.Item{Line: 1, Column: 1, Text: text}, f))
		}
		runtime.ReadMemStats(&after)
		findings, _ := json.Marshal(report.Findings)
		proofs, _ := json.Marshal(report.Proofs)

		// Each of the findings may have a fixed size, and the steps show each signed text, a target twice and percent-encoded.
		const perFinding = 1500
		name := fmt.Sprintf("%.300s", strings.NewReplacer("aaaa", "", "~~~~", "", "////", "", "0000", "").Replace(string(text)))
		if most := perFinding*len(report.Findings) + 2; len(findings) > most || shown > most {
			t.Errorf("%d findings take %d bytes as JSON and %d as text: %s", len(report.Findings), len(findings), shown, name)
		}
		if len(proofs) > 8*len(text) {
			t.Errorf("%d bytes give %d of proofs: %s", len(text), len(proofs), name)
		}
		if allocated := int(after.TotalAlloc - before.TotalAlloc); allocated > allocationFactor(report)*len(text) {
			t.Errorf("%d bytes allocate %d times as many: %s", len(text), allocated/len(text), name)
		}
	}
}

// allocationFactor allows more for a push, whose request is rebuilt in several ways.
func allocationFactor(report inspect.Report) int {
	if strings.HasSuffix(report.Summary.Method, ".incoming") {
		return 100
	}
	return 50
}

// leavingResolver is a caller that leaves during the first look-up.
type leavingResolver struct{ leave context.CancelFunc }

func (leavingResolver) Invalidate(string) bool { return false }

func (r leavingResolver) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	r.leave()
	return signerDocuments().Resolve(context.WithoutCancel(ctx), did)
}

func TestWorkStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	options := testOptions()
	options.Resolver = leavingResolver{leave}
	verifier := inspect.NewVerifier(options)
	forged := []byte(inResult(`"a":[` + strings.Repeat(`{"group_receipt":`+edited(carolReceipt(), `"17"`, `"18"`)+`},`, 200) + `{}]`))
	if report := verifier.Verify(ctx, forged); outlineOf(report) != "unproven; report.cancelled  -32603" || report.OK || !report.Unreachable() {
		t.Errorf("%.200s", outlineOf(report))
	}
	if allocations := testing.AllocsPerRun(1, func() { verifier.Verify(ctx, forged) }); allocations > 100 {
		t.Errorf("a caller that had left still cost %.0f allocations", allocations)
	}
}

func TestDiagnosisTakesMemoryInProportion(t *testing.T) {
	if testenv.Race {
		t.Skip("it counts allocations")
	}
	const size = 256 << 10
	for _, element := range []string{`0`, `-0`, `"/"`, `{}`, `[[[[0]]]]`, `{"name":"value"}`} {
		for _, depth := range []int{1, 240} {
			nested := strings.Repeat(`{"a":`, depth) + "[" + strings.Repeat(element+",", size/(len(element)+1)) + "0]" +
				strings.Repeat("}", depth)
			for kind, text := range map[string]string{
				"request": edited(byCarol(helloRequest()), `"hello"`, nested),
				"object":  edited(carolReceipt(), `"17"`, nested),
			} {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				report := verifyText(text)
				runtime.ReadMemStats(&after)
				// This counts garbage too, and the parser's index of so many small values.
				if factor := int(after.TotalAlloc-before.TotalAlloc) / len(text); factor > 80 || report.OK {
					t.Errorf("%s with %s at depth %d allocates %d times its size", kind, element, depth, factor)
				}
			}
		}
	}
}
