package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// acceptsMessages carries out every message that it gets, and stamps each result with the time.
func acceptsMessages(layout string) func(*testing.T, *front) {
	return when(where(send, "/id", wire.Value.Exists), func(c *call) []byte {
		return setText("/result/accepted_at", time.Now().UTC().Format(layout))(c.accept())
	})
}

// refusesAfter conforms for the first call of a method, and refuses the rest with one code.
func refusesAfter(method string, code int) func(*testing.T, *front) {
	return func(t *testing.T, f *front) {
		var calls atomic.Int32
		refuses(code, func(c *call) bool {
			return (method == capabilities || !c.Method.Is(capabilities)) && calls.Add(1) > 1
		})(t, f)
	}
}

// degenerate is an endpoint that lacks a whole kind of behaviour.
type degenerate struct {
	change func(*testing.T, *front)
	only   string // the probes to run; all if empty
	passes string // exactly these pass, over HTTPS
	skips  string // and at least these are skipped
}

func degenerates() map[string]degenerate {
	const (
		messages  = "message target idempotency proof"
		responses = " transport.answers response.jsonrpc response.id response.one-of "
	)
	list := map[string]degenerate{
		"checks no proofs": {
			change: acceptsMessages(time.RFC3339Nano), only: "proof",
			skips: "proof.canonical-json proof.parameter-order",
		},
		"checks no proofs, but knows its senders": {
			change: when(where(send, "/id", wire.Value.Exists), func(c *call) []byte {
				if c.Sender() != c.alice.DID {
					return c.refuse(forbidden)
				}
				return c.accept()
			}),
			only: "proof", skips: "proof.other-sender proof.unresolvable",
		},
		"checks signatures, but no digests": {
			change: accepts(proofWhere(func(p seenProof) bool { return errors.Is(p.err, sign.ErrDigest) })),
			only:   "proof.canonical-json proof.parameter-order", passes: "proof.parameter-order",
		},
		"accepts everything": {
			change: answering((*call).accept),
			passes: responses + "capabilities.* message.result result.decimal result.nested-json",
		},
		"answers everything with an empty result": {
			change: answering(func(c *call) []byte { return c.respond("result", []byte("{}")) }),
			passes: responses,
		},
		"answers everything with a null result": {
			change: answering(func(c *call) []byte { return c.respond("result", []byte("null")) }),
			passes: responses,
		},
		"lists nothing": {
			change: rewrites("/result/service_did", set("/result/supported_profiles", "[]"),
				set("/result/supported_security_profiles", "[]"), set("/result/supported_content_types", "[]"),
				set("/result/limits", "{}")),
			only:   "capabilities result.decimal",
			passes: "capabilities.offered capabilities.service-did capabilities.limits",
		},
		"fails on a notification": {
			change: func(_ *testing.T, f *front) {
				f.status = func(answer wire.Envelope) int {
					if !answer.Root.Exists() {
						return http.StatusInternalServerError
					}
					return http.StatusOK
				}
			},
			only: "notification message.as-notification", skips: "notification.unanswered",
		},
		"remembers no operation": {
			change: acceptsMessages(time.RFC3339), only: "idempotency.retry idempotency.scope message.as-notification",
		},
		"stamps no result": {
			change: accepts(where(send, "/id", wire.Value.Exists)), only: "idempotency.resend",
		},
		"refuses any auth on capabilities": {
			change: refuses(invalidShape, where(capabilities, "/params/auth", wire.Value.Exists)),
			only:   "auth", skips: "auth.unknown-member",
		},
		"takes no JSON messages": {
			change: refuses(unsupportedContent, where(send, "/params/meta/content_type", containing("json"))),
			only:   "message.payloads message.content-mismatch", skips: "message.payloads message.content-mismatch",
		},
		"reads no binary value": {
			change: accepts(where(slot, "/params/body/expected_digest", wire.Value.Exists)),
			only:   "service.base64url", skips: "service.base64url",
		},
		"refuses every group.create for its target": {
			change: answering(func(c *call) []byte {
				if !c.Method.Is(capabilities) {
					return c.refuse(invalidTarget)
				}
				return set("/result/supported_profiles", fmt.Sprintf("[%q]", catalog.GroupBase))(c.conform())
			}),
			only: "service", skips: "service.*",
		},
		"blames the recipient": {
			change: insteadOf(2005, says(deliveryRejected)), only: "proof.expired", skips: "proof.expired",
		},
	}
	for _, code := range []int{parseError, invalidRequest, methodNotFound, invalidID, invalidShape, batchNotSupported} {
		passes := responses + "error.object error.code error.leak"
		if code == invalidRequest || code == invalidID {
			passes = strings.Replace(passes, "response.id", "", 1) // these errors may carry any id
		}
		if code >= invalidID {
			passes += " error.anp-code error.retryable"
		}
		list[fmt.Sprint("refuses everything with ", code)] = degenerate{change: answering(says(code)), passes: passes}
	}
	for _, code := range []int{invalidShape, unauthorized, idempotencyConflict, invalidTarget, 2005, 2007} {
		list[fmt.Sprint("refuses all but the first message with ", code)] = degenerate{
			change: refusesAfter(send, code), only: messages, passes: "message.result", skips: "proof.* target.*",
		}
	}
	list["refuses all but the first call"] = degenerate{
		change: refusesAfter(capabilities, invalidShape),
		only:   "json jsonrpc id notification batch method params meta auth body",
	}
	return list
}

