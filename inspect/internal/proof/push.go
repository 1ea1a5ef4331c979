package proof

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// The proof on a push was made over the request that caused it (P3 §7.2, P4 §8.10, P6 §13.6), so
// that request is rebuilt first. A service may lose some of meta on the way, hence the guesses.

// hostFields are what a group's host adds to the body that was sent.
var hostFields = []string{"group_did", "group_state_version", "group_event_seq", "accepted_at", "group_receipt"}

type rebuiltPush struct {
	*subject
	request   wire.Envelope
	canonical []byte // of that request
	// exact means that the push says what was signed, so that a mismatch is a forgery.
	exact bool
	// uncovered are the received members that the rebuilt request does not have as they are.
	uncovered []wire.Value
	// clash is a member of origin_context that tries to replace one of the frame's.
	clash wire.Value
	body  wire.Value
}

type guess struct {
	meta, body []wire.Member
	uncovered  []wire.Value
}

func (g guess) and(other guess) guess {
	return guess{slices.Concat(g.meta, other.meta), slices.Concat(g.body, other.body),
		slices.Concat(g.uncovered, other.uncovered)}
}

// rebuildPush returns the request whose digest the push carries or, failing that, the likeliest one.
// It returns nil for a push that copies no request.
func (m *subject) rebuildPush(fields *form.OriginFields) *rebuiltPush {
	push := &rebuiltPush{subject: m, body: m.Body}
	method, fixed, choices := "direct.send", guess{}, m.lostMetadata(fields)
	switch m.Summary.Method {
	case "direct.incoming":
	case "group.incoming":
		method, fixed = push.groupRequest()
		if m.Summary.Profile == "anp.group.e2ee.v2" {
			fixed, choices = push.withOriginContext(fixed, choices)
		}
	default:
		return nil
	}
	if annotations := push.body.Get("annotations"); !push.exact && annotations.Kind() == wire.Object &&
		annotations.Len() == 0 {
		choices = append(choices,
			[]guess{{body: []wire.Member{wire.Drop("annotations")}, uncovered: []wire.Value{annotations}}})
	}

	guesses := []guess{fixed}
	for _, choice := range choices {
		for _, earlier := range guesses {
			for _, option := range choice {
				guesses = append(guesses, earlier.and(option))
			}
		}
	}
	chosen := fixed
	var usualBody []byte // canonical, and the same for most guesses
	for i, g := range guesses {
		if m.cancelled() {
			return nil
		}
		body := usualBody
		if i == 0 || len(g.body) > len(fixed.body) {
			body, _ = wire.CanonicalPart(push.body.Edit(g.body...)) // Parse has accepted the parts
		}
		meta, _ := wire.CanonicalPart(m.Meta.Edit(g.meta...))
		canonical := sign.CanonicalRequestObject(wire.Quote(method), meta, body)
		if i == 0 {
			usualBody, push.canonical = body, canonical
		}
		if sum := sha256.Sum256(canonical); bytes.Equal(sum[:], fields.Digest) {
			chosen, push.canonical = g, canonical
			break
		}
	}

	params := wire.NewObject(wire.Set("meta", m.Meta.Edit(chosen.meta...)),
		wire.Set("body", push.body.Edit(chosen.body...)))
	request, err := wire.ParseEnvelope(wire.NewObject(wire.SetText("method", method), wire.Set("params", params)))
	if err != nil {
		return nil
	}
	push.request, push.uncovered = request, chosen.uncovered
	return push
}

func (push *rebuiltPush) groupRequest() (method string, fixed guess) {
	method = "group.send"
	fixed.meta = []wire.Member{wire.Set("target",
		wire.NewObject(wire.SetText("kind", "group"), wire.Set("did", push.Body.Get("group_did").Raw())))}
	encrypted := strings.HasPrefix(push.Summary.Profile, "anp.group.e2ee.") ||
		push.Summary.SecurityProfile == "group-e2ee"
	if encrypted {
		method = "group.e2ee.send"
		if push.Summary.Profile == "anp.group.base.v1" {
			fixed.meta = append(fixed.meta, wire.SetText("profile", "anp.group.e2ee.v1"))
		}
	}
	if nested := push.Body.Get("group_cipher_object"); encrypted && nested.Kind() == wire.Object {
		push.body = nested
		for member := range push.Body.Children() {
			if member != nested && !slices.Contains(hostFields, member.Name()) {
				fixed.uncovered = append(fixed.uncovered, member)
			}
		}
		return method, fixed
	}
	for _, name := range hostFields {
		fixed.body = append(fixed.body, wire.Drop(name))
	}
	return method, fixed
}

