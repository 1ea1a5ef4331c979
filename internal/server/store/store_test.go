package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

var epoch = time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func sendOf(id string) Operation {
	return Operation{
		Method: "direct.send", Sender: "did:example:alice", Target: "did:example:bob",
		ID: id, MessageID: id, Content: sha256.Sum256([]byte(id)),
		Nonce: Nonce{"did:example:alice#key-1", "nonce-" + id, epoch.Add(5 * time.Minute)},
	}
}

func at(moment *atomic.Int64) func() time.Time {
	return func() time.Time { return epoch.Add(time.Duration(moment.Load())) }
}

func atEpoch() Options { return Options{Now: func() time.Time { return epoch }} }

func toBob(push []byte) func(*Tx) ([]byte, error) {
	return func(tx *Tx) ([]byte, error) { return nil, tx.Deliver(push, "did:example:bob") }
}

func accept(s *Store, id string) Outcome { return must(s.Once(sendOf(id), toBob([]byte(id)))) }

// waiting claims every message that is in bob's mailbox now.
func waiting(s *Store) (pushes []string) {
	for {
		messages, _, err := s.Mailbox("did:example:bob").tryClaim(3)
		if len(must(messages, err)) == 0 {
			return pushes
		}
		for _, message := range messages {
			pushes = append(pushes, string(message.Push))
		}
	}
}

func count(s *Store, bucket []byte) (keys int) {
	must(0, s.view(func(tx *bolt.Tx) error { keys = tx.Bucket(bucket).Stats().KeyN; return nil }))
	return keys
}

func unpack(t *testing.T, fixture string) string {
	path, packed := tempPath(t), bytes.NewReader(must(os.ReadFile(fixture)))
	must(0, os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(packed)))), 0o600))
	return path
}

// The fixture holds the sends "one", "two" and "three", accepted at the epoch. "one" was consumed,
// and the push of "three" is large.
func TestVersion1StillOpens(t *testing.T) {
	path := unpack(t, "testdata/version-1.db.gz")
	options := atEpoch()
	options.MailboxMessages = 3
	s := must(Open(path, options))
	defer s.Close()

	if got := accept(s, "one"); got.Status != Retry || !got.AcceptedAt.Equal(epoch) {
		t.Errorf("a retry got %+v", got)
	}
	replay, again := sendOf("other"), sendOf("other")
	replay.Nonce = sendOf("two").Nonce
	again.MessageID = "two"
	got := []Status{must(s.Recall(replay)).Status, must(s.Recall(again)).Status, accept(s, "four").Status}
	if want := []Status{Replayed, MessageConflict, New}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := s.Once(sendOf("five"), toBob([]byte("five"))); !errors.Is(err, ErrMailboxFull) {
		t.Errorf("a fourth waiting message got %v", err)
	}
	if got := must(s.Once(joinOf("one"), addMark)); got.Status != New {
		t.Errorf("another method got %+v", got)
	}
	if got := waiting(s); !slices.Equal(got, []string{"two", strings.Repeat("three", 4000), "four"}) {
		t.Errorf("the mailbox holds %q", got)
	}
}

