package describe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

const (
	maxInterfaces = 256 // FastANP has one for each method
	maxMethods    = 1000
	maxParams     = 256
	// maxAgentBytes bounds all the documents of an agent.
	maxAgentBytes = 16 << 20
)

// Agent is a description, with the methods of all its OpenRPC documents. Its text is not escaped.
type Agent struct {
	Name, Description, DID string
	At                     client.Endpoint
	Methods                []*Method
	// Others names the interfaces of other protocols.
	Others []string
	// Problems are why methods may be missing.
	Problems []error

	needsHuman bool // for some interface, even one that could not be read
}

// Open returns the one agent that a name leads to.
func (f Finder) Open(ctx context.Context, typed string) (*Agent, error) {
	found, err := f.Find(ctx, typed)
	if err != nil {
		return nil, err
	}
	if count := len(found.Sources); count > 1 {
		return nil, client.Refusef("%s lists %d agents; name one by its URL, such as %s",
			safetext.Clip(typed, 200), count, found.Sources[0])
	}
	return f.Load(ctx, found.Sources[0])
}

// Load reads a description and its OpenRPC documents. It fails for one of those only if no method is left.
func (f Finder) Load(ctx context.Context, s Source) (_ *Agent, err error) {
	if !s.root.Exists() {
		if s, err = f.fetch(ctx, s.Endpoint); err != nil {
			return nil, err
		} else if !s.describes() {
			return nil, s.notDescription()
		}
	}
	text := func(name string) string { return openrpc.Field(s.root, name).Text() }
	a := &Agent{
		At: s.Endpoint, DID: cmp.Or(text("did"), text("identifier")),
		Name:        cmp.Or(text("name"), s.root.Find("/info/title").Text()),
		Description: cmp.Or(text("description"), s.root.Find("/info/description").Text()),
	}
	m := merger{Finder: f, agent: a, description: s, byName: map[string]*Method{}, budget: maxSchemaBytes}
	if openrpc.IsDocument(s.root) {
		m.add(s, false)
	}
	for _, i := range f.fetchInterfaces(ctx, a, s) {
		if a.needsHuman = a.needsHuman || i.needsHuman; i.err != nil {
			a.Problems = append(a.Problems, i.err)
		} else {
			m.add(i.Source, i.needsHuman)
		}
	}
	if m.tooMany {
		a.Problems = append(a.Problems, client.Refusef("only the first %d methods are read", maxMethods))
	}
	if m.budget <= 0 {
		a.Problems = append(a.Problems,
			client.Refusef("the schemas are over the limit of %s, so the rest are not read", wire.Size(maxSchemaBytes)))
	}
	if len(a.Methods) == 0 && len(a.Problems) > 0 {
		return nil, a.Problems[0]
	}
	return a, nil
}

type fetchedInterface struct {
	Source
	needsHuman bool
	err        error
}

func (f Finder) fetchInterfaces(ctx context.Context, a *Agent, description Source) (all []*fetchedInterface) {
	ctx, cancel := context.WithTimeout(ctx, 2*f.Transport().Timeout())
	defer cancel()
	var fetched atomic.Int64
	var group errgroup.Group
	group.SetLimit(4)
	for entry := range openrpc.Field(description.root, "interfaces").Children() {
		address := entry.Get("url").Text()
		if len(all)+len(a.Others) == maxInterfaces {
			all = append(all, &fetchedInterface{err: client.Refusef("only the first %d interfaces are read", maxInterfaces)})
			break
		} else if !openrpc.Speaks(entry) {
			a.Others = append(a.Others, strings.TrimSpace(cmp.Or(entry.Get("protocol").Text(), "unnamed")+" "+address))
			continue
		}
		i := &fetchedInterface{Source: Source{description.Endpoint, openrpc.Inline(entry)}, needsHuman: asksHuman(entry)}
		if all = append(all, i); i.root.Exists() {
			continue
		}
		group.Go(func() error {
			if fetched.Load() > maxAgentBytes {
				i.err = client.Refusef("the interfaces are over the limit of %s", wire.Size(maxAgentBytes))
			} else if i.Endpoint, i.err = f.link(address, description.Endpoint); i.err == nil {
				i.Source, i.err = f.fetch(ctx, i.Endpoint)
				fetched.Add(int64(len(i.root.Raw())))
			}
			return nil
		})
	}
	_ = group.Wait() // each has its own error
	return all
}

func asksHuman(object wire.Value) bool {
	mark := openrpc.Field(object, "humanAuthorization")
	return mark.True() || mark.Is("true")
}

// merger collects the methods of an agent's documents.
type merger struct {
	Finder
	agent       *Agent
	description Source
	byName      map[string]*Method
	budget      int // the bytes that schemas and their text may still take
	tooMany     bool
}

func (m *merger) add(document Source, needsHuman bool) {
	methods := document.root.Get("methods")
	if methods.Kind() != wire.Array {
		m.agent.Problems = append(m.agent.Problems, client.Refusef("the OpenRPC document at %s has no methods", document))
		return
	}
	refs := openrpc.NewResolver(document.root)
	server, from := openrpc.ServerURL(document.root), document.Endpoint
	if server == "" {
		server, from = openrpc.ServerURL(m.description.root), m.description.Endpoint
	}
	count := 0
	for entry := range methods.Children() {
		if count++; count > maxMethods {
			m.tooMany = true
			return
		}
		entry = refs.Follow(entry)
		name := entry.Get("name").Text()
		method := m.byName[name]
		switch {
		case name == "" || method == nil && m.budget <= 0:
			continue
		case method == nil && len(m.byName) == maxMethods:
			m.tooMany = true
			continue
		case method == nil: // the first of a name counts
			method = readMethod(entry, &inliner{refs: refs, budget: &m.budget})
			if own := openrpc.ServerURL(entry); own != "" {
				method.Endpoint, method.Unreachable = m.link(own, document.Endpoint)
			} else if server != "" {
				method.Endpoint, method.Unreachable = m.link(server, from)
			} else {
				method.Unreachable = client.Refusef("%s names no server for %s", document, safetext.Quote(name))
			}
			m.byName[name], m.agent.Methods = method, append(m.agent.Methods, method)
		}
		method.NeedsHuman = method.NeedsHuman || needsHuman || asksHuman(entry)
		m.agent.needsHuman = m.agent.needsHuman || method.NeedsHuman
	}
}

// Method returns a method by its name, or a *client.RefusedError.
func (a *Agent) Method(name string) (*Method, error) {
	var names []string
	for _, method := range a.Methods {
		if names = append(names, method.Name); method.Name == name {
			return method, nil
		}
	}
	return nil, client.Refusef("the agent has no method %s; %s", safetext.Quote(name), suggest(name, names))
}

// Unlisted returns a method that the description lacks, at the agent's first server.
func (a *Agent) Unlisted(name string) *Method {
	method := &Method{Name: name, NeedsHuman: a.needsHuman}
	if i := slices.IndexFunc(a.Methods, func(m *Method) bool { return m.Unreachable == nil }); i >= 0 {
		method.Endpoint = a.Methods[i].Endpoint
	} else {
		method.Unreachable = client.Refusef("%s names no server that can be called", a.At)
	}
	return method
}

func suggest(word string, names []string) string {
	if near := spelling.Closest(word, names); near != "" {
		return fmt.Sprintf("did you mean %s?", safetext.Quote(near))
	} else if len(names) == 0 {
		return "it has none"
	}
	return "it has " + safetext.Clip(strings.Join(names, ", "), 300)
}
