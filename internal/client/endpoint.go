package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// ErrNoEndpoint is wrapped by the error for a call that has nowhere to go.
var ErrNoEndpoint = errors.New("name the endpoint with --endpoint URL")

// Endpoint is where calls go. Only a Client's methods make one that gets the user's credentials.
type Endpoint struct {
	URL *url.URL
	// DID and Service are the document's id and entry that named the URL, if one did.
	DID     string
	Service keys.Service

	chosen bool // by the user, or the identity's own
}

// String returns the URL without its tokens.
func (e Endpoint) String() string { return secret.MaskURL(e.URL.String()) }

// WithSocket returns the same endpoint over WSS, or over HTTPS.
func (e Endpoint) WithSocket(socket bool) Endpoint {
	e.URL = transport.WithScheme(e.URL, socket)
	return e
}

// Endpoint returns the endpoint at a URL that the user typed or saved.
func (c *Client) Endpoint(typed string) (Endpoint, error) {
	secret.LearnRequest(typed, nil)
	u, err := c.transport.TrustURL(typed)
	return Endpoint{URL: u, chosen: true}, err
}

// EndpointAt returns the endpoint at a URL that a document from another endpoint names. It gets the
// user's credentials only if it has that endpoint's origin, and its address must be public unless the
// user named its host.
func (c *Client) EndpointAt(u *url.URL, from Endpoint) Endpoint {
	named := *u
	named.User = nil
	// A stranger must not have the token written into a URL of its choice.
	sameOrigin := from.URL != nil && transport.Origin(u) == transport.Origin(from.URL)
	return Endpoint{URL: &named, chosen: from.chosen && sameOrigin && !strings.Contains(u.RawQuery, secret.Placeholder)}
}

// Home returns the identity's own endpoint: its saved send URL, or else its document's service.
func (c *Client) Home() (Endpoint, error) {
	self := c.Identity()
	switch {
	case self == nil:
		return Endpoint{}, fmt.Errorf("there is no recipient, and no identity whose own service could be asked; %w", ErrNoEndpoint)
	case self.Settings.SendURL != "":
		return c.Endpoint(self.Settings.SendURL)
	}
	return c.serviceOf(self.Document, nil)
}

// PushEndpoint returns the socket on which the identity gets its pushes.
func (c *Client) PushEndpoint() (e Endpoint, err error) {
	self := c.Identity()
	switch {
	case self == nil:
		return Endpoint{}, keys.ErrNoIdentity
	case self.Settings.ListenURL != "":
		e, err = c.Endpoint(self.Settings.ListenURL)
	default:
		e, err = c.serviceOf(self.Document, nil)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return e.WithSocket(true), nil
}

// Route returns the endpoint for a call to target, which may be "". An identity with a saved send
// URL sends everything through that. method, which may be nil, chooses among several services.
func (c *Client) Route(ctx context.Context, target string, method *catalog.Method) (Endpoint, error) {
	self := c.Identity()
	if target == "" || self != nil && self.Settings.SendURL != "" {
		return c.Home()
	}
	if method != nil && method.Target == catalog.Service {
		if home, err := c.Home(); err == nil && home.Service.ServiceDID == target {
			return home, nil
		}
	}
	return c.discover(ctx, target, method)
}

// Discover returns the endpoint that a DID's checked document names.
func (c *Client) Discover(ctx context.Context, did string) (Endpoint, error) {
	return c.discover(ctx, did, nil)
}

func (c *Client) discover(ctx context.Context, did string, method *catalog.Method) (Endpoint, error) {
	if _, err := keys.ParseDID(did); err != nil {
		return Endpoint{}, &RefusedError{fmt.Errorf("cannot find an endpoint: %w", err)}
	}
	if c.config.Resolver == nil {
		return Endpoint{}, ErrNoEndpoint
	}
	document, err := keys.ActiveDocument(ctx, c.config.Resolver, did)
	if errors.Is(err, keys.ErrSuperseded) {
		err = fmt.Errorf("%w (1019 anp.did_superseded)\nCheck the hand-over with \"anpctl resolve %s\", then use the successor", err, did)
	}
	if err != nil {
		return Endpoint{}, &LookupError{err}
	}
	return c.serviceOf(document, method)
}

func (c *Client) serviceOf(document *keys.Document, method *catalog.Method) (Endpoint, error) {
	services := document.MessageServices()
	if len(services) == 0 {
		return Endpoint{}, &RefusedError{fmt.Errorf("the document of %s has no ANPMessageService; %w", document.ID, ErrNoEndpoint)}
	}
	service := chooseService(services, method)
	u, err := transport.ParseURL(service.Endpoint)
	if err != nil {
		return Endpoint{}, &RefusedError{fmt.Errorf("the serviceEndpoint of %s: %w", document.ID, err)}
	}
	e := Endpoint{URL: u, DID: document.ID, Service: service, chosen: c.isOwnService(u)}
	switch {
	case e.chosen || c.isLocal(document):
		_, err = c.transport.TrustURL(service.Endpoint)
	case c.isOnTrustedHost(document.DID(), u):
		c.transport.Trust(transport.HostPort(u))
	}
	if err != nil && c.transport.Map(u) == u {
		return Endpoint{}, &RefusedError{err}
	}
	return e, nil
}

// chooseService narrows several entries by profile and then by security profile (P2 §9.4). They are
// hints, so a step that would leave nothing is passed over.
func chooseService(services []keys.Service, method *catalog.Method) keys.Service {
	if method == nil {
		return services[0]
	}
	rank := func(s keys.Service) (points int) {
		if slices.ContainsFunc(method.Profiles, func(p string) bool { return slices.Contains(s.Profiles, p) }) {
			points += 2
		}
		if slices.Contains(s.SecurityProfiles, method.Security) {
			points++
		}
		return points
	}
	return slices.MaxFunc(services, func(a, b keys.Service) int { return rank(a) - rank(b) })
}

func (c *Client) isLocal(document *keys.Document) bool {
	if c.config.Local == nil {
		return false
	}
	local, err := c.config.Local.Resolve(context.Background(), document.ID)
	return err == nil && bytes.Equal(local.Raw, document.Raw)
}

// isOwnService compares the whole URL, because one host may serve several parties.
func (c *Client) isOwnService(u *url.URL) bool {
	return c.Identity() != nil && slices.ContainsFunc(c.Identity().Document.MessageServices(), func(s keys.Service) bool {
		own, err := transport.ParseURL(s.Endpoint)
		return err == nil && transport.Origin(own) == transport.Origin(u) && own.RequestURI() == u.RequestURI()
	})
}

// isOnTrustedHost reports whether a host that the user named has put its service on another of its ports.
func (c *Client) isOnTrustedHost(did keys.DID, u *url.URL) bool {
	home := &url.URL{Scheme: "https", Host: did.Host()}
	return strings.EqualFold(home.Hostname(), u.Hostname()) && c.transport.Trusts(home.Host) && c.transport.Map(home) == home
}

// Invalidate drops what is remembered about an endpoint, so that the next call asks again (P1 §14.3).
func (c *Client) Invalidate(e Endpoint) {
	c.capabilities.forget(c.cacheKey(e))
	c.invalidateDocument(e.DID)
}

func (c *Client) invalidateDocument(did string) {
	if c.config.Resolver != nil && did != "" {
		c.config.Resolver.Invalidate(did)
	}
}
