// Package store holds the local endpoint's state: what it accepted, which nonces are spent, and the
// messages that wait for their recipients. A call that writes returns once the data is on disk.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	// ErrLocked means that another process has the store open.
	ErrLocked = errors.New("the store is in use")
	// ErrDamaged means that the file is cut short, overwritten, or no store at all.
	ErrDamaged = errors.New("the store is damaged")
	// ErrPanic means that a transaction was undone because of a bug.
	ErrPanic = errors.New("panic in a transaction")
	// ErrClosed means that [Store.Close] was called.
	ErrClosed = errors.New("the store is closed")
)

// The defaults of [Options].
const (
	DefaultMailboxMessages = 100_000
	DefaultMailboxBytes    = 256 << 20
	DefaultOperations      = 500_000
	DefaultFileBytes       = min(4<<30, math.MaxInt)
)

// Retention is how long an accepted operation is remembered, unless newer ones evict it.
const Retention = 7 * 24 * time.Hour

// Options bound a store. What is zero takes its default.
type Options struct {
	MailboxMessages, MailboxBytes int // of each mailbox
	Operations                    int // the most that are remembered
	FileBytes                     int
	Now                           func() time.Time
}

// Store is safe for concurrent use.
type Store struct {
	db      *bolt.DB
	options Options

	operations, nonces *table

	writes  chan *write
	cleanup chan struct{} // tells the writer that messages were consumed
	closing chan struct{}
	closed  chan struct{}

	mu        sync.Mutex
	mailboxes map[string]*Mailbox
	consumed  []Message // not yet removed from the file
}

// Open opens the store at path, or makes it. It fails at once if another process holds it.
func Open(path string, o Options) (*Store, error) {
	o.MailboxMessages = cmp.Or(o.MailboxMessages, DefaultMailboxMessages)
	o.MailboxBytes = cmp.Or(o.MailboxBytes, DefaultMailboxBytes)
	o.Operations = cmp.Or(o.Operations, DefaultOperations)
	o.FileBytes = cmp.Or(o.FileBytes, DefaultFileBytes)
	if o.Now == nil {
		o.Now = time.Now
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	db, err := openFile(path, o.FileBytes)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, options: o, mailboxes: map[string]*Mailbox{},
		writes: make(chan *write), cleanup: make(chan struct{}, 1),
		closing: make(chan struct{}), closed: make(chan struct{}),
	}
	err = s.view(func(tx *bolt.Tx) error {
		s.operations, s.nonces = loadTable(tx, operationsBucket), loadTable(tx, noncesBucket)
		return nil
	})
	if err != nil {
		db.Close()
		return nil, err
	}
	go s.writeLoop()
	return s, nil
}

func openFile(path string, maxSize int) (db *bolt.DB, err error) {
	before, _ := os.Stat(path)
	var file *os.File
	options := &bolt.Options{
		Timeout: 500 * time.Millisecond, FreelistType: bolt.FreelistMapType, MaxSize: maxSize, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	}
	err = recoverPanic(func() (err error) {
		if db, err = bolt.Open(path, 0o600, options); err != nil {
			return err
		}
		return prepare(db, file)
	})
	switch {
	case err == nil:
		return db, nil
	case db != nil:
		db.Close()
	case file != nil:
		file.Close() // bbolt leaves it open when it panics
	}
	_, systemPath := errors.AsType[*os.PathError](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	case file != nil && (before == nil || before.Size() == 0):
		// What a full disk leaves of a new store would be refused as damaged on the next start.
		_ = os.Remove(path)
	case db == nil && !systemPath && !errors.Is(err, ErrDamaged):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil, err
}

var (
	formatBucket = []byte("format")
	versionKey   = []byte("version")
)

// formats[n] describes format version n+1: its buckets, and what else it takes to get there from
// the version before. An empty file has version 0. testdata holds a store of each version.
var formats = []struct {
	buckets [][]byte
	migrate func(*bolt.Tx) error
}{
	{buckets: [][]byte{formatBucket, operationsBucket, noncesBucket, mailBucket, usageBucket, operationsV1, noncesV1}},
	{
		buckets: [][]byte{formatBucket, operationsBucket, noncesBucket, mailBucket, usageBucket, profilesBucket},
		migrate: func(tx *bolt.Tx) error {
			return errors.Join(mergeTable(tx, operationsV1, operationsBucket), mergeTable(tx, noncesV1, noncesBucket))
		},
	},
	{
		buckets: [][]byte{
			formatBucket, operationsBucket, noncesBucket, mailBucket, usageBucket, profilesBucket, tailBucket, tailUsersBucket,
		},
	},
}

var operationsV1, noncesV1 = []byte("operations"), []byte("nonces")

// prepare checks a store, and brings it to the newest version in one transaction.
func prepare(db *bolt.DB, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	version := 0
	err = db.View(func(tx *bolt.Tx) (err error) {
		if info.Size() < tx.Size() {
			return fmt.Errorf("%w: it is cut short", ErrDamaged)
		}
		if first, _ := tx.Cursor().First(); first != nil {
			version, err = check(tx)
		}
		return err
	})
	if err != nil || version == len(formats) {
		return err
	}
	return db.Update(func(tx *bolt.Tx) error {
		for _, format := range formats[version:] {
			for _, name := range format.buckets {
				if _, err := tx.CreateBucketIfNotExists(name); err != nil {
					return err
				}
			}
			if format.migrate != nil {
				if err := format.migrate(tx); err != nil {
					return err
				}
			}
		}
		return tx.Bucket(formatBucket).Put(versionKey, []byte(strconv.Itoa(len(formats))))
	})
}

func check(tx *bolt.Tx) (version int, err error) {
	if format := tx.Bucket(formatBucket); format != nil {
		version, _ = strconv.Atoi(string(format.Get(versionKey)))
	}
	switch {
	case version > len(formats):
		return 0, fmt.Errorf("the store has format version %d, and this anpctl reads up to %d: use a newer anpctl",
			version, len(formats))
	case version < 1:
		return 0, fmt.Errorf("%w: it states no format version", ErrDamaged)
	}
	for _, name := range formats[version-1].buckets {
		bucket := tx.Bucket(name)
		if bucket == nil {
			return 0, fmt.Errorf("%w: it lacks its %s", ErrDamaged, name)
		}
		bucket.Stats() // visits every page, so that a bad one shows now and not during a request
	}
	return version, nil
}

// recoverPanic turns a panic into an error. A memory fault, or a panic that bbolt raises, is how a
// bad page shows. Any other is a bug, and says nothing about the file.
func recoverPanic(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		origin := panicOrigin()
		_, fault := value.(interface{ Addr() uintptr })
		nilPointer := strings.Contains(fmt.Sprint(value), "nil pointer") // such as a bucket that was never made
		if !nilPointer && (fault || strings.HasPrefix(origin.Function, "go.etcd.io/bbolt")) {
			err = fmt.Errorf("%w: a page of it cannot be read", ErrDamaged)
		} else {
			err = fmt.Errorf("%w: %v (%s:%d)", ErrPanic, value, filepath.Base(origin.File), origin.Line)
		}
	}()
	return work()
}

// panicOrigin returns where the panic began that its caller, a deferred function, has recovered.
func panicOrigin() runtime.Frame {
	var stack [16]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return frame
		}
	}
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	return recoverPanic(func() error { return s.db.View(read) })
}

// Close removes what was consumed and releases the file. Call it once.
func (s *Store) Close() error {
	close(s.closing)
	<-s.closed
	return s.db.Close()
}
