package cmd

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// inboxView shows stored messages to a person.
type inboxView struct {
	render.Style
	out       *bufio.Writer
	self      *agent.Agent
	now       time.Time
	fromWidth int
	vouched   bool // the list has a message that only the server vouches for
	encrypted bool // and one that was encrypted
}

func (a *app) showInbox(self *agent.Agent, box *inbox.Inbox, q inbox.Query) error {
	v := &inboxView{Style: a.stdout.Style, out: bufio.NewWriter(a.stdout), self: self, now: time.Now()}
	show := v.list
	if q.MessageID != "" {
		// The list shows only the beginning of a long id.
		ids, err := box.CompleteID(strings.TrimSuffix(q.MessageID, "…"))
		switch {
		case err != nil:
			return err
		case len(ids) == 1:
			q.MessageID = ids[0]
		case len(ids) > 1 && ids[0] != q.MessageID:
			return usagef("the ids of several messages begin with %s; --json shows them whole", safetext.Quote(q.MessageID))
		}
		show = v.details
	}
	var page []inbox.Message
	size, found := 0, false
	for m, err := range box.List(q) {
		if err != nil {
			return err
		}
		if page, size, found = append(page, m), size+len(m.Frame), true; size > wire.MaxBytes {
			show(page)
			page, size = nil, 0
		}
	}
	switch {
	case found:
		show(page)
	case q.MessageID != "":
		return noSuchMessage(box, q)
	default:
		a.notef(`No messages. "anpctl listen" receives them, and --unverified shows what was held back.`)
	}
	if v.encrypted {
		fmt.Fprintln(v.out, v.Good(encryptedMark), v.Faint("end-to-end encrypted"))
	}
	if v.vouched {
		fmt.Fprintln(v.out, v.Warn("~"), v.Faint(serversWord))
	}
	return v.out.Flush()
}

// encryptedMark has a column of its own, where no text can imitate it.
const encryptedMark = "E"

const timeWidth, idWidth = len("Jan 02 15:04"), len("msg-123456…")

// list writes a row for each message, and below one that is not verified, the reason.
func (v *inboxView) list(page []inbox.Message) {
	width, first := cmp.Or(v.Width, 80), v.fromWidth == 0
	pushes, senders := make([]wire.Envelope, len(page)), make([]string, len(page))
	for i, m := range page {
		pushes[i], _ = wire.ParseEnvelope(m.Readable()) // an unreadable one is shown as text
		senders[i] = v.sender(m, &pushes[i])
		v.fromWidth = min(max(v.fromWidth, len("FROM"), ansi.StringWidth(senders[i])), width/3)
	}
	textWidth := max(width-timeWidth-v.fromWidth-idWidth-9, 10)
	row := func(mark, when, from, text, id string) string {
		return fmt.Sprintf("%s %s  %s  %s  %s", cell(mark, 2), cell(when, timeWidth), cell(from, v.fromWidth), cell(text, textWidth), id)
	}
	if first {
		fmt.Fprintln(v.out, v.Faint(row("", "TIME", "FROM", "MESSAGE", "ID")))
	}
	for i, m := range page {
		if m.Gap != "" {
			fmt.Fprintln(v.out, v.Hang("    ", v.Warn("gap: "+gapText(v.self.Directory, m))))
		}
		mark, text := " ", preview(m, &pushes[i], textWidth)
		switch {
		case m.State == inbox.Event:
			text = v.Faint(group.Describe(pushes[i].Body, v.self.Directory.ShortName))
		case m.State == inbox.Sent, m.State == inbox.Echo:
			mark = v.Faint("→")
		case m.State.OnServersWord():
			if mark, v.vouched = v.Warn("~"), true; !m.Read {
				text = v.Bold(text)
			}
		case m.State != inbox.Verified:
			mark = v.Warn("?")
		case !m.Read:
			mark, text = v.Good("●"), v.Bold(text)
		}
		if m.Plaintext != nil {
			mark, v.encrypted = mark+v.Good(encryptedMark), true
		}
		id := ansi.Truncate(safetext.Clip(m.MessageID, 64), idWidth, "…")
		fmt.Fprintln(v.out, row(mark, v.time(m.Stored), v.Accent(senders[i]), text, v.Faint(id)))
		if m.Reason != "" {
			fmt.Fprintln(v.out, v.Hang("    ", v.Warn(m.Reason)))
		}
	}
}