func matching(patterns string) (ids []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		for _, p := range Probes(pattern) {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// What passes on these endpoints is only what they do get right.
func TestNoProbePassesUnlessItCouldHaveFailed(t *testing.T) {
	t.Parallel()
	b := newBackend(t)
	for name, d := range degenerates() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t, b, time.Minute)
			f.noSocket, f.Only = true, strings.Fields(d.only)
			d.change(t, f)
			results := f.grade(t)
			expectIDs(t, results, HTTPS, Pass, matching(d.passes)...)
			for _, r := range results {
				if r.Transport == HTTPS && slices.Contains(matching(d.skips), r.ID) &&
					(r.Status != Skip || r.Reason == "") {
					t.Errorf("%s should be skipped with a reason: %s, %s", r.ID, r.Status, r.Reason)
				}
			}
		})
	}
}

func TestASocketThatNeverPushesPassesNoPushProbe(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), 2*time.Second)
	f.Only, f.push = []string{"push"}, func([]byte) []byte { return []byte(`{"type":"heartbeat"}`) }
	expectIDs(t, f.grade(t), WSS, Skip, "push.envelope", "push.proof")
}

func TestScopePassesWithASecondRecipient(t *testing.T) {
	t.Parallel()
	alice, bob := newAlice(), ok(keys.NewIdentity(keys.Spec{Name: "bob", Domain: "agents.example"}))
	e := servertest.Start(t, func(c *server.Config) { c.Documents = []*keys.Document{alice.Document, bob.Document} })
	config := configFor(t, e.URL, client.Config{Identity: alice}, transport.Config{CAFiles: []string{e.CAFile}})
	config.To, config.Only = bob.DID, []string{"idempotency.scope"}
	expectIDs(t, ok(Run(t.Context(), config)), HTTPS, Pass, "idempotency.scope")
}

func TestAPassKeepsItsExchanges(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	f.noSocket = true
	rewrites("/result", setText("/result/commit_token", "s3cret-issued"),
		setText("/result/x_padding", strings.Repeat("é", 5000)))(t, f)
	for _, r := range f.grade(t) {
		if (r.Status == Pass) != (len(r.Exchanges) > 0) {
			t.Errorf("%s: %s with %d exchanges", r.ID, r.Status, len(r.Exchanges))
		}
		for _, x := range r.Exchanges {
			if x.Request == "" || len(x.Answer) > 4200 || strings.Contains(x.Answer, "s3cret") {
				t.Errorf("%s: %d bytes of answer: %.400s", r.ID, len(x.Answer), x.Answer)
			}
		}
		if r.ID != "proof.canonical-json" || r.Transport != HTTPS {
			continue
		}
		// The good message, the one spelt oddly, and the control.
		for i, want := range []string{`"accepted":true`, `"accepted":true`, `"code":2005`} {
			if len(r.Exchanges) != 3 || !strings.Contains(r.Exchanges[i].Answer, want) {
				t.Fatalf("exchange %d lacks %s: %.300v", i, want, r.Exchanges)
			}
		}
	}
}

// The manual promises these bounds.
func TestAConformingEndpointDeliversFewMessages(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	var messages, slots atomic.Int32
	f.answer = func(c *call) []byte {
		answer := c.conform()
		switch {
		case !newExchange(nil, answer).accepted():
		case c.Method.Is(slot):
			slots.Add(1)
		case c.Method.Is(send) && c.recall(c.Meta.Get("operation_id").Text(), c.raw) == nil:
			messages.Add(1)
			if !bytes.Contains(c.Body.Raw(), []byte(messageText)) {
				t.Errorf("this does not say that it is a test: %s", c.Body.Raw())
			}
		}
		return answer
	}
	f.grade(t)
	if messages.Load() != 23 || slots.Load() != 18 {
		t.Errorf("%d messages and %d slots", messages.Load(), slots.Load())
	}
}
