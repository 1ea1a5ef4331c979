package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

// joinOf is an operation of another method than sendOf's, and has no message id.
func joinOf(id string) Operation {
	o := sendOf(id)
	o.Method, o.MessageID, o.Nonce.Value = "group.join", "", "join-"+id
	return o
}

// addMark appends a mark to a value in a profile's table, and returns that.
func addMark(tx *Tx) ([]byte, error) {
	marks := append(tx.Get("group", "marks"), 'x')
	return marks, tx.Put("group", "marks", marks)
}

func TestOperationsAreKeptApart(t *testing.T) {
	s := must(Open(tempPath(t), atEpoch()))
	defer s.Close()
	accept(s, "1")
	leave, unnamed, otherUnnamed := joinOf("1"), joinOf("3"), joinOf("4")
	leave.Method, leave.Nonce.Value, unnamed.ID, otherUnnamed.ID = "group.leave", "leave", "", ""
	var got []string
	for _, o := range []Operation{joinOf("1"), joinOf("2"), leave, unnamed, otherUnnamed, joinOf("2"), unnamed} {
		outcome := must(s.Once(o, addMark))
		got = append(got, fmt.Sprint(outcome.Status == New, " ", string(outcome.Result)))
	}
	want := []string{"true x", "true xx", "true xxx", "true xxxx", "true xxxxx", "false xx", "false "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDataAndDeliveriesAreAllOrNothing(t *testing.T) {
	options := atEpoch()
	options.MailboxMessages = 5
	s := must(Open(tempPath(t), options))
	defer s.Close()
	announce := func(recipients ...string) func(*Tx) ([]byte, error) {
		return func(tx *Tx) ([]byte, error) {
			marks, err := addMark(tx)
			return marks, errors.Join(err, tx.Deliver(marks, recipients...))
		}
	}
	// They share transactions, and those that find carol's mailbox full have written to bob's by then.
	failures := make([]error, 20)
	var callers sync.WaitGroup
	for i := range failures {
		callers.Go(func() {
			_, failures[i] = s.Once(joinOf(fmt.Sprint(i)), announce("did:example:bob", "carol", "carol"))
		})
	}
	callers.Wait()
	refused := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, ErrMailboxFull) })
	if got := must(s.Once(joinOf(fmt.Sprint(refused)), announce("did:example:bob"))); string(got.Result) != "xxx" {
		t.Errorf("a refused operation, tried again, got %+v", got)
	}
	if got := waiting(s); !slices.Equal(got, []string{"x", "xx", "xxx"}) || count(s, mailBucket) != 3+4 {
		t.Errorf("bob has %q, of %d messages", got, count(s, mailBucket))
	}
}

// The fixture holds the send "one" and the join "one", which added a mark.
func TestVersion2StillOpens(t *testing.T) {
	s := must(Open(unpack(t, "testdata/version-2.db.gz"), atEpoch()))
	defer s.Close()
	retry, next := must(s.Once(joinOf("one"), addMark)), must(s.Once(joinOf("two"), addMark))
	if retry.Status != Retry || string(retry.Result) != "x" || string(next.Result) != "xx" {
		t.Errorf("got %+v and %+v", retry, next)
	}
	if accept(s, "one").Status != Retry || !slices.Equal(waiting(s), []string{"one"}) {
		t.Error("the send was lost")
	}
}

func broadcast(tx *Tx) ([]byte, error) {
	return nil, tx.Broadcast([]Copy{{"did:example:bob", []byte("bob's ")}, {"carol", []byte("carol's ")}}, []byte("copy"), false)
}

// The fixture holds the join "one", which was broadcast.
func TestVersion3StillOpensAndATailGoesWithItsLastCopy(t *testing.T) {
	s := must(Open(unpack(t, "testdata/version-3.db.gz"), atEpoch()))
	defer s.Close()
	must(s.Once(joinOf("two"), broadcast))
	for _, step := range []struct {
		did, push string
		tails     int
	}{{"carol", "carol's copy", 2}, {"did:example:bob", "bob's copy", 0}} {
		for _, message := range must(s.Mailbox(step.did).Claim(t.Context(), 2)) {
			if string(message.Push) != step.push {
				t.Errorf("%s got %q", step.did, message.Push)
			}
			message.Consume()
		}
		must(0, s.Settle())
		if tails, users := count(s, tailBucket), count(s, tailUsersBucket); tails != step.tails || users != step.tails {
			t.Errorf("after %s there are %d tails and %d counts", step.did, tails, users)
		}
	}
}
