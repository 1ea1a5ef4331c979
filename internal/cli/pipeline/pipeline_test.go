package pipeline

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func echo(item wire.Item) string {
	runtime.Gosched()
	return string(item.Text)
}

func TestResultsComeInInputOrder(t *testing.T) {
	const count = 20_000
	var input strings.Builder
	for i := range count {
		fmt.Fprintf(&input, "{\"n\":%d}\n", i)
	}
	next := 0
	err := Run(t.Context(), strings.NewReader(input.String()), Stages[wire.Item, string]{
		Split: Texts,
		Work:  Each(echo),
		Idle:  func() error { return nil },
		Emit: func(item wire.Item, result string) error {
			if want := fmt.Sprintf(`{"n":%d}`, next); result != want || item.Line != next+1 {
				return fmt.Errorf("got %s on line %d, want %s", result, item.Line, want)
			}
			next++
			return nil
		},
	})
	if err != nil || next != count {
		t.Errorf("%d results, %v", next, err)
	}
}

// The writer sends the rest of each message only once the one before has been flushed.
func TestASlowWriterGetsEachAnswerAtOnce(t *testing.T) {
	source, writer := io.Pipe()
	flushed := make(chan int, 16)
	go func() {
		fmt.Fprint(writer, `{"a"`)
		for want := 1; want <= 3; want++ {
			fmt.Fprint(writer, ":1}\n{\"a\"")
			for got := 0; got != want; {
				got = <-flushed
			}
		}
		fmt.Fprint(writer, ":1}")
		writer.Close()
	}()
	emitted := 0
	err := Run(t.Context(), source, Stages[wire.Item, string]{
		Split: Texts,
		Work:  Each(echo),
		Emit:  func(wire.Item, string) error { emitted++; return nil },
		Idle:  func() error { flushed <- emitted; return nil },
	})
	if err != nil || emitted != 4 {
		t.Errorf("%d results, %v", emitted, err)
	}
}

func TestAFailedEmitEndsTheRunWhileInputIsOpen(t *testing.T) {
	source, writer := io.Pipe()
	defer writer.Close()
	go fmt.Fprintln(writer, "{}")
	full := errors.New("disk full")
	err := Run(t.Context(), source, Stages[wire.Item, string]{
		Split: Texts, Work: Each(echo), Emit: func(wire.Item, string) error { return full },
	})
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
