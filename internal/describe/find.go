// Package describe finds and calls agents that publish a description and OpenRPC (ANP-07, ANP-08).
// All that it reads is a stranger's: sizes are bounded, and the URLs in it are guarded.
package describe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

const (
	listPath         = "/.well-known/agent-descriptions"
	maxPages         = 10
	maxAgents        = 100
	maxRedirects     = 3
	maxDocumentBytes = 4 << 20
	maxURLBytes      = 8 << 10
)

// Finder reads descriptions as an identity.
type Finder struct{ *agent.Agent }

// Source is a document, or only its place if it has not been fetched yet.
type Source struct {
	client.Endpoint
	root wire.Value
}

// Found is what a name leads to.
type Found struct {
	Sources []Source
	// Messaging is where a messaging endpoint may be. It is valid beside an error too.
	Messaging *client.Endpoint
	Notes     []string
}

// Find looks up what the user typed: a URL, a DID, a handle, a local identity or a domain.
// Without an error, it has found at least one source.
func (f Finder) Find(ctx context.Context, typed string) (Found, error) {
	typed = strings.TrimSpace(typed)
	isName := agent.LooksLikeDID(typed) || strings.HasPrefix(typed, "wba://")
	switch {
	case !isName && strings.Contains(typed, "://"):
		return f.atURL(ctx, typed)
	case !isName && (strings.Contains(typed, "/") || typed == "localhost"):
		return f.atURL(ctx, "https://"+typed)
	}
	name, err := f.Directory.Parse(typed)
	switch {
	case isName || !strings.ContainsAny(typed, ".:") || err == nil && name.Handle == nil:
		return f.byName(ctx, typed)
	case err != nil || !strings.Contains(name.Handle.Domain(), ".") && !netguard.IsLoopbackHost(name.Handle.Domain()):
		return f.atURL(ctx, "https://"+typed)
	}
	// Nothing in shop.example.com tells a handle from a domain.
	found, asHandle := f.byName(ctx, typed)
	if _, unknown := errors.AsType[*client.LookupError](asHandle); !unknown {
		return found, asHandle
	}
	if found, err = f.atURL(ctx, "https://"+typed); err != nil {
		err = fmt.Errorf("as a domain: %w\nas a handle: %s", err, asHandle.Error())
	}
	return found, err
}

func (f Finder) byName(ctx context.Context, typed string) (found Found, err error) {
	did, err := f.Directory.Recipient(ctx, typed)
	if err != nil {
		return found, err
	}
	document, err := keys.ActiveDocument(ctx, f.Resolver(), did)
	if err != nil {
		return found, &client.LookupError{Err: err}
	}
	if endpoint, err := f.Discover(ctx, did); err == nil {
		found.Messaging = &endpoint
	}
	home := client.Endpoint{URL: &url.URL{Scheme: "https", Host: document.DID().Host()}}
	for _, service := range document.Services {
		if service.Type == "AgentDescription" && len(found.Sources) < maxAgents {
			endpoint, err := f.link(service.Endpoint, home)
			if err != nil {
				return found, err
			}
			found.Sources = append(found.Sources, Source{Endpoint: endpoint})
		}
	}
	if found.Sources == nil {
		return found, client.Refusef("the document of %s has no AgentDescription service", safetext.Clip(did, 200))
	}
	return found, nil
}

func (f Finder) atURL(ctx context.Context, address string) (Found, error) {
	endpoint, err := f.Endpoint(address)
	if err != nil {
		return Found{}, err
	}
	unlisted := Found{Messaging: &endpoint}
	if transport.IsSocket(endpoint.URL) {
		return unlisted, client.Refusef("%s is a WebSocket, and a description is fetched over HTTPS", endpoint)
	}
	start := endpoint
	if strings.Trim(endpoint.URL.Path, "/") == "" {
		list := *endpoint.URL
		list.Path = listPath
		start.URL = &list
	}
	source, err := f.fetch(ctx, start)
	switch {
	case err != nil:
		if _, silent := errors.AsType[*transport.Error](err); silent {
			return Found{}, err
		}
		return unlisted, err
	case source.describes():
		return Found{Sources: []Source{source}}, nil
	case openrpc.IsList(source.root):
		return f.readList(ctx, source)
	}
	return unlisted, source.notDescription()
}

func (s Source) describes() bool { return openrpc.IsDescription(s.root) || openrpc.IsDocument(s.root) }

func (s Source) notDescription() error {
	return client.Refusef("%s is neither an agent description nor an OpenRPC document", s)
}

