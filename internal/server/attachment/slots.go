package attachment

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
)

const slotTable = "attachment-slots"

// slot is an upload and, once committed, the object. It is stored as JSON.
type slot struct {
	ID           string    `json:"id"`
	Owner        string    `json:"owner"`
	AttachmentID string    `json:"attachment_id"`
	URI          string    `json:"uri"`
	UploadToken  string    `json:"upload_token"`
	CommitToken  string    `json:"commit_token"`
	Expires      time.Time `json:"expires"`

	// What create_slot announced.
	Mode           string `json:"mode"`
	Security       string `json:"security"`
	Target         string `json:"target,omitempty"`
	ExpectedSize   *int64 `json:"expected_size,omitempty"`
	ExpectedDigest string `json:"expected_digest,omitempty"`

	// The last whole upload. Its file is on disk before it is named here.
	File   string `json:"file,omitempty"`
	Size   int64  `json:"size"`
	Digest string `json:"digest,omitempty"`

	Committed time.Time `json:"committed,omitzero"`
	Aborted   time.Time `json:"aborted,omitzero"`
}

// loadSlot returns nil for an unknown id.
func loadSlot(tx *store.Tx, id string) (*slot, error) {
	record := tx.Get(slotTable, id)
	if record == nil {
		return nil, nil
	}
	s := new(slot)
	return s, json.Unmarshal(record, s)
}

func (s *slot) save(tx *store.Tx) error {
	record, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return tx.Put(slotTable, s.ID, record)
}

func (s *slot) isCommitted() bool { return !s.Committed.IsZero() }

var (
	errNoSlot = profile.Refuse(codeNoSlot, "slot", "/params/body/slot_id", "P7 §10.1",
		"use what attachment.create_slot returned, as the same caller", "the caller has no such slot")
	errExpired = profile.Refuse(codeSlotExpired, "slot", "/params/body/slot_id", "P7 §10.1",
		"open a new slot, and upload again", "the slot has expired")
	errAborted = profile.Refuse(codeUnavailable, "slot", "/params/body/slot_id", "P7 §10.1",
		"open a new slot, and upload again", "the slot was aborted")
	errCommitted = profile.Refuse(codeUnavailable, "slot", "/params/body/slot_id", "P7 §10.1",
		"open a new slot for other content", "the object is committed, and cannot change any more")
)

func (h *Host) createSlot(_ context.Context, c *profile.Call) ([]byte, error) {
	body := c.Envelope.Body
	s := &slot{
		ID: rand.Text(), Owner: c.Caller, AttachmentID: body.Get("attachment_id").Text(),
		UploadToken: rand.Text(), CommitToken: rand.Text(), Expires: h.Now().Add(slotLifetime),
		Mode: body.Get("object_encryption_mode").Text(), Security: body.Get("intended_message_security_profile").Text(),
		Target: body.Find("/intended_target/did").Text(), ExpectedDigest: body.Find("/expected_digest/value_b64u").Text(),
	}
	s.URI = h.Origin + Path + s.ID
	var noRoom error
	if expected := body.Get("expected_size"); expected.Exists() {
		size, _ := strconv.ParseInt(expected.Text(), 10, 64) // one that is out of range gives the largest
		if s.ExpectedSize = &size; size > h.ObjectBytes {
			noRoom = h.tooLarge("/params/body/expected_size")
		} else if noRoom = h.disk.reserve(size); noRoom == nil {
			h.disk.release(size) // a slot that is never used must not keep others out
		}
	}
	result, err := c.Once(noRoom, func(tx *store.Tx) ([]byte, error) {
		return wire.NewObject(wire.SetText("attachment_id", s.AttachmentID), wire.SetText("slot_id", s.ID),
			wire.SetText("upload_uri", s.URI+"?token="+s.UploadToken), wire.SetText("object_uri", s.URI),
			wire.SetText("commit_token", s.CommitToken), wire.SetText("expires_at", timestamp(s.Expires))), s.save(tx)
	})
	if err == nil && c.Stored.Status == store.New {
		h.schedule(s.ID, s.Expires)
	}
	return result, err
}

