package cmd

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"
)

// runIn runs a command line in this process, with a home of the test's own.
func runIn(t *testing.T, home string, stdin io.Reader, stdout io.Writer, args ...string) (code int, stderr string) {
	t.Helper()
	var complaints bytes.Buffer
	getenv := func(name string) string { return map[string]string{"ANPCTL_HOME": home}[name] }
	return run(t.Context(), args, newApp(stdin, stdout, &complaints, getenv)), complaints.String()
}

// signedMessage returns a home with one identity, and a pretty-printed request that it has signed.
func signedMessage(t *testing.T) (home, message string) {
	t.Helper()
	home = t.TempDir()
	for _, args := range [][]string{{"keys", "new", "alice"}, {"build", "direct.send", "--to", "alice", "text=你好 😀"}, {"sign"}} {
		var out strings.Builder
		if code, stderr := runIn(t, home, strings.NewReader(message), &out, args...); code != 0 {
			t.Fatal(stderr)
		}
		message = out.String()
	}
	return home, strings.ReplaceAll(message, `,"`, ",\n  \"")
}

var streamCommands = [][]string{{"sign", "--created", "1774785600", "--nonce", "n"}, {"verify", "--json"}, {"lint", "--json"}, {"canon", "--json"}, {"inspect", "--json"}}

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	home, clean := signedMessage(t)
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	inUTF16 := func(order binary.ByteOrder) string {
		text, _ := binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+windows)))
		return string(text)
	}
	for _, args := range streamCommands {
		var want strings.Builder
		runIn(t, home, strings.NewReader(clean), &want, args...)
		for name, saved := range map[string]string{
			"byte-order mark": "\uFEFF" + clean, "CRLF": windows, "blank lines": clean + "\n \n", "no final newline": strings.TrimSpace(clean),
			"UTF-16LE": inUTF16(binary.LittleEndian), "UTF-16BE": inUTF16(binary.BigEndian),
		} {
			var got strings.Builder
			if code, stderr := runIn(t, home, strings.NewReader(saved), &got, args...); code != 0 || got.String() != want.String() || got.Len() == 0 {
				t.Errorf("%s with %s: exit %d, %s%s", args[0], name, code, stderr, &got)
			}
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestAClosedPipeIsQuietAndAFailedWriteIsAnError(t *testing.T) {
	home, message := signedMessage(t)
	for _, args := range append(streamCommands, []string{"explain", "2005"}, []string{"keys", "doc", "alice"}, []string{"--help"}) {
		if code, stderr := runIn(t, home, strings.NewReader(message), failingWriter{syscall.EPIPE}, args...); code != 0 || stderr != "" {
			t.Errorf("%s into a closed pipe: exit %d, %s", args[0], code, stderr)
		}
		code, stderr := runIn(t, home, strings.NewReader(message), failingWriter{errors.New("no space left")}, args...)
		if code != exitUsage || strings.Count(stderr, "no space left") != 1 {
			t.Errorf("%s onto a full disk: exit %d, %s", args[0], code, stderr)
		}
	}
}

// Each message is written only once the one before has been answered.
func TestASlowPipeGetsEachAnswerAtOnce(t *testing.T) {
	home, message := signedMessage(t)
	for _, args := range streamCommands {
		stdin, feed := io.Pipe()
		results, stdout := io.Pipe()
		go func() {
			lines := bufio.NewScanner(results)
			for range 3 {
				fmt.Fprint(feed, message)
				lines.Scan()
			}
			feed.Close()
			_, _ = io.Copy(io.Discard, results)
		}()
		if code, stderr := runIn(t, home, stdin, stdout, args...); code != 0 {
			t.Errorf("%s: exit %d, %s", args[0], code, stderr)
		}
		stdout.Close()
	}
}
