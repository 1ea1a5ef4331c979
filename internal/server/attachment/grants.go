package attachment

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"mime"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const (
	// grantTable holds the security profile of each granting message, by [grant.key].
	grantTable = "attachment-grants"
	// The endpoint cannot read an encrypted manifest. So an encrypted message grants the objects that
	// its sender committed for that recipient in the day before. expectedTable has the time of the
	// last such commit for each sender and recipient, and encryptedTable that of each such message.
	expectedTable   = "attachment-expected"
	encryptedTable  = "attachment-encrypted"
	encryptedWindow = 24 * time.Hour
)

// grant is an Access Grant (P7 §9.2).
type grant struct{ messageID, attachmentID, objectURI, targetKind, target string }

func (g grant) key() string {
	return key(g.messageID, g.attachmentID, g.objectURI, g.targetKind, g.target)
}

func key(parts ...string) string { return fmt.Sprintf("%q", parts) }

// objectAt returns the slot with this object URI, or nil.
func objectAt(tx *store.Tx, uri string) (*slot, error) {
	s, err := loadSlot(tx, uri[strings.LastIndexByte(uri, '/')+1:])
	if s == nil || s.URI != uri {
		return nil, err
	}
	return s, err
}

// Grant records the grants of a message, in the transaction that accepts it. It refuses a message
// that names an object of this endpoint which is not the sender's own, or is not committed.
func (h *Host) Grant(c *profile.Call, tx *store.Tx) error {
	m := &c.Report.Summary
	if m.SecurityProfile != catalog.TransportProtected {
		if h.Now().Sub(getTime(tx, expectedTable, key(m.Sender, m.Target))) > encryptedWindow {
			return nil
		}
		return putTime(tx, encryptedTable, key(m.Sender, m.Target, m.MessageID), h.Now())
	}
	attachments := c.Envelope.Body.Get("payload").Get("attachments")
	if !attachments.Exists() {
		return nil
	} else if mediaType, _, _ := mime.ParseMediaType(m.ContentType); mediaType != catalog.Manifest {
		return nil
	}
	for entry := range attachments.Children() {
		uri := entry.Find("/access_info/object_uri")
		s, err := objectAt(tx, uri.Text())
		switch {
		case err != nil:
			return err
		case s == nil && !strings.HasPrefix(uri.Text(), h.Origin+Path):
			continue // another service keeps it
		case s == nil || s.Owner != m.Sender || !s.isCommitted():
			return profile.Refuse(codeUnavailable, "object", uri.Pointer(), "P7 §10.1",
				"upload and commit the object as the message's sender",
				"the sender has committed no object at %s", safetext.Quote(uri.Text()))
		}
		g := grant{m.MessageID, entry.Get("attachment_id").Text(), s.URI, m.TargetKind, m.Target}
		if err := tx.Put(grantTable, g.key(), []byte(m.SecurityProfile)); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) expectEncryptedMessage(tx *store.Tx) error {
	if s.Security == catalog.TransportProtected || s.Target == "" {
		return nil
	}
	return putTime(tx, expectedTable, key(s.Owner, s.Target), s.Committed)
}

func putTime(tx *store.Tx, table, key string, t time.Time) error {
	return tx.Put(table, key, t.AppendFormat(nil, time.RFC3339Nano))
}

// getTime returns the zero time for a key that is not there.
func getTime(tx *store.Tx, table, key string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, string(tx.Get(table, key)))
	return t
}

// grantedUnder returns the security profile under which an object is granted, or "".
func (s *slot) grantedUnder(tx *store.Tx, g grant) string {
	if security := tx.Get(grantTable, g.key()); security != nil {
		return string(security)
	}
	delay := getTime(tx, encryptedTable, key(s.Owner, g.target, g.messageID)).Sub(s.Committed)
	intended := s.Security != catalog.TransportProtected && s.Target == g.target && s.AttachmentID == g.attachmentID
	if intended && s.isCommitted() && 0 <= delay && delay <= encryptedWindow {
		return s.Security
	}
	return ""
}

// ticket is what a download ticket stands for. None outlives the process.
type ticket struct {
	slotID  string
	expires time.Time
	oneTime bool
}

func (h *Host) issueTicket(ctx context.Context, c *profile.Call) ([]byte, error) {
	body := c.Envelope.Body
	t := ticket{expires: h.Now().Add(ticketLifetime), oneTime: body.Get("one_time").True()}
	dids := c.DIDsOf(ctx, c.Caller)
	err := h.Store.View(func(tx *store.Tx) (err error) {
		t.slotID, err = h.authorize(tx, dids, body)
		return err
	})
	if err != nil {
		return nil, err
	}
	token := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()))
	h.tickets.Add(token, t)
	var binding []wire.Member
	for name := range strings.FieldsSeq(
		"attachment_id object_uri requester_did message_id message_security_profile message_target_did group_did") {
		binding = append(binding, wire.Set(name, body.Get(name).Raw()))
	}
	return wire.NewObject(wire.SetText("download_ticket_b64u", token), wire.SetText("expires_at", timestamp(t.expires)),
		wire.Set("ticket_binding", wire.NewObject(binding...))), nil
}

// authorize makes the checks of P7 §9.6, and returns the id of the object's slot. dids ends with the
// caller, who inherits what was granted to the earlier ones (P7 §9.9).
func (h *Host) authorize(tx *store.Tx, dids []string, body wire.Value) (string, error) {
	caller, group := dids[len(dids)-1], body.Get("group_did").Text()
	g := grant{
		body.Get("message_id").Text(), body.Get("attachment_id").Text(), body.Get("object_uri").Text(),
		catalog.Agent, cmp.Or(group, body.Get("message_target_did").Text()),
	}
	s, err := objectAt(tx, g.objectURI)
	if err != nil {
		return "", err
	}
	security, allowed := "", s != nil && (slices.Contains(dids, g.target) || slices.Contains(dids, s.Owner))
	if group != "" {
		g.targetKind, allowed = catalog.Group, false
		for _, did := range dids {
			member, err := h.IsMember(tx, group, did)
			if err != nil {
				return "", err
			}
			allowed = allowed || member
		}
	}
	if s != nil {
		security = s.grantedUnder(tx, g)
	}
	switch {
	case security == "":
		return "", profile.Refuse(codeNoGrant, "grant", "/params/body/message_id", "P7 §9.6",
			"name the message that carried the manifest, its recipient or group, and the attachment as it is listed there",
			"no message that this endpoint accepted grants this object")
	case !allowed || !body.Get("requester_did").Is(caller):
		return "", profile.Refuse(codeRequester, "requester", "/params/body/requester_did", "P7 §9.6", "",
			"the caller is neither a party to the message nor a current member of its group")
	case !body.Get("message_security_profile").Is(security):
		return "", profile.Refuse(codeNoGrant, "grant", "/params/body/message_security_profile", "P7 §9.6",
			"state the security profile of the message, not of this call", "the message was sent as %s", security)
	}
	return s.ID, nil
}
