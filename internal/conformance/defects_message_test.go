package conformance

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// repeats is true of a message whose operation came before, in a request that differs as described.
func repeats(differs func(now *call, first wire.Envelope) bool) func(*call) bool {
	return func(c *call) bool {
		if !c.Method.Is(send) || !c.ID.Exists() {
			return false
		}
		first := c.recall(c.Meta.Get("operation_id").Text(), c.raw)
		return first != nil && differs(c, ok(wire.ParseEnvelope(first)))
	}
}

// in holds when exactly the given parts of params differ, of those that a retry may change.
func in(parts ...string) func(*call, wire.Envelope) bool {
	return func(now *call, first wire.Envelope) bool {
		for _, part := range strings.Fields("auth body meta/message_id meta/created_at meta/target meta/trace_id meta/x_trace_id") {
			if sameValue(now.Params.Find("/"+part), first.Params.Find("/"+part)) == slices.Contains(parts, part) {
				return false
			}
		}
		return true
	}
}

func acceptsAnew(c *call) []byte {
	return setText("/result/accepted_at", "2030-01-01T00:00:00Z")(c.accept())
}

func messageDefects() []defect {
	const meta = "/params/meta/"
	unknown := func(c *call) bool {
		_, to := c.Target()
		return c.Method.Is(send) && strings.HasPrefix(to, "did:") && to != c.alice.DID &&
			c.Meta.Get("operation_id").Is(c.Meta.Get("message_id").Text())
	}
	return []defect{
		{"message.accepted", refuses(invalidShape, where(send, "/params/auth", wire.Value.Exists))},
		{"message.result", rewrites("/result/accepted", drop("/result/target_did"))},
		{"message.receipt", forgesReceipts},
		{"message.distinct-ids", refuses(invalidShape, func(c *call) bool {
			operation, message := c.Meta.Get("operation_id").Text(), c.Meta.Get("message_id").Text()
			isNew := c.Method.Is(send) && c.recall(operation, c.raw) == nil
			return isNew && operation != "" && message != "" && operation != message
		})},
		{"message.as-notification", accepts(where(send, "/id", missing))},
		{"message.sender", accepts(where(send, meta+"sender_did", missing))},
		{"message.operation-id", accepts(where(send, meta+"operation_id", missing))},
		{"message.message-id", accepts(where(send, meta+"message_id", missing))},
		{"message.content-type", accepts(where(send, meta+"content_type", missing))},
		{"message.content-unsupported", insteadOf(unsupportedContent, (*call).accept)},
		{"message.content-mismatch", accepts(func(c *call) bool {
			return c.Meta.Get("content_type").Is(catalog.JSON) && c.Body.Get("text").Exists()
		})},
		{"message.payloads", accepts(func(c *call) bool { return c.Body.Get("payload").Exists() && c.Body.Len() > 1 })},
		{"message.unknown-meta", accepts(where(send, "/params/meta", membersBeyond(knownMeta)))},
		{"message.unknown-body",
			accepts(where(send, "/params/body", membersBeyond("text payload payload_b64u annotations")))},
		{"message.profile", accepts(where(send, meta+"profile", textOtherThan(catalog.DirectBase)))},
		{"message.no-downgrade",
			accepts(where(send, meta+"security_profile", textOtherThan(catalog.TransportProtected)))},
		{"message.unauthenticated", refuses(invalidParams, func(c *call) bool {
			return c.header.Get("Signature") == ""
		})},
		{"target.missing", accepts(where(send, meta+"target", missing))},
		{"target.wrong-kind", refuses(invalidParams, where(send, meta+"target/kind", containing(catalog.Service)))},
		{"target.unknown-kind",
			accepts(where(send, meta+"target/kind", textOtherThan(catalog.Agent, catalog.Group, catalog.Service)))},
		{"target.url", accepts(where(send, meta+"target/did", containing("://")))},
		{"target.not-found", accepts(unknown)},

		{"idempotency.retry", when(repeats(in("auth")), acceptsAnew)},
		{"idempotency.resend", when(repeats(in()), acceptsAnew)},
		{"idempotency.created-at", refuses(idempotencyConflict, repeats(in("auth", "meta/created_at")))},
		{"idempotency.trace-id", refuses(idempotencyConflict, repeats(in("auth", "meta/x_trace_id")))},
		{"idempotency.conflict", accepts(repeats(in("auth", "body")))},
		{"idempotency.other-message", accepts(repeats(in("auth", "body", "meta/message_id")))},
		{"idempotency.scope", refuses(idempotencyConflict, repeats(in("auth", "meta/target", "meta/message_id")))},

		{"service.wrong-kind", accepts(where(slot, meta+"target/kind", textOtherThan(catalog.Service)))},
		{"service.other-did", accepts(where(slot, meta+"target/did", containing(":e1_")))},
		{"service.no-target", accepts(where(slot, meta+"target", missing))},
		{"service.base64url",
			refuses(invalidParams, where(slot, "/params/body/expected_digest/value_b64u", wire.Value.Exists))},
		{"push.envelope", func(_ *testing.T, f *front) { f.push = setText("/id", "push-1") }},
		{"push.proof", func(_ *testing.T, f *front) { f.push = newProof(f.alice).attach }},
	}
}

