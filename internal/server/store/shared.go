package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var (
	tailBucket      = []byte("tails")      // a number, to the part that the copies of one push share
	tailUsersBucket = []byte("tail-users") // the same number, to how many of those copies still wait
)

// A copy is stored as this byte, which no JSON starts with, then its tail's number and its head.
const copyMark = 0

// OverflowFactor is how many times its limits a mailbox may hold before [Tx.Broadcast] skips it.
const OverflowFactor = 4

// Copy is one recipient's copy of a push: Head, followed by the tail that all copies share.
type Copy struct {
	To   string
	Head []byte
}

// Broadcast puts a copy of a push in each recipient's mailbox, and stores the tail once.
//
// A full mailbox gets its copy too, since one absent recipient must not stop the others. So that it
// cannot fill the store either, it is skipped beyond [OverflowFactor], unless the push is essential.
func (t *Tx) Broadcast(copies []Copy, tail []byte, essential bool) error {
	type delivery struct {
		mailbox *Mailbox
		head    []byte
	}
	deliveries := make([]delivery, 0, len(copies))
	for _, c := range copies {
		if mailbox := t.store.Mailbox(c.To); essential || mailbox.fits(t.tx, len(c.Head)+len(tail), OverflowFactor) {
			deliveries = append(deliveries, delivery{mailbox, c.Head})
		}
	}
	if len(deliveries) == 0 {
		return nil
	}
	// bbolt splits a page only at the commit, so inserts in random order would take quadratic time.
	slices.SortFunc(deliveries, func(a, b delivery) int { return bytes.Compare(a.mailbox.key, b.mailbox.key) })
	t.wrote = true
	tails := t.tx.Bucket(tailBucket)
	sequence, err := tails.NextSequence()
	if err != nil {
		return err
	}
	id := number(sequence)
	for _, d := range deliveries {
		if err := d.mailbox.put(t.tx, slices.Concat([]byte{copyMark}, id, d.head), d.head, tail); err != nil {
			return err
		}
	}
	return errors.Join(putPush(tails, id, tail), t.tx.Bucket(tailUsersBucket).Put(id, number(uint64(len(deliveries)))))
}

// splitPush returns the parts of a stored push. One that is no copy has only a head.
func splitPush(tx *bolt.Tx, stored []byte) (head, tail, tailID []byte) {
	if len(stored) <= numberSize || stored[0] != copyMark {
		return stored, nil, nil
	}
	tailID = bytes.Clone(stored[1 : 1+numberSize])
	return stored[1+numberSize:], getPush(tx.Bucket(tailBucket), tailID), tailID
}

// releaseTail removes a tail with the last of its copies.
func releaseTail(tx *bolt.Tx, id []byte) error {
	if id == nil {
		return nil
	}
	users := tx.Bucket(tailUsersBucket)
	if left := binary.BigEndian.Uint64(users.Get(id)) - 1; left > 0 {
		return users.Put(id, number(left))
	}
	return errors.Join(users.Delete(id), deletePush(tx.Bucket(tailBucket), id))
}
