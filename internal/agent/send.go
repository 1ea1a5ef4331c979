package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// Message is a draft that is ready to be sent. It is built once: every retry has the same meta and body.
type Message struct {
	Endpoint client.Endpoint
	// Envelope has an origin proof if Signed.
	Envelope []byte
	Signed   bool
	// Report is the lint of Unsigned, and has no error unless the message was prepared raw.
	Unsigned []byte
	Report   inspect.Report
	// NoCapabilities says why the endpoint did not state its capabilities, if it was asked and did not.
	NoCapabilities error

	draft  catalog.Draft // as it was given
	raw    bool
	cached bool // it rests on cached capabilities

	plaintext []byte // if it is encrypted
}

// LintError is an envelope that was not sent because it has lint errors.
type LintError struct {
	Envelope []byte
	Report   inspect.Report
}

func (e *LintError) Error() string { return e.Report.FirstError().Message }

// Invoke prepares a draft and sends it.
func (a *Agent) Invoke(ctx context.Context, e client.Endpoint, d catalog.Draft) (client.Result, error) {
	m, err := a.Prepare(ctx, e, d, false)
	if err != nil {
		return client.Result{}, err
	}
	return a.Send(ctx, m)
}

// Prepare negotiates with the endpoint, builds the draft's envelope, and signs or encrypts it as needed.
// Unless raw, lint errors give a *LintError, and what the endpoint cannot take a *client.RefusedError.
func (a *Agent) Prepare(ctx context.Context, e client.Endpoint, d catalog.Draft, raw bool) (*Message, error) {
	if self := a.Identity(); self != nil {
		d.Sender = cmp.Or(d.Sender, self.DID)
	}
	if d.CreatedAt.IsZero() {
		d.CreatedAt = time.Now()
	}
	m := &Message{Endpoint: e, draft: d, raw: raw}
	if encrypts, err := a.Encrypts(d); err != nil {
		return nil, err
	} else if encrypts {
		return m, a.encrypt(ctx, m)
	}
	if !needsCapabilities(d, e) {
		// Built first, so that an invalid message costs no exchange.
		if err := a.build(m, complete(d, e, client.Capabilities{})); err != nil {
			return nil, err
		}
		if method := catalog.Default(d.Method); raw || method == nil || method.Target == "" {
			return m, nil
		}
	}
	err := a.negotiate(ctx, m)
	if err != nil && m.cached {
		a.Invalidate(e)
		err = a.negotiate(ctx, m)
	}
	return m, err
}

// negotiate builds the message if it has not been built with the profile and target that the endpoint wants.
func (a *Agent) negotiate(ctx context.Context, m *Message) error {
	var capabilities client.Capabilities
	capabilities, m.cached, m.NoCapabilities = a.Capabilities(ctx, m.Endpoint)
	d, built := complete(m.draft, m.Endpoint, capabilities), m.Report.Summary
	if m.Envelope == nil || cmp.Or(d.Profile, built.Profile) != built.Profile || d.Target != built.Target {
		d.MessageID, d.OperationID = cmp.Or(built.MessageID, d.MessageID), cmp.Or(built.OperationID, d.OperationID)
		if err := a.build(m, d); err != nil {
			return err
		}
	}
	if m.raw {
		return nil
	}
	return checkCapabilities(m.Endpoint, capabilities, m.Envelope)
}

func (a *Agent) build(m *Message, d catalog.Draft) (err error) {
	if m.Unsigned, err = catalog.Build(d); err != nil {
		return err
	}
	if m.Signed = d.Row().Proof == catalog.ProofRequired; m.Signed && a.Identity() == nil {
		const advice = `make one with "anpctl keys new NAME"`
		return fmt.Errorf("%s needs an origin proof, and %w to sign it; %s", d.Method, keys.ErrNoIdentity, advice)
	}
	if m.Report = inspect.Lint(m.Unsigned, inspect.LintOptions{Unsigned: true}); !m.Report.OK && !m.raw {
		return &LintError{m.Unsigned, m.Report}
	}
	if m.Envelope = m.Unsigned; m.Signed {
		m.Envelope, err = a.sign(m.Unsigned)
	}
	return err
}

func (a *Agent) sign(envelope []byte) ([]byte, error) {
	self := a.Identity()
	signed, err := sign.Request(envelope, self.Key, sign.Params{KeyID: self.KeyID})
	if err != nil {
		return nil, client.Refusef("cannot sign the message: %w", err)
	}
	return signed, nil
}

// Send sends a prepared message, and records it in the inbox unless it certainly did not arrive.
// A retry takes a new nonce and signature.
func (a *Agent) Send(ctx context.Context, m *Message) (client.Result, error) {
	result, err := a.send(ctx, m)
	if (m.Signed || m.plaintext != nil) && m.draft.Row().HasMessage && (result.Unknown || err == nil && !result.Refused()) {
		if err := a.recordSent(m, result); err != nil {
			a.Noticef(m.Endpoint, "the message is not recorded: %v", err)
		}
	}
	return result, err
}

func (a *Agent) recordSent(m *Message, result client.Result) error {
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	s := m.Report.Summary
	v := inbox.Verdict{Peer: s.Target, MessageID: s.MessageID}
	if result.Unknown {
		v.Reason = "no answer came, so it may not have arrived"
	} else if m.plaintext != nil {
		request, _ := wire.ParseEnvelope(result.Request) // it was built here
		if err := e2ee.Accepted(box, &request); err != nil {
			return err
		}
	}
	return box.AddSent(result.Request, m.plaintext, v, inbox.KeyOf("sent", s.Target, s.MessageID))
}

// send negotiates again if the endpoint refuses a profile that came from the cache.
func (a *Agent) send(ctx context.Context, m *Message) (client.Result, error) {
	result, err := a.Do(ctx, m.Endpoint, a.request(m))
	if !result.Failed || result.Unknown || !m.cached || a.HasCapabilities(m.Endpoint) {
		return result, err
	}
	again := *m
	if a.negotiate(ctx, &again) != nil || again.Report.Summary == m.Report.Summary {
		return result, err
	}
	*m = again
	a.Noticef(m.Endpoint, "the endpoint's capabilities have changed; sending again under %s", m.Report.Summary.Profile)
	return a.Do(ctx, m.Endpoint, a.request(m))
}

func (a *Agent) request(m *Message) client.Request {
	r := client.NewRequest(m.Envelope)
	if m.Signed {
		r.Renew = func() ([]byte, error) { return a.sign(m.Unsigned) }
	}
	// Every draft gets an operation_id, but only its author can know that a private method honours one.
	if catalog.Default(m.draft.Method) == nil && cmp.Or(m.draft.OperationID, m.draft.MessageID) == "" {
		r.Idempotent = false
	}
	return r
}
