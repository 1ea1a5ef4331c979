package tui

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/sign"
)

func TestFieldsShowTheirFindings(t *testing.T) {
	s := open(t, 160, 60, conversation()...)
	s.shows("10 frames", "✗ 4").shows("✓", "2", "direct.send", "alice·", "bob@b.example", "verified", "你好")
	s.press("j").shows("✓", "origin_proof", "signed by alice·").shows("✓", "id", "answered by #3").shows("created_at", "Mar 2026")
	s.press("j").shows("note_b64u", `= "hi there"`).shows("seen_at", "Mar 2026").shows("access_token", "masked").hides("s3cret")
	s.press("j").shows("›✗", "contentDigest", "the digest does not match").shows("cause").shows("fix").shows("rule", "proof.digest, P1 A.3")
	s.press("j").shows("✗", "code: 2005", "direct.invalid_origin_proof")
	s.press("j").shows("✗", "profile: (missing)").shows(`pro\u200bfile`)
	s.press("j").shows("cannot be read as JSON").shows("trailing comma")
	s.press("j").shows("00 1b 5b 32 4a ff")
	s.press("j").shows("1011: an internal error")
}

func TestFurtherViews(t *testing.T) {
	s := open(t, 80, 24, conversation()...)
	s.press("jjj", "2", "enter", "z").shows("✗ the digest does not match").press("pgdown").shows("failed", "digest")
	s.press("3").shows(`0  {"jsonrpc":"2.0","id":"2"`).press("x").shows("7b 22 6a 73")
	s.press("4").shows("GET wss://b.example/anp?token=REDACTED").shows("Authorization: Bearer REDACTED").shows("101 Switching")
	s.press("]", "i").shows("why").shows("esc close").press("esc", "?").shows("next, previous fault").press("q")
	if s.quit || !s.press("q").quit {
		t.Error("q closes a page, and then quits")
	}
}

func TestMovingBetweenFrames(t *testing.T) {
	s := open(t, 80, 24, conversation()...).selects(1)
	s.press("n").selects(4).press("a").selects(5).press("a").selects(4).press("N").selects(9).press("n").selects(4)
	s.press("G").selects(10).press("a").shows("no request or answer").press("g", "down").selects(2)
	s.send(tea.MouseMsg{Button: tea.MouseButtonWheelDown, Y: 3})
	s.selects(3).send(tea.MouseMsg{Button: tea.MouseButtonLeft, Y: 6})
	s.selects(5).send(tea.MouseMsg{Button: tea.MouseButtonLeft, X: 24, Y: 9})
	s.shows(`0  {"jsonrpc"`).send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("q"), Paste: true})
	if s.quit {
		t.Error("pasted text was taken for a key")
	}
}

func TestFolding(t *testing.T) {
	s := open(t, 160, 50, conversation()...).press("jjj", "enter")
	s.press("left", "left").shows("›✗", "▸ origin_proof {3 members}", "holds an error").hides("contentDigest:")
	s.press("right").shows("contentDigest:").press("-").shows("▸ params").hides("sender_did")
	s.press("+").shows("sender_did").press("g", "n").shows("›✗", "contentDigest").press("n").selects(5)
}

func TestFiltering(t *testing.T) {
	s := open(t, 80, 24, conversation()...)
	s.press("/", "is:er").shows("handshake").press("enter").shows("is:er is unknown")
	s.press("ror", "enter").shows("/is:error", "4 shown").hides("handshake").selects(4)
	s.press("/", " nothing-has-this").shows("No frame passes").press("esc").shows("4 shown").selects(4)
	s.press("/", " is:answer", "enter").selects(5).press("a").selects(4).shows("The filter hid #4")
	s.press("/from:alice", "enter").shows("2 shown").press("esc").shows("unreadable")
}

