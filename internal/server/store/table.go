package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
)

// table is a bucket whose entries expire, with an index in order of expiry. The first bucket's
// sequence counts the entries.
type table struct{ entries, byExpiry []byte }

var (
	operations = table{[]byte("operations"), []byte("operations-by-expiry")}
	nonces     = table{[]byte("nonces"), []byte("nonces-by-expiry")}
)

func (t table) get(tx *bolt.Tx, key []byte) []byte { return tx.Bucket(t.entries).Get(key) }

// add stores an entry under a key that has none.
func (t table) add(tx *bolt.Tx, key, value []byte, expiry time.Time) error {
	entries, index := tx.Bucket(t.entries), tx.Bucket(t.byExpiry)
	index.FillPercent = 0.9 // keys arrive nearly in order
	return errors.Join(
		entries.Put(key, value),
		index.Put(append(number(uint64(expiry.UnixNano())), key...), nil),
		entries.SetSequence(entries.Sequence()+1),
	)
}

// prune removes entries that have expired, and the oldest of those beyond keep. It takes more at a
// time than one commit can add, but not so many that a sender would notice.
func (t table) prune(tx *bolt.Tx, now time.Time, keep uint64) (wrote bool, err error) {
	entries, index := tx.Bucket(t.entries), tx.Bucket(t.byExpiry)
	var due [][]byte
	cursor := index.Cursor()
	for key, _ := cursor.First(); key != nil && len(due) < 4*maxGroup; key, _ = cursor.Next() {
		if int64(binary.BigEndian.Uint64(key)) >= now.UnixNano() && entries.Sequence()-uint64(len(due)) <= keep {
			break
		}
		due = append(due, key)
	}
	if len(due) == 0 {
		return false, nil
	}
	for _, key := range due {
		if err := errors.Join(entries.Delete(key[numberSize:]), index.Delete(key)); err != nil {
			return false, err
		}
	}
	return true, entries.SetSequence(entries.Sequence() - uint64(len(due)))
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
