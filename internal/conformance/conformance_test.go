package conformance

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

func noNetwork() transport.Config {
	return transport.Config{Dialer: netguard.Dialer{Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no network")
	}}}
}

func expectNoFailure(t *testing.T, results []Result) {
	t.Helper()
	expectIDs(t, results, HTTPS, Fail)
	expectIDs(t, results, WSS, Fail)
}

func TestTheLocalEndpointConforms(t *testing.T) {
	t.Parallel()
	for _, hopAuth := range []bool{false, true} {
		b := newBackend(t, func(c *server.Config) { c.RequireHopAuth = hopAuth })
		config := configFor(t, b.URL, client.Config{Identity: b.alice}, transport.Config{CAFiles: []string{b.CAFile}})
		config.Resolver = b.resolver()
		results := ok(Run(t.Context(), config))
		expectNoFailure(t, results)
		// Alice is the only recipient.
		skipped := strings.Fields("group.remove idempotency.scope message.receipt")
		skipped = append(skipped, matching("prekey")...) // and she has published no prekeys
		if !hopAuth {
			skipped = append(skipped, "message.unauthenticated")
		}
		expectIDs(t, results, HTTPS, Skip, skipped...)
		expectIDs(t, results, WSS, Skip, skipped...)
	}
}

func TestWithoutARecipientOnlyHarmlessMethodsAreCalled(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	f.To = ""
	f.answer = func(c *call) []byte {
		if name := c.Method.Text(); !slices.Contains([]string{"", capabilities, "ANP.get_capabilities",
			"anpctl.no_such_method", "rpc.anpctl_no_such_method"}, name) {
			t.Errorf("%s was called", name)
		}
		return c.conform()
	}
	results := f.grade(t)
	if passed := withStatus(results, HTTPS, Pass); len(passed) < 40 {
		t.Errorf("only %d probes ran", len(passed))
	}
}

// recodes gives other codes to a conforming endpoint's errors.
func recodes(codes map[int]int) func(*call) []byte {
	return func(c *call) []byte {
		answer := c.conform()
		if other := codes[newExchange(nil, answer).code()]; other != 0 {
			return c.refuse(other)
		}
		return answer
	}
}

