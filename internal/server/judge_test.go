package server_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func replace(text []byte, old, replacement string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		panic(old + " is not in " + string(text))
	}
	return bytes.Replace(text, []byte(old), []byte(replacement), 1)
}

// withMember sets one member of the envelope to a JSON text, or drops it if that is "".
func withMember(message []byte, name, value string) []byte {
	if value == "" {
		return must(wire.Parse(message)).Edit(wire.Drop(name))
	}
	return must(wire.Parse(message)).Edit(wire.Set(name, []byte(value)))
}

func withMeta(message []byte, edit wire.Member) []byte {
	e := must(wire.ParseEnvelope(message))
	return e.WithParams(wire.Set("meta", e.Meta.Edit(edit)))
}

// conforms holds a response to the lint rules for its request.
func conforms(t *testing.T, request, response []byte) {
	t.Helper()
	asked := inspect.Lint(request, inspect.LintOptions{}).Summary
	for _, f := range inspect.Lint(response, inspect.LintOptions{Answering: asked}).Findings {
		if f.Pointer != "/id" { // a bad id is echoed on purpose
			t.Errorf("%s: %s, in %s", f.Rule, f.Message, response)
		}
	}
}

func TestEachFaultGetsItsCode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	caps := capabilitiesRequest()
	signed := func(edit wire.Member) []byte { return w.signAs(w.alice, withMeta(w.draft("m"), edit), "") }
	target := func(kind, did string) wire.Member {
		return wire.Set("target", wire.NewObject(wire.SetText("kind", kind), wire.SetText("did", did)))
	}
	body := func(text string) []byte { return w.message("m", func(d *catalog.Draft) { d.Body = []byte(text) }) }
	cases := []struct {
		name    string
		message []byte
		code    int
		id      string // if not the request's
	}{
		{"capabilities", caps, 0, ""},
		{"capabilities of this service", withMeta(caps, target("service", w.ServiceDID)), 0, ""},
		{"capabilities with an extension", withMeta(caps, wire.SetText("x_trace_id", "1")), 0, ""},
		{"capabilities of another service", withMeta(caps, target("service", "did:wba:example.com")), 1014, ""},
		{"capabilities of an agent", withMeta(caps, target("agent", w.ServiceDID)), 1014, ""},
		{"nothing", []byte{}, -32700, "null"},
		{"cut off", caps[:40], -32700, "null"},
		{"not UTF-8", replace(caps, "caps", "\xff"), -32700, "null"},
		{"a name twice", replace(caps, `"id"`, `"id":"a","id"`), -32700, "null"},
		{"a scalar", []byte(`7`), -32600, "null"},
		{"an empty object", []byte(`{}`), -32600, "null"},
		{"a response", []byte(`{"jsonrpc":"2.0","id":"r","result":{}}`), -32600, ""},
		{"a batch", slices.Concat([]byte("["), caps, []byte("]")), 1004, "null"},
		{"too deep", withMember(caps, "params", strings.Repeat("[", 300)+strings.Repeat("]", 300)), -32600, "null"},
		{"version 1", withMember(caps, "jsonrpc", `"1.0"`), -32600, ""},
		{"a numeric method", withMember(caps, "method", `7`), -32600, ""},
		{"a numeric id", withMember(caps, "id", `1.50`), 1000, ""},
		{"an empty id", withMember(caps, "id", `""`), 1000, ""},
		{"a null id", withMember(caps, "id", `null`), 1000, ""},
		{"an object for an id", withMember(caps, "id", `{}`), 1000, "null"},
		{"params in an array", withMember(caps, "params", `[]`), 1003, ""},
		{"no params", withMember(caps, "params", ""), 1003, ""},
		{"an unknown method", withMember(caps, "method", `"acme.ping"`), -32601, ""},
		{"a push", withMember(w.message("m"), "method", `"direct.incoming"`), -32600, ""},
		{"an unknown meta member", signed(wire.SetText("priority", "high")), 1003, ""},
		{"no operation id", signed(wire.Drop("operation_id")), 1003, ""},
		{"no message id", signed(wire.Drop("message_id")), 1003, ""},
		{"no profile", signed(wire.Drop("profile")), 1003, ""},
		{"an unknown profile", signed(wire.SetText("profile", "anp.acme.v1")), 1001, ""},
		{"an encrypted profile", signed(wire.SetText("profile", catalog.DirectE2EEV2)), 1001, ""},
		{"the wrong profile", signed(wire.SetText("profile", catalog.CoreBinding)), 1001, ""},
		{"an encrypted mode", signed(wire.SetText("security_profile", "group-e2ee")), 1002, ""},
		{"a group target", signed(target("group", w.bob.DID)), 1014, ""},
		{"no target", withMeta(w.message("m"), wire.Drop("target")), 1014, ""},
		{"an unknown target", signed(target("agent", "did:wba:example.com")), 1007, ""},
		{"an unknown content type", signed(wire.SetText("content_type", "image/x-unknown")), 1009, ""},
		{"two payloads", body(`{"text":"a","payload":{}}`), 2002, ""},
		{"no proof", withMeta(w.draft("m"), wire.SetText("sender_did", w.alice.DID)), 2005, ""},
		{"changed text", replace(w.message("m"), `"text":"m"`, `"text":"n"`), 2005, ""},
		{"another's key", withMeta(w.message("m"), wire.SetText("sender_did", w.bob.DID)), 2006, ""},
	}
	s := w.dial(nil)
	for _, c := range cases {
		if root, err := wire.Parse(c.message); c.id == "" {
			c.id = string(must(root, err).Get("id").Raw())
		}
		for transport, a := range map[string]*answer{"POST": w.post(c.message), "WSS": s.call(c.message)} {
			known, _ := catalog.ErrorByCode(c.code)
			data := a.Error.Data
			switch {
			case a.Error.Code != c.code || string(a.ID) != c.id || transport == "POST" && a.status != http.StatusOK:
				t.Errorf("%s over %s: want code %d and id %s, got HTTP %d %s", c.name, transport, c.code, c.id, a.status, a.raw)
			case c.code != 0 && (data.ANPCode != known.ANPCode() || data.Retryable == nil || *data.Retryable || data.Details.Findings[0].Code != c.code):
				t.Errorf("%s over %s: the error's data is wrong in %s", c.name, transport, a.raw)
			}
			conforms(t, c.message, a.raw)
		}
	}
	w.expectMail()
}

