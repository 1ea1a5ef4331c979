package server

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/sign"
)

// The prefix of a nonce tells it from a client's own, so that one from an earlier run is refused
// and not taken for new.
const (
	noncePrefix = "anpctl-challenge-"
	tokenPrefix = "anpctl-token-"
)

// tickets issues challenge nonces and access tokens. Each carries its own expiry and MAC, so a
// client that asks for a million costs no memory. None outlives the process.
type tickets struct {
	key []byte
	now func() time.Time

	mu sync.Mutex
	// Redeemed nonces move to older and are then dropped, by when they have expired.
	// A cache that evicts by size would allow a replay.
	recent, older map[string]bool
	rotated       time.Time
}

func newTickets(now func() time.Time) *tickets {
	return &tickets{key: []byte(rand.Text()), now: now, recent: map[string]bool{}, rotated: now()}
}

// A ticket is its MAC, its expiry, random bytes and its subject.
const (
	macSize    = 16
	headerSize = 8 + 12
)

func (t *tickets) withMAC(prefix string, content []byte) string {
	mac := hmac.New(sha256.New, t.key)
	mac.Write([]byte(prefix))
	mac.Write(content)
	return prefix + base64.RawURLEncoding.EncodeToString(slices.Concat(mac.Sum(nil)[:macSize], content))
}

func (t *tickets) issue(prefix, subject string, lifetime time.Duration) string {
	header := make([]byte, headerSize)
	rand.Read(header)
	binary.BigEndian.PutUint64(header, uint64(t.now().Add(lifetime).Unix()))
	return t.withMAC(prefix, append(header, subject...))
}

func (t *tickets) read(prefix, ticket string) (subject string, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(ticket, prefix))
	if err != nil || len(raw) < macSize+headerSize {
		return "", false
	}
	// Comparing the texts also refuses a second spelling of the same bytes.
	content := raw[macSize:]
	expired := t.now().Unix() >= int64(binary.BigEndian.Uint64(content))
	if expired || !hmac.Equal([]byte(t.withMAC(prefix, content)), []byte(ticket)) {
		return "", false
	}
	return string(content[headerSize:]), true
}

// redeem reports whether a nonce was issued here and is still unused, and uses it.
func (t *tickets) redeem(nonce string) bool {
	if _, ok := t.read(noncePrefix, nonce); !ok {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := t.now(); now.Sub(t.rotated) > sign.Lifetime {
		t.recent, t.older, t.rotated = map[string]bool{}, t.recent, now
	}
	if t.recent[nonce] || t.older[nonce] {
		return false
	}
	t.recent[strings.Clone(nonce)] = true
	return true
}
