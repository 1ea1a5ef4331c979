package e2ee

import (
	"bytes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"math"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	keySize       = 32
	sessionIDSize = 16

	// MaxSkip is how many messages of one chain may be missing before the next that arrives (P5 §11.3).
	MaxSkip = 1000
	// maxSkipped bounds the keys that a session keeps for missing messages. One message can skip in two chains.
	maxSkipped = 2 * MaxSkip
)

// KeySource makes the fresh keys of a session. Only tests have another than [NewKey].
type KeySource func() *ecdh.PrivateKey

// NewKey returns a random X25519 key.
func NewKey() *ecdh.PrivateKey {
	key, _ := ecdh.X25519().GenerateKey(rand.Reader) // it never fails
	return key
}

// Session is one party's state of the double ratchet (P5 §10.2). Its JSON is stored.
type Session struct {
	ID      string `json:"id"`
	Profile string `json:"profile"`
	Self    string `json:"self"`
	Peer    string `json:"peer"`
	// SelfKey and PeerKey are the public static keys. The session ends when either leaves its document.
	SelfKey []byte `json:"self_key"`
	PeerKey []byte `json:"peer_key"`

	Initiator bool `json:"initiator"`
	// Confirmed means that a message other than the init has been opened.
	Confirmed bool `json:"confirmed"`

	Root         []byte `json:"root"`
	SendChain    []byte `json:"send_chain"`
	ReceiveChain []byte `json:"receive_chain"`
	Ratchet      []byte `json:"ratchet"` // private
	PeerRatchet  []byte `json:"peer_ratchet"`
	Sent         uint32 `json:"sent"`
	Received     uint32 `json:"received"`
	Previous     uint32 `json:"previous"`

	Skipped []SkippedKey `json:"skipped"` // oldest first
}

// SkippedKey opens a message that a later one has overtaken.
type SkippedKey struct {
	Ratchet []byte     `json:"ratchet"`
	Number  uint32     `json:"n"`
	Key     messageKey `json:"key"`
}

// Pending reports whether the session waits for the peer's first reply, and cannot send until then.
func (s *Session) Pending() bool { return s.Initiator && !s.Confirmed }

// Seal encrypts the next message. The session must be saved before that message leaves.
func (s *Session) Seal(messageID string, plaintext []byte) (*Message, error) {
	own, err := ecdh.X25519().NewPrivateKey(s.Ratchet)
	if err != nil || s.Pending() || s.Sent == math.MaxUint32 {
		return nil, fail(CodeReset, "the session %s cannot send", s.ID)
	}
	m := &Message{
		Meta: Meta{s.Profile, messageID, s.Self, s.Peer}, SessionID: s.ID, Suite: Suite,
		Header: Header{own.PublicKey().Bytes(), s.Previous, s.Sent},
	}
	s.sealNext(m, plaintext)
	return m, nil
}

func (s *Session) sealNext(m *Message, plaintext []byte) {
	var key messageKey
	s.SendChain, key = chainStep(s.SendChain)
	s.Sent++
	m.Ciphertext = key.aead().Seal(nil, key.nonce(), plaintext, m.associatedData())
}

// Open decrypts a message that is not an init. A failure, which is an [*Error], leaves the session as it
// was, except that a skipped key is spent by any attempt (P5 §10.2.3.2).
func (s *Session) Open(m *Message, newKey KeySource) ([]byte, error) {
	if err := s.checkBinding(m); err != nil {
		return nil, err
	}
	if s.Pending() && (m.Header.Previous != 0 || m.Header.Number != 0) {
		return nil, early(CodeBadInit, "it has overtaken the first reply of the session %s", s.ID)
	}
	return s.open(m, newKey)
}

func (s *Session) checkBinding(m *Message) error {
	switch {
	case m.Sender != s.Peer || m.Recipient != s.Self || m.Profile != s.Profile:
		return fail(CodeBinding, "the session %s belongs to another sender, recipient or profile", s.ID)
	case m.Suite != "" && m.Suite != Suite:
		return fail(CodeBinding, "its suite %s is not the session's", quote(m.Suite))
	}
	return nil
}

