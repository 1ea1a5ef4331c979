package recorded

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
)

// These methods take flat params, and a number may come as a string.

func number(v wire.Value) int {
	n, _ := strconv.Atoi(strings.Trim(string(v.Raw()), `"`))
	return n
}

// page cuts rows to the call's limit.
func (c *call) page(rows []jsontext.Value, usual, most int) (_ []jsontext.Value, more bool, _ refusal) {
	limit := cmp.Or(number(c.Params.Get("limit")), usual)
	if limit > most {
		return nil, false, refuse(invalidParams, "limit_too_large")
	}
	return rows[:min(limit, len(rows))], len(rows) > limit, nil
}

func (s *Server) delta(c *call) (jsontext.Value, refusal) {
	since := min(number(c.Params.Get("since_event_seq")), len(c.user.events))
	events, more, refused := c.page(c.user.events[since:], 100, 500)
	return object("owner_did", c.user.did, "owner_subject_id", c.user.did, "events", events, "next_event_seq", strconv.Itoa(since+len(events)),
		"has_more", more, "snapshot_required", false, "retention_floor_event_seq", "0", "warnings", []string{}), refused
}

// inbox lists the newest first. What the user has sent counts as read.
func (s *Server) inbox(c *call) (jsontext.Value, refusal) {
	var rows []jsontext.Value
	skip, all := number(c.Params.Get("skip")), c.Params.Get("include_read").True()
	for _, m := range slices.Backward(s.messages) {
		r, at, to := m.result, m.result.Get("accepted_at"), m.result.Get("recipient_did")
		direction, read := "incoming", m.read
		if !to.Is(c.user.did) {
			direction, read = "outgoing", true
		}
		if !to.Is(c.user.did) && !r.Get("sender_did").Is(c.user.did) || read && !all {
			continue
		}
		if skip--; skip < 0 && len(rows) <= 100 {
			rows = append(rows, extend(listed(r, at), "recipient_did", to, "receiver_did", to, "body_json", string(r.Get("body").Raw()),
				"read_at", nil, "sent_at", at, "received_at", at, "is_read", read, "direction", direction))
		}
	}
	rows, more, refused := c.page(rows, 20, 100)
	return object("messages", rows, "total", len(rows), "has_more", more, "source", "remote_http"), refused
}

func (s *Server) markRead(c *call) (jsontext.Value, refusal) {
	ids, count := map[string]bool{}, 0
	for id := range c.Params.Get("message_ids").Children() {
		ids[id.Text()] = true
	}
	for i, m := range s.messages {
		if ids[m.result.Get("message_id").Text()] && m.result.Get("recipient_did").Is(c.user.did) && !m.read {
			s.messages[i].read = true
			count++
		}
	}
	return object("updated_count", count, "message_ids", c.Params.Get("message_ids"), "read_at", s.timestamp(0)), nil
}

// groupMessages lists the oldest first. A linked server's group stands in for this server's copy of it.
func (s *Server) groupMessages(c *call) (jsontext.Value, refusal) {
	did := c.Params.Get("group_did").Text()
	host := cmp.Or(s.peers[domainOf(did)], s)
	sent, isMember := host.sentTo(did, c.user.did, host != s)
	if !isMember {
		return nil, refuse(notFound, "group_not_found")
	}
	var rows []jsontext.Value
	next := number(c.Params.Get("since_event_seq"))
	for _, r := range sent {
		if number(r.Get("group_event_seq")) > next && len(rows) <= 100 {
			rows = append(rows, extend(listed(r, r.Get("accepted_at")), "group_did", did,
				"group_event_seq", r.Get("group_event_seq"), "group_receipt", r.Get("group_receipt")))
		}
	}
	rows, more, refused := c.page(rows, 50, 100)
	if len(rows) > 0 {
		next = number(parse(rows[len(rows)-1]).Get("group_event_seq"))
	}
	return object("group_did", did, "messages", rows, "total", len(rows), "has_more", more,
		"next_since_seq", strconv.Itoa(next), "next_server_seq", strconv.Itoa(next), "source", "local_projection"), refused
}

// sentTo returns a group's messages. For a linked server it lets go of that one's lock, or two could wait for each other.
func (s *Server) sentTo(did, member string, linked bool) (sent []wire.Value, isMember bool) {
	if linked {
		caller := s.peers[domainOf(member)]
		caller.mu.Unlock()
		defer caller.mu.Lock()
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	if g := s.groups[did]; g != nil {
		return slices.Clone(g.sent), slices.Contains(g.members, member)
	}
	return nil, false
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.findUser(func(u *user) bool { return u.handle == r.PathValue("name") }); u != nil {
		reply(w, http.StatusOK, object("handle", u.handle+"."+s.Domain, "did", u.did, "status", "active"))
		return
	}
	reply(w, http.StatusNotFound, object("detail", "handle_not_found"))
}
