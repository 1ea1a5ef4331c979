package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// Encryption says which direct messages an agent encrypts.
type Encryption int

// The choices.
const (
	KeepEncrypting Encryption = iota // those of a conversation that has been encrypted before
	AlwaysEncrypt
	NeverEncrypt
)

// maxPlaintextBytes is what fits in a message as base64url, beside the rest of its envelope.
const maxPlaintextBytes = wire.MaxBytes/4*3 - 64<<10

// Encrypts reports whether a draft is to be encrypted. If it must be and cannot be, that is an error.
func (a *Agent) Encrypts(d catalog.Draft) (bool, error) {
	switch {
	case d.Method != "direct.send" && d.Row().HasMessage && a.Encryption == AlwaysEncrypt:
		return false, client.Refusef("not sent: only direct messages can be encrypted, and this is a %s", d.Method)
	case d.Method != "direct.send" || a.Encryption == NeverEncrypt || hasCiphertext(d):
		return false, nil
	case a.Encryption == AlwaysEncrypt || d.Profile == catalog.DirectE2EE:
		return true, nil
	case a.Identity() == nil:
		return false, nil
	}
	_, err := os.Stat(a.home.Inbox(a.Identity().FirstDID()))
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil // there is no inbox, so nothing has been encrypted
	}
	box, err := a.Inbox()
	if err == nil {
		return e2ee.IsConversationEncrypted(box, d.Target)
	}
	return false, fmt.Errorf("not sent, since the conversation may be an encrypted one; --plain sends it anyway: %w", err)
}

// CheckAsGiven refuses an envelope that cannot be changed, if it is plaintext where encryption is due.
func (a *Agent) CheckAsGiven(envelope []byte) error {
	e, _ := wire.ParseEnvelope(envelope) // one that cannot be read is no message
	_, target := e.Target()
	encrypts, err := a.Encrypts(catalog.Draft{Method: e.Method.Text(), Profile: e.Profile(), Target: target, Body: e.Body.Raw()})
	if encrypts {
		return client.Refusef("not sent: the conversation is encrypted, and these params are not; --plain sends them anyway")
	}
	return err
}

// hasCiphertext reports whether the user has brought a body that is encrypted already.
func hasCiphertext(d catalog.Draft) bool {
	body, _ := wire.ParseObject(d.Body) // building reports an invalid one
	return d.Row().Security == catalog.DirectEncrypted && body.Get("ciphertext_b64u").Exists()
}

// Rehearse makes the checks of [Agent.Prepare], and says what the message would be. It uses up no key.
func (a *Agent) Rehearse(ctx context.Context, e client.Endpoint, d catalog.Draft, raw bool) (inspect.Summary, error) {
	m := &Message{Endpoint: e, draft: d, raw: raw}
	encrypts, err := a.Encrypts(d)
	if err == nil && encrypts {
		if _, err = a.outgoing(ctx, m); err == nil {
			m.draft.Sender = a.Identity().DID
			_, err = buildPlain(m)
		}
		return inspect.Summary{
			TargetKind: catalog.Agent, Target: d.Target, SecurityProfile: catalog.DirectEncrypted, MessageID: d.MessageID,
		}, err
	}
	if m, err = a.Prepare(ctx, e, d, raw); err != nil {
		return inspect.Summary{}, err
	}
	return m.Report.Summary, nil
}

// outgoing checks both parties' keys and the endpoint.
func (a *Agent) outgoing(ctx context.Context, m *Message) (o e2ee.Outgoing, err error) {
	self, d := a.Identity(), m.draft
	switch {
	case self == nil:
		return o, fmt.Errorf(`encryption needs an identity, and %w; make one with "anpctl keys new NAME"`, keys.ErrNoIdentity)
	case d.Profile != "" && d.Profile != catalog.DirectE2EE, d.Security != "" && d.Security != catalog.DirectEncrypted:
		return o, client.Refusef("not sent: the message is to be encrypted, which takes the profile %s under %s; "+
			"--plain sends it unencrypted", catalog.DirectE2EE, catalog.DirectEncrypted)
	case d.Sender != "" && d.Sender != self.DID:
		return o, client.Refusef("not sent: the sender of an encrypted message is the identity that encrypts it")
	case d.MessageID != "" && d.OperationID != "" && d.MessageID != d.OperationID:
		return o, client.Refusef("not sent: the operation_id of an encrypted message is its message_id (P5 §3.7)")
	}
	o.Meta = e2ee.Meta{Profile: catalog.DirectE2EE, Sender: self.DID, Recipient: d.Target}
	if o.Own, err = e2ee.OwnKey(self); err != nil {
		return o, err
	}
	if o.Recipient, err = keys.ActiveDocument(ctx, a.Resolver(), d.Target); err != nil {
		return o, &client.LookupError{Err: err}
	}
	if err := e2ee.CheckRecipient(o.Recipient); err != nil {
		return o, client.Refusef("not sent: cannot encrypt for %s: %w", ShortDID(d.Target), err)
	}
	empty, err := catalog.Build(catalog.Draft{Method: d.Method, Profile: o.Profile, Target: d.Target})
	if err != nil {
		return o, err
	}
	return o, a.checkEncrypted(ctx, m, empty)
}

