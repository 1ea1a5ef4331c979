package e2ee

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// ObjectMode is the encryption mode of an encrypted attachment.
	ObjectMode = "object-e2ee"
	// MaxObjectBytes bounds the file of an encrypted attachment. It has one tag, so all of it is in memory.
	MaxObjectBytes = 256 << 20
	// ObjectOverhead is how much longer an object is than its file.
	ObjectOverhead = chacha20poly1305.Overhead

	objectCipher      = "chacha20-poly1305"
	codeObjectDecrypt = 6011
)

// ObjectKey encrypts one attachment (P7 §8.3).
type ObjectKey struct {
	key  messageKey
	size int // of the file
}

// SealObject encrypts a file under a new key, in the file's own memory if that has room for the tag.
func SealObject(file []byte) (object []byte, key ObjectKey) {
	key = ObjectKey{make(messageKey, keySize+chacha20poly1305.NonceSize), len(file)}
	_, _ = rand.Read(key.key) // it never fails
	return key.seal(file), key
}

func (k ObjectKey) seal(file []byte) []byte {
	return k.key.aead().Seal(file[:0], k.key.nonce(), file, nil)
}

// Gives reports whether a file, which it overwrites, makes the object with this SHA-256. No more than
// that leaves it, since the key must encrypt only the one file.
func (k ObjectKey) Gives(file, digest []byte) bool {
	sum := sha256.Sum256(k.seal(file))
	return bytes.Equal(sum[:], digest)
}

// Info returns the encryption_info of the attachment's manifest, which only an encrypted message may carry.
func (k ObjectKey) Info() []byte {
	return wire.NewObject(wire.SetText("mode", ObjectMode), wire.SetText("object_cipher", objectCipher),
		wire.SetText("object_key_b64u", encode(k.key[:keySize])), wire.SetText("nonce_b64u", encode(k.key.nonce())),
		wire.SetText("plaintext_size", strconv.Itoa(k.size)))
}

// ParseObjectKey reads an encryption_info whose mode is [ObjectMode].
func ParseObjectKey(info wire.Value) (ObjectKey, error) {
	r := fieldReader{code: codeObjectDecrypt}
	key := append(r.bytes(info, "object_key_b64u", keySize), r.bytes(info, "nonce_b64u", chacha20poly1305.NonceSize)...)
	size, err := strconv.ParseUint(info.Get("plaintext_size").Text(), 10, 64)
	switch cipher := info.Get("object_cipher").Text(); {
	case cipher != objectCipher:
		return ObjectKey{}, fail(codeObjectDecrypt, "its cipher %s is not %s", quote(cipher), objectCipher)
	case err != nil:
		return ObjectKey{}, fail(codeObjectDecrypt, "its plaintext_size is not a decimal string")
	case size > MaxObjectBytes:
		return ObjectKey{}, ErrObjectTooLarge
	}
	return ObjectKey{key, int(size)}, r.err
}

// ErrObjectTooLarge is the error for a file beyond [MaxObjectBytes].
var ErrObjectTooLarge = fmt.Errorf("an encrypted attachment may have up to %s", wire.Size(MaxObjectBytes))

// Open decrypts an object in its own memory.
func (k ObjectKey) Open(object []byte) ([]byte, error) {
	file, err := k.key.aead().Open(object[:0], k.key.nonce(), object, nil)
	if err != nil {
		return nil, fail(codeObjectDecrypt, "the key in its manifest does not decrypt it")
	} else if len(file) != k.size {
		return nil, fail(codeObjectDecrypt, "it has %d bytes once decrypted, and its manifest says %d", len(file), k.size)
	}
	return file, nil
}
