package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// Message is a draft that is ready to be sent.
type Message struct {
	Endpoint Endpoint
	// Envelope has an origin proof if Signed.
	Envelope []byte
	Signed   bool
	// Report is the lint of Unsigned, and has no error unless the message was prepared raw.
	Unsigned []byte
	Report   inspect.Report
	// Unnegotiated says why the endpoint did not state its capabilities, if it was asked and did not.
	Unnegotiated error

	draft  catalog.Draft // with nothing settled
	raw    bool
	cached bool // it rests on cached capabilities
}

// Invoke prepares a draft and sends it.
func (c *Client) Invoke(ctx context.Context, e Endpoint, d catalog.Draft) (Result, error) {
	m, err := c.Prepare(ctx, e, d, false)
	if err != nil {
		return Result{}, err
	}
	return c.Send(ctx, m)
}

// Prepare negotiates with the endpoint, builds the draft's envelope and signs it if its method needs
// that. Unless raw, lint errors give a *LintError, and what the endpoint cannot take a *RefusedError.
func (c *Client) Prepare(ctx context.Context, e Endpoint, d catalog.Draft, raw bool) (*Message, error) {
	if self := c.config.Identity; self != nil {
		d.Sender = cmp.Or(d.Sender, self.DID)
	}
	if d.CreatedAt.IsZero() {
		d.CreatedAt = time.Now()
	}
	m := &Message{Endpoint: e, draft: d, raw: raw}
	method := catalog.Default(d.Method)
	leftOpen := method != nil && (d.Profile == "" && len(method.Profiles) > 1 || method.Target == catalog.Service && (d.Target == "" || d.Target == e.DID))
	if !leftOpen {
		// Built first, so that a faulty message costs no exchange.
		if err := c.build(m, settle(d, e, Capabilities{})); err != nil {
			return nil, err
		}
		if raw || method == nil || method.Target == "" {
			return m, nil
		}
	}
	err := c.negotiate(ctx, m, leftOpen)
	if err != nil && m.cached {
		c.refresh(e)
		err = c.negotiate(ctx, m, leftOpen)
	}
	return m, err
}

func (c *Client) negotiate(ctx context.Context, m *Message, build bool) error {
	capabilities, cached, err := c.Capabilities(ctx, m.Endpoint)
	m.cached, m.Unnegotiated = cached, err
	if build {
		if err := c.build(m, settle(m.draft, m.Endpoint, capabilities)); err != nil {
			return err
		}
	}
	if m.raw {
		return nil
	}
	return capabilities.admit(m.Endpoint, m.Envelope)
}

func (c *Client) build(m *Message, d catalog.Draft) (err error) {
	if m.Envelope, err = catalog.Build(d); err != nil {
		return err
	}
	m.Unsigned, m.Signed = m.Envelope, d.Row().Proof == catalog.ProofRequired
	if m.Signed && c.config.Identity == nil {
		return fmt.Errorf(`%s needs an origin proof, and %w to sign it; make one with "anpctl keys new NAME"`, d.Method, keys.ErrNoIdentity)
	}
	if m.Report = inspect.Lint(m.Envelope, inspect.LintOptions{Unsigned: true}); !m.Report.OK && !m.raw {
		return &LintError{m.Envelope, m.Report}
	}
	if m.Signed {
		m.Envelope, err = c.sign(m.Envelope)
	}
	return err
}

func (c *Client) sign(envelope []byte) ([]byte, error) {
	self := c.config.Identity
	signed, err := sign.Request(envelope, self.Key, sign.Params{KeyID: self.KeyID})
	if err != nil {
		return nil, &RefusedError{fmt.Errorf("cannot sign the message: %w", err)}
	}
	return signed, nil
}

// Send is Call for a prepared message. A retry keeps its ids and created_at, and takes a new nonce
// and signature. If the endpoint refuses a profile that came from the cache, it is negotiated again.
func (c *Client) Send(ctx context.Context, m *Message) (Result, error) {
	result, err := c.send(ctx, m)
	if _, stillCached := c.capabilities.get(c.cacheKey(m.Endpoint), time.Now()); !result.Failed || result.Unknown || !m.cached || stillCached {
		return result, err
	}
	before := m.Report.Summary
	again := *m
	again.draft.MessageID, again.draft.OperationID = before.MessageID, before.OperationID
	if c.negotiate(ctx, &again, true) != nil || again.Report.Summary.Profile == before.Profile && again.Report.Summary.Target == before.Target {
		return result, err
	}
	c.noticef(m.Endpoint, "the endpoint's capabilities have changed; sending again under %s", again.Report.Summary.Profile)
	*m = again
	return c.send(ctx, m)
}

func (c *Client) send(ctx context.Context, m *Message) (Result, error) {
	r := readRequest(m.Envelope)
	if m.Signed {
		r.renew = func() ([]byte, error) { return c.sign(m.Envelope) }
	}
	// Every draft gets an operation_id, but only its author can know that a private method honours one.
	if catalog.Default(m.draft.Method) == nil && cmp.Or(m.draft.OperationID, m.draft.MessageID) == "" {
		r.repeatable = false
	}
	return c.call(ctx, m.Endpoint, r)
}
