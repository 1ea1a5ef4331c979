//go:build unix

package cmd

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/term"
)

// readingTerminal starts a command, and returns once it reads the terminal.
func readingTerminal(t *testing.T, args ...string) *silentTerminal {
	command := exec.CommandContext(t.Context(), "anpctl", args...)
	command.Env = append(os.Environ(), "ANPCTL_HOME="+t.TempDir())
	s := onTerminal(t, command)
	s.await(`Ctrl\+D`)
	return s
}

// ends waits for the command, checks that the terminal is as it was, and returns how the command ended.
func (s *silentTerminal) ends() syscall.WaitStatus {
	s.t.Helper()
	_ = s.command.Wait()
	if after, err := term.GetState(int(s.inner.Fd())); err == nil && !reflect.DeepEqual(after, s.before) {
		s.t.Error("the terminal's settings were not restored")
	}
	return s.command.ProcessState.Sys().(syscall.WaitStatus)
}

func TestALongPastedLineIsReadWhole(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("0123456789", 10_000)
	for name, typed := range map[string]string{
		"entered":     `{"a":"` + long + "\"}\r\x04",
		"not entered": `{"a":"` + long + "\"}\x04",
		"edited":      "oops\x15\x7f" + `{"a": oops` + "\x17" + `"` + long + "é世\x7f\x7f\"}\r\x04",
	} {
		t.Run(name, func(t *testing.T) {
			s := readingTerminal(t, "canon", "--digest")
			go func() { _, _ = io.WriteString(s.keys, typed) }()
			sum := sha256.Sum256([]byte(`{"a":"` + long + `"}`))
			s.await(regexp.QuoteMeta(base64.StdEncoding.EncodeToString(sum[:])))
			if status := s.ends(); status != 0 {
				t.Errorf("it ended with %v", status)
			}
		})
	}
}

func TestASignalRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	s := readingTerminal(t, "verify")
	s.press("{\x03")
	if status := s.ends(); status.Signal() != syscall.SIGINT {
		t.Errorf("Ctrl+C ended it with %v", status)
	}
	s = readingTerminal(t, "keys", "new", "x", "--key", "-")
	_ = s.command.Process.Signal(syscall.SIGTERM)
	if status := s.ends(); status.Signal() != syscall.SIGTERM {
		t.Errorf("SIGTERM ended it with %v", status)
	}
}
