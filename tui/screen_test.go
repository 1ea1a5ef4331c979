package tui

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var alice = must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "a.example"}))

const bob = "did:web:b.example:bob"

func frame(direction capture.Direction, text string) capture.Frame {
	return capture.Frame{Kind: capture.Message, Time: testenv.VectorTime, Connection: "ws-1", Direction: direction, Data: []byte(text)}
}

func request(id int, body string) string {
	name := strconv.Itoa(id)
	message := must(catalog.Build(catalog.Draft{
		Method: "direct.send", ID: name, MessageID: name, Sender: alice.DID, Target: bob,
		Body: []byte(body), CreatedAt: testenv.VectorTime,
	}))
	return string(must(sign.Request(message, alice.Key, sign.Params{KeyID: alice.KeyID, Created: testenv.VectorTime})))
}

// conversation has a handshake, a good request and its answer, an altered one and its refusal, and oddities.
func conversation() []capture.Frame {
	return []capture.Frame{
		{Kind: capture.Handshake, Time: testenv.VectorTime, Connection: "ws-1", Direction: capture.ToServer, HTTP: &capture.Exchange{
			Method: "GET", URL: "wss://b.example/anp?token=s3cret", Status: 101,
			RequestHeader: map[string][]string{"Authorization": {"Bearer s3cret"}, "X-\x1b[31m": {"\x1b]0;title\a"}},
		}},
		frame(capture.ToServer, request(1, `{"text":"你好 👨‍👩‍👧 ❤️ 👍🏽"}`)),
		frame(capture.ToClient, `{"jsonrpc":"2.0","id":"1","result":{"accepted":true,"message_id":"1","operation_id":"1","target_did":"`+bob+
			`","accepted_at":"2026-03-29T12:00:11Z","access_token":"s3cret","note_b64u":"aGkgdGhlcmU","seen_at":1774785610}}`),
		frame(capture.ToServer, strings.Replace(request(2, `{"text":"pay 10"}`), "pay 10", "pay 99", 1)),
		frame(capture.ToClient, `{"jsonrpc":"2.0","id":"2","error":{"code":2005,"message":"no\u001b[2J","data":{"anp_code":"direct.invalid_origin_proof"}}}`),
		frame(capture.ToClient, `{"jsonrpc":"2.0","method":"x.\u001b[2J\u202e","params":{"meta":{"sender_did":"\u009b2J","pro\u200bfile":1},"body":{"\n":["\u0007"]}}}`),
		frame(capture.ToClient, "{\"a\":[1,],\n\"\x1b[2J\xff\"}"),
		{Kind: capture.Binary, Connection: "\x1b[2J", Data: []byte{0, 0x1b, '[', '2', 'J', 0xff}},
		{Kind: capture.Close, Connection: "ws-1", Direction: capture.ToClient, CloseCode: 1011, Data: []byte("bye\x1b[2J"), Note: "\x1b[2J"},
		{Kind: "\x1b[2J", Direction: "\x1b[2J"},
	}
}

// screen drives a model as Bubble Tea would, but runs each command at once.
type screen struct {
	*model
	t            testing.TB
	copied, sent []string
	quit         bool
}

func open(t testing.TB, width, height int, frames ...capture.Frame) *screen {
	log := traffic.NewLog(traffic.MaxFrames, traffic.MaxBytes)
	judge := traffic.NewJudge(traffic.Config{Resolver: keys.NewDocuments(alice.Document)}, log)
	if err := judge.Run(t.Context(), func(_ context.Context, feed traffic.Feed) error {
		for _, f := range frames {
			feed.Frame(f)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return show(t, width, height, Config{Log: log, Explain: judge.Explain, Save: judge.Save})
}

func show(t testing.TB, width, height int, config Config) *screen {
	s := &screen{t: t}
	config.Title, config.Color, config.Composer = "test", true, s
	config.Copy = func(text string) error {
		s.copied = append(s.copied, text)
		return nil
	}
	s.model = newModel(t.Context(), config)
	s.send(tea.WindowSizeMsg{Width: width, Height: height})
	return s
}

func (s *screen) Self() string { return alice.DID }

func (s *screen) Template(_ context.Context, method *catalog.Method, to string) ([]byte, error) {
	if method.Target != "" && !strings.HasPrefix(to, "did:") {
		return nil, errors.New("nobody is called that")
	}
	return catalog.Template(catalog.Draft{Method: method.Name, Profile: method.Profiles[0], Sender: alice.DID, Target: to})
}

func (s *screen) Sign(message []byte) ([]byte, error) {
	return sign.Request(message, alice.Key, sign.Params{KeyID: alice.KeyID})
}

func (s *screen) Send(_ context.Context, message []byte) error {
	s.sent = append(s.sent, string(message))
	return nil
}

func (s *screen) send(message tea.Msg) {
	switch message := message.(type) {
	case nil:
	case tea.QuitMsg:
		s.quit = true
	case tea.BatchMsg:
		for _, command := range message {
			s.send(command())
		}
	default:
		_, command := s.Update(message)
		if s.View(); command != nil {
			s.send(command())
		}
	}
}

// sync waits for the filter, and draws what the log now holds.
func (s *screen) sync() {
	for s.send(struct{}{}); s.list.stats.Searching; s.send(struct{}{}) {
		<-s.Log.Changed()
	}
}

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight,
	"pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "backspace": tea.KeyBackspace, "space": tea.KeySpace,
	"ctrl+c": tea.KeyCtrlC, "ctrl+s": tea.KeyCtrlS, "ctrl+r": tea.KeyCtrlR, "ctrl+n": tea.KeyCtrlN, "ctrl+u": tea.KeyCtrlU,
}

func keyNamed(name string) tea.KeyMsg {
	if kind, named := namedKeys[name]; named {
		return tea.KeyMsg{Type: kind}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

func (s *screen) press(names ...string) *screen {
	for _, name := range names {
		s.send(keyNamed(name))
		s.sync()
	}
	return s
}

// shows checks that some line holds all the parts.
func (s *screen) shows(parts ...string) *screen {
	s.t.Helper()
	if !s.hasLine(parts) {
		s.t.Errorf("no line has %q:\n%s", parts, ansi.Strip(s.View()))
	}
	return s
}

func (s *screen) hides(parts ...string) *screen {
	s.t.Helper()
	if s.hasLine(parts) {
		s.t.Errorf("a line has %q:\n%s", parts, ansi.Strip(s.View()))
	}
	return s
}

func (s *screen) hasLine(parts []string) bool {
lines:
	for line := range strings.Lines(ansi.Strip(s.View())) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue lines
			}
		}
		return true
	}
	return false
}

func (s *screen) selects(number int) *screen {
	s.t.Helper()
	if e := s.list.selected; e == nil || e.Number != number {
		s.t.Errorf("#%d is not selected:\n%s", number, ansi.Strip(s.View()))
	}
	return s
}
