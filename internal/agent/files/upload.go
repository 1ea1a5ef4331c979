package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Outgoing is the message that will name the uploaded objects.
type Outgoing struct {
	// Endpoint takes the uploads, and must be sent the message, because that grants access (P7 §9.2).
	Endpoint           client.Endpoint
	TargetKind, Target string
	Security           string
	MessageID          string
	// MayRepeat means that the user chose MessageID, so the files may have been uploaded for it before.
	MayRepeat bool
}

// relayProfile is offered by a service that forwards its users' messages (P8).
const relayProfile = "anp.federation.relay.v1"

// Through returns where to upload and send a message whose recipient is at route. That is the sender's own
// service, unless that would not forward the message.
func (c *Client) Through(ctx context.Context, route client.Endpoint) client.Endpoint {
	own, err := c.Home()
	if c.Only != nil || err != nil || transport.Origin(own.URL) == transport.Origin(route.URL) {
		return route
	}
	offer, _, _ := c.Capabilities(ctx, own)
	if slices.Contains(offer.Profiles, relayProfile) && slices.Contains(offer.Profiles, catalog.Attachment) {
		return own
	}
	return route
}

// Placeholders returns entries that stand for the sources in a message that is only checked or shown.
func Placeholders(sources []*Source) []Attachment {
	attachments := make([]Attachment, len(sources))
	for i, s := range sources {
		attachments[i] = s.Attachment
		a := &attachments[i]
		a.ID, a.URI, a.Digest = catalog.NewID("att"), "https://not-uploaded.invalid/", make([]byte, sha256.Size)
	}
	return attachments
}

// Preview is [Placeholders] with the true digests.
func Preview(ctx context.Context, sources []*Source) (attachments []Attachment, err error) {
	attachments = Placeholders(sources)
	for i, s := range sources {
		if attachments[i].Digest, err = s.digest(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Label(), err)
		}
	}
	return attachments, nil
}

