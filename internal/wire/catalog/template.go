package catalog

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

// Template builds a draft [WithPlaceholders].
func Template(d Draft) ([]byte, error) { return Build(WithPlaceholders(d)) }

// WithPlaceholders fills in the body and whatever else a draft's method needs, so that its envelope
// has no lint finding except the missing origin proof. Object proofs in it are not real.
func WithPlaceholders(d Draft) Draft {
	m := d.Row()
	d.Sender = cmp.Or(d.Sender, "did:example:alice")
	if m.Target == Agent {
		d.Target = cmp.Or(d.Target, "did:example:bob")
	} else if m.Target != "" {
		d.Target = cmp.Or(d.Target, "did:example:"+m.Target)
	}
	d.fill(m)
	if VersionOf(d.Profile) == V2 && m.SenderDevice {
		d.SenderDevice = cmp.Or(d.SenderDevice, "device-1")
	}
	if VersionOf(d.Profile) == V2 && m.RecipientDevice {
		d.RecipientDevice = cmp.Or(d.RecipientDevice, "device-2")
	}
	if len(d.Body) == 0 {
		d.Body = newFiller(&d, m).value("body", cmp.Or(m.BodyFor(d.ContentType), m.Body))
	}
	return d
}

// ResultTemplate returns a result with placeholders that answers the [Template] of the same draft,
// whose ids, sender and target must be set. It is nil if the method has no known result.
func ResultTemplate(d Draft) []byte {
	m := d.Row()
	if m.Result == nil {
		return nil
	}
	d.fill(m)
	d.SenderDevice, d.RecipientDevice = cmp.Or(d.SenderDevice, "device-1"), cmp.Or(d.RecipientDevice, "device-2")
	return newFiller(&d, m).value("result", m.Result)
}

// filler makes up values that agree with each other and with the envelope.
type filler struct {
	version Version
	now     string
	// strings holds the members whose value matters, by name.
	strings map[string]string
	// contentField is the member that holds a message's content.
	contentField string
	manifest     bool
}

func newFiller(d *Draft, m *Method) *filler {
	const peer = "did:example:bob"
	group, owner, device := "did:example:group", d.Sender, d.SenderDevice
	switch {
	case m.Target == Group:
		group = d.Target
	case m.Notification && !m.HasMessage:
		group = d.Sender
	}
	member, target, subject := peer, peer, m.Name
	switch m.Name {
	case "group.e2ee.add", "group.e2ee.remove", "group.e2ee.get_key_package", "direct.e2ee.get_prekey_bundle":
		owner, device = peer, "device-2"
	case "group.join", "group.rebind_member":
		member = d.Sender
	case "direct.send":
		target = d.Target
	case "group.incoming":
		if subject = "group.send"; m.Envelopes != nil {
			subject = "group.e2ee.send"
		}
	case "group.state_changed":
		subject = "group.update_profile"
	}
	f := &filler{version: VersionOf(d.Profile), now: d.CreatedAt.UTC().Format(time.RFC3339), contentField: "text"}
	f.strings = map[string]string{
		"group_did": group, "member_did": member, "target_did": target, "message_target_did": d.Sender,
		"actor_did": d.Sender, "requester_did": d.Sender, "new_member_did": d.Sender,
		"creator_did": d.Sender, "leaver_did": d.Sender,
		"owner_did": owner, "agent_did": owner, "verification_method": owner + "#key-1",
		"static_key_agreement_id": owner + "#key-2", "sender_static_key_agreement_id": owner + "#key-2",
		"owner_device_id": device, "device_id": device, "member_device_id": device, "target_device_id": device,
		"recipient_device_id": d.RecipientDevice,
		"operation_id":        d.OperationID, "message_id": cmp.Or(d.MessageID, "message-1"), "subject_method": subject,
		"expires_at":     d.CreatedAt.UTC().AddDate(0, 1, 0).Format(time.RFC3339),
		"payload_digest": "sha-256=:" + base64.StdEncoding.EncodeToString(make([]byte, 32)) + ":",
		"text":           "hello", "display_name": "My group", "mime_type": "application/pdf", "member_handle": "alice.example.com",
		"receipt_type": "group-operation-accepted", "group_state_version": "1", "service_did": "did:example:service",
		"supported_profiles": CoreBinding, "supported_content_types": TextPlain,
		"add": "admin", "remove": "admin", "update_profile": "admin", "update_policy": "owner",
	}
	switch d.ContentType {
	case "", TextPlain:
	case JSON, Manifest:
		f.contentField = "payload"
	default:
		f.contentField = "payload_b64u"
	}
	f.manifest = d.ContentType == Manifest
	return f
}

func (f *filler) value(name string, s *Shape) []byte {
	switch s.Type {
	case Object:
		if name == "payload" && f.manifest {
			s = AttachmentMessage
		}
		return f.object(s)
	case Array:
		return slices.Concat([]byte("["), f.value(name, s.Element), []byte("]"))
	case Boolean, True:
		return []byte("true")
	}
	return wire.Quote(cmp.Or(f.strings[name], f.text(name, s)))
}

func (f *filler) text(name string, s *Shape) string {
	switch {
	case s.Values != nil:
		return s.Values[0]
	case s.Type == Decimal:
		return "1"
	case s.Type == Time:
		return f.now
	case s.Type == Base64URL:
		return base64.RawURLEncoding.EncodeToString(make([]byte, cmp.Or(s.Bytes, 32)))
	case s.Type == DID:
		return "did:example:carol"
	case s.Type == URL, s.Type == HTTPSURL:
		return "https://example.com/objects/1"
	}
	return strings.ReplaceAll(strings.TrimSuffix(name, "_id"), "_", "-") + "-1"
}

func (f *filler) object(s *Shape) []byte {
	var members []wire.Member
	for _, field := range s.Fields {
		switch {
		case !field.In(f.version) || !f.wants(s, field):
		case field.Name == "proof":
			members = append(members, wire.Set("proof", f.proof(s)))
		default:
			members = append(members, wire.Set(field.Name, f.value(field.Name, field.Shape)))
		}
	}
	return wire.NewObject(members...)
}

func (f *filler) wants(s *Shape, field Field) bool {
	switch {
	case s.Patch:
		return field.Name == s.Fields[0].Name
	case slices.Contains(s.OneOf, f.contentField):
		return field.Name == f.contentField || field.Need == Must || field.Need == Should
	case s.OneOf != nil && field.Name == s.OneOf[0]:
		return true
	case s == notice && field.Name == "commit_b64u", s == groupEvent && field.Name == "group_profile":
		return true // what the first type of notice and of event needs
	}
	return field.Need == Must || field.Need == Should
}

// proof has the shape of an object proof, with a signature of zeros.
func (f *filler) proof(s *Shape) []byte {
	issuer := f.strings["owner_did"]
	if s == GroupReceipt {
		issuer = f.strings["group_did"]
	}
	return wire.NewObject(
		wire.SetText("type", "DataIntegrityProof"), wire.SetText("cryptosuite", "eddsa-jcs-2022"),
		wire.SetText("verificationMethod", issuer+"#key-1"), wire.SetText("proofPurpose", "assertionMethod"),
		wire.SetText("created", f.now), wire.SetText("proofValue", "z"+strings.Repeat("1", 64)),
	)
}
