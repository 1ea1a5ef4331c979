package cmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/server"
)

const tourIndent = "   "

// tour runs anpctl's commands in this process and shows them as a terminal session. After the
// first failure it does nothing more.
type tour struct {
	*app
	ctx   context.Context
	home  string       // holds the tour's files too
	style render.Style // of a command's output
	err   error

	number int
	title  string
	// stopEndpoint returns the endpoint's log. It may be called at any time.
	stopEndpoint func() string
}

func newTour(ctx context.Context, a *app, home string) *tour {
	width := min(cmp.Or(a.stdout.Width, 80), 100) - len(tourIndent)
	style := render.Style{Color: a.stdout.Color && !a.json, Width: width}
	return &tour{app: a, ctx: ctx, home: home, style: style, stopEndpoint: func() string { return "" }}
}

func (t *tour) running() bool {
	if t.ctx.Err() != nil {
		t.err = errors.New("interrupted")
	}
	return t.err == nil && t.stdout.failure() == nil
}

func (t *tour) say(text string) {
	if t.running() && !t.json {
		fmt.Fprintln(t.stdout, text)
	}
}

func (t *tour) step(title string) {
	t.number, t.title = t.number+1, title
	t.say("\n" + t.stdout.Bold(fmt.Sprintf("%d. %s", t.number, title)))
}

func (t *tour) show(line, output string) {
	output = strings.ReplaceAll(strings.Trim(output, "\n"), t.home+string(filepath.Separator), "")
	if t.json && t.running() {
		t.err = t.printJSON(struct {
			Step    int    `json:"step"`
			Title   string `json:"title"`
			Command string `json:"command"`
			Output  string `json:"output"`
		}{t.number, t.title, line, output})
	}
	if strings.HasPrefix(line, "#") {
		t.say(tourIndent + t.style.Faint(line))
	} else if line != "" {
		t.say(tourIndent + t.style.Faint("$ ") + t.style.Accent(line))
	}
	for row := range strings.Lines(output) {
		if row = strings.TrimSuffix(row, "\n"); row != "" {
			t.say(tourIndent + strings.ReplaceAll(t.fit(row), "\n", "\n"+tourIndent))
		}
	}
}

// fit shortens the DIDs in a row that is too wide, first by their fingerprints, then its digest and
// signature parameters, and then wraps it.
func (t *tour) fit(row string) string {
	for _, cut := range [][2]string{
		{`(e1_[\w-]{12})[\w-]+`, "$1…"}, {`localhost%3A\d+:user(:\w+):e1_[\w-]+…`, "…$1"},
		{`(sha-256=:.{12})[^:]+`, "$1…"}, {`\("@method".*\);created.*;(keyid)`, "(…);…;$1"},
	} {
		if ansi.StringWidth(row) > t.style.Width {
			row = regexp.MustCompile(cut[0]).ReplaceAllString(row, cut[1])
		}
	}
	return ansi.Wrap(row, t.style.Width, "")
}

// child returns the app for one command. It sees none of the user's variables, and
// writes to screen as if to a terminal.
func (t *tour) child(stdin io.Reader, stdout, screen io.Writer) *app {
	env := map[string]string{"ANPCTL_HOME": t.home}
	a := newApp(stdin, stdout, screen, func(name string) string { return env[name] })
	if a.stderr.Style = t.style; stdout == screen {
		a.stdout.Style, a.stdout.terminal = t.style, true
	}
	return a
}

// run runs a command line and checks its exit code. The line may have pipes, a last argument in
// single quotes, "< FILE" and "> FILE".
func (t *tour) run(want int, line string) {
	if !t.running() {
		return
	}
	pipeline, outFile, _ := strings.Cut(line, " > ")
	pipeline, inFile, _ := strings.Cut(pipeline, " < ")
	var input []byte
	if inFile != "" {
		input = t.read(inFile)
	}
	screen, code := new(lockedBuffer), exitOK
	commands := strings.Split(pipeline, " | ")
	for i := 0; i < len(commands) && code == exitOK; i++ {
		words, quoted, _ := strings.Cut(commands[i], "'")
		args := strings.Fields(words)[1:]
		if quoted != "" {
			args = append(args, strings.TrimSuffix(quoted, "'"))
		}
		if last := &args[len(args)-1]; strings.HasSuffix(*last, ".json") {
			*last = filepath.Join(t.home, *last)
		}
		stdout := screen
		if i < len(commands)-1 || outFile != "" {
			stdout = new(lockedBuffer)
		}
		code = run(t.ctx, args, t.child(bytes.NewReader(input), stdout, screen))
		input = stdout.Bytes()
	}
	t.show(line, screen.String())
	if code != want && t.running() {
		t.err = fmt.Errorf("that command exited with %d, not %d", code, want)
	}
	if outFile != "" {
		t.make(outFile, func() ([]byte, error) { return input, nil })
	}
}

func (t *tour) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(t.home, name))
	t.err = cmp.Or(t.err, err)
	return content
}

func (t *tour) make(name string, content func() ([]byte, error)) {
	if t.running() {
		text, err := content()
		t.err = cmp.Or(err, os.WriteFile(filepath.Join(t.home, name), text, 0o600))
	}
}

// startEndpoint runs serve in the background, and returns its host and port.
func (t *tour) startEndpoint() (host string) {
	const line = "anpctl serve --listen 127.0.0.1:0"
	ctx, stop := context.WithCancel(t.ctx)
	screen, writer := io.Pipe()
	go func() {
		defer writer.Close()
		run(ctx, strings.Fields(line)[1:], t.child(nil, io.Discard, writer))
	}()

	// The banner of serve ends with an empty line, and its log follows.
	lines, banner := bufio.NewReader(screen), ""
	for row := ""; row != "\n"; banner += row {
		var err error
		if row, err = lines.ReadString('\n'); err != nil {
			break
		}
	}
	log := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(lines) // the pipe is never closed with an error
		log <- text
	}()
	t.stopEndpoint = sync.OnceValue(func() string {
		stop()
		return string(<-log)
	})

	t.show(line+" &", banner)
	_, host, listening := strings.Cut(banner, "https://")
	if host, _, _ = strings.Cut(host, server.Path); !listening {
		t.err = errors.New("the endpoint did not start")
	}
	return host
}

// lockedBuffer takes a command's stdout and stderr together.
type lockedBuffer struct {
	bytes.Buffer
	mu sync.Mutex
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}