func (s *Session) open(m *Message, newKey KeySource) ([]byte, error) {
	h := m.Header
	isSkipped := func(k SkippedKey) bool { return k.Number == h.Number && bytes.Equal(k.Ratchet, h.Key) }
	if i := slices.IndexFunc(s.Skipped, isSkipped); i >= 0 {
		key := s.Skipped[i].Key
		s.Skipped = slices.Delete(slices.Clone(s.Skipped), i, i+1)
		return key.open(m)
	}
	next := *s
	next.Skipped = slices.Clip(s.Skipped)
	if !bytes.Equal(h.Key, s.PeerRatchet) {
		if err := next.skipTo(h.Previous); err != nil {
			return nil, err
		}
		if err := next.turn(h.Key, newKey); err != nil {
			return nil, err
		}
	}
	if h.Number < next.Received {
		return nil, fail(CodeDecrypt, "the key of message %d of its chain is spent: it is a repeat, or came too late", h.Number)
	}
	if err := next.skipTo(h.Number); err != nil {
		return nil, err
	}
	plaintext, err := next.openNext(m)
	if err != nil {
		return nil, err
	}
	next.Confirmed, next.Skipped = true, next.Skipped[max(len(next.Skipped)-maxSkipped, 0):]
	*s = next
	return plaintext, nil
}

func (s *Session) openNext(m *Message) ([]byte, error) {
	var key messageKey
	s.ReceiveChain, key = chainStep(s.ReceiveChain)
	s.Received++
	return key.open(m)
}

// skipTo keeps the keys of the receiving chain's messages before a number.
func (s *Session) skipTo(number uint32) error {
	if len(s.ReceiveChain) == 0 || number <= s.Received {
		return nil
	}
	if gap := number - s.Received; gap > MaxSkip {
		return early(CodeGap, "it follows a gap of %d messages in the session %s, and at most %d may be missing",
			gap, s.ID, MaxSkip)
	}
	for ; s.Received < number; s.Received++ {
		var key messageKey
		s.ReceiveChain, key = chainStep(s.ReceiveChain)
		s.Skipped = append(s.Skipped, SkippedKey{s.PeerRatchet, s.Received, key})
	}
	return nil
}

// turn starts a receiving chain for the peer's new ratchet key, and a sending chain for a new one of ours.
func (s *Session) turn(peer []byte, newKey KeySource) (err error) {
	s.PeerRatchet, s.Previous, s.Sent, s.Received = peer, s.Sent, 0, 0
	if s.ReceiveChain, err = s.rootStep(); err != nil {
		return err
	}
	s.Ratchet = newKey().Bytes()
	s.SendChain, err = s.rootStep()
	return err
}

// rootStep advances the root key by the two ratchet keys, and returns a new chain key.
func (s *Session) rootStep() ([]byte, error) {
	own, err := ecdh.X25519().NewPrivateKey(s.Ratchet)
	if err != nil {
		return nil, fail(CodeReset, "the stored session %s is damaged", s.ID)
	}
	var secret []byte
	peer, err := ecdh.X25519().NewPublicKey(s.PeerRatchet)
	if err == nil {
		secret, err = own.ECDH(peer)
	}
	if err != nil {
		return nil, fail(CodeDecrypt, "its ratchet key is not a usable X25519 key")
	}
	keys := expand(extract(s.Root, secret), "KDF_RK", 2*keySize)
	s.Root = keys[:keySize]
	return keys[keySize:], nil
}

// messageKey is a key followed by its nonce.
type messageKey []byte

func chainStep(chain []byte) (next []byte, key messageKey) {
	keys := expand(extract(nil, chain), "KDF_CK", 2*keySize+chacha20poly1305.NonceSize)
	return keys[:keySize], keys[keySize:]
}

func (k messageKey) nonce() []byte { return k[keySize:] }

func (k messageKey) aead() cipher.AEAD {
	aead, _ := chacha20poly1305.New(k[:keySize]) // the size is right
	return aead
}

func (k messageKey) open(m *Message) ([]byte, error) {
	plaintext, err := k.aead().Open(nil, k.nonce(), m.Ciphertext, m.associatedData())
	if err != nil {
		return nil, fail(CodeDecrypt, "its tag is wrong: the ciphertext, header or meta was changed, or it has another key")
	}
	return plaintext, nil
}

// extract and expand are the halves of HKDF-SHA-256. No salt is the same as 32 zero bytes.
func extract(salt, secret []byte) []byte {
	key, _ := hkdf.Extract(sha256.New, secret, salt) // it fails only for a short secret in FIPS mode
	return key
}

func expand(key []byte, label string, size int) []byte {
	out, _ := hkdf.Expand(sha256.New, key, "ANP Direct E2EE v1 "+label, size) // the sizes here are small
	return out
}
