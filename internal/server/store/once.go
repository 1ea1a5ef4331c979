package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Nonce is what makes one signature usable once.
type Nonce struct {
	KeyID, Value string
	Until        time.Time // when the signature lapses, and the nonce can be forgotten
}

func (n Nonce) key() []byte { return hashKey(n.KeyID, n.Value) }

// Send is an authentic direct.send.
type Send struct {
	Sender, Recipient      string
	OperationID, MessageID string
	// Content is equal for two requests that mean the same.
	Content [sha256.Size]byte
	Nonce   Nonce
}

// The keys differ in their last byte only when the two ids are equal, as they usually are, so
// that both records land on one page.
func (s *Send) operationKey() []byte {
	return append(hashKey(s.Sender, s.Recipient, s.OperationID), 'o')
}
func (s *Send) messageKey() []byte { return append(hashKey(s.Sender, s.Recipient, s.MessageID), 'm') }

// Status says how a [Send] stands to those before it.
type Status int

// Only New puts a message in a mailbox.
const (
	New               Status = iota
	Retry                    // its operation was accepted before
	Duplicate                // its message was accepted before, under another operation
	OperationConflict        // its operation id was used for other content
	MessageConflict          // its message id was used for other content
	Replayed                 // its nonce is spent
	MailboxFull
)

// Outcome is the store's answer to a [Send].
type Outcome struct {
	Status     Status
	AcceptedAt time.Time // of the first acceptance, for New, Retry and Duplicate
}

// Recall says what is known of a send, and changes nothing.
func (s *Store) Recall(send Send) (outcome Outcome, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		outcome = recall(tx, &send)
		return nil
	})
	return outcome, err
}

func recall(tx *bolt.Tx, send *Send) Outcome {
	if record := operations.get(tx, send.operationKey()); record != nil {
		return compare(record, send, Retry, OperationConflict)
	}
	if nonces.get(tx, send.Nonce.key()) != nil {
		return Outcome{Status: Replayed}
	}
	if record := operations.get(tx, send.messageKey()); record != nil {
		return compare(record, send, Duplicate, MessageConflict)
	}
	return Outcome{Status: New}
}

// A record is the time of acceptance in Unix milliseconds, and then the content's hash.
func newRecord(send *Send, at time.Time) []byte {
	return append(number(uint64(at.UnixMilli())), send.Content[:]...)
}

func compare(record []byte, send *Send, same, different Status) Outcome {
	if !bytes.Equal(record[numberSize:], send.Content[:]) {
		return Outcome{Status: different}
	}
	return Outcome{same, time.UnixMilli(int64(binary.BigEndian.Uint64(record)))}
}

// Accept records a send and puts push in its recipient's mailbox, both or neither. Of any number
// of simultaneous duplicates, one is New.
func (s *Store) Accept(send Send, push []byte) (outcome Outcome, err error) {
	mailbox := s.Mailbox(send.Recipient)
	err = s.update(func(tx *bolt.Tx) (bool, error) {
		now := time.UnixMilli(s.options.Now().UnixMilli())
		expiry := now.Add(Retention)
		switch outcome = recall(tx, &send); outcome.Status {
		case Retry:
			return spend(tx, send.Nonce) // it may have been signed afresh
		case New:
			if !mailbox.fits(tx, push) {
				outcome.Status = MailboxFull
				return false, nil
			}
			outcome.AcceptedAt = now
			if err := errors.Join(mailbox.put(tx, push), operations.add(tx, send.messageKey(), newRecord(&send, now), expiry)); err != nil {
				return false, err
			}
		case Duplicate:
		default:
			return false, nil
		}
		_, err := spend(tx, send.Nonce)
		return true, errors.Join(err, operations.add(tx, send.operationKey(), newRecord(&send, outcome.AcceptedAt), expiry))
	})
	if err != nil {
		// A retry is owed its first result even when nothing can be written.
		if known, recallErr := s.Recall(send); recallErr == nil && known.Status == Retry {
			return known, nil
		}
	}
	return outcome, err
}

// Spend uses a nonce up, and reports whether it was still unused.
func (s *Store) Spend(nonce Nonce) (fresh bool, err error) {
	err = s.update(func(tx *bolt.Tx) (wrote bool, err error) {
		fresh, err = spend(tx, nonce)
		return fresh, err
	})
	return fresh && err == nil, err
}

func spend(tx *bolt.Tx, nonce Nonce) (fresh bool, err error) {
	key := nonce.key()
	if nonces.get(tx, key) != nil {
		return false, nil
	}
	return true, nonces.add(tx, key, []byte{1}, nonce.Until)
}

// forgetOld keeps the tables from growing. A nonce is never dropped early: that would allow a replay.
func (s *Store) forgetOld(tx *bolt.Tx) (bool, error) {
	const recordsPerSend = 2
	now := s.options.Now()
	operationsWent, operationsErr := operations.prune(tx, now, recordsPerSend*uint64(s.options.Operations))
	noncesWent, noncesErr := nonces.prune(tx, now, math.MaxUint64)
	return operationsWent || noncesWent, errors.Join(operationsErr, noncesErr)
}
