package awiki

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// The server's error codes and largest pages.
const (
	serverError    = -32000
	methodNotFound = -32601

	maxEvents, maxRows = 500, 100
)

// backlog is what sync.delta has announced. That has the order and no contents, so the messages are
// then looked up in the listings.
type backlog struct {
	cursor int64
	order  []inbox.Key
	found  map[inbox.Key]inbox.Arrival
	// missing has the keys that are still to be found, by group. "" has the direct ones.
	missing map[string]map[inbox.Key]bool
	since   map[string]int64 // for each group, the number before its first missing message
	direct  []string         // the ids to mark as read
}

// fetch stores everything after the inbox's cursor, and then marks it as read on the server.
func (l *listener) fetch(ctx context.Context) error {
	start, err := l.box.Cursor()
	if err != nil {
		return err
	}
	b := &backlog{
		cursor: start, found: map[inbox.Key]inbox.Arrival{}, missing: map[string]map[inbox.Key]bool{}, since: map[string]int64{},
	}
	if err := l.readEvents(ctx, b); err != nil || b.cursor == start {
		return err
	}
	for _, group := range slices.Sorted(maps.Keys(b.missing)) {
		err := l.find(ctx, b, group)
		// A group that the identity has left is closed to it for good.
		if r, ok := errors.AsType[*refusal](err); err != nil && (!ok || group == "" || r.code == serverError || r.name == invalidToken) {
			return err
		}
		if count, reason := len(b.missing[group]), "the server lists them in no form that can be read"; count > 0 {
			if err != nil {
				reason = err.Error()
			}
			l.self.Noticef(l.endpoint, "could not fetch %d of the messages to %s: %s",
				count, safetext.Clip(cmp.Or(group, l.self.Identity().Name), 300), reason)
		}
	}
	var arrivals []inbox.Arrival
	for _, key := range b.order {
		if arrival, ok := b.found[key]; ok {
			arrivals = append(arrivals, arrival)
		}
	}
	if err := l.store(arrivals, b.cursor); err != nil {
		return err
	}
	// Marking is a courtesy to the user's other clients: the cursor alone decides what is fetched. It goes
	// on for a moment when listening is over, which it is at once if these were all that was wanted.
	ctx, cancel := client.WithGrace(ctx)
	defer cancel()
	for ids := range slices.Chunk(b.direct, maxEvents) {
		list, _ := json.Marshal(ids) // they came as JSON
		if _, err := l.call(ctx, "inbox.mark_read", wire.Set("message_ids", list)); err != nil {
			l.self.Noticef(l.endpoint, "the messages are stored, but still unread on the server: %s", client.ProblemOf(err))
			break
		}
	}
	return nil
}

func (l *listener) readEvents(ctx context.Context, b *backlog) error {
	for limit := int64(maxEvents); ; {
		before := b.cursor
		page, err := l.call(ctx, "sync.delta", wire.SetText("since_event_seq", strconv.FormatInt(before, 10)), number("limit", limit))
		if isUnreadable(err) && limit > 1 {
			limit /= 2
			continue
		} else if err != nil {
			return err
		}
		for event := range page.Get("events").Children() {
			b.cursor = max(b.cursor, integer(event.Get("event_seq")))
			l.note(b, event.Get("event_type").Text(), event.Get("payload"))
		}
		if !page.Get("has_more").True() || b.cursor == before {
			return nil
		}
	}
}

func (l *listener) note(b *backlog, eventType string, payload wire.Value) {
	self := l.self.Identity().DID
	if strings.HasPrefix(eventType, "group.") && payload.Get("group_receipt").Exists() && payload.Get("event_type").Exists() {
		m := readGroupBody(eventMethod, payload)
		b.order, b.found[m.key()] = append(b.order, m.key()), m.standard(self, l.server)
		return
	}
	m := readRow(payload.Get("message"))
	if !strings.HasSuffix(eventType, ".message.created") || m.group == "" && m.target != self { // or one that it has sent
		return
	}
	if b.missing[m.group] == nil {
		seq, _ := strconv.ParseInt(m.seq, 10, 64)
		b.missing[m.group], b.since[m.group] = map[inbox.Key]bool{}, max(seq-1, 0)
	}
	b.order, b.missing[m.group][m.key()] = append(b.order, m.key()), true
}

// find pages through a group's messages, or the direct ones, until it has those that are missing.
//
// The direct ones come newest first, and are paged by offset. With the read ones included, no row ever
// leaves that list, so a new message can make a row come twice and never makes one be skipped.
func (l *listener) find(ctx context.Context, b *backlog, group string) error {
	missing, position, unreadable := b.missing[group], b.since[group], 0
	for limit := int64(min(len(missing)+4, maxRows)); len(missing) > 0; {
		method, params := "inbox.get", []wire.Member{number("skip", position), wire.Set("include_read", []byte("true"))}
		if group != "" {
			method, params = "group.list_messages", []wire.Member{number("since_event_seq", position), wire.SetText("group_did", group)}
		}
		page, err := l.call(ctx, method, append(params, number("limit", limit))...)
		switch {
		case isUnreadable(err) && limit > 1:
			limit /= 2
			continue
		case isUnreadable(err) && unreadable < len(missing)+maxRows: // one sender's message must not block everybody's
			position, unreadable = position+1, unreadable+1
			continue
		case err != nil:
			return err
		}
		before := position
		for row := range page.Get("messages").Children() {
			m := readRow(row)
			if position++; group != "" {
				position = max(before, integer(row.Get("group_event_seq")))
			}
			if key := m.key(); missing[key] {
				delete(missing, key)
				if b.found[key] = m.standard(l.self.Identity().DID, l.server); group == "" {
					b.direct = append(b.direct, m.id.Text())
				}
			}
		}
		if !page.Get("has_more").True() || position == before {
			break
		}
		limit = min(2*limit, maxRows)
	}
	return nil
}

// errUnreadable is a result that is too large, or has JSON that the strict parser refuses.
var errUnreadable = errors.New("the server's answer is too large, or is not valid JSON")

func isUnreadable(err error) bool { return errors.Is(err, errUnreadable) }

// call makes one call with flat params. The next poll is its retry.
func (l *listener) call(ctx context.Context, method string, params ...wire.Member) (wire.Value, error) {
	answer, err := l.self.Post(ctx, l.endpoint, wire.NewRequest(wire.Quote(method), method, wire.NewObject(params...)))
	if _, tooLarge := errors.AsType[*client.AnswerError](err); tooLarge && answer.Status == 0 {
		return wire.Value{}, errUnreadable
	} else if err != nil {
		return wire.Value{}, err
	}
	response, err := wire.Parse(answer.Body)
	switch {
	case err != nil && answer.Status == http.StatusOK && bytes.HasPrefix(answer.Body, []byte(`{"jsonrpc":"2.0","result":`)):
		return wire.Value{}, errUnreadable
	case response.Get("result").Kind() != wire.Object && response.Get("error").Kind() != wire.Object:
		failure := statusError(l.endpoint, answer, "try again later")
		failure.Problem += " and no JSON-RPC response"
		return wire.Value{}, failure
	}
	return resultOf(method, response)
}

func number(name string, n int64) wire.Member { return wire.Set(name, strconv.AppendInt(nil, n, 10)) }

// integer reads a counter, which the server writes as a string in some places and as a number in others.
func integer(v wire.Value) int64 {
	n, _ := strconv.ParseInt(strings.Trim(string(v.Raw()), `"`), 10, 64)
	return n
}
