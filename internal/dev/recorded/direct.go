package recorded

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
)

const directProfile = "anp.direct.base.v1"

// message is an accepted direct.send.
type message struct {
	sent   []byte     // the canonical body as it came
	result wire.Value // its body may have gained a member
	read   bool
}

// directFromUser checks no proof and no content type, unless the recipient is in another domain.
func (s *Server) directFromUser(c *call) (jsontext.Value, refusal) {
	if refused := c.checkMeta(directProfile, "agent"); refused != nil {
		return nil, refused
	}
	if c.Sender() != c.user.did {
		return nil, refuse(unauthorized, "sender_did_mismatch")
	}
	_, recipient := c.Target()
	peer := s.peers[domainOf(recipient)]
	if peer == nil {
		body := c.Body.Raw()
		if contentType := c.Meta.Get("content_type"); contentType.Is("text/plain") {
			body = extend(object("content_type", contentType), "text", c.Body.Get("text"))
		}
		return s.deliver(c, body)
	}
	if refused := s.checkProof(c); refused != nil {
		return nil, refused
	}
	params := extend(c.Params.Raw(), "client", object("response_mode", "wait-final"))
	request := object("jsonrpc", "2.0", "method", "direct.send", "params", params, "id", c.Meta.Get("operation_id"))
	answer := s.forward(peer, request)
	return answer.Get("result").Raw(), answer.Get("error").Raw()
}

func (s *Server) directFromPeer(c *call) (jsontext.Value, refusal) {
	refused := s.checkSigned(c, directProfile, "agent")
	if refused == nil {
		refused = s.checkPeer(c)
	}
	if refused != nil {
		return nil, refused
	}
	return s.deliver(c, c.Body.Raw())
}

// deliver recognises a retry by its message_id alone.
func (s *Server) deliver(c *call, body jsontext.Value) (jsontext.Value, refusal) {
	_, to := c.Target()
	recipient := s.users[to]
	if recipient == nil {
		return nil, refuse(notFound, "recipient_not_found", "recipient_did", to)
	}
	id, contentType := c.Meta.Get("message_id").Text(), c.Meta.Get("content_type").Text()
	if id == "" {
		id = newID("msg")
	}
	sent, _ := wire.Canonical(c.Body.Raw())
	if i := slices.IndexFunc(s.messages, func(m message) bool { return m.result.Get("message_id").Is(id) }); i >= 0 {
		if !bytes.Equal(s.messages[i].sent, sent) {
			return nil, refuse(conflict, "message_id_conflict", "message_id", id, "fields", []string{"body"})
		}
		return extend(s.messages[i].result.Raw(), "idempotent_replay", true), nil
	}
	sequence, now := len(s.messages)+1, s.timestamp(0)
	common := object("message_id", id, "sender_did", c.Sender(), "recipient_did", to, "content_type", contentType)
	result := extend(common, "accepted", true, "operation_id", c.Meta.Get("operation_id"), "server_seq", sequence, "target_did", to,
		"delivery_state", "accepted", "final_acceptance", true, "accepted_at", now, "body", body)
	s.messages = append(s.messages, message{sent: sent, result: parse(result)})
	s.changes++
	s.addEvent(recipient, "direct.message.created", id, object(
		"message", extend(common, "id", id, "receiver_did", to, "server_seq", strconv.Itoa(sequence)),
		"thread", object("kind", "direct", "peer_did", c.Sender()), "thread_kind", "direct"))
	pushed := extend(common, "body", body, "server_seq", sequence, "created_at", now)
	recipient.push("direct.incoming", "direct.message.created", object("message", pushed))
	return result, nil
}

// listed returns a message's row in a listing, given the result of sending it.
func listed(result, at wire.Value) jsontext.Value {
	body := result.Get("body")
	kind, content := "text", body.Get("text")
	if !content.Exists() {
		kind, content = "json", body.Get("payload")
	}
	return object("id", result.Get("message_id"), "message_id", result.Get("message_id"), "sender_did", result.Get("sender_did"),
		"operation_id", result.Get("operation_id"), "body", body, "type", kind, "content", content,
		"content_type", result.Get("content_type"), "server_seq", result.Get("server_seq"), "created_at", at)
}
