package recorded

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const groupProfile = "anp.group.base.v1"

type group struct {
	*keys.Identity
	profile, policy   jsontext.Value
	members           []string
	version, sequence int
	sent              []wire.Value // the results of group.send
}

func (s *Server) createGroup(c *call) (jsontext.Value, refusal) {
	if refused := s.checkSigned(c, groupProfile, "service"); refused != nil {
		return nil, refused
	}
	owner, err := keys.NewIdentity(keys.Spec{Name: "group", Domain: s.Domain, Path: "groups:" + newID("grp")})
	if err == nil {
		if did := s.config.GroupDID; did != "" {
			owner.DID, owner.KeyID = did, did+"#key-1"
		}
		err = s.publish(owner, groupProfile, "didwba")
	}
	if err != nil {
		return nil, refuse(serverError, "server_error", "detail", err.Error())
	}
	g := &group{
		Identity: owner, members: []string{c.Sender()}, version: 1,
		profile: extend(c.Body.Get("group_profile").Raw(), "discoverability", "public"),
		policy: object("message_security_profile", "transport-protected", "bootstrap_security_profile", "transport-protected", "admission_mode", "admin-add",
			"permissions", object("send", "member", "add", "admin", "remove", "admin", "update_profile", "admin", "update_policy", "owner"),
			"attachments_allowed", false, "max_members", "100"),
	}
	for member := range c.Body.Get("initial_members").Children() {
		g.members = append(g.members, member.Get("member_did").Text())
	}
	s.groups[g.DID] = g
	return extend(s.accept(g, c), "created_at", s.timestamp(0), "creator_did", c.Sender(), "group_profile", g.profile, "group_policy", g.policy), nil
}

// groupOf checks a signed call to a group by one of its members.
func (s *Server) groupOf(c *call) (*group, refusal) {
	refused := s.checkSigned(c, groupProfile, "group")
	_, did := c.Target()
	g := s.groups[did]
	if refused == nil && (g == nil || !slices.Contains(g.members, c.Sender())) {
		refused = refuse(notFound, "group_not_found")
	}
	return g, refused
}

// accept orders an operation, and returns the members that every result has.
func (s *Server) accept(g *group, c *call) jsontext.Value {
	s.changes++
	g.sequence++
	state := object("group_did", g.DID, "group_state_version", strconv.Itoa(g.version), "group_event_seq", strconv.Itoa(g.sequence))
	kind := "group-operation-accepted"
	if c.Method.Is("group.send") {
		kind = "group-message-accepted"
	}
	receipt, _ := sign.Object(extend(state, "receipt_type", kind, "subject_method", c.Method, "operation_id", c.Meta.Get("operation_id"),
		"actor_did", c.Sender(), "accepted_at", s.timestamp(0), "payload_digest", c.Auth.Get("origin_proof").Get("contentDigest"),
		"message_id", c.Meta.Get("message_id"),
	), g.Key, sign.ObjectOptions{VerificationMethod: g.KeyID, Created: s.config.Now()})
	return extend(state, "group_receipt", jsontext.Value(receipt))
}

func (s *Server) addMember(c *call) (jsontext.Value, refusal) {
	g, refused := s.groupOf(c)
	if refused != nil {
		return nil, refused
	}
	member := c.Body.Get("member_did").Text()
	g.members = append(g.members, member)
	g.version++
	result := extend(s.accept(g, c), "membership_status", "active", "role", "member")
	event := extend(result, "actor_did", c.Sender(), "changed_at", s.timestamp(0), "event_type", "member-activated",
		"group_policy", g.policy, "group_profile", g.profile, "subject_did", member, "subject_method", c.Method)
	meta := object("anp_version", "1.0", "content_type", "application/json", "operation_id", c.Meta.Get("operation_id"),
		"profile", groupProfile, "security_profile", "transport-protected", "sender_did", g.DID)
	s.fanOut(g, "group.state_changed", meta, wire.Value{}, event)
	return extend(result, "member_did", member), nil
}

// sendToGroup treats a retry with another digest as a conflict, even if only created_at differs.
func (s *Server) sendToGroup(c *call) (jsontext.Value, refusal) {
	g, refused := s.groupOf(c)
	if refused != nil {
		return nil, refused
	}
	operation := c.Meta.Get("operation_id")
	isRetry := func(result wire.Value) bool { return result.Get("operation_id").Is(operation.Text()) }
	if i := slices.IndexFunc(g.sent, isRetry); i >= 0 {
		digest := c.Auth.Get("origin_proof").Get("contentDigest").Text()
		if !g.sent[i].Find("/group_receipt/payload_digest").Is(digest) {
			return nil, refuse(conflict, "group.operation_id_conflict", "operation_id", operation, "method", c.Method)
		}
		return extend(g.sent[i].Raw(), "idempotent_replay", true), nil
	}
	ordered := extend(s.accept(g, c), "accepted_at", s.timestamp(0))
	result := extend(ordered, "accepted", true, "delivery_state", "accepted", "final_acceptance", true, "message_id", c.Meta.Get("message_id"),
		"operation_id", operation, "sender_did", c.Sender(), "server_seq", g.sequence, "content_type", c.Meta.Get("content_type"), "body", c.Body)
	g.sent = append(g.sent, parse(result))
	body := extend(ordered, "text", c.Body.Get("text"), "payload", c.Body.Get("payload"))
	s.fanOut(g, "group.incoming", c.Meta.Raw(), c.Auth, body)
	return result, nil
}

// fanOut tells the members. One in the group's own domain gets no push, and must poll.
func (s *Server) fanOut(g *group, method string, meta jsontext.Value, auth wire.Value, body jsontext.Value) {
	for _, member := range slices.Clone(g.members) {
		if peer := s.peers[domainOf(member)]; peer != nil {
			params := object("meta", extend(meta, "target", object("kind", "agent", "did", member)), "auth", auth, "body", body)
			s.forward(peer, object("jsonrpc", "2.0", "method", method, "params", params))
		} else if u := s.users[member]; u != nil {
			s.addGroupEvent(u, method, parse(meta), parse(body))
		}
	}
}

// addGroupEvent tells sync.delta of an event whole, and of a message without its content.
func (s *Server) addGroupEvent(u *user, method string, meta, body wire.Value) (eventType string) {
	did := body.Get("group_did").Text()
	if method != "group.incoming" {
		if eventType = method; s.groups[did] != nil {
			eventType = "group." + strings.ReplaceAll(body.Get("event_type").Text(), "-", ".")
		}
		s.addEvent(u, eventType, did, body.Raw())
		return eventType
	}
	seq := body.Get("group_event_seq")
	message := object("group_did", did, "group_event_seq", seq, "server_seq", seq, "message_id", meta.Get("message_id"),
		"sender_did", meta.Get("sender_did"), "content_type", meta.Get("content_type"))
	s.addEvent(u, "group.message.created", meta.Get("message_id").Text(),
		object("message", message, "thread", object("group_did", did, "kind", "group"), "thread_kind", "group"))
	return "group.message.created"
}

// groupFromPeer pushes the body alone, as flat params.
func (s *Server) groupFromPeer(c *call) (jsontext.Value, refusal) {
	if refused := s.checkPeer(c); refused != nil {
		return nil, refused
	}
	if _, member := c.Target(); s.users[member] != nil {
		s.changes++
		u, method := s.users[member], c.Method.Text()
		u.push(method, s.addGroupEvent(u, method, c.Meta, c.Body), c.Body.Raw())
	}
	return nil, nil
}