func TestFollowingAndLeavingMemory(t *testing.T) {
	log, total := traffic.NewLog(20, traffic.MaxBytes), 0
	s := show(t, 80, 24, Config{Log: log, Follow: true})
	arrive := func(frames int) {
		for range frames {
			total++
			log.Add(&traffic.Entry{Number: total, Frame: frame(capture.ToClient, fmt.Sprintf(`{"n":%d}`, total))})
		}
		s.sync()
	}
	s.shows("Connecting…")
	arrive(10)
	s.selects(10).shows("following").press("k")
	arrive(5)
	s.selects(9).shows("15 frames", "paused")
	arrive(100)
	s.shows("the oldest 95 frames left memory").shows("n: 9").press("j").selects(96).press("space")
	arrive(1)
	s.selects(116).press("space", "k", "G")
	arrive(1)
	s.selects(117).send(endedMsg{errors.New("the server left")})
	if s.shows("✗ failed").shows("the server left"); s.quit {
		t.Error("the frames of a failed source must stay readable")
	}
	if s.send(endedMsg{traffic.ErrCrashed}); !s.quit {
		t.Error("a crash must end the screen")
	}
}

func TestCopyingAndSaving(t *testing.T) {
	s := open(t, 80, 24, conversation()...).press("jj", "Y", "J", "J", "enter", "j", "y")
	if len(s.copied) != 2 || !strings.Contains(s.copied[0], `"access_token":"REDACTED"`) || s.copied[1] != `no\u001b[2J` {
		t.Errorf("copied %q", s.copied)
	}
	t.Chdir(t.TempDir())
	s.press("s", "ctrl+u", "all", "enter").shows("Saved 10 frames as all")
	s.press("S", "ctrl+u", "all", "enter").shows("all exists")
	s.press("S", "enter").shows("Saved frame #5 as frame-5.json")
	saved := string(testenv.Read(t, "all"))
	if strings.Contains(saved, "s3cret") || !strings.Contains(saved, `"kind":"document"`) {
		t.Errorf("want the signer's document and no token, got %s", saved)
	}
	if saved := testenv.Read(t, "frame-5.json"); string(saved) != string(conversation()[4].Data) {
		t.Errorf("saved the frame as %s", saved)
	}
}

func TestComposing(t *testing.T) {
	s := open(t, 80, 24, conversation()...).press("j", "c", "direct.s", "enter").shows(bob)
	s.press("carol", "enter").shows("nobody is called that").press("ctrl+u", "enter").shows("No rule is broken")
	s.press(` 你好"`).shows("✗ line").press("ctrl+s").shows("not sent").press("backspace", "esc")
	s.press("c").shows("the last draft").press("enter", "ctrl+s").shows("Sent")
	verifies := func(text string) bool { return sign.VerifyRequest([]byte(text), alice.Key.Public()) == nil }
	if len(s.sent) != 1 || !strings.Contains(s.sent[0], `hello 你好"`) || !verifies(s.sent[0]) {
		t.Fatalf("sent %q", s.sent)
	}

	s.press("g", "j", "e", "ctrl+n", "ctrl+s")
	const emoji = `👨\u200d👩\u200d👧 ❤\ufe0f 👍\ud83c\udffd`
	last := s.sent[1]
	if strings.Contains(last, `"message_id":"1"`) || !strings.Contains(last, emoji) || !verifies(last) {
		t.Errorf("with new ids, sent %s", last)
	}
	if s.press("g", "jjjjjj", "e", "ctrl+r"); s.sent[2] != string(conversation()[6].Data) {
		t.Errorf("a frame that was not edited was sent as %q", s.sent[2])
	}
	s.Composer = nil
	s.press("c").shows("needs a connection")
}

func TestTheEditorAndItsPicker(t *testing.T) {
	s := open(t, 80, 24, conversation()...).press("c").shows("direct.e2ee.publish_prekey_bundle")
	s.shows("1 of ").shows("▐").shows("content types and limits it has.")
	s.press("enter", `"a":1`).shows(`    9       "sender_did"`).shows(`   13     "body": {"a":1}`)
}

func TestAShortFileLeavesItsRowsToTheFrame(t *testing.T) {
	s := open(t, 80, 24, conversation()[1]).hides("sender_did")
	s.send(endedMsg{})
	s.shows("✓", "sender_did")
}

