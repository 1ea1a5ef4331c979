package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
)

var (
	mailBucket  = []byte("mail")  // the mailbox's key and a sequence number, to a push
	usageBucket = []byte("usage") // the mailbox's key, to its count of messages and of bytes
)

// Mailbox holds one recipient's messages, oldest first. Each is claimed by one listener at a time,
// so a listener that stalls holds up what it has claimed and nothing else.
type Mailbox struct {
	store *Store
	key   []byte

	mu       sync.Mutex
	next     uint64   // the messages before this one have been claimed
	released []uint64 // except these, in order
	changed  chan struct{}
	watches  []*Watch
}

// Message is a push in a mailbox.
type Message struct {
	Push []byte

	mailbox  *Mailbox
	sequence uint64
}

// Mailbox returns a recipient's mailbox.
func (s *Store) Mailbox(did string) *Mailbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.mailboxes[did]
	if m == nil {
		m = &Mailbox{store: s, key: hashKey(did), changed: make(chan struct{})}
		s.mailboxes[did] = m
	}
	return m
}

func (m *Mailbox) messageKey(sequence uint64) []byte { return slices.Concat(m.key, number(sequence)) }

func (m *Mailbox) usage(tx *bolt.Tx) (messages, size int) {
	value := tx.Bucket(usageBucket).Get(m.key)
	if value == nil {
		return 0, 0
	}
	return int(binary.BigEndian.Uint64(value)), int(binary.BigEndian.Uint64(value[numberSize:]))
}

func (m *Mailbox) addUsage(tx *bolt.Tx, moreMessages, moreBytes int) error {
	messages, size := m.usage(tx)
	usage := append(number(uint64(messages+moreMessages)), number(uint64(size+moreBytes))...)
	return tx.Bucket(usageBucket).Put(m.key, usage)
}

func (m *Mailbox) fits(tx *bolt.Tx, more, factor int) bool {
	messages, size := m.usage(tx)
	return messages/factor < m.store.options.MailboxMessages && (size+more)/factor <= m.store.options.MailboxBytes
}

// put adds the push that is head and tail, in its stored form.
func (m *Mailbox) put(tx *bolt.Tx, stored, head, tail []byte) error {
	mail := tx.Bucket(mailBucket)
	mail.FillPercent = 0.9 // a mailbox grows only at its end
	sequence, err := mail.NextSequence()
	if err != nil {
		return err
	}
	tx.OnCommit(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, w := range m.watches {
			w.offer(Message{slices.Concat(head, tail), m, sequence})
		}
		m.wake()
	})
	return errors.Join(putPush(mail, m.messageKey(sequence), stored), m.addUsage(tx, 1, len(head)+len(tail)))
}

func (m *Mailbox) wake() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// first returns the oldest stored message from a sequence number on. Without one, its Push is nil.
func (m *Mailbox) first(from uint64) (message Message, err error) {
	err = m.store.view(func(tx *bolt.Tx) error {
		mail := tx.Bucket(mailBucket)
		if key, _ := mail.Cursor().Seek(m.messageKey(from)); bytes.HasPrefix(key, m.key) {
			head, tail, _ := splitPush(tx, getPush(mail, key))
			message = Message{slices.Concat(head, tail), m, binary.BigEndian.Uint64(key[len(m.key):])}
		}
		return nil
	})
	return message, err
}

// maxClaimBytes bounds what one listener holds at a time, unless that is a single message.
const maxClaimBytes = 1 << 20

// Claim waits for the oldest messages that nobody holds, and takes up to limit of those that are
// there. The caller must consume or release each.
func (m *Mailbox) Claim(ctx context.Context, limit int) ([]Message, error) {
	_, messages, err := Mailboxes{m}.Claim(ctx, limit)
	return messages, err
}

func (m *Mailbox) tryClaim(limit int) (messages []Message, changed <-chan struct{}, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for size := 0; len(messages) < limit && size < maxClaimBytes; {
		from := m.next
		if len(m.released) > 0 {
			from = m.released[0]
		}
		message, err := m.first(from)
		if err != nil || message.Push == nil {
			return messages, m.changed, err
		}
		if len(m.released) > 0 {
			m.released = m.released[1:]
		} else {
			m.next = message.sequence + 1
		}
		messages, size = append(messages, message), size+len(message.Push)
	}
	return messages, m.changed, nil
}

// Release gives claimed messages back, for the next listener.
func (m *Mailbox) Release(messages ...Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range messages {
		m.released = append(m.released, message.sequence)
	}
	slices.Sort(m.released)
	m.wake()
}

// Consume takes a claimed message out of its mailbox. It leaves the file with the next commit,
// which starts soon but is not waited for: a listener is not held to the speed of the disk.
func (message Message) Consume() {
	s := message.mailbox.store
	message.Push = nil
	s.mu.Lock()
	s.consumed = append(s.consumed, message)
	s.mu.Unlock()
	select {
	case s.cleanup <- struct{}{}:
	default:
	}
}

func (s *Store) removeConsumed(tx *bolt.Tx) (bool, error) {
	s.mu.Lock()
	consumed := s.consumed
	s.mu.Unlock()
	mail := tx.Bucket(mailBucket)
	for _, message := range consumed {
		key := message.mailbox.messageKey(message.sequence)
		head, tail, tailID := splitPush(tx, getPush(mail, key))
		err := message.mailbox.addUsage(tx, -1, -len(head)-len(tail))
		if err := errors.Join(err, deletePush(mail, key), releaseTail(tx, tailID)); err != nil {
			return false, err
		}
	}
	tx.OnCommit(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.consumed = s.consumed[len(consumed):]
	})
	return len(consumed) > 0, nil
}

// bbolt writes a value again whenever a neighbour changes, so a large push gets a bucket to itself.
const largePush = 16 << 10

var pushKey = []byte("push")

func putPush(mail *bolt.Bucket, key, push []byte) error {
	if len(push) < largePush {
		return mail.Put(key, push)
	}
	own, err := mail.CreateBucket(key)
	if err != nil {
		return err
	}
	return own.Put(pushKey, push)
}

func getPush(mail *bolt.Bucket, key []byte) []byte {
	if own := mail.Bucket(key); own != nil {
		return own.Get(pushKey)
	}
	return mail.Get(key)
}

func deletePush(mail *bolt.Bucket, key []byte) error {
	if mail.Bucket(key) != nil {
		return mail.DeleteBucket(key)
	}
	return mail.Delete(key)
}
