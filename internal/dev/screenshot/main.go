// Command screenshot makes the inspector's picture. It runs the real demo in tmux, presses some
// keys, and writes what the terminal then holds as SVG.
//
//	go run ./internal/dev/screenshot > docs/inspector.svg
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func main() {
	columns := flag.Int("columns", 140, "the terminal's width")
	rows := flag.Int("rows", 44, "the terminal's height")
	keys := flag.String("keys", "N N", "what to press once the demo is over, in tmux's names")
	flag.Parse()
	screen, err := capture(*columns, *rows, strings.Fields(*keys))
	if err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
	fmt.Print(svg(screen, *columns, *rows))
}

const lastDemoMessage = "Thank you!"

func capture(columns, rows int, keys []string) (string, error) {
	folder, err := os.MkdirTemp("", "screenshot")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // it is temporary anyway
	binary := filepath.Join(folder, "anpctl")
	build := exec.Command("go", "build", "-o", binary, "github.com/anpctl/anpctl/cmd/anpctl")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	tmux := func(args ...string) string {
		options := []string{"-u", "-f", os.DevNull, "-S", filepath.Join(folder, "socket")}
		command := exec.Command("tmux", append(options, args...)...)
		command.Env = append(os.Environ(), "NO_COLOR=", "ANPCTL_HOME="+folder, "TMPDIR="+folder)
		command.Stderr = os.Stderr
		out, failure := command.Output()
		err = cmp.Or(err, failure)
		return string(out)
	}
	tmux("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows), binary, "inspect", "--demo")
	defer tmux("send-keys", "C-c")
	deadline := time.Now().Add(time.Minute)
	for err == nil && !strings.Contains(tmux("capture-pane", "-p"), lastDemoMessage) {
		if time.Now().After(deadline) {
			return "", errors.New("the demo did not finish")
		}
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(300 * time.Millisecond)
	for _, key := range keys {
		tmux("send-keys", key)
		time.Sleep(200 * time.Millisecond)
	}
	screen := tmux("capture-pane", "-p", "-e", "-N")
	return screen, err
}
