package example

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const bob = "did:wba:example.com%3A8443:bob"

// make returns the input, and sets the command that reads it.
func (m *maker) make() []byte {
	m.texts = map[rules.Step]string{}
	m.makeSigner()
	m.command = "anpctl verify --at " + strconv.Itoa(Time)
	if !strings.HasPrefix(m.did, "did:key:") {
		m.command += " --offline"
	}
	if m.Step == rules.Name {
		m.command += " --signer " + newKey("alice").Public().DIDKey()
	}
	text := m.step(rules.Sent, m.scene())
	switch {
	case m.Scene == rules.Traffic, m.Scene == rules.EncryptedTraffic:
		text, m.command = captureOf(m.step(rules.Frames, text)), "anpctl inspect"
	case m.Scene == rules.Document:
		m.document = "" // it is the input itself
	case m.document != "":
		m.command += " --did-doc did.json"
	case m.Step == rules.Caller:
		m.step(rules.Caller, "waits for the report")
		m.command = ""
	}
	m.command = m.step(rules.Command, m.command)
	return []byte(text)
}

func (m *maker) scene() string {
	switch m.Scene {
	case rules.Response:
		m.command = "anpctl lint"
		return result("req-1", `{"n":1}`)
	case rules.Nested:
		m.command = "anpctl lint"
		inner := m.count(256) - 1
		return result("req-1", strings.Repeat(`{"a":`, inner)+"1"+strings.Repeat("}", inner))
	case rules.ToSign:
		m.command = "anpctl sign"
		d := m.draft(1)
		d.Sender = ""
		return build(d)
	case rules.Request:
		return m.request(1)
	case rules.Padded:
		var members strings.Builder
		for i := range m.count(50) {
			fmt.Fprintf(&members, `"x%d":1,`, i)
		}
		return "{" + members.String() + m.request(1)[1:]
	case rules.TwoRequests:
		return m.request(1) + "\n" + m.request(2)
	case rules.Push:
		return pushOf(m.request(1))
	case rules.Object:
		return m.signObject(fmt.Sprintf(`{"issuer":%q,"note":"pay 100"}`, m.did))
	case rules.Binding:
		return m.binding()
	case rules.Bindings:
		items := strings.Repeat(`,{"did_wba_binding":`+m.binding()+"}", m.count(256))
		return `{"items":[` + items[1:] + "]}"
	case rules.Document:
		return m.document
	case rules.Traffic, rules.EncryptedTraffic:
		return m.traffic()
	case rules.TwoHTTP:
		return m.post(1) + "\n" + m.post(2)
	default:
		return m.post(1)
	}
}

func (m *maker) draft(n int) catalog.Draft {
	d := catalog.Draft{Method: "direct.send", ID: fmt.Sprint("req-", n), OperationID: fmt.Sprint("msg-", n),
		Sender: m.did, Target: bob, CreatedAt: now(), Body: fmt.Appendf(nil, `{"text":"pay %d00"}`, n)}
	if m.Payload != "" {
		d.Body = []byte(`{"payload":` + m.Payload + "}")
	}
	return d
}

func build(d catalog.Draft) string {
	text, _ := catalog.Build(d)
	return string(text)
}

func (m *maker) request(n int) string { return m.signRequest(build(m.draft(n)), n) }

func result(id, value string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"result":%s}`, id, value)
}

func pushOf(request string) string {
	root, _ := wire.Parse([]byte(request))
	return string(root.Edit(wire.Drop("id"), wire.SetText("method", "direct.incoming")))
}

func (m *maker) binding() string {
	return m.signObject(fmt.Sprintf(`{"agent_did":%q,"verification_method":%q,"leaf_signature_key_b64u":%s,`+
		`"issued_at":"2026-01-01T00:00:00Z","expires_at":"2026-12-31T00:00:00Z"}`, m.did, m.keyID, rules.Zeros))
}

// traffic returns the capabilities, two messages and a push: a frame to a line, after ">" or "<" for its direction.
func (m *maker) traffic() (frames string) {
	exchange := func(d catalog.Draft, n int, members ...wire.Member) {
		d = catalog.WithPlaceholders(d)
		call := build(d)
		if d.Row().Proof == catalog.ProofRequired {
			call = m.signRequest(call, n)
		}
		answer, _ := wire.Parse(catalog.ResultTemplate(d))
		frames += "> " + call + "\n< " + result(d.ID, string(answer.Edit(members...))) + "\n"
	}
	first, second := m.draft(1), m.draft(2)
	second.OperationID = m.step(rules.SecondID, second.OperationID)
	if m.Scene == rules.EncryptedTraffic {
		first.Profile, second.Profile = catalog.DirectE2EE, m.step(rules.SecondProfile, catalog.DirectE2EE)
		first.Body, second.Body = nil, nil
	} else {
		exchange(catalog.Draft{Method: "anp.get_capabilities", ID: "req-0", OperationID: "op-0", CreatedAt: now()}, 0,
			wire.Set("supported_profiles", []byte(`["anp.core.binding.v1","anp.direct.base.v1"]`)),
			wire.Set("supported_security_profiles", []byte(`["transport-protected"]`)),
			wire.Set("supported_content_types", []byte(`["text/plain"]`)),
			wire.Set("limits", []byte(`{"max_request_bytes":"65536"}`)))
	}
	exchange(first, 1)
	exchange(second, 2)
	if m.Scene == rules.Traffic {
		frames += "< " + pushOf(m.request(3)) + "\n"
	}
	return frames
}

func captureOf(frames string) (capture string) {
	for line := range strings.Lines(frames) {
		lead, text, _ := strings.Cut(strings.TrimSpace(line), "{")
		direction := map[byte]string{'>': "to-server", '<': "to-client"}[lead[0]]
		capture += frame(cmp.Or(strings.TrimSpace(lead[1:]), "message"), direction, "{"+text)
	}
	return capture
}

// frame returns a line of a capture.
func frame(kind, direction, text string, more ...wire.Member) string {
	members := []wire.Member{wire.Set("anpctl_capture", []byte("1")), wire.SetText("time", now().Format(time.RFC3339)),
		wire.SetText("connection", "1"), wire.SetText("kind", kind), wire.SetText("direction", direction),
		wire.SetText("text", text)}
	return string(wire.NewObject(append(members, more...)...)) + "\n"
}
