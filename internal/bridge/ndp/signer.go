package ndp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

const (
	keyFile      = "key.pem"
	stateFile    = "announce.json"
	stateVersion = 1
	maxFileBytes = 64 << 10
)

// Signer signs Announces with the key in a folder, and keeps their graph_seq rising.
type Signer struct {
	folder string
	key    *keys.PrivateKey
	mu     sync.Mutex
}

type state struct {
	Version  int    `json:"version"`
	Sequence uint64 `json:"graph_seq"`
}

// OpenSigner reads the folder's key, which is made on first use.
func OpenSigner(folder string) (*Signer, error) {
	path := filepath.Join(folder, keyFile)
	text, err := wire.ReadTextFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil || errors.Is(err, fs.ErrExist) { // another process was first
			text, err = wire.ReadTextFile(path, maxFileBytes)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the bridge's key: %w", err)
	}
	found, err := keys.ParsePrivateKeys(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(found) != 1 || found[0].Public().Type() != keys.Ed25519 {
		return nil, fmt.Errorf("%s must hold one Ed25519 key", path)
	}
	return &Signer{folder: folder, key: found[0]}, nil
}

func createKey(path string) error {
	key, err := keys.GenerateKey(keys.Ed25519)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Create(path, key.PEM(), 0o600)
}

// PublicKey returns the key that verifies the Announces, as NPS writes it.
func (s *Signer) PublicKey() string { return encode(s.key.Public().Bytes()) }

// Sign returns a signed AnnounceFrame whose graph_seq is above every one before it.
func (s *Signer) Sign(a Announce, now time.Time) ([]byte, error) {
	sequence, err := s.next(now)
	if err != nil {
		return nil, fmt.Errorf("cannot record the Announce's graph_seq: %w", err)
	}
	frame, err := a.frame(sequence, now)
	if err != nil {
		return nil, err
	}
	return Sign(frame, s.key)
}

// next counts in microseconds, which keeps two processes apart and works without the file.
// The file covers a clock that is set back. The number stays below 2^53 until the year 2255.
func (s *Signer) next(now time.Time) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(s.folder, stateFile)
	var last state
	text, err := wire.ReadTextFile(path, maxFileBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return 0, err
	case json.Unmarshal(text, &last) != nil:
		return 0, fmt.Errorf("%s is damaged; check the clock, and remove the file", path)
	case last.Version > stateVersion:
		return 0, fmt.Errorf("%s has format version %d, which needs a newer anpctl", path, last.Version)
	}
	current := state{stateVersion, max(last.Sequence+1, uint64(max(now.UnixMicro(), 0)))}
	if text, err = json.Marshal(current); err != nil {
		return 0, err
	}
	return current.Sequence, atomicfile.Replace(path, append(text, '\n'), 0o600)
}