// checkEncrypted is checkCapabilities, less the content types: endpoints list those of plaintext.
func (a *Agent) checkEncrypted(ctx context.Context, m *Message, envelope []byte) (err error) {
	for attempt := 0; attempt < 2 && !m.raw; attempt++ {
		c, cached, problem := a.Capabilities(ctx, m.Endpoint)
		c.ContentTypes, m.NoCapabilities = nil, problem
		if err = checkCapabilities(m.Endpoint, c, envelope); err == nil || !cached {
			break
		}
		a.Invalidate(m.Endpoint)
	}
	return err
}

// encrypt builds a message's envelope around its ciphertext. The session has advanced when it returns.
func (a *Agent) encrypt(ctx context.Context, m *Message) error {
	plain, err := buildPlain(m)
	if err != nil {
		return err
	}
	o, err := a.outgoing(ctx, m)
	if err != nil {
		return err
	}
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	o.MessageID, o.Repeatable = plain.Meta.Get("message_id").Text(), m.draft.MessageID+m.draft.OperationID != ""
	contentType := wire.Set("application_content_type", plain.Meta.Get("content_type").Raw())
	if o.Plaintext, err = wire.Canonical(plain.Body.Edit(contentType)); err != nil {
		return err
	}
	if size := len(o.Plaintext); size > maxPlaintextBytes {
		return client.Refusef("not sent: an encrypted message may have up to %s, and this one has %d bytes; "+
			"send large content with --file", wire.Size(maxPlaintextBytes), size)
	}
	o.OnRestored = func() {
		a.Noticef(m.Endpoint, "the inbox may have been copied or restored, so this message starts a new encrypted session with %s",
			ShortDID(o.Meta.Recipient))
	}
	d := m.draft
	d.Profile, d.MessageID, d.ContentType, m.plaintext = o.Profile, o.MessageID, "", o.Plaintext
	if d.Body, err = e2ee.Seal(box, o, func() (*e2ee.Bundle, error) { return a.fetchBundle(ctx, m.Endpoint, o.Recipient) }); err != nil {
		return err
	}
	if err := a.build(m, d); err != nil || m.NoCapabilities != nil {
		return err
	}
	return a.checkEncrypted(ctx, m, m.Envelope)
}

// buildPlain builds and lints the message as it would be without encryption.
func buildPlain(m *Message) (wire.Envelope, error) {
	d := m.draft
	d.Profile, d.Security = catalog.DirectBase, ""
	text, err := catalog.Build(d)
	if err != nil {
		return wire.Envelope{}, err
	}
	const keyInPlaintext = 6013 // an attachment's key, which is in its right place here
	report := inspect.Lint(text, inspect.LintOptions{Unsigned: true})
	report.Findings = slices.DeleteFunc(report.Findings, func(f inspect.Finding) bool { return f.Code == keyInPlaintext })
	if report.FirstError() != nil && !m.raw {
		return wire.Envelope{}, &LintError{text, report}
	}
	plain, err := wire.ParseEnvelope(text)
	for number := range plain.Body.RoundedIntegers() {
		return plain, client.Refusef("not sent: the plaintext is canonical JSON, which would round the integer %s; "+
			"write it as a string", safetext.Clip(string(number.Raw()), 40))
	}
	return plain, err
}

// KeyServiceError is a JSON-RPC error from a key service.
type KeyServiceError struct {
	Result client.Result
	text   string
}

func (e *KeyServiceError) Error() string { return e.text }

// callKeyService returns the result of a key service's method.
func (a *Agent) callKeyService(ctx context.Context, e client.Endpoint, d catalog.Draft) (wire.Value, error) {
	d.Profile = catalog.DirectE2EE
	result, err := a.Invoke(ctx, e, d)
	response, _ := wire.ParseEnvelope(result.Response) // the call has parsed it
	if err != nil || !result.Refused() {
		return response.Result, err
	}
	code, _ := response.Error.Get("code").Int()
	known, _ := catalog.ErrorByCode(int(code))
	text := fmt.Sprintf("%s answered %s with %d %s: %s", e, d.Method, code, known.ANPCode(),
		safetext.Clip(response.Error.Get("message").Text(), 300))
	if code == e2ee.CodeBundleNotFound || code == e2ee.CodeBundleExpired {
		text += `; the recipient publishes prekeys with "anpctl listen" or "anpctl e2ee publish"`
	}
	return wire.Value{}, &KeyServiceError{result, text}
}

func (a *Agent) fetchBundle(ctx context.Context, e client.Endpoint, owner *keys.Document) (*e2ee.Bundle, error) {
	d := catalog.Draft{Method: "direct.e2ee.get_prekey_bundle", Body: wire.NewObject(wire.SetText("target_did", owner.ID))}
	if services := owner.MessageServices(); a.Identity().Settings.SendURL != "" && len(services) > 0 {
		d.Target = services[0].ServiceDID // the home server passes the call on
	}
	result, err := a.callKeyService(ctx, e, d)
	if err != nil {
		return nil, fmt.Errorf("not sent: could not get the prekeys of %s: %w", ShortDID(owner.ID), err)
	}
	bundle, err := e2ee.CheckBundle(result, owner, time.Now())
	if err != nil {
		return nil, client.Refusef("not sent: the prekey bundle of %s cannot be used: %w", ShortDID(owner.ID), err)
	}
	return bundle, nil
}
