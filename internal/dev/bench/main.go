// Command bench times the built anpctl binary, on two cores, beside the plain implementation in
// ./baseline. It talks to loopback only and prints the tables of docs/performance.md.
//
//	go run ./internal/dev/bench [-only REGEXP] [-runs N] [-keep DIR]
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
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
	only := flag.String("only", "", "run the sections whose name matches")
	runs := flag.Int("runs", 3, "take the best of this many runs")
	keep := flag.String("keep", "", "work in this folder and leave it, for profiling")
	flag.Parse()

	b := &bench{dir: *keep, runs: *runs}
	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "anpctl-bench"))
		defer func() { check(os.RemoveAll(b.dir)) }()
	}
	b.dir = must(filepath.Abs(b.dir))
	b.setUp()
	fmt.Printf("%s %s/%s, 2 of %d cores, best of %d runs\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.runs)
	wanted := regexp.MustCompile(*only)
	for _, s := range sections {
		if wanted.MatchString(s.name) {
			fmt.Printf("\n## %s\n\n", s.name)
			s.measure(b)
		}
	}
	if b.missed {
		fmt.Println("\nAt least one target was missed.")
	}
}

// A benchmark has no use for a partial result, so any error ends it. Panicking lets it clean up.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