// forgesReceipts puts the front before a server that hosts groups.
func forgesReceipts(t *testing.T, f *front) {
	host := newRecorded(t)
	f.Config = configFor(t, f.url, host.clientConfig(), host.settings())
	f.To, f.Group, f.Resolver, f.Only = host.createGroup(t), true, host.resolver(), []string{"message.receipt"}
	f.answer = func(c *call) []byte {
		answer := host.post(t, recorded.UserPath, c.raw)
		if c.Method.Is("group.send") {
			return setText("/result/group_receipt/receipt_type", "changed")(answer)
		}
		return answer
	}
}

// seenProof is what a verifier finds in a message whose proof is complete.
type seenProof struct {
	*call
	sign.Input
	object, signature []byte
	digest            string
	err               error // under the sender's own key
}

func proofWhere(holds func(seenProof) bool) func(*call) bool {
	return func(c *call) bool {
		proof := c.Auth.Get("origin_proof")
		input, err := sign.ParseInput(proof.Get("signatureInput").Text())
		if !c.Method.Is(send) || proof.Len() != 3 || err != nil {
			return false
		}
		_, signature, _ := sign.ParseBytes(proof.Get("signature").Text())
		return holds(seenProof{
			c, input, ok(sign.RequestObject(c.Method.Raw(), c.Meta.Raw(), c.Body.Raw())), signature,
			proof.Get("contentDigest").Text(), sign.VerifyRequest(c.raw, c.alice.Key.Public()),
		})
	}
}

func (p seenProof) signs(message []byte) bool {
	return p.alice.Key.Public().Verify(message, p.signature)
}

func (p seenProof) base(kind string) []byte {
	_, to := p.Target()
	return sign.Base(sign.OriginComponents(send, sign.TargetURI(kind, to), p.digest), p.Params)
}

func proofDefects() []defect {
	overlooks := func(holds func(seenProof) bool) func(*testing.T, *front) { return accepts(proofWhere(holds)) }
	sameText := func(p seenProof) bool { return p.Body.Get("text").Is(messageText) }
	return []defect{
		{"proof.canonical-json", refuses(2005, proofWhere(func(p seenProof) bool {
			return bytes.Contains(p.raw, []byte(`\u`))
		}))},
		{"proof.parameter-order", refuses(unauthorized, proofWhere(func(p seenProof) bool {
			return !strings.Contains(p.Params, ");created=")
		}))},
		{"proof.missing", accepts(where(send, "/params/auth", missing))},
		{"proof.scheme", accepts(where(send, "/params/auth/scheme", textOtherThan(sign.Scheme)))},
		{"proof.incomplete", accepts(where(send, "/params/auth/origin_proof/signature", missing))},
		{"proof.unknown-auth", accepts(where(send, "/params/auth", membersBeyond("scheme origin_proof")))},
		{"proof.body-changed", overlooks(func(p seenProof) bool {
			return errors.Is(p.err, sign.ErrDigest) && !sameText(p)
		})},
		{"proof.meta-changed", overlooks(func(p seenProof) bool {
			return errors.Is(p.err, sign.ErrDigest) && sameText(p)
		})},
		{"proof.signature proof.signed-json proof.target-uri", overlooks(func(p seenProof) bool {
			return errors.Is(p.err, sign.ErrSignature) && p.KeyID == p.alice.KeyID
		})},
		{"proof.signed-json", overlooks(func(p seenProof) bool { return p.signs(p.object) })},
		{"proof.target-uri", overlooks(func(p seenProof) bool {
			return p.err != nil && p.signs(p.base(catalog.Service))
		})},
		{"proof.label", overlooks(func(p seenProof) bool { return p.Label != sign.Label })},
		{"proof.components", overlooks(func(p seenProof) bool {
			return !slices.Contains(p.Components, "content-digest")
		})},
		{"proof.digest-algorithm", overlooks(func(p seenProof) bool { return strings.HasPrefix(p.digest, "sha-512") })},
		{"proof.expired", overlooks(func(p seenProof) bool { return *p.Expires < time.Now().Unix() })},
		{"proof.future", overlooks(func(p seenProof) bool { return *p.Created > time.Now().Unix() })},
		{"proof.replay", insteadOf(2007, (*call).accept)},
		{"proof.unknown-key", overlooks(func(p seenProof) bool {
			return p.err == nil && p.alice.Document.Method(p.KeyID) == nil
		})},
		{"proof.unauthorized-key", overlooks(func(p seenProof) bool {
			m := p.alice.Document.Method(p.KeyID)
			return m != nil && !m.Authentication
		})},
		{"proof.other-sender", overlooks(func(p seenProof) bool {
			return p.err == nil && p.Sender() != "" && p.Sender() != p.alice.DID
		})},
		{"proof.unresolvable", overlooks(func(p seenProof) bool { return !strings.HasPrefix(p.KeyID, p.alice.DID) })},
	}
}
