// Package conformance grades an endpoint against P1, by sending it requests that are right or
// wrong in one way each.
//
// A probe passes only if it could have failed. A refusal counts only if the same request without
// the fault is accepted, and an acceptance only if a faulty request is refused; see control.go.
// Unless [Config.To] is set, the only methods called are anp.get_capabilities and names that no
// profile defines.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/keys"
)

// Config says what to grade. Client and Endpoint are required.
type Config struct {
	Client   *client.Client
	Endpoint client.Endpoint  // over either transport; the other is tried at the same place
	Socket   *client.Endpoint // where the socket is, if elsewhere
	Resolver keys.Resolver    // finds the issuers of receipts

	// To allows the probes that send messages, from the client's identity to this agent or group.
	To    string
	Group bool
	// GroupProfile is the version of P4 that this group takes, if that is known.
	GroupProfile string

	// Only limits the run to the probes that [Probes] gives for these patterns.
	Only []string

	// OnProgress is called before each probe, with the number of probes done and their total.
	OnProgress func(done, total int, next Result)
	// OnPush gets the messages that the endpoint pushed to the identity meanwhile, which it may
	// now count as delivered.
	OnPush func(frame []byte)
}

// Transport names a binding. A loopback endpoint without TLS goes by the same names.
type Transport string

// The transports, in the order in which they are probed.
const (
	HTTPS Transport = "https"
	WSS   Transport = "wss"
)

// Level is how strongly P1 asks for something.
type Level string

// Only a failed Must makes an endpoint nonconforming.
const (
	Must   Level = "MUST"
	Should Level = "SHOULD"
)

// Status is how a probe ended.
type Status string

// A probe that could not tell is skipped, never passed.
const (
	Pass Status = "pass"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Probe describes one requirement.
type Probe struct {
	ID    string `json:"id"`
	Spec  string `json:"spec"`
	Level Level  `json:"level"`
	Title string `json:"title"`
	// Sends means that the probe needs [Config.To].
	Sends bool `json:"sends"`
}

// Result is one probe over one transport. Its Level is that of the broken requirement: an endpoint may
// refuse a request, as it must, but with the wrong code. Tokens are masked, and nothing
// is escaped.
type Result struct {
	Probe     `json:",inline"`
	Transport Transport `json:"transport"`
	Status    Status    `json:"status"`
	// Reason says what happened, or why the probe was skipped.
	Reason string `json:"reason,omitempty"`
	// Expected is set on a failure.
	Expected string `json:"expected,omitempty"`
	// Exchanges are the evidence of a failure, or of a pass and its controls.
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Seconds   float64    `json:"seconds"`
}

// Breaks reports whether the result makes the endpoint nonconforming.
func (r *Result) Breaks() bool { return r.Status == Fail && r.Level == Must }

// Exchange is a request and its answer as text, cut short if long.
type Exchange struct {
	Request    string `json:"request"`
	HTTPStatus int    `json:"http_status,omitzero"`
	Answer     string `json:"answer"`
}

// Probes lists the probes in the order in which they run: all, or those that a pattern names. A
// pattern is an id, a group such as "proof", or a shell pattern.
func Probes(patterns ...string) (list []Probe) {
	for _, p := range probes() {
		if p.matches(patterns) {
			list = append(list, p.Probe)
		}
	}
	return list
}

func (p *Probe) matches(patterns []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		whole, _ := path.Match(strings.TrimSpace(pattern), p.ID)
		return whole || strings.HasPrefix(p.ID, strings.TrimSpace(pattern)+".")
	})
}

// Run grades an endpoint. If neither transport answers or grants the client access, there is nothing to
// grade, and the error is the client's for the endpoint as given. If ctx ends, the results so far come
// with its error.
func Run(ctx context.Context, c Config) ([]Result, error) {
	if c.To != "" && c.Client.Identity() == nil {
		return nil, fmt.Errorf("the --to probes need a sender: %w", keys.ErrNoIdentity)
	}
	r := &run{Config: c, ctx: ctx, retryWaitLeft: maxRetryWait}
	r.https, r.wss = r.open(HTTPS, c.Endpoint.WithSocket(false)), r.open(WSS, r.socketEndpoint())
	named := r.https
	if transport.IsSocket(c.Endpoint.URL) {
		named = r.wss
	}
	switch {
	case errors.Is(named.openErr, transport.ErrPlain): // that is a finding
	case r.https.openErr != nil && r.wss.openErr != nil:
		return nil, named.openErr
	case r.https.capabilities.err != nil && r.wss.capabilities.err != nil:
		return nil, named.capabilities.err
	}

	var results []Result
	total := len(r.https.selected()) + len(r.wss.selected())
	for _, s := range []*session{r.https, r.wss} {
		var done []probe
		for _, p := range s.selected() {
			if ctx.Err() != nil {
				break
			}
			if c.OnProgress != nil {
				c.OnProgress(len(results)+len(done), total, Result{Probe: p.Probe, Transport: s.transport})
			}
			if s.verdictOf(p); ctx.Err() == nil {
				done = append(done, p)
			}
		}
		for _, p := range done {
			results = append(results, s.result(p))
		}
	}
	return results, ctx.Err()
}

// selected lists the probes whose results are wanted for this transport.
func (s *session) selected() []probe {
	return slices.DeleteFunc(slices.Clone(s.probes), func(p probe) bool {
		return !p.matches(s.Only) || p.socketOnly && s.transport != WSS
	})
}

func (r *run) socketEndpoint() client.Endpoint {
	if r.Socket != nil {
		return r.Socket.WithSocket(true)
	}
	return r.Endpoint.WithSocket(true)
}
