package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Attachment is an entry of a manifest (P7 §7.2). Its texts are the sender's, and are not escaped.
type Attachment struct {
	ID, Name, MediaType, URI string
	// Size and Digest, a SHA-256, are those of the object as uploaded.
	Size   int64
	Digest []byte
	// Encryption is the entry's encryption_info, or nil for an object that is not encrypted.
	Encryption []byte

	// Invalid says why an entry that was read cannot be fetched, and Warning how it departs from P7.
	Invalid error
	Warning string
}

// Label names the attachment for a person. It is safe to show.
func (a *Attachment) Label() string {
	if a.Name == "" {
		return safetext.Clip(a.ID, 80)
	}
	return safetext.Clip(a.Name, 80)
}

func (a *Attachment) mode() string {
	if a.Encryption == nil {
		return "none"
	}
	info, _ := wire.Parse(a.Encryption)
	return info.Get("mode").Text()
}

func (a *Attachment) sizeMember(name string) wire.Member {
	return wire.SetText(name, strconv.FormatInt(a.Size, 10))
}

func (a *Attachment) digestMember() wire.Member {
	return wire.Set("digest", wire.NewObject(wire.SetText("alg", "sha-256"),
		wire.SetText("value_b64u", base64.RawURLEncoding.EncodeToString(a.Digest))))
}

func (a *Attachment) entry() []byte {
	encryption := a.Encryption
	if encryption == nil {
		encryption = []byte(`{"mode":"none"}`)
	}
	return wire.NewObject(wire.SetText("attachment_id", a.ID), optional("filename", a.Name),
		wire.SetText("mime_type", a.MediaType), a.sizeMember("size"), a.digestMember(),
		wire.Set("access_info", wire.NewObject(wire.SetText("object_uri", a.URI))),
		wire.Set("encryption_info", encryption))
}

func optional(name, text string) wire.Member {
	if text == "" {
		return wire.Drop(name)
	}
	return wire.SetText(name, text)
}

// Manifest returns the payload of a message of the type [catalog.Manifest]. The caption may be "".
func Manifest(attachments []Attachment, caption string) []byte {
	entries := make([][]byte, len(attachments))
	for i := range attachments {
		entries[i] = attachments[i].entry()
	}
	list := fmt.Appendf(nil, "[%s]", bytes.Join(entries, []byte(",")))
	return wire.NewObject(wire.Set("attachments", list), optional("caption", caption))
}

// Message is what fetching needs to know of the message that carried a manifest.
type Message struct {
	ID, Sender, Security string
	// Group is "" for a direct message, which is to Target.
	Target, Group string
	Caption       string
	Attachments   []Attachment
}

// Read reads a push or a sent request. It does not verify it. Any but a manifest has no Attachments.
func Read(e *wire.Envelope) Message {
	m := Message{ID: e.Meta.Get("message_id").Text(), Sender: e.Sender(), Security: e.Meta.Get("security_profile").Text()}
	var kind string
	if kind, m.Target = e.Target(); kind == catalog.Group {
		m.Group = m.Target
	} else if strings.HasPrefix(e.Method.Text(), "group.") {
		m.Group = e.Body.Get("group_did").Text()
	}
	contentType := e.Meta.Get("content_type")
	if m.Security != catalog.TransportProtected { // the body has been decrypted, or has no such member
		contentType = e.Body.Get("application_content_type")
	}
	if mediaType, _, _ := mime.ParseMediaType(contentType.Text()); mediaType != catalog.Manifest {
		return m
	}
	payload := e.Body.Get("payload")
	m.Caption = payload.Get("caption").Text()
	for entry := range payload.Get("attachments").Children() {
		m.Attachments = append(m.Attachments, readEntry(entry))
	}
	return m
}

func readEntry(entry wire.Value) Attachment {
	a := Attachment{
		ID: entry.Get("attachment_id").Text(), Name: entry.Get("filename").Text(),
		MediaType: entry.Get("mime_type").Text(), URI: entry.Find("/access_info/object_uri").Text(),
		Digest: readDigest(entry.Get("digest")),
	}
	info := entry.Get("encryption_info")
	if info.Kind() == wire.Object && !info.Get("mode").Is("none") {
		a.Encryption = info.Raw()
	}
	size, err := readSize(entry.Get("size"))
	switch a.Size = size; {
	case a.ID == "" || a.URI == "":
		a.Invalid = errors.New("the manifest gives no attachment_id or no object_uri for it")
	case err != nil:
		a.Invalid = errors.New("the manifest gives no valid size for it")
	case a.Digest == nil:
		a.Invalid = errors.New("the manifest gives no SHA-256 digest for it, so it cannot be checked")
	case !entry.Find("/digest/value_b64u").Exists():
		a.Warning = "its digest is in value_hex, where P7 §7.4 has value_b64u"
	case !info.Exists():
		a.Warning = "it has no encryption_info (P7 §7.2), and is taken as not encrypted"
	}
	return a
}

// readSize also takes a JSON number, which deployed servers write.
func readSize(v wire.Value) (int64, error) {
	size, err := strconv.ParseUint(strings.Trim(string(v.Raw()), `"`), 10, 62)
	return int64(size), err
}

// readDigest also takes hex, which deployed servers write. It returns nil for anything but a SHA-256.
func readDigest(v wire.Value) []byte {
	digest, err := hex.DecodeString(v.Get("value_hex").Text())
	if encoded := v.Get("value_b64u"); encoded.Exists() {
		digest, err = base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded.Text(), "="))
	}
	if err != nil || len(digest) != sha256.Size || !strings.EqualFold(v.Get("alg").Text(), "sha-256") {
		return nil
	}
	return digest
}
