package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Nonce is what makes one signature usable once.
type Nonce struct {
	KeyID, Value string
	Until        time.Time // when the signature expires, and the nonce can be forgotten
}

func (n Nonce) key() []byte { return hashKey(n.KeyID, n.Value) }

// Operation is an authentic call that changes state. Its ids belong to one method, sender and target.
type Operation struct {
	Method, Sender, Target string
	ID, MessageID          string // an id that is "" is neither recorded nor looked up
	// Content is equal for two requests that mean the same.
	Content [sha256.Size]byte
	Nonce   Nonce
}

// The kinds of record. A key ends in its kind, so that both records land on one page when the two
// ids are equal, as they usually are.
const operationRecord, messageRecord = 'o', 'm'

func (o *Operation) key(id string, kind byte) []byte {
	// Format 1 had this method alone, and its hashes cannot be extended by a migration.
	if o.Method == "direct.send" {
		return append(hashKey(o.Sender, o.Target, id), kind)
	}
	return append(hashKey(o.Sender, o.Target, id, o.Method), kind)
}

// Status says how an [Operation] relates to earlier ones.
type Status int

// Only a New operation is carried out.
const (
	New               Status = iota
	Retry                    // its operation was accepted before
	Duplicate                // its message was accepted before, under another operation
	OperationConflict        // its operation id was used for other content
	MessageConflict          // its message id was used for other content
	Replayed                 // its nonce is spent
)

// Outcome is the store's answer to an [Operation]. For New, Retry and Duplicate it has the first time and result.
type Outcome struct {
	Status     Status
	AcceptedAt time.Time
	Result     []byte
}

// Recall says what is known of an operation, and changes nothing.
func (s *Store) Recall(o Operation) (outcome Outcome, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		outcome = s.recall(tx, &o)
		return nil
	})
	return outcome, err
}

func (s *Store) recall(tx *bolt.Tx, o *Operation) Outcome {
	if record := s.operations.get(tx, o.key(o.ID, operationRecord)); record != nil && o.ID != "" {
		return o.compare(record, Retry, OperationConflict)
	}
	if s.nonces.get(tx, o.Nonce.key()) != nil {
		return Outcome{Status: Replayed}
	}
	if record := s.operations.get(tx, o.key(o.MessageID, messageRecord)); record != nil && o.MessageID != "" {
		return o.compare(record, Duplicate, MessageConflict)
	}
	return Outcome{Status: New}
}

// record stores the time of acceptance in Unix milliseconds, the content's hash and the result.
func (s *Store) record(tx *bolt.Tx, o *Operation, id string, kind byte, first Outcome, expiry time.Time) error {
	if id == "" {
		return nil
	}
	value := slices.Concat(number(uint64(first.AcceptedAt.UnixMilli())), o.Content[:], first.Result)
	return s.operations.add(tx, o.key(id, kind), value, expiry)
}

func (o *Operation) compare(record []byte, same, different Status) Outcome {
	result, equal := bytes.CutPrefix(record[numberSize:], o.Content[:])
	if !equal {
		return Outcome{Status: different}
	}
	return Outcome{same, time.UnixMilli(int64(binary.BigEndian.Uint64(record))), bytes.Clone(result)}
}

// Once calls do unless the operation is known. Its writes, its result and the operation's nonce are
// stored together, or not at all if it returns an error. Of simultaneous duplicates, one is New.
// A transaction that fails may be run again, so do must have no effect outside tx.
func (s *Store) Once(o Operation, do func(tx *Tx) (result []byte, err error)) (outcome Outcome, err error) {
	var refusal error
	err = s.update(func(tx *bolt.Tx) (bool, error) {
		now := time.UnixMilli(s.options.Now().UnixMilli())
		expiry := now.Add(Retention)
		switch outcome, refusal = s.recall(tx, &o), nil; outcome.Status {
		case Retry:
			return s.spend(tx, o.Nonce) // it may have been signed again
		case New:
			own := &Tx{store: s, tx: tx}
			outcome.AcceptedAt = now
			if outcome.Result, refusal = do(own); refusal != nil && !own.wrote {
				return false, nil // nothing to undo, so the others in this transaction need not run again
			}
			if err := cmp.Or(refusal, s.record(tx, &o, o.MessageID, messageRecord, outcome, expiry)); err != nil {
				return false, err
			}
		case Duplicate:
		default:
			return false, nil
		}
		_, err := s.spend(tx, o.Nonce)
		return true, errors.Join(err, s.record(tx, &o, o.ID, operationRecord, outcome, expiry))
	})
	if err != nil {
		// A retry gets its first result even when nothing can be written.
		if known, recallErr := s.Recall(o); recallErr == nil && known.Status == Retry {
			return known, nil
		}
	}
	return outcome, cmp.Or(err, refusal)
}

// Spend uses a nonce up, and reports whether it was still unused.
func (s *Store) Spend(nonce Nonce) (fresh bool, err error) {
	err = s.update(func(tx *bolt.Tx) (wrote bool, err error) {
		fresh, err = s.spend(tx, nonce)
		return fresh, err
	})
	return fresh && err == nil, err
}

func (s *Store) spend(tx *bolt.Tx, nonce Nonce) (fresh bool, err error) {
	key := nonce.key()
	if nonce.KeyID == "" || s.nonces.get(tx, key) != nil {
		return false, nil
	}
	return true, s.nonces.add(tx, key, []byte{1}, nonce.Until)
}

// removeExpired keeps the tables from growing. A nonce is never dropped early: that would allow a replay.
func (s *Store) removeExpired(tx *bolt.Tx) (bool, error) {
	const recordsPerOperation = 2
	now := s.options.Now()
	prunedOperations, operationsErr := s.operations.prune(tx, now, recordsPerOperation*uint64(s.options.Operations))
	prunedNonces, noncesErr := s.nonces.prune(tx, now, math.MaxUint64)
	return prunedOperations || prunedNonces, errors.Join(operationsErr, noncesErr)
}
