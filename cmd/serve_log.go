package cmd

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// serveLog writes the endpoint's events: for people on stderr and, under --json, as data on stdout.
type serveLog struct{ queues []*server.LogQueue }

func newServeLog(a *app, home string) *serveLog {
	// The log goes around the outputs: a write that is stuck in one would keep the command from ending.
	l := new(serveLog)
	if a.json {
		l.queues = append(l.queues, server.NewLogQueue(a.stdout.writer, formatEventJSON))
	}
	if doubled := a.json && a.stdout.terminal; !doubled {
		format := newEventFormat(a.stderr.Style, home)
		l.queues = append(l.queues, server.NewLogQueue(a.stderr.writer, format.text))
	}
	return l
}

func (l *serveLog) add(event server.Event) {
	for _, q := range l.queues {
		q.Add(&event)
	}
}

// start begins to write, so that no event comes before the first line.
func (l *serveLog) start() {
	for _, q := range l.queues {
		q.Start()
	}
}

func (l *serveLog) close() {
	for _, q := range l.queues {
		q.Close()
	}
}

func formatEventJSON(event *server.Event) string {
	line, _ := marshalLine(event) // strings, numbers and the present time always marshal
	return safetext.Lines(string(line))
}

// eventFormat writes events for people, with the names of local identities for their DIDs.
type eventFormat struct {
	render.Style
	identities *keys.Store
	names      *lru.Cache[string, localName] // a look-up costs as much as the rest of a line
}

func newEventFormat(style render.Style, home string) eventFormat {
	names, _ := lru.New[string, localName](256) // it fails only for a size below 1
	return eventFormat{style, keys.OpenStore(home), names}
}

type localName struct {
	name  string
	until time.Time
}

// text returns one line, and below it the findings, if there are any.
func (f eventFormat) text(e *server.Event) string {
	parts := []string{fmt.Sprintf("%-4s", safetext.Clip(e.Transport, 8))}
	add := func(text string) {
		if text != "" {
			parts = append(parts, text)
		}
	}
	add(f.subject(e))
	add(f.outcome(e))
	add(safetext.Clip(e.Detail, 300))
	if e.Fault != "" {
		add(f.Warn("fault: " + e.Fault))
	}
	text := f.Hang(f.Faint(e.Time.Format(time.TimeOnly))+" ", strings.Join(parts, "  "))
	// The last word is left off where it would make a terminal break the line.
	last := cmp.Or(e.ANPCode, safetext.Clip(e.MessageID, 64))
	if last != "" && (f.Width == 0 || ansi.StringWidth(text+"  "+last) <= f.Width) {
		text += "  " + f.Faint(last)
	}
	text += "\n"
	const most = 5
	for i := range e.Findings[:min(len(e.Findings), most)] {
		text += f.finding(&e.Findings[i])
	}
	if more := len(e.Findings) - most; more > 0 {
		text += f.Faint(fmt.Sprintf("%sand %d more\n", logIndent, more))
	}
	return text
}

func (f eventFormat) subject(e *server.Event) string {
	if e.Method == "" {
		return cmp.Or(f.name(e.Caller), safetext.Clip(e.Path, 120), e.Peer)
	}
	subject := safetext.Clip(e.Method, 64)
	if sender := cmp.Or(e.Sender, e.Caller); sender != "" {
		subject += " " + f.name(sender)
	}
	if e.Target != "" {
		subject += " → " + f.name(e.Target)
	}
	return subject
}

// name shortens a DID to a local identity's name, or else by most of its fingerprint.
func (f eventFormat) name(did string) string {
	if known, _ := f.names.Get(did); time.Now().Before(known.until) {
		return f.Accent(known.name)
	}
	if identity, err := f.identities.ByDID(did); err == nil {
		f.names.Add(did, localName{identity.Name, time.Now().Add(time.Second)})
		return f.Accent(identity.Name)
	}
	return agent.ShortDID(did)
}

func (f eventFormat) outcome(e *server.Event) string {
	text := string(e.Outcome)
	switch {
	case e.Code != 0:
		text += " " + strconv.Itoa(e.Code)
	case e.Outcome == server.Refused && e.Status != 0:
		text += " HTTP " + strconv.Itoa(e.Status)
	}
	switch e.Outcome {
	case server.Accepted, server.Answered, server.Delivered:
		return f.Good(text)
	case server.Refused, server.Failed, server.Ignored:
		return f.Bad(text)
	case server.Repeated, server.Waiting:
		return f.Warn(text)
	}
	return text
}

const logIndent = "    "

func (f eventFormat) finding(finding *inspect.Finding) string {
	head := f.Severity(finding.Severity, fmt.Sprintf("%s[%s]:", finding.Severity, finding.Rule))
	text := f.Hang(logIndent, head+" "+finding.Message) + "\n"
	for _, note := range [][2]string{
		{"at", safetext.Clip(cmp.Or(finding.Header, finding.Pointer), 200)}, {"expected", finding.Expected},
		{"cause", render.Diagnosis(*finding)}, {"fix", finding.Fix},
	} {
		if note[1] != "" {
			text += f.Hang(logIndent+"  "+f.Bold(note[0]+":")+" ", note[1]) + "\n"
		}
	}
	return text
}
