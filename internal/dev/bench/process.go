package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/anpctl/anpctl/keys"
)

// bench is a folder with the two binaries, a home and the generated inputs.
type bench struct {
	dir    string
	home   string // a folder in dir
	runs   int
	shrink int
	missed bool

	signers []*keys.Identity // the first is the home's default identity
	bob     *keys.Identity
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) size(full int) int { return max(full/b.shrink, 2) }

func (b *bench) setUp() {
	check(os.RemoveAll(b.path("home")))
	build := exec.Command("go", "build", "-o", b.dir+string(filepath.Separator),
		"github.com/anpctl/anpctl/cmd/anpctl", "github.com/anpctl/anpctl/internal/dev/bench/baseline")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())

	store := keys.OpenStore(b.path("home"))
	for _, name := range []string{"alice", "carol", "dave", "erin", "bob"} {
		identity := must(keys.NewIdentity(keys.Spec{Name: name}))
		check(store.Add(identity))
		b.signers = append(b.signers, identity)
	}
	b.signers, b.bob = b.signers[:4], b.signers[4]
	check(os.WriteFile(b.path("alice.pem"), b.signers[0].Key.PEM(), 0o600))
}

type job struct {
	args     []string // the first is anpctl, baseline or a program on the PATH
	input    string   // a file in the folder, for standard input
	exitCode int
	// lines is how many lines of output prove that the work was done, or 0 for any number.
	lines int
}

func anpctl(input string, lines int, args ...string) job {
	return job{args: append([]string{"anpctl"}, args...), input: input, lines: lines}
}

func (j job) failing() job {
	j.exitCode = 1
	return j
}

func (b *bench) command(args ...string) *exec.Cmd {
	program := args[0]
	if program == "anpctl" || program == "baseline" {
		program = b.path(program)
	}
	command := exec.Command(program, args[1:]...)
	command.Dir = b.dir
	command.Env = append(os.Environ(), "GOMAXPROCS=2", "ANPCTL_HOME="+b.path(b.home), "ANPCTL_IDENTITY=", "ANPCTL_BEARER=")
	return command
}

type cost struct {
	time   time.Duration
	memory int64 // the peak, in bytes; 0 where the system does not say
}

// once runs a job with its output in the file "output".
func (b *bench) once(j job) cost {
	command := b.command(j.args...)
	output := must(os.Create(b.path("output")))
	defer output.Close()
	var stderr bytes.Buffer
	command.Stdout, command.Stderr = output, &stderr
	if j.input != "" {
		input := must(os.Open(b.path(j.input)))
		defer input.Close()
		command.Stdin = input
	}
	start := time.Now()
	err := command.Run()
	elapsed := time.Since(start)
	if command.ProcessState.ExitCode() != j.exitCode {
		panic(fmt.Sprintf("%s: %v\n%.2000s", strings.Join(j.args, " "), err, &stderr))
	}
	if j.lines > 0 {
		if got := countLines(b.path("output")); got != j.lines {
			panic(fmt.Sprintf("%s wrote %d lines, not %d", strings.Join(j.args, " "), got, j.lines))
		}
	}
	return cost{elapsed, peakMemory(command.ProcessState)}
}

// best runs the jobs in turn, so that noise affects them equally, and keeps each one's best time.
func (b *bench) best(runs int, jobs ...job) []cost {
	costs := make([]cost, len(jobs))
	for run := range runs {
		for i, j := range jobs {
			if c := b.once(j); run == 0 || c.time < costs[i].time {
				costs[i] = c
			}
		}
	}
	return costs
}

func countLines(path string) (lines int) {
	file := must(os.Open(path))
	defer file.Close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := file.Read(buffer)
		if lines += bytes.Count(buffer[:n], []byte("\n")); err != nil {
			return lines
		}
	}
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func header(cells ...string) {
	row(cells...)
	fmt.Println(strings.Repeat("| --- ", len(cells)) + "|")
}

// against returns a target's cell, and records a miss.
func (b *bench) against(target string, met bool) string {
	if met {
		return target
	}
	b.missed = true
	return target + ", MISSED"
}

func times(ratio float64) string { return fmt.Sprintf("%.1fx", ratio) }

func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func rate(count int, c cost) string { return grouped(int(float64(count)/c.time.Seconds())) + "/s" }

func megabytes(c cost) string { return fmt.Sprintf("%d MB", c.memory/1e6) }

// each is the cost of one of count like steps.
func (c cost) each(count int) cost { return cost{c.time / time.Duration(count), c.memory} }

func milliseconds(c cost) string { return fmt.Sprintf("%.1f ms", c.time.Seconds()*1000) }
