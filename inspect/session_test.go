package inspect_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

func askText(id, operation, text string) string {
	message, err := catalog.Build(catalog.Draft{
		Method: "direct.send", ID: id, Sender: "did:example:a", Target: "did:example:b", MessageID: operation,
		Body: []byte(`{"text":"` + text + `"}`), CreatedAt: testenv.VectorTime,
	})
	if err != nil {
		panic(err)
	}
	return string(message)
}

func acceptance(id, operation string) string {
	return `{"jsonrpc":"2.0","id":"` + id + `","result":{"accepted":true,"message_id":"` + operation + `","operation_id":"` + operation +
		`","target_did":"did:example:b","accepted_at":"2026-03-29T12:00:01Z"}}`
}

func refusalOf(idJSON string, code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, idJSON, code)
}

const (
	askOffer = `{"jsonrpc":"2.0","id":"c","method":"anp.get_capabilities","params":{"meta":{"profile":"anp.core.binding.v1","security_profile":"transport-protected"},"body":{}}}`
	theOffer = `{"jsonrpc":"2.0","id":"c","result":{"service_did":"did:example:s","supported_profiles":["anp.core.binding.v1","anp.direct.base.v1"],
		"supported_security_profiles":["transport-protected"],"supported_content_types":["text/plain"],"limits":{"max_request_bytes":"900","max_message_bytes":"100"}}}`
	aPush = `{"jsonrpc":"2.0","method":"direct.incoming","params":{}}`
)

// converse plays lines such as "> MESSAGE", and returns "FRAME RULE" for each finding of the session.
// > goes to the server, < to the client, ? either way and b is binary. The other lines are "close",
// "wait DURATION", and "on CONNECTION ENDPOINT".
func converse(lines ...string) (found []string, pairs []inspect.Pairing) {
	note := func(number int, f inspect.Finding) {
		if strings.HasPrefix(f.Rule, "session.") {
			found = append(found, strconv.Itoa(number)+" "+f.Rule)
		}
	}
	session := inspect.Session{OnUnanswered: note}
	frame := inspect.Frame{Time: testenv.VectorTime}
	for _, line := range lines {
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "close":
			session.Close(frame.Connection)
		case "wait":
			pause, _ := time.ParseDuration(rest)
			frame.Time = frame.Time.Add(pause)
		case "on":
			frame.Connection, frame.Endpoint, _ = strings.Cut(rest, " ")
		default:
			frame.Number++
			frame.Data, frame.Binary = []byte(rest), verb == "b"
			frame.Direction = map[string]inspect.Direction{">": inspect.ToServer, "<": inspect.ToClient}[verb]
			report := inspect.Lint(frame.Data, inspect.LintOptions{Unsigned: true})
			pairs = append(pairs, session.Observe(frame, &report))
			for _, f := range report.Findings {
				note(frame.Number, f)
			}
		}
	}
	session.End()
	return found, pairs
}

type sessionCase struct {
	name, want string
	lines      []string
}

