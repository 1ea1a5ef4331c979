package cmd

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// What the file holds while a request is in flight is what a killed run leaves.
func TestJUnitOfAKilledOrInterruptedCheck(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "check.xml")
	if err := os.WriteFile(path, []byte("an older report"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(reason string) {
		if report, err := os.ReadFile(path); !strings.Contains(string(report), `<error message="`+reason) {
			t.Errorf("want the error %q, got %s (%v)", reason, report, err)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	first := sync.OnceFunc(func() {
		expect("the run did not finish")
		interrupt()
	})
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { first() }))
	defer endpoint.Close()

	env := map[string]string{"ANPCTL_HOME": home}
	a := newApp(nil, io.Discard, io.Discard, func(name string) string { return env[name] })
	if code := run(ctx, []string{"check", endpoint.URL, "--junit", path}, a); code != exitNoAnswer {
		t.Errorf("exit code %d", code)
	}
	expect("interrupted")
}
