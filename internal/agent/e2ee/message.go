// Package e2ee is ANP's direct end-to-end encryption (P5): X3DH starts a session, and a double ratchet
// gives each message its own key. The bytes are those of the official Go SDK.
//
// [Initiate], [Accept] and [Session] compute and store nothing else. [Seal], [Open] and [Restock] run
// them on the state in an inbox, each inside one transaction.
package e2ee

import (
	"crypto/ecdh"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Suite is the one cipher suite that is implemented.
const Suite = "ANP-DIRECT-E2EE-X3DH-25519-CHACHA20POLY1305-SHA256-V1"

// The error codes of P5 §13.
const (
	CodeBundleNotFound = 4000
	CodeBundleInvalid  = 4001
	CodeBundleExpired  = 4002
	CodeNoKeyAgreement = 4004
	CodeNoSession      = 4005
	CodeBadInit        = 4007
	CodeReplay         = 4008
	CodeDecrypt        = 4009
	CodeGap            = 4010
	CodeReset          = 4011
	CodeBinding        = 4012
)

// Error says why a message does not open, or a bundle cannot be used. Its text is safe to show.
type Error struct {
	Code int
	// Early means that the message may open once another of its session has.
	Early bool
	text  string
}

func (e *Error) Error() string {
	known, _ := catalog.ErrorByCode(e.Code)
	return fmt.Sprintf("%s (%d %s)", e.text, e.Code, known.ANPCode())
}

func fail(code int, format string, args ...any) *Error {
	return &Error{Code: code, text: fmt.Sprintf(format, args...)}
}

func early(code int, format string, args ...any) *Error {
	return &Error{Code: code, Early: true, text: fmt.Sprintf(format, args...)}
}

// Meta is the part of a message's meta that its ciphertext authenticates.
type Meta struct{ Profile, MessageID, Sender, Recipient string }

// Message is an init, which starts a session, or a later message, which has a Header instead.
type Message struct {
	Meta
	SessionID, Suite string
	Init             *Init
	Header           Header
	Ciphertext       []byte
}

// Init names the keys that a session starts from.
type Init struct {
	StaticKeyID                               string // the sender's
	BundleID, SignedPrekeyID, OneTimePrekeyID string
	Ephemeral                                 []byte
}

// Header places a message in the ratchet.
type Header struct {
	Key      []byte // the sender's ratchet key
	Previous uint32 // pn: the length of the sender's previous chain
	Number   uint32 // n
}

// IsEncrypted reports whether a content type is that of an init or of a later message.
func IsEncrypted(contentType string) bool {
	return contentType == catalog.DirectInit || contentType == catalog.DirectCipher
}

// ContentType returns the message's meta.content_type.
func (m *Message) ContentType() string {
	if m.Init != nil {
		return catalog.DirectInit
	}
	return catalog.DirectCipher
}

// Body returns the message's params.body.
func (m *Message) Body() []byte {
	members := append(m.bodyInAssociatedData(), wire.SetText("ciphertext_b64u", encode(m.Ciphertext)))
	if m.Init != nil {
		return wire.NewObject(append(members, wire.SetText("sender_ephemeral_pub_b64u", encode(m.Init.Ephemeral)))...)
	}
	return wire.NewObject(append(members, wire.SetText("suite", m.Suite))...)
}

func (m *Message) bodyInAssociatedData() []wire.Member {
	members := []wire.Member{wire.SetText("session_id", m.SessionID)}
	if m.Init == nil {
		return append(members, wire.Set("ratchet_header", wire.NewObject(wire.SetText("dh_pub_b64u", encode(m.Header.Key)),
			wire.SetText("pn", decimal(m.Header.Previous)), wire.SetText("n", decimal(m.Header.Number)))))
	}
	members = append(members, wire.SetText("suite", m.Suite),
		wire.SetText("sender_static_key_agreement_id", m.Init.StaticKeyID),
		wire.SetText("recipient_bundle_id", m.Init.BundleID),
		wire.SetText("recipient_signed_prekey_id", m.Init.SignedPrekeyID))
	if m.Init.OneTimePrekeyID != "" {
		members = append(members, wire.SetText("recipient_one_time_prekey_id", m.Init.OneTimePrekeyID))
	}
	return members
}

// associatedData is what the ciphertext's tag covers beside the plaintext (P5 §9.4.2, §10.5).
func (m *Message) associatedData() []byte {
	data, _ := wire.Canonical(wire.NewObject(append(m.bodyInAssociatedData(), // strings always have a canonical form
		wire.SetText("content_type", m.ContentType()), wire.SetText("message_id", m.MessageID),
		wire.SetText("profile", m.Profile), wire.SetText("security_profile", catalog.DirectEncrypted),
		wire.SetText("sender_did", m.Sender), wire.SetText("recipient_did", m.Recipient))...))
	return data
}

// Parse reads an encrypted direct.send or direct.incoming. The error is an [*Error].
func Parse(e *wire.Envelope) (*Message, error) {
	body, contentType := e.Body, e.Meta.Get("content_type").Text()
	_, recipient := e.Target()
	m := &Message{
		Meta:      Meta{e.Profile(), e.Meta.Get("message_id").Text(), e.Sender(), recipient},
		SessionID: body.Get("session_id").Text(), Suite: body.Get("suite").Text(),
	}
	r := fieldReader{code: CodeDecrypt}
	switch {
	case !IsEncrypted(contentType) || !e.Meta.Get("security_profile").Is(catalog.DirectEncrypted):
		return nil, fail(CodeBinding, "its content type and security profile are not those of an encrypted message")
	case m.MessageID == "" || !e.Meta.Get("operation_id").Is(m.MessageID):
		return nil, fail(CodeBinding, "its operation_id is not its message_id")
	case body.Get("recipient_static_key_agreement_id").Exists():
		return nil, fail(CodeBadInit, "it is in the Python SDK's dialect, as recipient_static_key_agreement_id shows: "+
			"that SDK derives other keys than P5 and the Go and Rust SDKs do, so the sender needs one of those")
	case contentType == catalog.DirectInit:
		r.code = CodeBadInit
		m.Init = &Init{
			StaticKeyID:     body.Get("sender_static_key_agreement_id").Text(),
			BundleID:        body.Get("recipient_bundle_id").Text(),
			SignedPrekeyID:  body.Get("recipient_signed_prekey_id").Text(),
			OneTimePrekeyID: body.Get("recipient_one_time_prekey_id").Text(),
			Ephemeral:       r.bytes(body, "sender_ephemeral_pub_b64u", keySize),
		}
	default:
		header := body.Get("ratchet_header")
		m.Header = Header{r.bytes(header, "dh_pub_b64u", keySize), r.counter(header, "pn"), r.counter(header, "n")}
	}
	r.bytes(body, "session_id", sessionIDSize)
	if m.Ciphertext = r.bytes(body, "ciphertext_b64u", 0); r.err != nil {
		return nil, r.err
	}
	return m, nil
}

// fieldReader keeps the first error.
type fieldReader struct {
	code int
	err  error
}

// bytes reads base64url, of any size if size is 0. Each value has one spelling, so the associated data
// that is made from it has the bytes that were sent.
func (r *fieldReader) bytes(object wire.Value, name string, size int) []byte {
	text := object.Get(name).Text()
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	switch {
	case r.err != nil:
	case err != nil || text == "" || base64.RawURLEncoding.EncodedLen(len(data)) != len(text):
		r.err = fail(r.code, "%s is not base64url without padding", name)
	case size != 0 && len(data) != size:
		r.err = fail(r.code, "%s has %d bytes, not %d", name, len(data), size)
	}
	return data
}

func (r *fieldReader) publicKey(object wire.Value, name string) *ecdh.PublicKey {
	key, _ := ecdh.X25519().NewPublicKey(r.bytes(object, name, keySize)) // only the size can be wrong
	return key
}

func (r *fieldReader) counter(object wire.Value, name string) uint32 {
	text := object.Get(name).Text()
	n, err := strconv.ParseUint(text, 10, 32)
	if r.err == nil && (err != nil || decimal(uint32(n)) != text) {
		r.err = fail(r.code, "%s is not a 32-bit number in a decimal string", name)
	}
	return uint32(n)
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func decimal(n uint32) string { return strconv.FormatUint(uint64(n), 10) }

func quote(text string) string { return safetext.Quote(text) }