// sessionCases holds, for each rule, conversations that break it and some that come close.
func sessionCases() map[string][]sessionCase {
	ask, yes := askText("1", "m", "hi"), acceptance("1", "m")
	encrypted := edited(askText("e", "e", "x"), "transport-protected", "direct-e2ee")
	reply := edited(ask, "did:example:a", "did:example:x", "did:example:b", "did:example:a", "did:example:x", "did:example:b")
	offered := func(request string) []string {
		return []string{"> " + askOffer, "< " + theOffer, "> " + request, "< " + yes}
	}
	return map[string][]sessionCase{
		"session.unknown-id": {
			{"an id that nobody sent", "3", []string{"> " + ask, "< " + yes, "< " + acceptance("2", "m")}},
			{"a second answer", "3", []string{"? " + ask, "? " + yes, "? " + yes}},
			{"a number for a string", "2", []string{"> " + ask, "< " + refusalOf("1", 1003), "< " + yes}},
			{"an answer from the caller's side", "2", []string{"> " + ask, "> " + yes, "< " + yes}},
			{"another connection's id", "2", []string{"> " + ask, "on other", "< " + yes, "on", "< " + yes}},
			{"another spelling of the id", "", []string{"> " + ask, "< " + acceptance(`\u0031`, "m")}},
			{"a log of answers alone", "", []string{"? " + yes, "? " + yes}},
			{"null for broken JSON", "", []string{"> {oops", "< " + refusalOf("null", -32700)}},
			{"null for a numeric id", "", []string{"> " + edited(ask, `"id":"1"`, `"id":1`), "< " + refusalOf("null", 1000)}},
			{"null for the only request", "", []string{"> " + ask, "< " + refusalOf("null", 1005)}},
		},
		"session.reused-id": {
			{"while the first waits", "2", []string{"> " + ask, "> " + askText("1", "n", "ho"), "< " + yes, "< " + acceptance("1", "n")}},
			{"after its answer", "3", []string{"> " + ask, "< " + yes, "> " + askText("1", "n", "ho"), "< " + acceptance("1", "n")}},
			{"a retry", "", []string{"> " + ask, "> " + ask, "< " + yes, "< " + yes}},
			{"on a new connection", "", []string{"> " + ask, "< " + yes, "close", "> " + askText("1", "n", "ho"), "< " + acceptance("1", "n")}},
		},
		"session.unanswered": {
			{"at the end", "1", []string{"> " + ask}},
			{"at a close", "1", []string{"> " + ask, "close"}},
			{"answered too late", "1", []string{"> " + ask, "wait 31s", "< " + yes}},
			{"in a plain log with other answers", "1", []string{"? " + askText("0", "z", "hi"), "? " + ask, "? " + yes}},
			{"answered slowly", "", []string{"> " + ask, "wait 29s", "< " + yes}},
			{"a log of requests alone", "", []string{"? " + ask}},
			{"a push with an id", "", []string{"< " + edited(aPush, `"method"`, `"id":"p","method"`)}},
		},
		"session.answered-notification": {
			{"with a null id", "2", []string{"< " + aPush, `> {"jsonrpc":"2.0","id":null,"result":{}}`}},
			{"with no id", "2", []string{"? " + aPush, `? {"jsonrpc":"2.0","result":{}}`}},
			{"with the push's id", "2", []string{"< " + edited(aPush, `"method"`, `"id":"1","method"`), "> " + yes}},
			{"refused as malformed", "", []string{"> " + edited(ask, `"id":"1",`, ""), "< " + refusalOf("null", -32600)}},
			{"a later request is refused", "", []string{"> " + aPush, "> " + ask, "< " + refusalOf("null", 1005)}},
		},
		"session.operation-reused": {
			{"other content", "2", []string{"? " + ask, "? " + askText("2", "m", "ho")}},
			{"on another connection", "3", []string{"> " + ask, "< " + yes, "on other", "? " + askText("2", "m", "ho")}},
			{"a retry, spelt differently", "", []string{"? " + ask, "? " + edited(askText("2", "m", `h\u0069`), "12:00:10", "12:00:11")}},
			{"after a refusal", "", []string{"> " + ask, "< " + refusalOf(`"1"`, 1003), "> " + askText("2", "m", "ho"), "< " + acceptance("2", "m")}},
			{"by another sender", "", []string{"? " + ask, "? " + edited(askText("2", "m", "ho"), "did:example:a", "did:example:c")}},
		},
		"session.not-offered": {
			{"a profile", "3", offered(edited(ask, "direct.base", "group.base"))},
			{"a security profile", "3", offered(edited(ask, "transport-protected", "direct-e2ee"))},
			{"what is offered", "", offered(ask)},
			{"at another endpoint", "", slices.Insert(offered(edited(ask, "direct.base", "group.base")), 2, "on other elsewhere")},
		},
		"session.content-type": {
			{"not listed", "3", offered(edited(ask, "text/plain", "text/html"))},
			{"with a parameter", "", offered(edited(ask, "text/plain", "text/plain; charset=utf-8"))},
		},
		"session.over-limit": {
			{"the body", "3", offered(askText("1", "m", strings.Repeat("x", 90)))},
			{"the request, once", "3", offered(askText("1", "m", strings.Repeat("x", 900)))},
			{"just at the limit", "", offered(askText("1", "m", strings.Repeat("x", 89)))},
			{"only with its white space", "", offered(edited(ask, `"text":`, `"text":`+strings.Repeat(" ", 900)))},
		},
		"session.downgrade": {
			{"by the sender, once", "2", []string{"? " + encrypted, "? " + ask, "? " + askText("2", "n", "ho")}},
			{"by the other side", "2", []string{"? " + encrypted, "? " + reply}},
			{"after error 1002", "3", []string{"> " + encrypted, "< " + refusalOf(`"e"`, 1002), "> " + ask, "< " + yes}},
			{"an upgrade", "", []string{"? " + ask, "? " + encrypted}},
			{"another conversation", "", []string{"? " + encrypted, "? " + edited(ask, "did:example:b", "did:example:c")}},
		},
		"session.binary": {
			{"bytes", "1", []string{"b \x00\x01"}},
			{"text", "", []string{"? " + aPush}},
		},
	}
}

func TestSessionRules(t *testing.T) {
	cases := sessionCases()
	for _, rule := range inspect.Rules() {
		if !strings.HasPrefix(rule.ID, "session.") {
			continue
		}
		var fails, passes bool
		for _, c := range cases[rule.ID] {
			var want []string
			if fails, passes = fails || c.want != "", passes || c.want == ""; c.want != "" {
				want = []string{c.want + " " + rule.ID}
			}
			if got, _ := converse(c.lines...); !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %q, want %q", rule.ID, c.name, got, want)
			}
		}
		if !fails || !passes {
			t.Errorf("%s needs a failing and a passing example", rule.ID)
		}
	}
}

