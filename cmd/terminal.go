package cmd

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/wire"
)

// lineMode describes a terminal whose own line editing is switched off.
type lineMode struct {
	erase, eraseWord, eraseLine, end byte // the user's keys
	// echo shows what a key did. Where the terminal does not echo by itself, showsKeys is false.
	echo      io.Writer
	showsKeys bool
	keyWidth  int // the columns that the terminal's echo of an editing key takes, as in ^?
}

// terminalInput reads lines from a terminal. The terminal's own line editing would drop all that a
// line has beyond 4,096 bytes, or 1,024 on macOS, so it is switched off and done here.
type terminalInput struct {
	lineMode
	keys    *bufio.Reader
	pending []byte
	err     error
	restore func()
}

// openStdin returns standard input. Closing it restores a terminal's settings.
func (a *app) openStdin() io.ReadCloser {
	if !isTerminal(a.stdin) {
		return io.NopCloser(a.stdin)
	}
	file := a.stdin.(*os.File)
	mode, apply, restore, err := unbufferedMode(file)
	if err != nil {
		return io.NopCloser(file)
	}
	return &terminalInput{lineMode: mode, keys: bufio.NewReader(file), restore: applyMode(apply, restore)}
}

// applyMode applies a terminal mode until release is called or a signal ends the process.
func applyMode(apply, restore func()) (release func()) {
	fatal, nonFatal := make(chan os.Signal, 1), make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(fatal, s)
		}
	}
	signal.Notify(nonFatal, nonFatalSignals...)
	apply()
	released, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer signal.Stop(nonFatal)
		var caught os.Signal
		for active := true; active; {
			select {
			case <-nonFatal:
				apply()
			case caught = <-fatal:
				active = false
			case <-released:
				active = false
			}
		}
		restore()
		signal.Stop(fatal)
		interrupt := caught == os.Interrupt || caught == syscall.SIGTERM
		if caught != nil && (!interrupt || !catchesInterrupts.Load()) {
			raise(caught)
		}
	}()
	return sync.OnceFunc(func() {
		close(released)
		<-done
	})
}

func (t *terminalInput) Close() error {
	t.restore()
	return nil
}

func (t *terminalInput) Read(p []byte) (int, error) {
	if len(t.pending) == 0 && t.err == nil {
		if t.pending, t.err = t.readLine(); t.err != nil {
			t.restore()
		}
	}
	if len(t.pending) == 0 {
		return 0, t.err
	}
	n := copy(p, t.pending)
	t.pending = t.pending[n:]
	return n, nil
}

// readLine returns a line once it is entered. One Ctrl+D ends the input, also after an unfinished line.
func (t *terminalInput) readLine() (line []byte, err error) {
	for len(line) <= wire.MaxBytes { // the reader of a longer line reports it
		key, err := t.keys.ReadByte()
		if err != nil {
			return line, err
		}
		switch key {
		case t.end, 0: // Linux delivers a Ctrl+D that was typed ahead as a zero byte
			t.eraseEcho(nil, key)
			if len(line) > 0 {
				t.show("\n")
			}
			return line, io.EOF
		case t.erase, '\b', '\x7f':
			_, size := utf8.DecodeLastRune(line)
			line = t.cut(line, len(line)-size, key)
		case t.eraseWord:
			line = t.cut(line, bytes.LastIndexAny(bytes.TrimRight(line, " \t"), " \t")+1, key)
		case t.eraseLine:
			line = t.cut(line, 0, key)
		default:
			if key == '\r' && !t.showsKeys {
				key = '\n'
			}
			if line = append(line, key); !t.showsKeys {
				t.echoLast(line)
			}
			if key == '\n' {
				return line, nil
			}
		}
	}
	return line, nil
}

func (t *terminalInput) cut(line []byte, at int, key byte) []byte {
	t.eraseEcho(line[at:], key)
	return line[:at]
}

// eraseEcho erases text on screen, with the echo of the key that deleted it.
func (t *terminalInput) eraseEcho(text []byte, key byte) {
	if ahead, _ := t.keys.Peek(t.keys.Buffered()); t.showsKeys && bytes.ContainsFunc(ahead, unicode.IsGraphic) {
		return // the terminal has echoed later text already, and that would be erased instead
	}
	width := ansi.StringWidth(string(text))
	if key != 0 {
		width += t.keyWidth
	}
	t.show(strings.Repeat("\b \b", width))
}

// echoLast shows the last character of a line once it is complete, unless it is a control character.
func (t *terminalInput) echoLast(line []byte) {
	if char, _ := utf8.DecodeLastRune(line); char == '\n' || unicode.IsGraphic(char) && char != utf8.RuneError {
		t.show(string(char))
	}
}

func (t *terminalInput) show(text string) {
	if text != "" {
		_, _ = io.WriteString(t.echo, text) // the input counts even if it cannot be shown
	}
}