func TestTextBreaksAtSpaces(t *testing.T) {
	for text, want := range map[string][]string{
		"run verify --against x":      {"run verify", "--against x"},
		"is sha-256=:abcdefghijkl: x": {"is sha-256=:ab", "cdefghijkl: x"},
		"a 你好你好你好你好\nb":               {"a 你好你好你好", "你好", "b"},
	} {
		if got := wrapAfter("", text, 14); !slices.Equal(got, want) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestLargeFramesAreReadOffTheLoop(t *testing.T) {
	values := `{"jsonrpc":"2.0","id":"1","result":{"v":[` + strings.Repeat("1,", 54_321) + `9007199254740993]}}`
	s := open(t, 80, 24, frame(capture.Unknown, "{}"), frame(capture.Unknown, values))
	_, command := s.Update(keyNamed("j"))
	s.shows("Reading 106").send(command())
	s.shows("›!", "54321: 9007", "does not fit").press("enter", "-", "right", "j", "right", "j", "right").shows("[100 to 199]")
	s.press("3", "G").shows("9007199254740993]}}").press("pgup").hides("9007199254740993]").press("g").shows(`0  {"jsonrpc"`)
}

func TestARawBlockSplitsNoCharacter(t *testing.T) {
	data := []byte(strings.Repeat("x", rawBlock-3) + "📦\x80\x80\x80\x80")
	if got := blockStart(data, 1); got != rawBlock+1 {
		t.Errorf("it begins at %d", got)
	}
}

func TestRawRowsHoldEveryByteOnce(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		chars := rapid.SampledFrom([]string{"a", "你", "📦", "\u200d", "\n", "\x1b", "\xff", "\x80\x80\x80\x80", "é"})
		piece := strings.Join(rapid.SliceOfN(chars, 1, 9).Draw(t, "piece"), "")
		run := rapid.IntRange(160, 200).Draw(t, "run")
		data := []byte(strings.Repeat("\n", rawBlock-200) + strings.Repeat("x", run) + strings.Repeat(piece, 20))
		r := raw{room: rapid.IntRange(8, 80).Draw(t, "room")}
		previous := r.back(data, rawBlock-100, 0)
		for at := r.nextRow(data, previous); at < len(data); previous, at = at, r.nextRow(data, at) {
			if up := r.back(data, at, 1); up != previous || cells(rawText(data[previous:at])) > r.room {
				t.Fatalf("the row %q from %d to %d is found again at %d", data[previous:at], previous, at, up)
			}
		}
	})
}

var styling, colouring = regexp.MustCompile("\x1b\\[[0-9;]*m"), regexp.MustCompile("\x1b\\[[0-9;]*[39][0-7]m")

// Whatever is pressed, at any size, the screen is a full rectangle of text that moves no cursor.
func TestScreenIsAlwaysWholeAndSafe(t *testing.T) {
	t.Chdir(t.TempDir())
	base := open(t, 80, 24, conversation()...)
	keys := strings.Fields(`j j j k J K g G n N a 1 2 3 4 [ ] x z i + - / ? c e y Y h l enter enter esc tab space pgup pgdown backspace ctrl+s ctrl+r ctrl+n 你`)
	testenv.Check(t, func(rt *rapid.T) {
		s := show(t, 80, 24, Config{Log: base.Log, Explain: base.Explain})
		s.theme = newTheme(rapid.Bool().Draw(rt, "colour"))
		for range 20 {
			switch rapid.IntRange(0, 9).Draw(rt, "action") {
			case 0:
				s.send(tea.WindowSizeMsg{Width: rapid.IntRange(45, 170).Draw(rt, "width"), Height: rapid.IntRange(10, 50).Draw(rt, "height")})
			case 1:
				button := rapid.SampledFrom([]tea.MouseButton{tea.MouseButtonLeft, tea.MouseButtonWheelUp, tea.MouseButtonWheelDown}).Draw(rt, "button")
				s.send(tea.MouseMsg{Button: button, X: rapid.IntRange(0, 60).Draw(rt, "x"), Y: rapid.IntRange(0, s.height).Draw(rt, "y")})
			default:
				s.send(keyNamed(rapid.SampledFrom(keys).Draw(rt, "key")))
			}
			view := s.View()
			lines := strings.Split(styling.ReplaceAllString(view, ""), "\n")
			for _, line := range lines {
				if len(lines) != s.height || ansi.StringWidth(line) != s.width || safetext.Escape(line) != line || strings.Contains(line, "s3cret") {
					rt.Fatalf("%d lines at %dx%d, with %q", len(lines), s.width, s.height, line)
				}
			}
			if !s.theme.Color && colouring.MatchString(view) {
				rt.Fatalf("colour without colour: %q", view)
			}
		}
	})
}
