//go:build unix

package cmd

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/anpctl/anpctl/internal/server"
)

// silentTerminal is a pseudo-terminal that answers no query, with a command running on it.
type silentTerminal struct {
	t           *testing.T
	command     *exec.Cmd
	keys, inner *os.File
	before      *term.State
	chunks      chan []byte
	output      []byte
	awaited     int
}

func onTerminal(t *testing.T, command *exec.Cmd) *silentTerminal {
	keys, inner, err := pty.Open()
	if err != nil {
		t.Skip("no pseudo-terminal: ", err)
	}
	t.Cleanup(func() { inner.Close(); keys.Close() })
	s := &silentTerminal{t: t, command: command, keys: keys, inner: inner, chunks: make(chan []byte, 1<<16)}
	if s.before, err = term.GetState(int(inner.Fd())); err != nil || pty.Setsize(keys, &pty.Winsize{Cols: 80, Rows: 24}) != nil {
		t.Fatal("cannot set the terminal up: ", err)
	}
	// Under CI, or a TERM such as tmux's, Bubble Tea makes no query anyway.
	command.Env = append(slices.DeleteFunc(command.Env, func(v string) bool { return strings.HasPrefix(v, "CI=") }), "TERM=xterm-256color", "SSH_CONNECTION=test")
	if command.Stdout, command.Stderr = inner, inner; command.Stdin == nil {
		command.Stdin = inner
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			chunk := make([]byte, 32<<10)
			n, err := keys.Read(chunk)
			if s.chunks <- chunk[:n]; err != nil {
				return
			}
		}
	}()
	return s
}

// await returns what matches a pattern in the output since the last match.
func (s *silentTerminal) await(pattern string) string {
	s.t.Helper()
	for wanted, deadline := regexp.MustCompile(pattern), time.After(time.Minute); ; {
		if at := wanted.FindIndex(s.output[s.awaited:]); at != nil {
			s.awaited += at[1]
			return string(s.output[s.awaited-(at[1]-at[0]) : s.awaited])
		}
		select {
		case chunk := <-s.chunks:
			s.output = append(s.output, chunk...)
		case <-deadline:
			s.t.Fatalf("%q never came after %q", pattern, s.output[max(len(s.output)-4000, 0):])
		}
	}
}

func (s *silentTerminal) press(keys string) {
	if _, err := io.WriteString(s.keys, keys); err != nil {
		s.t.Fatal(err)
	}
}

// leaves checks that the screen ends well, and gives the terminal back as it was.
func (s *silentTerminal) leaves() {
	s.t.Helper()
	const cursorShown, mouseOff, mainScreen = `\x1b\[\?25h`, `\x1b\[\?1002l`, `\x1b\[\?1049l`
	from := s.awaited
	for _, sequence := range []string{cursorShown, mouseOff, mainScreen} {
		s.awaited = from
		s.await(sequence)
	}
	if err := s.command.Wait(); err != nil {
		s.t.Errorf("it ended with %v", err)
	}
	// Some systems take a terminal away when its session ends.
	if after, err := term.GetState(int(s.inner.Fd())); err == nil && !reflect.DeepEqual(after, s.before) {
		s.t.Error("the terminal was left in raw mode")
	}
}

func TestNoCommandQueriesTheTerminal(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	for _, args := range [][]string{{"version"}, {"inspect"}} {
		s := onTerminal(t, c.command(args...))
		if s.await(`anpctl|connected`); args[0] == "inspect" {
			s.press("q")
		}
		if err := s.command.Wait(); err != nil || regexp.MustCompile(`\x1b(\]1[01];\?|\[6n)`).Match(s.output) {
			t.Errorf("%s: %v, after %q", args, err, s.output[:min(len(s.output), 80)])
		}
	}
}

func TestInspectorOnATerminal(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(nil, "send", "bob", "for bob \x1b]0;gotcha\a")
	record := filepath.Join(t.TempDir(), "record")
	s := onTerminal(t, c.command("inspect", "-i", "bob", "--record", record))
	s.await(`signed by alice`)
	s.press("cdirect.send\r")
	s.await(`With nothing typed`)
	s.press("\r")
	s.await(`No rule is broken`)
	s.press("\x13")
	s.await(`answers #3`)
	s.press("Y")
	s.await(`\x1b\]52;c;eyJq`)
	if err := pty.Setsize(s.keys, &pty.Winsize{Cols: 160, Rows: 50}); err != nil {
		t.Fatal(err)
	}
	s.await(`SIZE`)
	s.press("q")
	s.leaves()
	if bytes.Contains(s.output, []byte("\x1b]0;")) {
		t.Error("a peer's escape sequence reached the terminal")
	}
	if got := c.run(nil, "listen", "-i", "bob", "--count", "1"); !bytes.Contains(got, []byte("for bob")) {
		t.Errorf("the inspector took bob's message; he got %s", got)
	}
	// The two messages, and the signed upgrade.
	got := c.run(nil, "inspect", record, "--filter", "is:verified")
	if bytes.Count(got, []byte("\n")) != 3 || bytes.Count(got, []byte("handshake")) != 1 {
		t.Errorf("the recording has %s", got)
	}
}

func TestInspectorGivesTheTerminalBack(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	for name, end := range map[string]func(*silentTerminal) error{
		"SIGTERM": func(s *silentTerminal) error { return s.command.Process.Signal(syscall.SIGTERM) },
		"SIGHUP":  func(s *silentTerminal) error { return s.command.Process.Signal(syscall.SIGHUP) },
		"Ctrl+C":  func(s *silentTerminal) error { _, err := io.WriteString(s.keys, "/half\x03"); return err },
	} {
		t.Run(name, func(t *testing.T) {
			// The messages come from a pipe that stays open, and the keys from the terminal.
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			defer w.Close()
			command := c.command("inspect")
			command.Stdin = r
			s := onTerminal(t, command)
			if _, err := w.Write(c.messages(0, 1)); err != nil {
				t.Fatal(err)
			}
			s.await(`verified`)
			if err := end(s); err != nil {
				t.Fatal(err)
			}
			s.leaves()
		})
	}
}

func TestInspectorRelaysAndSurvivesKill(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	record := filepath.Join(t.TempDir(), "record")
	s := onTerminal(t, c.command("inspect", "--json", "--proxy", "127.0.0.1:0", c.WSURL, "--record", record))
	relay := s.await(`https://127\S+`)
	c.run(nil, "send", "bob", "through the relay", "--endpoint", relay, "-H", "X-Api-Key: s3cret")
	s.await(`"verdict":"verified".*through the relay`)
	s.await(`"answers":3`)
	if sent := c.Await(server.Accepted, 1); sent.Sender != c.alice.DID {
		t.Errorf("the server saw %+v", sent)
	}
	if err := s.command.Process.Kill(); err != nil || s.command.Wait() == nil {
		t.Fatal("it was not killed: ", err)
	}
	saved, err := os.ReadFile(record)
	if file, _ := os.Stat(record); err != nil || file.Mode().Perm() != 0o600 || bytes.Contains(saved, []byte("s3cret")) {
		t.Fatalf("want a private capture without the token, got %v, %s", err, saved)
	}
	if got := c.run(nil, "inspect", record); !regexp.MustCompile(`#3 .* verified .*\n.*#4 .* ok\n$`).Match(got) {
		t.Errorf("the recording has %s", got)
	}
}
