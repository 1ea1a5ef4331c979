package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

// table holds entries that expire. On disk they are in order of expiry, so a commit writes a few
// pages at the end. Under their own keys, which are hashes, each entry would cost it a page.
// The bucket's sequence counts the entries.
type table struct {
	bucket []byte

	mu    sync.Mutex
	added uint64
	// places says where to look. A transaction that is undone leaves a place with nothing in it.
	places map[shortKey]place
}

var operationsBucket, noncesBucket = []byte("operations-by-expiry"), []byte("nonces-by-expiry")

// A place is an entry's expiry and a serial number. On disk its key follows.
type place [2 * numberSize]byte

type shortKey [16]byte

// shorten keeps the end of a key, where a record has its kind.
func shorten(key []byte) shortKey { return shortKey(key[len(key)-len(shortKey{}):]) }

func loadTable(tx *bolt.Tx, bucket []byte) *table {
	t := &table{bucket: bucket, places: make(map[shortKey]place, tx.Bucket(bucket).Sequence())}
	cursor := tx.Bucket(bucket).Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		t.places[shorten(key)] = place(key)
	}
	return t
}

func (t *table) get(tx *bolt.Tx, key []byte) []byte {
	t.mu.Lock()
	at, known := t.places[shorten(key)]
	t.mu.Unlock()
	if !known {
		return nil
	}
	return tx.Bucket(t.bucket).Get(append(at[:], key...))
}

// add stores an entry under a key that has none.
func (t *table) add(tx *bolt.Tx, key, value []byte, expiry time.Time) error {
	t.mu.Lock()
	t.added++
	at := append(number(uint64(expiry.UnixNano())), number(t.added)...)
	t.places[shorten(key)] = place(at)
	t.mu.Unlock()
	bucket := tx.Bucket(t.bucket)
	bucket.FillPercent = 0.9 // keys arrive nearly in order
	return errors.Join(bucket.Put(append(at, key...), value), bucket.SetSequence(bucket.Sequence()+1))
}

// prune removes entries that have expired, and the oldest of those beyond keep. It takes more at a
// time than one commit can add, but not so many that a sender would notice.
func (t *table) prune(tx *bolt.Tx, now time.Time, keep uint64) (wrote bool, err error) {
	bucket := tx.Bucket(t.bucket)
	var due [][]byte
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && len(due) < 4*maxGroup; key, _ = cursor.Next() {
		if int64(binary.BigEndian.Uint64(key)) >= now.UnixNano() && bucket.Sequence()-uint64(len(due)) <= keep {
			break
		}
		due = append(due, bytes.Clone(key))
	}
	if len(due) == 0 {
		return false, nil
	}
	for _, key := range due {
		if err := bucket.Delete(key); err != nil {
			return false, err
		}
	}
	tx.OnCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, key := range due {
			if t.places[shorten(key)] == place(key) { // and not added again since
				delete(t.places, shorten(key))
			}
		}
	})
	return true, bucket.SetSequence(bucket.Sequence() - uint64(len(due)))
}

// mergeTable migrates a table of format 1, which had its values in a second bucket, under their keys.
func mergeTable(tx *bolt.Tx, byKey, byExpiry []byte) error {
	var keys [][]byte
	_ = tx.Bucket(byExpiry).ForEach(func(key, _ []byte) error { // it fails only with this function
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	if err := tx.DeleteBucket(byExpiry); err != nil {
		return err
	}
	merged, err := tx.CreateBucket(byExpiry)
	for _, key := range keys {
		if expiry, own := key[:numberSize], key[numberSize:]; err == nil {
			err = merged.Put(slices.Concat(expiry, number(0), own), bytes.Clone(tx.Bucket(byKey).Get(own)))
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(merged.SetSequence(uint64(len(keys))), tx.DeleteBucket(byKey))
}

const numberSize = 8

// number encodes n so that keys sort as numbers do.
func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// hashKey makes a key of fixed size from texts that a peer chose.
func hashKey(parts ...string) []byte {
	text := make([]byte, 0, 512)
	for _, part := range parts {
		text = append(binary.BigEndian.AppendUint64(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return sum[:]
}