// cell cuts or pads text to a width.
func cell(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func (v *inboxView) time(t time.Time) string {
	switch {
	case t.Format(time.DateOnly) == v.now.Format(time.DateOnly):
		return t.Format(time.TimeOnly)
	case v.now.Sub(t) < 300*24*time.Hour:
		return t.Format("Jan _2 15:04")
	}
	return t.Format(time.DateOnly)
}

func (v *inboxView) sender(m inbox.Message, push *wire.Envelope) string {
	name := v.self.Directory.ShortName(push.Sender())
	if m.State != inbox.Sent && m.Peer != push.Sender() {
		name += " in " + v.self.Directory.ShortName(m.Peer)
	}
	return name
}

// content returns what a message says, unescaped.
func content(m inbox.Message, push *wire.Envelope) (text string, isJSON bool) {
	body := push.Body
	switch attachments := describeAttachments(push); {
	case attachments != "":
		return attachments, false
	case body.Get("text").Kind() == wire.String:
		return body.Get("text").Text(), false
	case body.Find("/payload/mentions").Exists() && body.Get("payload").Len() == 2 && body.Find("/payload/text").Text() != "":
		return body.Find("/payload/text").Text(), false
	case body.Get("payload").Exists():
		return string(body.Get("payload").Raw()), true
	case body.Get("payload_b64u").Exists():
		size := len(body.Get("payload_b64u").Text()) * 3 / 4
		contentType := cmp.Or(body.Get("application_content_type").Text(), push.Meta.Get("content_type").Text())
		return fmt.Sprintf("[%s, %d bytes]", contentType, size), false
	case catalog.IsPush(push.Method.Text()) && body.Exists():
		return string(body.Raw()), true
	}
	return string(m.Frame), true
}

func preview(m inbox.Message, push *wire.Envelope, width int) string {
	text, _ := content(m, push)
	text = strings.ToValidUTF8(text[:min(len(text), 8*width)], "")
	return safetext.Escape(strings.Join(strings.Fields(text), " "))
}

// details writes each message in full.
func (v *inboxView) details(page []inbox.Message) {
	for _, m := range page {
		push, _ := wire.ParseEnvelope(m.Readable()) // an unreadable one is shown as text
		_, target := push.Target()
		if push.Method.Is("group.incoming") {
			target = m.Peer
		}
		status := v.Good("verified")
		switch {
		case m.State == inbox.Sent:
			status = strings.TrimSuffix("sent; "+m.Reason, "; ")
		case m.State == inbox.Event:
			status = v.Good("an event with the group's receipt: ") + group.Describe(push.Body, v.self.Directory.ShortName)
		case m.State.OnServersWord() || m.State == inbox.Echo && m.FromServer && !push.Auth.Exists():
			status = v.Warn(serversWord)
		case !m.State.Genuine():
			status = v.Warn("held back: " + m.Reason)
		}
		if m.Plaintext != nil {
			status += ", end-to-end encrypted"
		}
		for _, field := range [][2]string{
			{"From", v.party(push.Sender())}, {"To", v.party(target)}, {"Time", m.Stored.Format(time.RFC1123)},
			{"ID", safetext.Escape(m.MessageID)}, {"Status", status},
		} {
			fmt.Fprintln(v.out, v.Faint(cell(field[0], 7)), field[1])
		}
		text, isJSON := content(m, &push)
		if isJSON {
			text = string(wire.Indent([]byte(text)))
		}
		fmt.Fprintf(v.out, "\n%s\n\n", safetext.Lines(strings.TrimRight(text, "\r\n")))
	}
}

func (v *inboxView) party(did string) string {
	if name := v.self.Directory.LocalName(did); name != "" {
		return v.Accent(name) + " " + v.Faint(safetext.Escape(did))
	}
	return safetext.Clip(did, 300)
}
