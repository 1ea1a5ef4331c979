// Command bench times the built anpctl binary, on two cores, beside the plain implementation in
// ./baseline. It talks to loopback only and prints the tables of docs/performance.md.
//
//	go run ./internal/dev/bench [-only REGEXP] [-runs N] [-shrink N] [-keep DIR]
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

type section struct {
	name    string
	measure func(*bench)
}

var sections = []section{
	{"targets", (*bench).targets},
	{"http", (*bench).httpSignatures},
	{"network", (*bench).network},
	{"inbox", (*bench).inbox},
	{"groups", (*bench).groups},
	{"files", (*bench).files},
	{"features", (*bench).features},
	{"bridge", (*bench).bridge},
	{"diagnosis", (*bench).diagnosis}, // last, as its large inputs would count into the others' peak memory
}

func main() {
	if !run() {
		os.Exit(1)
	}
}

func run() (complete bool) {
	only := flag.String("only", "", "run the sections whose name matches")
	runs := flag.Int("runs", 3, "take the best of this many runs")
	shrink := flag.Int("shrink", 1, "divide the sizes by this, to try the benchmark itself")
	keep := flag.String("keep", "", "work in this folder and leave it, for profiling")
	flag.Parse()

	b := &bench{dir: *keep, home: "home", runs: *runs, shrink: *shrink}
	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "anpctl-bench"))
		defer func() { check(os.RemoveAll(b.dir)) }()
	}
	b.dir = must(filepath.Abs(b.dir))
	b.setUp()
	fmt.Printf("%s %s/%s, 2 of %d cores, best of %d runs\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.runs)
	wanted := regexp.MustCompile(*only)
	complete = true
	for _, s := range sections {
		if wanted.MatchString(s.name) {
			complete = s.run(b) && complete
		}
	}
	if b.missed {
		fmt.Println("\nAt least one target was missed.")
	}
	return complete
}

func (s section) run(b *bench) (complete bool) {
	fmt.Printf("\n## %s\n\n", s.name)
	start := time.Now()
	defer func() {
		if failure := recover(); failure != nil {
			fmt.Println("\nFAILED:", failure)
		}
		fmt.Printf("\n(%.0f s)\n", time.Since(start).Seconds())
	}()
	s.measure(b)
	return true
}

// Any error ends its section. Panicking lets that clean up.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
