package sign

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

// DIDWba is the older Authorization header, the only one that the Java SDK speaks. It covers the
// server's host name, and no method, path or body.
type DIDWba struct {
	Version, DID, Nonce, Timestamp string
	VerificationMethod             string // the key's fragment alone
	Signature                      []byte
}

// NewDIDWba signs a header for a host name. version is "1.1", or "1.0" for the form before that.
func NewDIDWba(version, audience string, key Signer, p Params) (h DIDWba, err error) {
	h = DIDWba{Version: version, Nonce: cmp.Or(p.Nonce, rand.Text())}
	h.DID, h.VerificationMethod, _ = strings.Cut(p.KeyID, "#")
	h.Timestamp = cmp.Or(p.Created, time.Now()).UTC().Format(time.RFC3339)
	if strings.ContainsFunc(p.KeyID+h.Nonce, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return h, errors.New("the nonce and key id must be printable ASCII, without quotes or backslashes")
	}
	h.Signature, err = key.Sign(h.Message(h.AudienceName(), audience))
	return h, err
}

// AudienceName returns the name under which the header's version signs the host.
func (h DIDWba) AudienceName() string {
	if version, err := strconv.ParseFloat(h.Version, 64); err == nil && version < 1.1 {
		return "service"
	}
	return "aud"
}

// Content returns the canonical JSON that is hashed.
func (h DIDWba) Content(audienceName, audience string) []byte {
	content, _ := wire.Canonical(wire.NewObject( // an object of strings always has that form
		wire.SetText(audienceName, audience), wire.SetText("did", h.DID),
		wire.SetText("nonce", h.Nonce), wire.SetText("timestamp", h.Timestamp),
	))
	return content
}

// Message returns what the key signs: the hash of [DIDWba.Content], which ECDSA hashes again.
func (h DIDWba) Message(audienceName, audience string) []byte {
	sum := sha256.Sum256(h.Content(audienceName, audience))
	return sum[:]
}

// String returns the value of the header.
func (h DIDWba) String() string {
	return fmt.Sprintf(`DIDWba v="%s", did="%s", nonce="%s", timestamp="%s", verification_method="%s", signature="%s"`,
		h.Version, h.DID, h.Nonce, h.Timestamp, h.VerificationMethod, base64.RawURLEncoding.EncodeToString(h.Signature))
}