func TestUnusableFilesAreNamedAndLeftAlone(t *testing.T) {
	path := tempPath(t)
	s := must(Open(path, atEpoch()))
	var senders sync.WaitGroup
	for i := range 300 {
		senders.Go(func() { accept(s, strings.Repeat("x", 500)+fmt.Sprint(i)) })
	}
	senders.Wait()
	if _, err := Open(path, Options{}); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open got %v", err)
	}
	var mailRoot int
	must(0, s.view(func(tx *bolt.Tx) error { mailRoot = int(tx.Bucket(mailBucket).Root()); return nil }))
	s.Close()

	good, page := must(os.ReadFile(path)), os.Getpagesize()
	overwrite := func(from, to int) []byte {
		return slices.Concat(good[:from], bytes.Repeat([]byte{0xAB}, to-from), good[to:])
	}
	withVersion := func(version string) []byte {
		db := must(bolt.Open(path, 0o600, nil))
		must(0, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(formatBucket).Put(versionKey, []byte(version)) }))
		db.Close()
		return must(os.ReadFile(path))
	}
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"text":            {[]byte("hello"), "damaged"},
		"one page":        {good[:page], "damaged"},
		"cut early":       {good[:4*page], "damaged"},
		"cut late":        {good[:40*page], "damaged"},
		"no head":         {overwrite(0, 2*page), "damaged"},
		"only a head":     {overwrite(2*page, len(good)), "damaged"},
		"one bad page":    {overwrite(mailRoot*page, (mailRoot+1)*page), "damaged"},
		"no version":      {withVersion("x"), "damaged"},
		"a later version": {withVersion("99"), "format version 99"},
	} {
		path := tempPath(t)
		must(0, os.WriteFile(path, c.content, 0o600))
		if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
		if !bytes.Equal(must(os.ReadFile(path)), c.content) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestRecordsExpire(t *testing.T) {
	var moment atomic.Int64
	s := must(Open(tempPath(t), Options{Now: at(&moment)}))
	defer s.Close()
	accept(s, "old")
	for _, step := range []struct {
		after              time.Duration
		operations, nonces int
	}{{5 * time.Minute, 2, 1}, {6 * time.Minute, 2, 0}, {Retention, 2, 0}, {Retention + time.Second, 0, 0}} {
		moment.Store(int64(step.after))
		must(0, s.Settle())
		got := [...]int{len(s.operations.places), count(s, operationsBucket), len(s.nonces.places), count(s, noncesBucket)}
		if got != [...]int{step.operations, step.operations, step.nonces, step.nonces} {
			t.Errorf("after %s the tables hold %v", step.after, got)
		}
	}
	if got := waiting(s); !slices.Equal(got, []string{"old"}) {
		t.Errorf("an unread message expired: %q", got)
	}
}

func TestCrowdedOutOperationCannotBeReplayed(t *testing.T) {
	var moment atomic.Int64
	s := must(Open(tempPath(t), Options{Now: at(&moment), Operations: 3}))
	defer s.Close()
	for i := range 10 {
		moment.Add(int64(time.Second))
		accept(s, fmt.Sprint(i))
	}
	if oldest, newest := accept(s, "6").Status, accept(s, "7").Status; oldest != Replayed || newest != Retry {
		t.Errorf("got %v and %v", oldest, newest)
	}
	if got := count(s, operationsBucket); got != 6 {
		t.Errorf("%d records are kept", got)
	}
}

func TestFileStopsGrowing(t *testing.T) {
	var moment atomic.Int64
	s := must(Open(tempPath(t), Options{Now: at(&moment), Operations: 50, FileBytes: 2 << 20}))
	defer s.Close()
	for round := range 60 { // 12 MB in all
		moment.Add(int64(time.Hour))
		var senders sync.WaitGroup
		for i := range 50 {
			senders.Go(func() {
				must(s.Once(sendOf(fmt.Sprint(round, "-", i)), toBob(bytes.Repeat([]byte("x"), 4000))))
				must(s.Mailbox("did:example:bob").Claim(t.Context(), 1))[0].Consume()
			})
		}
		senders.Wait()
	}
	must(0, s.Settle())
	if got := count(s, mailBucket); got != 0 {
		t.Errorf("%d messages are left", got)
	}
}

func TestSlowWatcherIsToldSo(t *testing.T) {
	s := must(Open(tempPath(t), atEpoch()))
	defer s.Close()
	watch := must(s.Mailbox("did:example:bob").Watch())
	defer watch.Stop()
	half := make([]byte, maxWatchBytes/2)
	for i := range 3 {
		watch.offer(Message{Push: half, sequence: uint64(i + 1)})
	}
	must(watch.Next(t.Context()))
	must(watch.Next(t.Context()))
	if _, err := watch.Next(t.Context()); !errors.Is(err, ErrBehind) {
		t.Errorf("got %v", err)
	}
}

// Whatever listeners and restarts do, the next claim is the oldest message that nobody holds or consumed.
func TestMailboxAgainstAModel(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, func(t *rapid.T) {
		path := filepath.Join(must(os.MkdirTemp(dir, "")), "store.db")
		s := must(Open(path, atEpoch()))
		defer func() { s.Close() }()
		var free []string
		var held []Message
		sent := 0
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 7), 5, 20).Draw(t, "actions") {
			switch {
			case action <= 2:
				sent++
				free = append(free, fmt.Sprintf("%03d", sent))
				accept(s, free[len(free)-1])
			case action <= 4 && len(free) > 0:
				message := must(s.Mailbox("did:example:bob").Claim(context.Background(), 1))[0]
				if string(message.Push) != free[0] {
					t.Fatalf("claimed %s of %q", message.Push, free)
				}
				free, held = free[1:], append(held, message)
			case action == 5 && len(held) > 0:
				held[0].Consume()
				held = held[1:]
			case action == 6 && len(held) > 0:
				last := held[len(held)-1]
				last.mailbox.Release(last)
				free, held = append(free, string(last.Push)), held[:len(held)-1]
			case action == 7:
				s.Close()
				s = must(Open(path, atEpoch()))
				for _, message := range held {
					free = append(free, string(message.Push))
				}
				held = nil
			}
			slices.Sort(free)
		}
		if got := waiting(s); !slices.Equal(got, free) {
			t.Fatalf("the mailbox holds %q, want %q", got, free)
		}
	})
}

func TestStoreThatCouldNotBeMadeLeavesNothing(t *testing.T) {
	path := tempPath(t)
	if _, err := Open(path, Options{FileBytes: 1}); err == nil {
		t.Fatal("the store fitted into one byte")
	}
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the file is left: %v", err)
	}
}

func TestConsumedMessageLeavesTheFileByItself(t *testing.T) {
	s := must(Open(tempPath(t), atEpoch()))
	defer s.Close()
	accept(s, "1")
	accept(s, "2")
	for _, left := range []int{1, 0} { // the second comes during the pause
		must(s.Mailbox("did:example:bob").Claim(t.Context(), 1))[0].Consume()
		for deadline := time.Now().Add(time.Minute); count(s, mailBucket) > left; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the message is still there")
			}
		}
	}
}

func TestPanicInATransactionIsNotDamage(t *testing.T) {
	s := must(Open(tempPath(t), atEpoch()))
	defer s.Close()
	for want, bug := range map[string]func(*bolt.Tx){
		"a bug (store_test.go:": func(*bolt.Tx) { panic("a bug") },
		"index out of range":    func(tx *bolt.Tx) { _ = tx.Bucket(mailBucket).Get([]byte("none"))[3] },
		"nil pointer":           func(tx *bolt.Tx) { tx.Bucket([]byte("none")).Get(pushKey) },
	} {
		for _, err := range []error{
			s.view(func(tx *bolt.Tx) error { bug(tx); return nil }),
			s.update(func(tx *bolt.Tx) (bool, error) { bug(tx); return true, nil }),
		} {
			if !errors.Is(err, ErrPanic) || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	}
	if got := accept(s, "after").Status; got != New {
		t.Errorf("a later send got %v", got)
	}
}
