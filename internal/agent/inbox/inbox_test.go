package inbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, folder string) *Inbox {
	b := must(Open(folder))
	t.Cleanup(func() { b.Close() })
	return b
}

// receive stores and judges frames of the form "PEER ID ...", of which those with "forged" are held.
func receive(t testing.TB, b *Inbox, frames ...string) (states []State) {
	var raw [][]byte
	for _, frame := range frames {
		raw = append(raw, []byte(frame))
	}
	check(t, b.Add(raw...))
	for batch := must(b.Oldest(New)); len(batch) > 0; batch = must(b.Oldest(New)) {
		check(t, b.Update(func(tx *Tx) error {
			for _, m := range batch {
				words := append(strings.Fields(string(m.Frame)), "", "")
				v := Verdict{State: Verified, Peer: words[0], MessageID: words[1]}
				if words[2%len(words)] == "forged" || v.Peer == "" {
					v.State, v.Reason = Held, "forged"
				}
				if _, err := tx.Judge(&m, v, KeyOf(words[:2]...)); err != nil {
					return err
				}
				states = append(states, m.State)
			}
			return nil
		}))
	}
	return states
}

func framesOf(messages []Message) string {
	var frames []string
	for _, m := range messages {
		frames = append(frames, string(m.Frame))
	}
	return strings.Join(frames, ", ")
}

func list(b *Inbox, q Query) string {
	var messages []Message
	for m, err := range b.List(q) {
		messages = append(messages, must(m, err))
	}
	return framesOf(messages)
}

func TestOnlyTheFirstVerifiedCopyCounts(t *testing.T) {
	b := open(t, t.TempDir())
	got := receive(t, b, "a 1 forged", "a 1", "a 1", "a 1 signed again", "a 1 signed again", "a 1 forged", "b 1", "", "")
	if want := []State{Held, Verified, Repeat, Held, Repeat, Repeat, Verified, Held, Repeat}; !slices.Equal(got, want) {
		t.Errorf("the states are %v, want %v", got, want)
	}
	if got := list(b, Query{Unverified: true}); got != "a 1 forged, a 1, a 1 signed again, b 1, " {
		t.Errorf("it holds %q", got)
	}
	must(b.Prune(time.Now().Add(time.Second)))
	if got := receive(t, b, "a 1", "a 1 forged"); !slices.Equal(got, []State{Held, Held}) {
		t.Errorf("after pruning, the states are %v", got)
	}
}

func TestOfTwoJudgesOneCounts(t *testing.T) {
	folder := t.TempDir()
	first, second := open(t, folder), open(t, folder)
	check(t, first.Add([]byte("a 1")))
	batches := [][]Message{must(first.Oldest(New)), must(second.Oldest(New))}
	for i, b := range []*Inbox{first, second} {
		check(t, b.Update(func(tx *Tx) error {
			if recorded := must(tx.Judge(&batches[i][0], Verdict{State: Verified}, Key{})); recorded != (i == 0) {
				t.Errorf("judge %d: recorded is %t", i, recorded)
			}
			return nil
		}))
	}
}

func TestList(t *testing.T) {
	b := open(t, filepath.Join(t.TempDir(), "a b?c#d%41"))
	receive(t, b, "a 1", "b 2")
	for range 2 {
		check(t, b.AddSent([]byte("to a"), nil, Verdict{Peer: "a", MessageID: "3"}, KeyOf("sent")))
	}
	receive(t, b, "a 4 forged", "a 5")
	r := must(b.NewReader(false))
	check(t, r.Finish(must(r.Claim(1)), nil))
	check(t, b.Add([]byte("unjudged")))
	for q, want := range map[Query]string{
		{}:                                   "a 1, b 2, a 5",
		{Unread: true}:                       "b 2, a 5",
		{Last: 2}:                            "b 2, a 5",
		{Last: 9}:                            "a 1, b 2, a 5",
		{Unverified: true}:                   "a 1, b 2, a 4 forged, a 5, unjudged",
		{Peer: "a"}:                          "a 1, to a, a 5",
		{Peer: "a", Last: 2}:                 "to a, a 5",
		{Peer: "a", Unread: true}:            "a 5",
		{Peer: "nobody", Last: 1}:            "",
		{MessageID: "3"}:                     "to a",
		{MessageID: "4"}:                     "",
		{MessageID: "4", Unverified: true}:   "a 4 forged",
		{MessageID: "2", Peer: "a", Last: 1}: "",
	} {
		if got := list(b, q); got != want {
			t.Errorf("%+v gave %q, want %q", q, got, want)
		}
	}
}

func TestADeadReadersClaimsPassOn(t *testing.T) {
	folder := t.TempDir()
	b := open(t, folder)
	receive(t, b, "a 1", "a 2", "a 3")
	first, second := must(b.NewReader(false)), must(open(t, folder).NewReader(false))
	must(first.Claim(2))
	check(t, second.TakeOver())
	if got := framesOf(must(second.Claim(9))); got != "a 3" {
		t.Errorf("beside a live reader, claimed %q", got)
	}
	first.lock.Close() // as the system does for a process that is killed
	check(t, second.TakeOver())
	if got := framesOf(must(second.Claim(9))); got != "a 1, a 2" {
		t.Errorf("after its death, claimed %q", got)
	}
}

func TestPruneLeavesNoTrace(t *testing.T) {
	b := open(t, t.TempDir())
	var frames []string
	for n := range 5000 {
		frames = append(frames, fmt.Sprint("a ", n, strings.Repeat(" confidential", 1+n%3*200)))
	}
	receive(t, b, frames...)
	time.Sleep(2 * time.Millisecond)
	cutoff := time.Now()
	receive(t, b, "a kept")
	if pruned := must(b.Prune(cutoff)); pruned != (Pruned{5000, 5000}) || list(b, Query{}) != "a kept" {
		t.Errorf("pruned %+v, and left %.80q", pruned, list(b, Query{}))
	}
	for _, path := range must(filepath.Glob(b.path() + "*")) {
		if file := must(os.ReadFile(path)); bytes.Contains(file, []byte("confidential")) || len(file) > 1<<20 {
			t.Errorf("%s still has the text, or the size: %d bytes", path, len(file))
		}
	}
}

func TestManyOpenANewInboxAtOnce(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if err := open(t, folder).Add([]byte("x")); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for _, entry := range must(os.ReadDir(folder)) {
		if mode := must(entry.Info()).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", entry.Name(), mode)
		}
	}
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	newer := open(t, t.TempDir())
	must(newer.db.Exec("PRAGMA user_version = 99"))
	check(t, newer.Close())
	damaged := &Inbox{folder: t.TempDir()}
	check(t, os.WriteFile(damaged.path(), bytes.Repeat([]byte("text"), 999), 0o600))
	for b, want := range map[*Inbox]string{newer: "upgrade anpctl", damaged: "not a database"} {
		before := must(os.ReadFile(b.path()))
		if _, err := Open(b.folder); err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(must(os.ReadFile(b.path())), before) {
			t.Errorf("got %v, want %q and the same file", err, want)
		}
	}
}

// BenchmarkLastTen should not depend on the size of the inbox.
func BenchmarkLastTen(bench *testing.B) {
	for _, size := range []int{10, 100_000} {
		b := open(bench, bench.TempDir())
		frames := make([]string, size)
		for n := range frames {
			frames[n] = fmt.Sprint("a ", n, strings.Repeat(" x", 500))
		}
		receive(bench, b, frames...)
		bench.Run(fmt.Sprint(size), func(bench *testing.B) {
			for bench.Loop() {
				list(b, Query{Last: 10})
			}
		})
	}
}
