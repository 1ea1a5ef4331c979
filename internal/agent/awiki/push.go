package awiki

import (
	"cmp"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const (
	directMethod = "direct.incoming"
	groupMethod  = "group.incoming"
	eventMethod  = "group.state_changed"
)

// message is a message or an event, however the server has told of it.
type message struct {
	method                                      string
	sender, target                              string
	id, operationID, contentType, created, auth wire.Value
	body                                        wire.Value
	group, seq                                  string
}

// key is the same for a message's push, its row in a listing and its entry in sync.delta.
func (m *message) key() inbox.Key {
	if m.method == directMethod {
		return inbox.KeyOf("awiki", m.method, m.sender, m.id.Text())
	}
	return inbox.KeyOf("awiki", m.method, m.group, m.seq)
}

// readRow reads a message in a listing, in sync.delta or in a direct push.
func readRow(row wire.Value) message {
	m := message{
		method: directMethod, sender: row.Get("sender_did").Text(), target: row.Get("recipient_did").Text(),
		id: row.Get("message_id"), operationID: row.Get("operation_id"), contentType: row.Get("content_type"),
		created: row.Get("created_at"), body: row.Get("body"), auth: row.Get("auth"),
	}
	if m.group = row.Get("group_did").Text(); m.group == "" {
		return m
	}
	receipt := row.Get("group_receipt")
	m.method, m.seq = groupMethod, cmp.Or(row.Get("group_event_seq").Text(), string(row.Get("server_seq").Raw()))
	if m.body.Kind() == wire.Object {
		m.body, _ = wire.Parse(m.body.Edit(
			wire.SetText("group_did", m.group), wire.Set("group_state_version", receipt.Get("group_state_version").Raw()),
			wire.SetText("group_event_seq", m.seq), wire.Set("accepted_at", m.created.Raw()), wire.Set("group_receipt", receipt.Raw()),
		))
	}
	return m
}

// readGroupBody reads what a group's push has as its params. Only the receipt names the sender.
func readGroupBody(method string, body wire.Value) message {
	receipt := body.Get("group_receipt")
	m := message{
		method: method, body: body, group: body.Get("group_did").Text(), seq: body.Get("group_event_seq").Text(),
		operationID: receipt.Get("operation_id"),
	}
	if m.sender = m.group; method == groupMethod {
		m.sender, m.id = receipt.Get("actor_did").Text(), receipt.Get("message_id")
	}
	return m
}

// readPush reads a push in the server's own format.
func readPush(e *wire.Envelope) (m message, ok bool) {
	switch method := e.Method.Text(); {
	case e.Meta.Exists() || e.Auth.Exists() || !catalog.IsPush(method):
		return m, false
	case e.Params.Get("message").Get("message_id").Exists() && !e.Params.Get("group_did").Exists():
		m = readRow(e.Params.Get("message"))
	case method == groupMethod, method == eventMethod:
		m = readGroupBody(method, e.Params)
	}
	m.target = cmp.Or(m.target, e.Root.Find("/sync/owner_did").Text())
	return m, m.sender != "" && m.target != ""
}

// Parties returns the sender and the target that a push in the server's own format states, if it is one.
func Parties(frame []byte) (sender, target string, ok bool) {
	e, _ := wire.ParseEnvelope(frame)
	m, ok := readPush(&e)
	return m.sender, m.target, ok
}

// standard writes the message as a push of P3 or P4. x_vouched_by names the server whose word it is.
func (m *message) standard(self, server string) inbox.Arrival {
	profile, contentType := "anp.group.base.v1", m.contentType.Raw()
	if m.method == directMethod {
		profile = "anp.direct.base.v1"
	} else if m.method == groupMethod && contentType == nil {
		contentType = wire.Quote(guessType(m.body))
	}
	operationID := m.operationID
	if operationID.Kind() != wire.String {
		operationID = m.id
	}
	target := wire.NewObject(wire.SetText("kind", catalog.Agent), wire.SetText("did", cmp.Or(m.target, self)))
	meta := wire.NewObject(
		wire.SetText("profile", profile), wire.SetText("security_profile", "transport-protected"),
		wire.SetText("sender_did", m.sender), wire.Set("target", target),
		wire.Set("operation_id", operationID.Raw()), wire.Set("message_id", m.id.Raw()),
		wire.Set("created_at", m.created.Raw()), wire.Set("content_type", contentType), wire.SetText(inbox.VouchedBy, server),
	)
	body := m.body.Raw()
	if m.method == directMethod && m.body.Get("content_type").Is(m.contentType.Text()) {
		body = m.body.Edit(wire.Drop("content_type")) // the server has added it
	}
	params := []wire.Member{wire.Set("meta", meta), wire.Set("body", body)}
	if m.auth.Kind() == wire.Object { // a proof is never dropped, so one that fails holds the message back
		params = append(params, wire.Set("auth", m.auth.Raw()))
	}
	return inbox.Arrival{Frame: wire.NewRequest(nil, m.method, wire.NewObject(params...)), Key: m.key()}
}

// guessType is for a group's push, which leaves the content type out.
func guessType(body wire.Value) string {
	switch {
	case body.Get("text").Exists():
		return "text/plain"
	case body.Find("/payload/attachments").Kind() == wire.Array:
		return "application/anp-attachment-manifest+json"
	case body.Get("payload").Exists():
		return "application/json"
	}
	return "application/octet-stream"
}