func TestEndpointsUnlikeOursDoNotFail(t *testing.T) {
	t.Parallel()
	b := newBackend(t)
	// What is particular to HTTP goes without a socket, which would only repeat the first case.
	errorsHave := func(status int) func(*testing.T, *front) {
		return func(_ *testing.T, f *front) {
			f.noSocket, f.status = true, func(answer wire.Envelope) int {
				if !answer.Error.Exists() {
					return http.StatusOK
				}
				return status
			}
		}
	}
	for name, c := range map[string]struct {
		change       func(*testing.T, *front)
		passed, skip string // one probe of each, over HTTPS
	}{
		"unchanged":               {func(*testing.T, *front) {}, "service.other-did", "transport.tls"},
		"HTTP 400 with the error": {errorsHave(http.StatusBadRequest), "batch.refused", "transport.tls"},
		"HTTP 403 with the error": {errorsHave(http.StatusForbidden), "proof.expired", "transport.tls"},
		"closes after an error":   {func(_ *testing.T, f *front) { f.oneShot = true }, "id.null", "transport.tls"},
		"only P1's codes": {answering(recodes(map[int]int{2002: invalidShape, 2005: unauthorized, 2006: forbidden,
			2007: unauthorized, targetNotFound: deliveryRejected})),
			"proof.other-sender", "transport.tls"},
		"JSON-RPC's codes with ANP's names": {answering(func(c *call) []byte {
			answer := c.conform()
			if other := map[int]string{
				invalidID: "-32600", batchNotSupported: "-32600", invalidShape: "-32602",
			}[newExchange(nil, answer).code()]; other != "" {
				return set("/error/code", other)(answer)
			}
			return answer
		}), "params.array", "transport.tls"},
		"authentication first": {answering(func(c *call) []byte {
			if answer := c.conform(); c.Method.Is(capabilities) && newExchange(nil, answer).accepted() {
				return answer
			}
			return c.refuse(unauthorized)
		}), "capabilities.limits", "batch.refused"},
		"the proof first": {refuses(2005, func(c *call) bool {
			return c.Method.Is(send) && c.ID.Exists() && !c.Meta.Get("target").Exists()
		}), "target.missing", "transport.tls"},
		"the nonce first": {refuses(2007, repeats(in())), "idempotency.resend", "transport.tls"},
		"no direct profile": {rewrites("/result/service_did",
			set("/result/supported_profiles", `["anp.core.binding.v1"]`)), "id.number", "proof.missing"},
		"no extensions in meta": {refuses(invalidShape, where("", "/params/meta/x_trace_id", wire.Value.Exists)),
			"idempotency.retry", "idempotency.trace-id"},
		"capabilities for a named sender": {refuses(unauthorized, func(c *call) bool {
			return c.Meta.Exists() && c.Method.Is(capabilities) && c.Sender() == ""
		}),
			"meta.unknown-member", "transport.tls"},
		"a hop signature that it cannot check": {refuses(unauthorized, func(c *call) bool {
			return c.header.Get("Signature") != ""
		}), "proof.expired", "transport.tls"},
		"marks a repeat": {when(repeats(in("auth")), func(c *call) []byte {
			return set("/result/replayed", "true")(c.conform())
		}), "idempotency.retry", "transport.tls"},
		"busy now and then": {func(t *testing.T, f *front) {
			var calls atomic.Int32
			refuses(rateLimited, func(*call) bool { return calls.Add(1)%25 == 1 })(t, f)
			f.noSocket = true
		}, "capabilities.offered", "transport.tls"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t, b, time.Minute)
			c.change(t, f)
			results := f.grade(t)
			expectNoFailure(t, results)
			if !slices.Contains(withStatus(results, HTTPS, Pass), c.passed) ||
				!slices.Contains(withStatus(results, HTTPS, Skip), c.skip) {
				t.Errorf("%s should pass and %s be skipped; skipped were %v", c.passed, c.skip,
					withStatus(results, HTTPS, Skip))
			}
		})
	}
}

func TestAnotherCodeBreaksOnlyAShould(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	f.answer = recodes(map[int]int{unsupportedProfile: invalidParams})
	results := f.grade(t)
	expectIDs(t, results, HTTPS, Fail, "meta.profile-unsupported", "message.profile")
	if tally := Count(results); tally.Failed != 0 || tally.Warned != 4 {
		t.Errorf("the tally is %+v", tally)
	}
}

func TestASilentlyProcessedMessageIsFound(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	when(where(send, "/id", missing), func(c *call) []byte {
		c.conformWith(setText("/id", "1")(c.raw))
		return nil
	})(t, f)
	f.Only = []string{"message.as-*"}
	expectIDs(t, f.grade(t), WSS, Fail, "message.as-notification")
}

// Each timeout costs a wait, so their number is what bounds the time of a run.
func TestTimeoutsAreBounded(t *testing.T) {
	t.Parallel()
	b := newBackend(t)
	for name, c := range map[string]struct {
		ignores func(answer []byte) bool
		waits   int32
	}{
		"to everything": {func([]byte) bool { return true }, 1},
		"to faults":     {func(answer []byte) bool { return newExchange(nil, answer).refused() }, maxTimeouts},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t, b, 3*time.Second)
			f.To = ""
			var waits atomic.Int32
			f.answer = func(x *call) []byte {
				answer := x.conform()
				if x.socket && c.ignores(answer) {
					waits.Add(1)
					return nil
				}
				return answer
			}
			if failed := withStatus(f.grade(t), WSS, Fail); waits.Load() > c.waits || len(failed) == 0 {
				t.Errorf("%d waits, and these failed: %v", waits.Load(), failed)
			}
		})
	}
}

