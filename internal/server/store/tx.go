package store

import (
	"bytes"
	"errors"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// ErrMailboxFull means that a recipient has as many messages, or bytes, waiting as [Options] allow.
var ErrMailboxFull = errors.New("the mailbox is full")

// profilesBucket holds a bucket for each table that a profile has written to.
var profilesBucket = []byte("profiles")

// Tx is a profile's access to the transaction of [Store.Once] or [Store.View].
type Tx struct {
	store *Store
	tx    *bolt.Tx
	wrote bool
}

// View calls read in a transaction that cannot write.
func (s *Store) View(read func(*Tx) error) error {
	return s.view(func(tx *bolt.Tx) error { return read(&Tx{store: s, tx: tx}) })
}

// Update calls do in a transaction that is undone if it returns an error. As in [Store.Once], do may be run again.
func (s *Store) Update(do func(*Tx) error) error {
	return s.update(func(tx *bolt.Tx) (bool, error) {
		own := &Tx{store: s, tx: tx}
		err := do(own)
		return own.wrote, err
	})
}

// Deliver puts a push, which is JSON, in each recipient's mailbox. It stops at one that is full.
func (t *Tx) Deliver(push []byte, recipients ...string) error {
	for _, did := range recipients {
		mailbox := t.store.Mailbox(did)
		if !mailbox.fits(t.tx, len(push), 1) {
			return ErrMailboxFull
		}
		t.wrote = true
		if err := mailbox.put(t.tx, push, push, nil); err != nil {
			return err
		}
	}
	return nil
}

// Get returns a value from one of the profile's own tables, or nil.
func (t *Tx) Get(table, key string) []byte {
	if bucket := t.tx.Bucket(profilesBucket).Bucket([]byte(table)); bucket != nil {
		return bytes.Clone(bucket.Get(hashKey(key)))
	}
	return nil
}

// Put stores a value in a table, which it creates on first use. The key may be any text.
func (t *Tx) Put(table, key string, value []byte) error {
	t.wrote = true
	bucket, err := t.tx.Bucket(profilesBucket).CreateBucketIfNotExists([]byte(table))
	if err != nil {
		return err
	}
	return bucket.Put(hashKey(key), value)
}

// Delete removes a key from a table, if it is there.
func (t *Tx) Delete(table, key string) error {
	if bucket := t.tx.Bucket(profilesBucket).Bucket([]byte(table)); bucket != nil {
		t.wrote = true
		return bucket.Delete(hashKey(key))
	}
	return nil
}

// Values yields all values of a table, in no order. Each is valid until the transaction ends or writes.
func (t *Tx) Values(table string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if bucket := t.tx.Bucket(profilesBucket).Bucket([]byte(table)); bucket != nil {
			cursor := bucket.Cursor()
			for key, value := cursor.First(); key != nil && yield(value); {
				key, value = cursor.Next()
			}
		}
	}
}
