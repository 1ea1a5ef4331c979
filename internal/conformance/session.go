package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

const (
	// maxTimeouts is how many requests a transport may let time out before its remaining probes are skipped.
	maxTimeouts = 8
	// maxRetryWait is how long a whole run waits for an endpoint that says it is busy.
	maxRetryWait = 30 * time.Second
)

// run is what the two transports share.
type run struct {
	Config
	ctx           context.Context
	https, wss    *session
	retryWaitLeft time.Duration
}

// session probes one transport.
type session struct {
	*run
	transport Transport
	caller
	namesSender bool // in calls of anp.get_capabilities

	openErr    error  // why the transport cannot be used at all
	skipReason string // why no more requests are worth sending

	probes   []probe
	verdicts map[string]verdict // by probe id

	// The good requests: anp.get_capabilities and, once needed, the others.
	capabilities *baseline
	first        *delivery
	json, slot   *baseline
	group        *groupRun
	pushed       *push
	files        fileState
	prekeys      *baseline
	morePrekeys  []*exchange

	log      []*exchange
	slowest  time.Duration
	timeouts int
}

// caller is who calls, and where.
type caller struct {
	client   *client.Client
	endpoint client.Endpoint
}

// anonymous returns the same endpoint as reached with no credentials.
func (c caller) anonymous() caller {
	bare := *c.endpoint.URL
	bare.User, bare.RawQuery = nil, strings.Join(slices.DeleteFunc(strings.Split(bare.RawQuery, "&"), func(pair string) bool {
		return secret.MaskURL("?"+pair) != "?"+pair || strings.Contains(pair, secret.Placeholder)
	}), "&")
	return caller{c.client.Anonymous(), client.Endpoint{URL: &bare}}
}

// open finds a way of calling anp.get_capabilities that the endpoint accepts (P1 §8.2.1).
func (r *run) open(t Transport, e client.Endpoint) *session {
	s := &session{run: r, transport: t, caller: caller{r.Client, e}, probes: probes(), verdicts: map[string]verdict{}}
	s.capabilities = s.sendBaseline(func() []byte { return s.capabilitiesCall() })
	if r.Client.Identity() != nil && (s.capabilities.refused() || s.capabilities.authRejected()) {
		s.namesSender = true
		if x := s.send(s.capabilitiesCall()); x.accepted() {
			s.capabilities.exchange = x
		} else {
			s.namesSender = false
		}
	}
	// The endpoint may reject a hop signature that it cannot check, and yet serve anonymous callers.
	if anonymous := s.anonymous(); s.capabilities.authRejected() && r.Client.Identity() != nil {
		if x := s.sendAs(anonymous, s.capabilitiesCall()); x.accepted() {
			s.caller, s.capabilities.exchange = anonymous, x
		}
	}

	switch x := s.capabilities; {
	case x.authRejected():
		const advice = "use an identity that it can resolve (-i), or a token (--bearer-file)"
		s.openErr = &AccessError{mask(fmt.Sprintf("%s requires authentication (%s); %s", e, x.outcome(), advice))}
	case x.busy():
		s.openErr = &AccessError{mask(fmt.Sprintf("%s is too busy to be graded (%s)", e, x.outcome()))}
	case x.unsent, x.err != nil && t == HTTPS:
		s.openErr = x.err
	case !x.isResponse() && t == HTTPS && transport.IsSocket(r.Endpoint.URL):
		s.openErr = fmt.Errorf("%s does not accept POST (%s)", e, x.outcome())
	case !x.isResponse():
		s.skipReason = "a good request got no JSON-RPC response"
	}
	if s.openErr != nil {
		s.skipReason = fmt.Sprintf("no %s: %s", strings.ToUpper(string(t)), client.ProblemOf(s.openErr))
	}
	return s
}

// AccessError is an endpoint that answered, but denied the client access.
type AccessError struct{ text string }

func (e *AccessError) Error() string { return e.text }

// offered returns a member of the endpoint's capabilities.
func (s *session) offered(name string) wire.Value { return s.capabilities.Result.Get(name) }

func (s *session) offers(list, item string) bool {
	return slices.ContainsFunc(slices.Collect(s.offered(list).Children()), func(v wire.Value) bool {
		return v.Is(item)
	})
}

// requestTimeout is the full timeout until a request has timed out. Waiting that long for
// each request that it ignores would take minutes.
func (s *session) requestTimeout() time.Duration {
	timeout := s.client.Transport().Timeout()
	if s.timeouts == 0 {
		return timeout
	}
	return min(timeout, max(time.Second/2, 10*s.slowest))
}

func (s *session) send(request []byte) *exchange { return s.sendAs(s.caller, request) }

// sendAs makes one exchange, retries while the endpoint is busy, and logs it for the answer probes.
func (s *session) sendAs(c caller, request []byte) *exchange {
	var x *exchange
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		x = s.attempt(c, request)
		wait := max(pause, x.retryAfter)
		if !x.busy() || pause > 2*time.Second || wait > s.retryWaitLeft {
			break
		}
		s.retryWaitLeft -= wait
		s.sleep(wait)
	}
	s.log = append(s.log, x)
	return x
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func (s *session) attempt(c caller, request []byte) *exchange {
	ctx, cancel := context.WithTimeout(s.ctx, s.requestTimeout())
	defer cancel()
	start := time.Now()
	var x *exchange
	if s.transport == HTTPS {
		x = c.post(ctx, request)
	} else {
		x = s.overSocket(ctx, c, request)
	}
	if x.ended = time.Now(); x.err == nil {
		s.slowest = max(s.slowest, time.Since(start))
	} else if ctx.Err() != nil && !x.unsent {
		x.err = &transport.Error{
			Problem: fmt.Sprintf("%s gave no answer within %v", c.endpoint, s.requestTimeout()),
			Advice:  "wait longer with --timeout", Err: ctx.Err(),
		}
	}
	if x.err != nil && ctx.Err() != nil {
		if s.timeouts++; s.timeouts == maxTimeouts {
			s.skipReason = fmt.Sprintf("gave up after %d requests timed out", maxTimeouts)
		}
	}
	return x
}
