package catalog

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/wire"
)

// Draft is what a sender chooses about a message. Whatever is blank gets a default.
type Draft struct {
	Method, Profile string
	ID              string
	// Sender may stay blank, for the signer to fill in. Target is left out of an endpoint-local method.
	Sender, Target         string
	MessageID, OperationID string
	// ContentType is inferred from the body.
	ContentType string
	// Body is a JSON object. Its strings and numbers keep their spelling.
	Body      []byte
	CreatedAt time.Time
	// Security and TargetKind are the catalog's, or for a private method those of its namespace.
	Security, TargetKind          string
	SenderDevice, RecipientDevice string
}

// ErrNoTarget is wrapped by the error for a draft that lacks the target which its method needs.
var ErrNoTarget = errors.New("needs a target")

// Row returns the catalog's row for a draft. For a private method or profile it makes one up.
func (d *Draft) Row() *Method {
	usual := Default(d.Method)
	if m := Lookup(d.Method, d.Profile); m != nil {
		return m
	} else if usual != nil {
		return usual
	}
	m := &Method{
		Name: d.Method, Profiles: []string{CoreBinding}, Security: TransportProtected,
		ChangesState: true, Body: anyObject,
	}
	kind := Service
	switch namespace, _, _ := strings.Cut(d.Method, "."); namespace {
	case "direct":
		m.Profiles, kind = []string{DirectBase}, Agent
	case "group":
		m.Profiles, kind = groupProfiles, Group
	case "attachment":
		m.Profiles = []string{Attachment}
	}
	if d.Target != "" {
		m.Target = kind
	}
	return m
}

// Build returns a draft's unsigned envelope, on one line. It does not check the body.
func Build(d Draft) ([]byte, error) {
	m := d.Row()
	if d.Method == "" {
		return nil, errors.New("a message needs a method")
	} else if m.Target != "" && d.Target == "" {
		return nil, fmt.Errorf("%s %w: the DID of the %s", d.Method, ErrNoTarget, m.Target)
	}
	if len(d.Body) == 0 {
		d.Body = []byte("{}")
	}
	body, err := wire.ParseObject(d.Body)
	if err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	if body.HasWhitespace() {
		d.Body = wire.Compact(body.Raw())
	} else {
		d.Body = body.Raw()
	}
	if m.HasMessage && d.ContentType == "" {
		d.ContentType = m.contentTypeOf(body)
	}
	d.fill(m)
	if i := slices.IndexFunc(d.texts(), func(text string) bool { return !utf8.ValidString(text) }); i >= 0 {
		return nil, fmt.Errorf("%q is not valid UTF-8", d.texts()[i])
	}

	params := wire.NewObject(wire.Set("meta", d.meta(m)), wire.Set("body", d.Body))
	envelope := wire.NewRequest(optional("id", d.ID).Value, d.Method, params)
	// A body within the limits may still be over them in its envelope. A small one cannot be.
	if len(envelope) > wire.MaxValues || body.Count() > wire.MaxDepth/2 {
		if _, err := wire.Parse(envelope); err != nil {
			return nil, err
		}
	}
	return envelope, nil
}

// NewID returns a random id, such as "msg-" and 26 letters and digits.
func NewID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()) }

// fill gives a draft the defaults that do not depend on its body.
func (d *Draft) fill(m *Method) {
	d.Profile = cmp.Or(d.Profile, m.Profiles[0])
	d.Security, d.TargetKind = cmp.Or(d.Security, m.Security), cmp.Or(d.TargetKind, m.Target)
	if d.ID == "" && !m.Notification {
		d.ID = NewID("req")
	}
	if d.MessageID == "" && m.HasMessage {
		if d.MessageID = d.OperationID; d.MessageID == "" {
			d.MessageID = NewID("msg")
		}
	}
	// Reads get one too: some servers require it.
	if d.OperationID = cmp.Or(d.OperationID, d.MessageID); d.OperationID == "" {
		d.OperationID = NewID("op")
	}
	if d.CreatedAt.IsZero() {
		d.CreatedAt = time.Now()
	}
}

func (d *Draft) texts() []string {
	return []string{
		d.Method, d.Profile, d.ID, d.Sender, d.Target, d.MessageID, d.OperationID, d.ContentType,
		d.Security, d.TargetKind, d.SenderDevice, d.RecipientDevice,
	}
}

func (d *Draft) meta(m *Method) []byte {
	var target []byte
	if m.Target != "" {
		target = wire.NewObject(wire.SetText("kind", d.TargetKind), wire.SetText("did", d.Target))
	}
	return wire.NewObject(
		wire.SetText("profile", d.Profile), wire.SetText("security_profile", d.Security),
		optional("sender_did", d.Sender), optional("sender_device_id", d.SenderDevice),
		wire.Set("target", target), optional("recipient_device_id", d.RecipientDevice),
		wire.SetText("operation_id", d.OperationID), optional("message_id", d.MessageID),
		wire.SetText("created_at", d.CreatedAt.UTC().Format(time.RFC3339)), optional("content_type", d.ContentType),
	)
}

func optional(name, text string) wire.Member {
	if text == "" {
		return wire.Drop(name)
	}
	return wire.SetText(name, text)
}

func (m *Method) contentTypeOf(body wire.Value) string {
	payload := body.Get("payload")
	switch {
	case m.BodyFor(DirectInit) == directInit && body.Get("sender_ephemeral_pub_b64u").Exists():
		return DirectInit
	case m.Envelopes != nil:
		return m.Envelopes[0].ContentType
	case payload.Find("/attachments/0/attachment_id").Exists() && payload.Find("/attachments/0/access_info").Exists():
		return Manifest
	case payload.Exists():
		return JSON
	case body.Get("payload_b64u").Exists():
		return "application/octet-stream"
	}
	return TextPlain
}