func TestSessionPairsAnswersInAnyOrder(t *testing.T) {
	_, pairs := converse("> "+askText("1", "m", "hi"), "wait 1s", "> "+askText("2", "n", "ho"), "wait 2s", "< "+acceptance("2", "n"), "< "+acceptance("1", "m"))
	if got := fmt.Sprint(pairs[2].Number, pairs[2].Latency, pairs[3].Number, pairs[3].Latency, pairs[3].Request.MessageID); got != "2 2s 1 3sm" {
		t.Errorf("got %q", got)
	}
}

func TestSessionHoldsAResultToItsRequest(t *testing.T) {
	long := strings.Repeat("m", 600)
	for _, c := range []struct{ request, result, pointer string }{
		{askText("1", "m", "hi"), acceptance("1", "m"), ""},
		{askText(long, long, "hi"), acceptance(long, long), ""},
		{askText("1", "m", "hi"), edited(acceptance("1", "m"), `"accepted":true,`, ""), "/result/accepted"},
	} {
		var session inspect.Session
		var report inspect.Report
		for i, message := range []string{c.request, c.result} {
			report = inspect.Lint([]byte(message), inspect.LintOptions{})
			session.Observe(inspect.Frame{Number: i + 1, Data: []byte(message), Direction: inspect.ToServer + inspect.Direction(i)}, &report)
		}
		if first := report.FirstError(); report.OK != (c.pointer == "") || first != nil && first.Pointer != c.pointer {
			t.Errorf("%.80s: got %+v, want an error at %q", c.result, report.Findings, c.pointer)
		}
	}
}

func TestSessionFindsAReplayedNonce(t *testing.T) {
	var session inspect.Session
	verifier := inspect.NewVerifier(testOptions())
	for i, c := range []struct {
		id      string
		verdict inspect.Verdict
	}{{"1", inspect.Verified}, {"1", inspect.Verified}, {"2", inspect.Invalid}} {
		unsigned := edited(askText(c.id, c.id, "hi"), "did:example:a", carolDID)
		message, err := sign.Request([]byte(unsigned), carolKeys["#ed"], sign.Params{KeyID: carolDID + "#ed", Created: testenv.VectorTime, Nonce: "n"})
		if err != nil {
			t.Fatal(err)
		}
		report := verifier.Verify(context.Background(), message)
		if session.Observe(inspect.Frame{Number: i + 1, Data: message}, &report); report.Verdict != c.verdict {
			t.Errorf("message %d: got %s, want %s", i+1, report.Verdict, c.verdict)
		}
	}
}

// A request that had to be forgotten must make neither itself nor its answer a fault.
func TestSessionForgetsQuietly(t *testing.T) {
	const requests = 10_050
	lines := make([]string, 2*requests)
	for i := range requests {
		lines[i] = fmt.Sprintf(`> {"id":"%d","method":"x.y"}`, i)
		lines[requests+i] = "< " + refusalOf(strconv.Quote(strconv.Itoa(i)), -32601)
	}
	if found, pairs := converse(lines...); len(found) > 0 || pairs[len(pairs)-1].Number != requests {
		t.Errorf("got %d findings, and the last answer was paired with %d", len(found), pairs[len(pairs)-1].Number)
	}
}

// BenchmarkSession reports the heap that is left, which must level off as the count grows.
func BenchmarkSession(b *testing.B) {
	var session inspect.Session
	template := askText("ID", "ID", "hello")
	summary := inspect.Lint([]byte(template), inspect.LintOptions{}).Summary
	for i := 1; b.Loop(); i++ {
		id := strconv.Itoa(i)
		report := inspect.Report{Summary: summary}
		report.Summary.OperationID = id
		session.Observe(inspect.Frame{Number: i, Data: []byte(strings.ReplaceAll(template, "ID", id)), Connection: id}, &report)
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-held")
	runtime.KeepAlive(&session)
}

func ExampleSession() {
	session := inspect.Session{OnUnanswered: func(number int, f inspect.Finding) { fmt.Printf("#%d %s\n", number, f.Message) }}
	for i, message := range []string{
		`{"jsonrpc":"2.0","id":"a","method":"x.ping","params":{"meta":{"profile":"x.v1","security_profile":"transport-protected"},"body":{}}}`,
		`{"jsonrpc":"2.0","id":"b","result":{}}`,
	} {
		report := inspect.Lint([]byte(message), inspect.LintOptions{})
		own := len(report.Findings)
		session.Observe(inspect.Frame{Number: i + 1, Data: []byte(message)}, &report)
		for _, f := range report.Findings[own:] {
			fmt.Printf("#%d %s\n", i+1, f.Message)
		}
	}
	session.End()
	// Output:
	// #2 no request with the id "b" is waiting on this connection
	// #1 no answer came within 30 s, or before the connection ended
}