func (f Finder) readList(ctx context.Context, page Source) (found Found, err error) {
	first, pages, agents := page, map[string]bool{}, map[string]bool{}
	for {
		pages[page.URL.String()] = true
		for item := range page.root.Get("items").Children() {
			address := cmp.Or(item.Get("@id").Text(), item.Get("url").Text(), item.Text())
			if agents[address] {
				continue
			} else if len(agents) == maxAgents {
				err = fmt.Errorf("only its first %d agents are read", maxAgents)
				break
			}
			agents[address] = true
			if endpoint, err := f.link(address, page.Endpoint); err != nil {
				found.Notes = append(found.Notes, "an entry of the list is left out: "+err.Error())
			} else {
				found.Sources = append(found.Sources, Source{Endpoint: endpoint})
			}
		}
		if err != nil || page.root.Get("next").Text() == "" {
			break
		}
		if page, err = f.nextPage(ctx, page, pages); err != nil {
			break
		}
	}
	if err != nil {
		found.Notes = append(found.Notes, "the list is incomplete: "+err.Error())
	}
	if found.Sources == nil {
		return found, client.Refusef("%s lists no agent that can be used", first)
	}
	return found, nil
}

func (f Finder) nextPage(ctx context.Context, page Source, seen map[string]bool) (Source, error) {
	next, err := f.link(page.root.Get("next").Text(), page.Endpoint)
	if err != nil {
		return page, err
	} else if len(seen) == maxPages {
		return page, fmt.Errorf("only its first %d pages are read", maxPages)
	}
	if page, err = f.fetch(ctx, next); err == nil && seen[page.URL.String()] {
		err = errors.New("its pages form a loop")
	}
	return page, err
}

// link returns the endpoint at a URL, perhaps a relative one, that a document from another endpoint names.
func (f Finder) link(address string, from client.Endpoint) (client.Endpoint, error) {
	refuse := func(reason string) (client.Endpoint, error) {
		return client.Endpoint{}, client.Refusef("%s names the URL %s, which %s",
			from, safetext.Quote(secret.MaskURL(address)), reason)
	}
	u, err := from.URL.Parse(strings.TrimSpace(address))
	if err == nil {
		u, err = transport.ParseURL(u.String())
	}
	if err != nil || address == "" || len(address) > maxURLBytes {
		return refuse("is not a valid HTTP URL")
	}
	// The transport trusts some loopback ports, such as the identity's own. A remote document may name none.
	t := f.Transport()
	if origin := t.Map(from.URL); netguard.IsLoopbackHost(u.Host) {
		if !netguard.IsLoopbackHost(origin.Host) {
			return refuse("is on this machine")
		} else if isSameServer(origin, u) && t.Trusts(transport.HostPort(origin)) {
			_, _ = t.TrustURL(u.String()) // it fails for no loopback URL
		}
	}
	return f.EndpointAt(u, from), nil
}

// isSameServer reports whether two URLs name one local port. A server that is called as 127.0.0.1
// often calls itself localhost.
func isSameServer(a, b *url.URL) bool {
	names := []string{"localhost", "127.0.0.1", "::1"}
	return a.Scheme == b.Scheme && a.Port() == b.Port() &&
		slices.Contains(names, a.Hostname()) && slices.Contains(names, b.Hostname())
}

// fetch gets a JSON document. It is signed, since OpenANP guards interface.json.
func (f Finder) fetch(ctx context.Context, e client.Endpoint) (Source, error) {
	get := client.HTTPRequest{Method: http.MethodGet, Header: http.Header{"Accept": {"application/json, */*;q=0.5"}}}
	ctx, cancel := context.WithTimeout(ctx, f.Transport().Timeout()) // Download alone would wait for a trickle
	defer cancel()
	for redirects := 0; ; redirects++ {
		var body boundedBuffer
		answer, err := f.Download(ctx, e, get, body.open)
		if location := answer.Header.Get("Location"); answer.Status/100 == 3 && location != "" {
			if redirects == maxRedirects {
				return Source{}, client.Refusef("%s redirects more than %d times", e, maxRedirects)
			} else if e, err = f.link(location, e); err != nil {
				return Source{}, err
			}
			continue
		}
		if status, ok := errors.AsType[*client.StatusError](err); ok && answer.Status/100 == 4 &&
			answer.Status != http.StatusUnauthorized && answer.Status != http.StatusForbidden {
			status.Advice = "give the URL of the agent's description, which usually ends in /ad.json"
		} else if errors.Is(err, wire.ErrTooLong) {
			err = client.Refusef("%s is over the limit of %s", e, wire.Size(maxDocumentBytes))
		}
		if err != nil {
			return Source{}, err
		}
		root, err := wire.ParseObject(bytes.TrimPrefix(body.text, []byte("\ufeff")))
		if err != nil {
			return Source{}, client.Refusef("%s is not a JSON object: %w", e, err)
		}
		return Source{e, root}, nil
	}
}

type boundedBuffer struct{ text []byte }

func (b *boundedBuffer) open(client.Answer) io.Writer { return b }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxDocumentBytes {
		return 0, wire.ErrTooLong
	}
	b.text = append(b.text, p...)
	return len(p), nil
}