// Upload uploads and commits each source, and returns the entries for the [Manifest].
func (c *Client) Upload(ctx context.Context, o Outgoing, sources []*Source) ([]Attachment, error) {
	if err := c.checkLimits(ctx, o.Endpoint, sources); err != nil {
		return nil, err
	}
	attachments := make([]Attachment, len(sources))
	for i, s := range sources {
		known, err := c.recall(ctx, o, i, s)
		if known == nil && err == nil {
			u := &upload{Client: c, Outgoing: o, source: s}
			err = c.retry(ctx, o.Endpoint, func() (bool, error) { return u.attempt(ctx) })
			if known = &u.result; err == nil {
				c.remember(o, i, known)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("could not upload %s: %w", s.Label(), err)
		}
		attachments[i] = *known
	}
	return attachments, nil
}

// checkLimits refuses before the first byte is sent. It asks now, since a cached limit may be out of date.
func (c *Client) checkLimits(ctx context.Context, e client.Endpoint, sources []*Source) error {
	offer, result, err := c.AskCapabilities(ctx, e)
	if _, noAnswer := errors.AsType[*transport.Error](err); noAnswer {
		return err
	}
	if !client.Allows(offer.Profiles, catalog.Attachment) {
		return client.Refusef("not sent: %s takes no files: it does not offer the profile %s", e, catalog.Attachment)
	}
	response, _ := wire.ParseEnvelope(result.Response)
	for _, name := range []string{"max_object_bytes", "max_attachment_bytes"} { // P1's name, and one in use
		limit, err := readSize(response.Result.Get("limits").Get(name))
		for _, s := range sources {
			if err == nil && limit > 0 && s.Size > limit {
				return client.Refusef("not sent: %s takes files of up to %s (%s is %d), and %s has %d bytes",
					e, wire.Size(limit), name, limit, s.Label(), s.Size)
			}
		}
	}
	return nil
}

type upload struct {
	*Client
	Outgoing
	source *Source
	result Attachment
}

func (u *upload) call(ctx context.Context, method string, members ...wire.Member) (wire.Value, error) {
	body := wire.NewObject(append([]wire.Member{wire.SetText("attachment_id", u.result.ID)}, members...)...)
	return u.Client.call(ctx, service{Endpoint: u.Endpoint}, method, body, nil)
}

// attempt uses a slot of its own.
func (u *upload) attempt(ctx context.Context) (again bool, err error) {
	a := &u.result
	*a = u.source.Attachment
	a.ID = catalog.NewID("att")
	mode, mediaType := wire.SetText("object_encryption_mode", a.mode()), a.MediaType
	if a.Encryption != nil || u.Security != catalog.TransportProtected {
		mediaType = "application/octet-stream" // the service need not know
	}
	// The optional expected_digest would take a second pass over the file, and servers differ on its form.
	slot, err := u.call(ctx, "attachment.create_slot", mode, a.sizeMember("expected_size"),
		wire.SetText("intended_message_security_profile", u.Security), wire.SetText("mime_type", mediaType),
		wire.Set("intended_target", wire.NewObject(wire.SetText("kind", u.TargetKind), wire.SetText("did", u.Target))))
	if err != nil {
		return false, err
	}
	slotID := wire.SetText("slot_id", slot.Get("slot_id").Text())
	if err := u.put(ctx, slot); err != nil {
		// Also after Ctrl+C. If it fails, the slot expires.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = u.call(ctx, "attachment.abort_object", slotID)
		return isTransient(err), err
	}
	encryption, _ := wire.Parse(a.Encryption)
	committed, err := u.call(ctx, "attachment.commit_object", slotID, mode, a.sizeMember("size"), a.digestMember(),
		wire.SetText("commit_token", slot.Get("commit_token").Text()),
		wire.Set("plaintext_size", encryption.Get("plaintext_size").Raw()))
	if refusal, ok := errors.AsType[*RefusedError](err); ok {
		// Some servers refuse the retry of a commit whose answer was lost.
		return refusal.Unknown || refusal.Code == codeNoSlot || refusal.Code == codeSlotExpired, err
	} else if err != nil {
		return false, err
	}
	if stated := readDigest(committed.Get("digest")); stated != nil && !bytes.Equal(stated, a.Digest) {
		return true, wrongf("%s stored other bytes than were sent: its digest differs", u.Endpoint)
	}
	a.URI = cmp.Or(committed.Get("object_uri").Text(), slot.Get("object_uri").Text())
	_, err = parseURL("object_uri", a.URI)
	return false, err
}

// put sends the bytes, and sets the result's digest to theirs.
func (u *upload) put(ctx context.Context, slot wire.Value) error {
	target, err := parseURL("upload_uri", slot.Get("upload_uri").Text())
	if err != nil {
		return err
	}
	t, end := u.newTransfer(ctx, &u.result)
	defer end()
	size := u.source.Size
	body := &uploadBody{transfer: t, content: io.NewSectionReader(u.source.Content, 0, size), hash: sha256.New()}
	r := &http.Request{Method: http.MethodPut, URL: target, ContentLength: size, Body: http.NoBody,
		Header: http.Header{"Content-Type": {"application/octet-stream"}}}
	if size > 0 {
		r.Body = io.NopCloser(body)
	}
	for field := range slot.Get("upload_headers").Children() {
		if !httpguts.ValidHeaderFieldName(field.Name()) || !httpguts.ValidHeaderFieldValue(field.Text()) {
			return wrongf("the slot has an invalid upload header, %s", safetext.Quote(field.Name()))
		}
		r.Header.Set(field.Name(), field.Text())
	}
	response, err := t.send(r, service{Endpoint: u.Endpoint})
	if err == nil {
		response.Body.Close()
	}
	body.mu.Lock()
	defer body.mu.Unlock()
	if err = cmp.Or(u.source.Unchanged(), body.err, err); err == nil && body.sent < size {
		return wrongf("%s answered the PUT before it had all of the file", safetext.Clip(target.Host, 100))
	}
	u.result.Digest = body.hash.Sum(nil)
	return err
}

// uploadBody hashes what is sent. net/http may still read it after the answer has come.
type uploadBody struct {
	*transfer
	content io.Reader

	mu   sync.Mutex
	hash hash.Hash
	sent int64
	err  error // a local one
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := context.Cause(b.ctx); err != nil {
		return 0, err
	}
	n, err := b.content.Read(p)
	if err != io.EOF {
		b.err = err
	}
	b.hash.Write(p[:n])
	b.sent += int64(n)
	b.progress(b.sent)
	return n, err
}