func TestNotificationIsNeitherAnsweredNorCarriedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.dial(nil)
	for _, request := range [][]byte{w.message("m"), capabilitiesRequest(), withMember(capabilitiesRequest(), "method", `"acme.ping"`)} {
		notification := withMember(request, "id", "")
		if a := w.post(notification); a.status != http.StatusNoContent {
			t.Errorf("got HTTP %d %s", a.status, a.raw)
		}
		s.write(notification)
	}
	w.Await(server.Ignored, 6)
	if a := s.call(capabilitiesRequest()); string(a.ID) != `"caps"` {
		t.Errorf("got %s", a.raw)
	}
	w.expectMail()
}

func TestOfferedContentIsAccepted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for contentType, body := range map[string]string{
		"text/plain; charset=utf-8": `{"text":"","conversation_id":"c\u002d1"}`,
		"application/json":          `{"payload":{"proof":{"type":"none of ours"}}}`,
		"application/octet-stream":  `{"payload_b64u":"AAEC"}`,
	} {
		request := w.message(contentType, func(d *catalog.Draft) { d.ContentType, d.Body = contentType, []byte(body) })
		a := w.expect(0, request)
		conforms(t, request, a.raw)
		if strings.Contains(body, "conversation_id") != (must(wire.Parse(a.Result)).Get("conversation_id").Text() == "c-1") {
			t.Errorf("got %s", a.raw)
		}
	}
}

func TestAnswerAndLogNameTheSignersMistake(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.expect(2005, replace(w.message("m"), `"text":"m"`, `"text":"m","conversation_id":"late"`))
	for where, f := range map[string]inspect.Finding{"answer": a.Error.Data.Details.Findings[0], "log": w.Await(server.Refused, 1).Findings[0]} {
		if !slices.Equal(f.Causes, []inspect.Cause{"member-added"}) || f.Pointer != "/params/body/conversation_id" || !strings.Contains(a.Error.Message, "member-added") {
			t.Errorf("the %s has %+v, and the message is %q", where, f, a.Error.Message)
		}
	}
}

func TestAnswerStaysSmall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	request := capabilitiesRequest()
	for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
		request = withMeta(request, wire.SetText(strings.Repeat(string(letter), 10_000), "x"))
	}
	if a := w.expect(1003, request); len(a.raw) > 32<<10 {
		t.Errorf("the answer has %d bytes", len(a.raw))
	}
}

func TestSizeLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	caps := capabilitiesRequest()
	atLimit := slices.Concat(caps, bytes.Repeat([]byte(" "), wire.MaxBytes-len(caps)))
	over := slices.Concat(atLimit, []byte(" "))
	if limit := must(wire.Parse(w.expect(0, atLimit).Result)).Find("/limits/max_request_bytes"); !limit.Is("16777216") {
		t.Errorf("the stated limit is %s", limit.Raw())
	}
	if a := w.expect(-32600, over); a.status != http.StatusRequestEntityTooLarge || !strings.Contains(a.Error.Message, "16 MiB") {
		t.Errorf("got HTTP %d %s", a.status, a.raw)
	}
	s := w.dial(nil)
	if good, bad := s.call(atLimit), s.call(over); good.Result == nil || bad.Error.Code != -32600 {
		t.Errorf("got %s and %s", good.raw, bad.raw)
	}
	if _, err := s.tryRead(); websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Errorf("the socket ended with %v", err)
	}
}