// callersSlot returns the slot that a call names. Another caller's slot is reported as unknown.
func (h *Host) callersSlot(tx *store.Tx, c *profile.Call) (*slot, error) {
	s, err := loadSlot(tx, c.Envelope.Body.Get("slot_id").Text())
	switch {
	case err != nil:
		return nil, err
	case s == nil || s.Owner != c.Caller || !c.Envelope.Body.Get("attachment_id").Is(s.AttachmentID):
		return nil, errNoSlot
	case !s.isCommitted() && s.Aborted.IsZero() && !h.Now().Before(s.Expires):
		return nil, errExpired
	}
	return s, nil
}

func (h *Host) commit(_ context.Context, c *profile.Call) ([]byte, error) {
	return c.Once(nil, func(tx *store.Tx) ([]byte, error) {
		s, err := h.callersSlot(tx, c)
		if err != nil {
			return nil, err
		}
		if err = s.checkCommit(c.Envelope.Body); err == nil && !s.isCommitted() {
			s.Committed = h.Now()
			err = errors.Join(s.save(tx), s.expectEncryptedMessage(tx))
		}
		return wire.NewObject(wire.Set("committed", []byte("true")), wire.SetText("attachment_id", s.AttachmentID),
			wire.SetText("object_uri", s.URI), wire.SetText("committed_at", timestamp(s.Committed))), err
	})
}

func (s *slot) checkCommit(body wire.Value) error {
	mismatch := func(member, format string, args ...any) error {
		return profile.Refuse(codeDigest, "object-digest", "/params/body/"+member, "P7 §10.3",
			"state the size and SHA-256 of the bytes as uploaded, or upload again to the same slot", format, args...)
	}
	switch {
	case !sameSecret(body.Get("commit_token").Text(), s.CommitToken):
		return profile.Refuse(codeCommitToken, "commit-token", "/params/body/commit_token", "P7 §10.3",
			"send the commit_token that came with the slot", "this is not the slot's commit token")
	case !s.Aborted.IsZero():
		return errAborted
	case s.File == "":
		return profile.Refuse(codeUnavailable, "slot", "/params/body/slot_id", "P7 §10.1",
			"PUT the bytes to upload_uri first", "nothing has been uploaded to the slot")
	case !body.Get("object_encryption_mode").Is(s.Mode):
		return profile.Refuse(codeMode, "object-mode", "/params/body/object_encryption_mode", "P7 §10.3",
			"use the same mode in both calls", "the slot was opened for the mode %s", s.Mode)
	case !body.Get("size").Is(strconv.FormatInt(s.Size, 10)):
		return mismatch("size", "%d bytes were uploaded", s.Size)
	case s.ExpectedSize != nil && *s.ExpectedSize != s.Size:
		return mismatch("size", "%d bytes were uploaded, and the slot was opened for %d", s.Size, *s.ExpectedSize)
	case !body.Find("/digest/value_b64u").Is(s.Digest):
		return mismatch("digest", "the SHA-256 of the uploaded bytes is %s", s.Digest)
	case s.ExpectedDigest != "" && s.ExpectedDigest != s.Digest:
		return mismatch("digest", "the uploaded bytes do not have the slot's expected_digest")
	}
	return nil
}

func (h *Host) abort(_ context.Context, c *profile.Call) ([]byte, error) {
	var file string
	result, err := c.Once(nil, func(tx *store.Tx) ([]byte, error) {
		s, err := h.callersSlot(tx, c)
		switch {
		case err != nil:
			return nil, err
		case s.isCommitted():
			return nil, errCommitted
		case s.Aborted.IsZero():
			s.Aborted = h.Now()
		}
		file, s.File = s.File, ""
		return wire.NewObject(wire.Set("aborted", []byte("true")), wire.SetText("attachment_id", s.AttachmentID),
			wire.SetText("aborted_at", timestamp(s.Aborted))), s.save(tx)
	})
	if err == nil {
		h.disk.remove(file)
	}
	return result, err
}