func (m *subject) lostMetadata(fields *form.OriginFields) [][]guess {
	created := ""
	if fields.Input != nil && fields.Input.Created != nil {
		created = formatTime(time.Unix(*fields.Input.Created, 0))
	}
	choices := [][]guess{droppedOrSet(m.Meta, "created_at", created), droppedOrSet(m.Meta, "anp_version", "1.0")}

	const maxExtensions = 64
	var extensions guess
	for member := range m.Meta.Children() {
		if name := member.Name(); strings.HasPrefix(name, "x_") && len(extensions.meta) < maxExtensions {
			extensions.meta, extensions.uncovered = append(extensions.meta, wire.Drop(name)),
				append(extensions.uncovered, member)
		}
	}
	if extensions.meta != nil {
		choices = append(choices, []guess{extensions})
	}
	return choices
}

func droppedOrSet(meta wire.Value, name, text string) (options []guess) {
	var uncovered []wire.Value
	received := meta.Get(name)
	if received.Exists() {
		uncovered = []wire.Value{received}
		options = append(options, guess{meta: []wire.Member{wire.Drop(name)}, uncovered: uncovered})
	}
	if !received.Is(text) {
		options = append(options, guess{meta: []wire.Member{wire.SetText(name, text)}, uncovered: uncovered})
	}
	return options
}

// withOriginContext follows P6 §13.6, under which a push's own created_at is a time of delivery and
// auth.origin_context has what else was signed.
func (push *rebuiltPush) withOriginContext(fixed guess, choices [][]guess) (guess, [][]guess) {
	fixed.meta = append(fixed.meta, wire.Drop("recipient_device_id"))
	context := push.Auth.Get("origin_context")
	if context.Kind() != wire.Object {
		for i := range choices[0] {
			choices[0][i].uncovered = nil
		}
		return fixed, choices
	}
	push.exact = true
	fixed.meta = append(fixed.meta, wire.Set("created_at", context.Get("created_at").Raw()))

	// Beyond this many, the members that are left count as unsigned.
	const maxMembers = 256
	fromFrame := []string{
		"profile", "security_profile", "sender_did", "sender_device_id", "message_id", "operation_id", "content_type",
		"target", "recipient_device_id", "created_at",
	}
	extra := context.Get("extra_meta")
	for member := range extra.Children() {
		if name := member.Name(); slices.Contains(fromFrame, name) {
			push.clash = member
		} else if extra.Kind() == wire.Object && len(fixed.meta) < maxMembers {
			fixed.meta = append(fixed.meta, wire.Set(name, member.Raw()))
		} else if extra.Kind() == wire.Object && len(fixed.uncovered) < maxMembers {
			fixed.uncovered = append(fixed.uncovered, member)
		}
	}
	signed := slices.Clone(fixed.meta)
	for member := range push.Meta.Children() {
		name := member.Name()
		i := slices.IndexFunc(signed, func(m wire.Member) bool { return m.Name == name })
		if slices.Contains(fromFrame, name) || i >= 0 && bytes.Equal(signed[i].Value, member.Raw()) {
			continue
		}
		fixed.uncovered = append(fixed.uncovered, member)
		if i < 0 && len(fixed.meta) < 2*maxMembers {
			fixed.meta = append(fixed.meta, wire.Drop(name))
		}
	}
	return fixed, nil
}

// received maps a value of the signed request to its place in the message.
func (c *originCheck) received(signed wire.Value) wire.Value {
	if c.push == nil {
		return signed
	}
	if below, ok := strings.CutPrefix(signed.Pointer(), "/params/body"); ok {
		return c.push.body.Find(below)
	}
	return c.Root.Find(signed.Pointer())
}

var ruleUnconfirmed = rules.Warning(report.RuleUnconfirmed, "P1 A.9",
	"A push carries exactly what its sender signed.",
	"A service may drop or change created_at and extensions, "+
		"but then lost metadata and altered content look alike. The verdict is unconfirmed.").
	Fix("have the service copy meta and body unchanged").
	DespiteLint().
	Made(rules.Push.Change(rules.Sent, `"target"`, `"x_trace":"7",$0`))

func (push *rebuiltPush) reportUncovered() report.Verdict {
	verdict := verified
	for _, member := range push.uncovered {
		push.Report(ruleUnconfirmed, member, "%s is not as the sender signed it; the rest of the push is",
			safetext.Quote(member.Name()))
		verdict = unconfirmed
	}
	if push.clash.Exists() {
		push.Report(ruleUnconfirmed, push.clash, "extra_meta may not contain %s, which comes from the frame (P6 §13.6)",
			safetext.Quote(push.clash.Name()))
		verdict = unproven
	}
	return verdict
}

func (c *originCheck) reportUnconfirmed(result diagnose.Result) report.Verdict {
	if result.Added.Exists() {
		c.Report(ruleUnconfirmed, c.received(result.Added),
			"%s was added after signing; the rest of the push is as signed", safetext.Quote(result.Added.Name())).
			Explain(result)
	} else {
		c.Report(ruleUnconfirmed, c.fields.DigestAt,
			"the digest cannot be rebuilt from this push: its content was changed, or the service left out part of what was signed").
			Explain(result)
	}
	return unconfirmed
}
