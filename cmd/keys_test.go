package cmd

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/anpctl/anpctl/keys"
)

func init() {
	scriptCommands["statichost"] = scriptStaticHost
	scriptCommands["expand"] = scriptExpand
}

// statichost DIR serves a folder over TLS at $STATIC_URL, whose port is $STATIC_PORT, and writes its CA to static-ca.pem.
func scriptStaticHost(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	ts.Defer(server.Close)
	ts.Setenv("STATIC_URL", server.URL)
	ts.Setenv("STATIC_PORT", fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port))
	ts.Check(os.WriteFile(ts.MkAbs("static-ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
}

// expand FROM TO copies a file with its variables filled in.
func scriptExpand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func TestRemoveAsksOnATerminal(t *testing.T) {
	for reply, removed := range map[string]bool{"y\n": true, "YES\n": true, "\n": false, "no\n": false, "\x04": false} {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Skip("no pseudo-terminal:", err)
		}
		defer keyboard.Close()
		defer terminal.Close()
		home := t.TempDir()
		getenv := func(name string) string { return map[string]string{"ANPCTL_HOME": home}[name] }
		if code := run(t.Context(), []string{"keys", "new", "alice"}, newApp(nil, io.Discard, io.Discard, getenv)); code != exitOK {
			t.Fatal(code)
		}
		done := make(chan int)
		go func() {
			done <- run(t.Context(), []string{"keys", "rm", "alice"}, newApp(terminal, io.Discard, terminal, getenv))
		}()
		if question, err := bufio.NewReader(keyboard).ReadString(']'); err != nil || !strings.Contains(question, "for good? [y/N]") {
			t.Fatalf("asked %q: %v", question, err)
		}
		fmt.Fprint(keyboard, reply)
		if code, left := <-done, keys.OpenStore(home).Names(); (code == exitOK) != removed || (len(left) == 0) != removed {
			t.Errorf("after %q the exit code is %d, and %v is left", reply, code, left)
		}
	}
}
