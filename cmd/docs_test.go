//go:build unix

package cmd

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/dev/testenv"
)

// The examples use the default port. This stands a free one in for it, and makes a command that is
// started in the background wait until it listens.
const examplePrelude = `set -eo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
anpctl() {
	case "$*" in
	*--domain* | *"--method key"* | *--listen\ *) ;;
	"keys new "*) set -- "$@" --domain "localhost:$PORT" ;;
	serve*) set -- "$@" --listen "127.0.0.1:$PORT" ;;
	esac
	command anpctl "$@"
}
await() { until "$@" 2>/dev/null; do kill -0 $!; sleep 0.02; done; }
listening() { (: <"/dev/tcp/127.0.0.1/$PORT"); }
`

var (
	shellBlock     = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	failsOnPurpose = regexp.MustCompile(`(?m)^(.*\S) +# exits (\d).*$`)
	inBackground   = regexp.MustCompile(`(?m)^(anpctl serve\b[^>\n]*&) *(#.*)?$`)
	// These build, test or time the checkout, which .ci/run and the benchmark do themselves.
	goCommand = regexp.MustCompile(`(?m)^(go (install|test|generate|run \./(internal|tui|cmd/internal))|\.ci/|goreleaser).*$`)
)

var examplePorts atomic.Int32

// examplePort returns a free port below those that the system hands out, so that no other test is
// given it before the example listens.
func examplePort(t *testing.T) string {
	for range 100 {
		port := strconv.Itoa(20_000 + os.Getpid()%50*200 + int(examplePorts.Add(1)%200))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no free port")
	return ""
}

func runExample(t *testing.T, script string) {
	t.Helper()
	testenv.Program(t, "jq")
	testenv.Program(t, "curl")
	port := examplePort(t)
	script = strings.NewReplacer("7443", port, "go run ./cmd/anpctl", "anpctl").Replace(script)
	if strings.Contains(script, "https://awiki.example.com") {
		server, err := recorded.Start(recorded.Config{Domain: "awiki.example.com"})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		script = strings.ReplaceAll(script, "https://awiki.example.com", server.URL)
	}
	script = goCommand.ReplaceAllString(script, "")
	script = failsOnPurpose.ReplaceAllString(script, `code=0; { $1; } || code=$$?; [ $$code = $2 ]`)
	script = inBackground.ReplaceAllString(script, "$1\nawait listening")

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, testenv.Program(t, "bash"), "-c", examplePrelude+script)
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + shell.Dir, "ANPCTL_HOME=" + filepath.Join(shell.Dir, "home"), "PORT=" + port, "GORACE=atexit_sleep_ms=0"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	shell.Stdout, shell.Stderr = log, log
	err = shell.Run()
	if shell.Process != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // whatever was left in the background
	}
	if output := testenv.Read(t, log.Name()); err != nil {
		t.Errorf("%v\n%s\n--- the output ends:\n%s", err, script, output[max(0, len(output)-3000):])
	}
}

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no docs: %v", err)
	}
	return append(pages, filepath.Join(testenv.Root(), "README.md"))
}

// A page's sh blocks run in order, in an empty folder and home.
func TestCommandsInTheDocsRun(t *testing.T) {
	for _, page := range manualPages(t) {
		var script strings.Builder
		for _, block := range shellBlock.FindAllSubmatch(testenv.Read(t, page), -1) {
			script.Write(block[1])
		}
		if script.Len() > 0 {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				runExample(t, script.String())
			})
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for _, page := range manualPages(t) {
		for _, match := range link.FindAllSubmatch(testenv.Read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(match[1]))); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			}
		}
	}
}

// Each command's example runs with two identities and a local endpoint. A line that runs until it
// is interrupted has to get as far as printing its address.
func TestExamplesInTheHelpRun(t *testing.T) {
	staysUp := regexp.MustCompile(`(?m)^anpctl (serve|bridge serve --node|inspect --proxy)\b.*$`)
	onLoopback := strings.NewReplacer("https://example.com", "https://localhost:7443", "127.0.0.1:8443", "127.0.0.1:0", "--node ", "--listen 127.0.0.1:0 --node ")
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		for _, child := range command.Commands() {
			visit(child)
		}
		example := strings.TrimSpace(strings.ReplaceAll(command.Example, "\n  ", "\n"))
		if example == "" {
			t.Errorf("%s has no example", command.CommandPath())
		}
		scripts := []string{onLoopback.Replace(staysUp.ReplaceAllString(example, ""))}
		for _, line := range staysUp.FindAllString(example, -1) {
			scripts = append(scripts, onLoopback.Replace(line)+" >started 2>&1 &\nawait grep -q :// started")
		}
		for _, script := range scripts {
			if !strings.Contains(script, "keys new alice") {
				script = "anpctl keys new alice && anpctl keys new bob\n" + script
			}
			if command.Name() != "serve" || command.Parent().HasParent() {
				script = "anpctl serve &\n" + script
			}
			t.Run(command.CommandPath(), func(t *testing.T) {
				t.Parallel()
				runExample(t, script)
			})
		}
	}
	visit(Tree())
}

// The table of packages in the architecture page is binding: each is under a row, and imports only rows below.
func TestTheTreeMatchesTheArchitecture(t *testing.T) {
	_, table, _ := strings.Cut(string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "architecture.md"))), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	var rows []string
	for _, match := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		rows = append(rows, match[1])
	}
	const module = "github.com/anpctl/anpctl/"
	rowOf := func(importPath string) int {
		for dir := strings.TrimPrefix(importPath, module); dir != "."; dir = path.Dir(dir) {
			if i := slices.Index(rows, dir); i >= 0 {
				return i
			}
		}
		t.Fatalf("%s has no row", importPath)
		return 0
	}
	listing, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if own := rowOf(packages[0]); strings.HasPrefix(imported, module) && rowOf(imported) < own {
				t.Errorf("%s imports %s, which stands above it", packages[0], imported)
			}
		}
	}
	for _, row := range rows {
		if !regexp.MustCompile("(?m)^" + module + row + "[ /]").Match(listing) {
			t.Errorf("there is no package %s", row)
		}
	}
}
