//go:build unix

package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/anpctl/anpctl/internal/traffic"
)

func TestPanicRestoresTheTerminal(t *testing.T) {
	if place := os.Getenv("PANIC_IN"); place != "" {
		log := traffic.NewLog(1, 1)
		fmt.Println("returned:", Run(t.Context(), os.Stdout, Config{Log: log}, func(ctx context.Context) error {
			if place == "the source" {
				panic("boom")
			}
			log.Add(&traffic.Entry{Number: 1})
			log.SetState(traffic.State{})
			<-ctx.Done()
			return nil
		}) != nil)
		return
	}
	// Copy is nil, so Y panics.
	for place, keys := range map[string]string{"the source": "", "the screen": "jY"} {
		command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), "PANIC_IN="+place, "GORACE=atexit_sleep_ms=0")
		terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: 80, Rows: 24})
		if err != nil {
			t.Skip("no pseudo-terminal: ", err)
		}
		var output strings.Builder
		for keys != "" && !strings.Contains(output.String(), "1 frame") {
			if _, err := io.CopyN(&output, terminal, 1); err != nil {
				t.Fatalf("%v after %q", err, output.String())
			}
		}
		fmt.Fprint(terminal, keys)
		_, _ = io.Copy(&output, terminal) // ends with an error when the command does
		terminal.Close()
		_, afterScreen, _ := strings.Cut(output.String(), "\x1b[?1049l")
		// The exit status says nothing: after a panic, Bubble Tea closes its reader while that still
		// runs, which the race detector sometimes sees.
		if err := command.Wait(); !strings.Contains(afterScreen, "returned: true") {
			t.Errorf("a panic in %s: %v, with %q", place, err, output.String())
		}
	}
}
