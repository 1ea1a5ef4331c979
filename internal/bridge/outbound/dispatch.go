// Package outbound carries out bridge.dispatch: it turns an ActionFrame with a bridge_target into an
// HTTP, MCP, A2A or gRPC call, and the answer into a CapsFrame or an NPS error (NPS-CR-0010 §3.1).
package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// ActionID names a bridge's one action.
const ActionID = "bridge.dispatch"

// defaultTimeout is NWP's, for a frame without timeout_ms.
const defaultTimeout = 5 * time.Second

// Config is what the operator chose.
type Config struct {
	Declared nps.Declaration
	// Allow lists URL prefixes, which may be private or plain. Without any, public HTTPS is allowed.
	Allow   []string
	Timeout time.Duration // the most that a frame can ask for
	Version string
	Roots   *x509.CertPool // nil means the system's
	Dialer  netguard.Dialer
}

// Dispatcher keeps nothing between requests but idle connections. It is safe for concurrent use.
type Dispatcher struct {
	config  Config
	policy  policy
	guarded route // to public addresses
	open    route // to whatever the operator's prefixes name
}

// route is a way to the network that takes no proxy and follows no redirect.
type route struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)
	http *http.Transport
}

// New checks the operator's prefixes.
func New(config Config) (*Dispatcher, error) {
	rules, err := operatorPolicy(config.Allow)
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{config: config, policy: rules}
	d.guarded, d.open = d.newRoute(false), d.newRoute(true)
	return d, nil
}

func (d *Dispatcher) newRoute(open bool) route {
	dialer := d.config.Dialer
	dialer.Allow = func(string) bool { return open }
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, d.config.Timeout) // net/http lets a dial outlive its request
		defer cancel()
		return dialer.DialContext(ctx, network, address)
	}
	pool := &http.Transport{
		DialContext: dial, ForceAttemptHTTP2: true,
		TLSClientConfig: &tls.Config{RootCAs: d.config.Roots}, TLSHandshakeTimeout: d.config.Timeout,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 20,
	}
	return route{dial, pool}
}

// Close drops the idle connections.
func (d *Dispatcher) Close() {
	d.guarded.http.CloseIdleConnections()
	d.open.http.CloseIdleConnections()
}

// Spec describes the action for the manifest.
func (d *Dispatcher) Spec() nwp.ActionSpec {
	return nwp.ActionSpec{
		Description:    "Call the server that bridge_target names, in its own protocol, and return its answer.",
		DefaultTimeout: min(defaultTimeout, d.config.Timeout).Milliseconds(),
		MaxTimeout:     min(nwp.MaxTimeout, d.config.Timeout).Milliseconds(),
		ParamsSchema: []byte(`{"type":"object","required":["bridge_target"],"properties":{"bridge_target":{"type":"object",` +
			`"required":["protocol","endpoint"],"properties":{"protocol":{"type":"string"},"endpoint":{"type":"string"},` +
			`"headers":{"type":"object"},"extras":{"type":"object"}}}}}`),
	}
}

// call is a dispatch that has passed preflight.
type call struct {
	target
	route
	config *Config
	action nwp.Action
	policy policy
	url    *url.URL
	header http.Header
}

// Dispatch returns the CapsFrame for an action, or an *nps.Error.
func (d *Dispatcher) Dispatch(ctx context.Context, action nwp.Action) ([]byte, error) {
	c, err := d.preflight(action)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(action.Timeout, defaultTimeout), d.config.Timeout))
	defer cancel()
	got, err := c.perform(ctx)
	// Disconnecting can itself make a server answer, and that answer is too late (NWP §16.5.2).
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, c.explain(ctx, err)
	}
	record := wire.NewObject(got.record...)
	if got.failure != nil {
		got.failure.Details = record
		return nil, got.failure
	}
	caps := nwp.Caps{AnchorRef: got.anchor, Records: [][]byte{record}, RequestID: action.RequestID, Size: got.size}
	return caps.JSON(), nil
}

// preflight makes every check that needs no connection, in the order of NWP §16.5.2.
func (d *Dispatcher) preflight(action nwp.Action) (c *call, err error) {
	c = &call{config: &d.config, action: action, route: d.open}
	if c.target, err = targetIn(action.Params); err != nil {
		return nil, err
	}
	if c.header, err = c.target.header(); err != nil {
		return nil, err
	}
	if c.policy, err = d.policy.tightened(c.target); err != nil {
		return nil, err
	}
	c.protocol = strings.ToLower(strings.TrimSpace(c.protocol))
	if err := d.config.Declared.CheckOutbound(c.protocol); err != nil {
		return nil, err
	}
	if c.protocol == nps.GRPC && !strings.Contains(c.endpoint, "://") {
		c.endpoint = "https://" + c.endpoint
	}
	if c.url, err = c.policy.admit(c.endpoint); err != nil {
		return nil, err
	}
	if action.Async || action.CallbackURL != "" {
		return nil, nps.Errorf(nps.CodeParamsInvalid,
			"this bridge keeps no tasks, so it declares async: false; send the frame without async and callback_url")
	}
	if c.policy.publicOnly {
		c.route = d.guarded
	}
	c.defaultHeader("User-Agent", "anpctl")
	c.defaultHeader(nwp.HeaderRequestID, action.RequestID)
	c.defaultHeader("Idempotency-Key", action.IdempotencyKey)
	return c, nil
}

func (c *call) defaultHeader(name, value string) {
	if c.header.Get(name) == "" && value != "" && httpguts.ValidHeaderFieldValue(value) {
		c.header.Set(name, value)
	}
}

func (c *call) perform(ctx context.Context) (answer, error) {
	switch {
	case ctx.Err() != nil:
		return answer{}, ctx.Err()
	case c.protocol == nps.MCP:
		return c.callMCP(ctx)
	case c.protocol == nps.A2A:
		return c.callA2A(ctx)
	case c.protocol == nps.GRPC:
		return c.callGRPC(ctx)
	}
	return c.callHTTP(ctx)
}

// explain gives the NPS form of a call that got no answer.
func (c *call) explain(ctx context.Context, err error) error {
	known, isKnown := errors.AsType[*nps.Error](err)
	switch {
	case errors.Is(err, netguard.ErrPrivate):
		return errNotPublic(c.url)
	case ctx.Err() != nil:
		return nps.Unreachable(c.url.Host, ctx.Err())
	case isKnown:
		return known
	}
	return nps.Unreachable(c.url.Host, err)
}
