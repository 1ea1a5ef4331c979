package cmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func TestInterruptedListenerLosesAndRepeatsNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot be sent Ctrl+C")
	}
	t.Parallel()
	const count = 200
	c := startCorrespondents(t)
	c.run(c.messages(0, count), "call", "--ws")
	var printed []byte
	for range 5 {
		listen, output := c.start(nil, "listen", "-i", "bob", "--count", "30")
		first, _ := output.ReadBytes('\n')
		_ = listen.Process.Signal(os.Interrupt) // it may have ended by itself
		rest, _ := io.ReadAll(output)
		_ = listen.Wait()
		printed = slices.Concat(printed, first, rest)
	}
	printed = append(printed, c.run(nil, "listen", "-i", "bob", "--count", fmt.Sprint(count-bytes.Count(printed, []byte("\n"))))...)
	if arrived := numbersAt(printed, "/params/meta/message_id"); !countsUpTo(arrived, count) {
		t.Errorf("printed %v", arrived)
	}
}

func TestListenerOnAStuckPipeCanBeInterrupted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot be sent Ctrl+C")
	}
	t.Parallel()
	c := startCorrespondents(t)
	c.run(bytes.Repeat([]byte("more than a pipe holds "), 10_000), "send", "bob")
	listen, output := c.start(nil, "listen", "-i", "bob")
	_, _ = output.ReadByte()
	if err := errors.Join(listen.Process.Signal(os.Interrupt), listen.Wait()); err != nil {
		t.Errorf("%v:\n%s", err, listen.Stderr)
	}
	if pushes := c.run(nil, "listen", "-i", "bob", "--count", "1"); !bytes.Contains(pushes, []byte("pipe holds")) {
		t.Error("the message that was cut off did not come again")
	}
}

func TestListenKeepsAllButGenuinePushesOffStdout(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	push := func(n int) string {
		return strings.Replace(string(c.messages(n, n+1)), "direct.send", "direct.incoming", 1)
	}
	forged := strings.Replace(push(0), `"hello"`, "\"\u202eforged\"", 1)
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		for _, frame := range []string{forged, "\x1b[2J", `{"token":"s3cret"}`, push(0), push(0), push(1)} {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(frame))
		}
		<-conn.CloseRead(r.Context()).Done()
	}))
	defer peer.Close()

	listen := c.command("listen", peer.URL, "-i", "bob", "--count", "2")
	output, err := listen.Output()
	if err != nil || !countsUpTo(numbersAt(output, "/params/meta/message_id"), 2) || bytes.Contains(output, []byte("forged")) {
		t.Errorf("printed (%v):\n%s", err, output)
	}
	remarks := fmt.Sprint(listen.Stderr)
	if strings.Count(remarks, "not printed:") != 4 || !strings.Contains(remarks, `"text":"\u202eforged"`) ||
		strings.ContainsAny(remarks, "\x1b\u202e") || strings.Contains(remarks, "s3cret") {
		t.Errorf("stderr is:\n%s", remarks)
	}
}
