package recorded

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

var allowedTypes = strings.Fields(`text/plain application/json application/pdf image/gif image/jpeg image/png
	application/octet-stream application/anp-attachment-manifest+json`)

type slot struct {
	id, object, contentType          string
	uploadToken, commitToken, ticket string
	content                          []byte
	committed                        bool
}

func (s *Server) findSlot(match func(*slot) bool) *slot {
	if i := slices.IndexFunc(s.slots, match); i >= 0 {
		return s.slots[i]
	}
	return nil
}

func (s *Server) objectURL(t *slot) string { return s.config.PublicURL + "/objects/" + t.object }

// createSlot expects digests in hex, and answers with sizes as JSON numbers.
func (s *Server) createSlot(c *call) (jsontext.Value, refusal) {
	if refused := c.checkMeta("anp.attachment.v1", "service"); refused != nil {
		return nil, refused
	}
	digest := c.Body.Get("expected_digest")
	if digest.Exists() && !digest.Get("value_hex").Exists() {
		return nil, refuse(invalidParams, "attachment_expected_digest_invalid")
	}
	if mediaType := c.Body.Get("mime_type"); mediaType.Exists() && !slices.Contains(allowedTypes, mediaType.Text()) {
		return nil, refuse(invalidParams, "attachment_content_type_not_allowed")
	}
	t := &slot{
		id: newID("slot"), object: newID("obj"), contentType: c.Body.Get("mime_type").Text(),
		uploadToken: newID("upload"), commitToken: newID("commit"), ticket: newID("ticket"),
	}
	s.slots = append(s.slots, t)
	s.changes++
	size, _ := strconv.Atoi(c.Body.Get("expected_size").Text())
	upload := s.config.PublicURL + "/objects/upload/" + t.id
	return object("attachment_id", c.Body.Get("attachment_id"), "slot_id", t.id, "object_id", t.object, "upload_token", t.uploadToken,
		"upload_headers", object("X-ANP-Upload-Token", t.uploadToken), "commit_token", t.commitToken, "upload_url", upload, "upload_uri", upload,
		"object_uri", s.objectURL(t), "expires_at", s.timestamp(30*time.Minute), "expected_size", size, "expected_digest", digest,
		"content_type", t.contentType), nil
}

func (s *Server) upload(r *http.Request, body []byte) (int, []byte) {
	t := s.findSlot(func(t *slot) bool {
		return t.id == r.PathValue("slot") && t.uploadToken == r.Header.Get("X-ANP-Upload-Token")
	})
	if t == nil {
		return http.StatusNotFound, object("detail", "slot_not_found")
	}
	t.content = body
	s.changes++
	return http.StatusOK, object("uploaded", true, "slot_id", t.id)
}

func (s *Server) commitObject(c *call) (jsontext.Value, refusal) {
	t := s.findSlot(func(t *slot) bool {
		return c.Body.Get("slot_id").Is(t.id) && c.Body.Get("commit_token").Is(t.commitToken)
	})
	if t == nil {
		return nil, refuse(notFound, "slot_not_found")
	} else if t.committed || t.content == nil {
		return nil, refuse(invalidParams, "object_not_uploaded")
	}
	t.committed = true
	s.changes++
	sum := sha256.Sum256(t.content)
	digest := hex.EncodeToString(sum[:])
	return object("committed", true, "attachment_id", c.Body.Get("attachment_id"), "slot_id", t.id, "object_id", t.object, "object_uri", s.objectURL(t),
		"committed_at", s.timestamp(0), "size", len(t.content), "sha256", digest, "digest", object("alg", "sha-256", "value_hex", digest),
		"content_type", t.contentType), nil
}

// downloadTicket needs a member that P7 does not have, and knows no group's members.
func (s *Server) downloadTicket(c *call) (jsontext.Value, refusal) {
	if _, target := c.Target(); target != s.ServiceDID {
		return nil, refuse(invalidParams, "anp_meta_target_did_mismatch")
	}
	t := s.findSlot(func(t *slot) bool { return c.Body.Get("object_uri").Is(s.objectURL(t)) })
	if t == nil {
		return nil, refuse(notFound, "object_not_found")
	}
	switch {
	case !c.Body.Get("sender_did").Exists():
		return nil, refuse(unauthorized, "anp.attachment.grant_not_found")
	case c.Body.Get("group_did").Exists():
		return nil, refuse(unauthorized, "anp.attachment.unauthorized_requester")
	}
	url := s.objectURL(t) + "?ticket=" + t.ticket
	return object("ticket", t.ticket, "download_ticket_b64u", t.ticket, "object_id", t.object, "attachment_id", c.Body.Get("attachment_id"),
		"download_url", url, "download_uri", url, "download_headers", object("Authorization", "Bearer "+t.ticket),
		"ticket_binding", c.Body, "expires_at", s.timestamp(15*time.Minute)), nil
}

func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.findSlot(func(t *slot) bool {
		hasTicket := r.Header.Get("Authorization") == "Bearer "+t.ticket || r.URL.Query().Get("ticket") == t.ticket
		return t.object == r.PathValue("object") && hasTicket
	})
	if t == nil {
		reply(w, http.StatusNotFound, object("detail", "object_not_found"))
		return
	}
	reply(w, http.StatusOK, t.content)
}

func (s *Server) ticketForPeer(c *call) (jsontext.Value, refusal) {
	if refused := s.checkPeer(c); refused != nil {
		return nil, refused
	}
	return s.downloadTicket(c)
}