func TestNothingToGradeIsAnError(t *testing.T) {
	t.Parallel()
	_, err := Run(t.Context(), configFor(t, "https://server.example/anp", client.Config{}, noNetwork()))
	if _, unanswered := errors.AsType[*transport.Error](err); !unanswered {
		t.Errorf("with no network: %v", err)
	}
	b := newBackend(t, func(c *server.Config) { c.RequireHopAuth = true })
	f := newFront(t, b, time.Minute)
	f.answer = func(*call) []byte { return dropIt }
	if _, err = Run(t.Context(), f.Config); !errors.As(err, new(*transport.Error)) {
		t.Errorf("with a socket that opens, and no answer anywhere: %v", err)
	}
	config := configFor(t, b.URL, client.Config{}, transport.Config{CAFiles: []string{b.CAFile}})
	if _, err = Run(t.Context(), config); !errors.As(err, new(*AccessError)) {
		t.Errorf("with no credentials: %v", err)
	}
	config.To = b.alice.DID
	if _, err = Run(t.Context(), config); !errors.Is(err, keys.ErrNoIdentity) {
		t.Errorf("with no sender: %v", err)
	}
}

func TestOtherPeoplesPushesAreForwarded(t *testing.T) {
	t.Parallel()
	const push = `{"jsonrpc":"2.0","method":"direct.incoming","params":{"body":{"text":"do not lose me"}}}`
	f := newFront(t, newBackend(t), time.Minute)
	when(func(c *call) bool {
		return c.socket
	}, func(c *call) []byte { return append([]byte(push+"\x00"), c.conform()...) })(t, f)
	var got []string
	f.Only, f.OnPush = []string{"transport.answers"}, func(frame []byte) { got = append(got, string(frame)) }
	if expectIDs(t, f.grade(t), WSS, Pass, "transport.answers"); !slices.Equal(got, []string{push}) {
		t.Errorf("got %q", got)
	}
}

func TestReportsHoldNoTokenAndStayWellFormed(t *testing.T) {
	t.Parallel()
	const hostile = "]]></failure>&\x00\x1b[2J\xff\uFFFE\u202E"
	token := "s3cret/" + strings.Repeat("x", 300)
	f := newFront(t, newBackend(t), time.Minute)
	f.Config = configFor(t, f.url+"?token=s3cret-in-query", client.Config{Bearer: token}, transport.Config{})
	f.answer = func(c *call) []byte {
		answer, echo := c.conform(), c.header.Get("Authorization")
		switch x := newExchange(nil, answer); {
		case x.is(batchNotSupported) && !c.socket:
			return []byte(hostile + strings.Repeat(".", 4000) + echo)
		case x.is(invalidShape):
			return set("/error", fmt.Sprintf(`{"code":"%s","message":"s3cret-in-query"}`,
				strings.ReplaceAll(echo, "/", `\/`)))(answer)
		case x.refused():
			return apply(c.refuse(-32000), setText("/error/message", hostile),
				setText("/error/data/access_token", "s3cret-issued"))
		}
		return answer
	}
	results := f.grade(t)
	report := ok(JUnit(f.Config.Endpoint.String()+hostile, results, nil))
	if all := fmt.Sprint(results, string(report)); strings.Contains(all, "s3cret") {
		t.Errorf("a token is in the report: %.200s", all[max(0, strings.Index(all, "s3cret")-100):])
	}
	var parsed struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Failure *string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal(report, &parsed); err != nil || len(parsed.Cases) != len(results) ||
		parsed.Failures != Count(results).Failed || parsed.Failures == 0 {
		t.Errorf("%d cases and %d failures: %v", len(parsed.Cases), parsed.Failures, err)
	}
	if bytes.ContainsAny(report, "\x00\x1b\u202E") {
		t.Error("the report holds control characters")
	}
}
