package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

const (
	// actionsTTL is how long calls rely on a node's list of actions. Listings and unknown names always ask.
	actionsTTL = 30 * time.Second
	// failureTTL is how long calls by a bare id take a node to be still down.
	failureTTL = 2 * time.Second
	// describeTimeout ends a request that a node left hanging, so that the next one can find it up again.
	describeTimeout = 5 * time.Second
	// listTimeout is how long one silent node may delay a request that asks all nodes.
	listTimeout = 2 * time.Second
)

// Config is how a Set treats its nodes.
type Config struct {
	Timeout time.Duration // for one request
	Record  nps.Recorder
	Notef   func(format string, args ...any) // told when a node goes or comes back; may be nil
}

// Set holds the nodes that a bridge fronts. Once they are added, it is safe for concurrent use.
type Set struct {
	config  Config
	members []*member
}

// NewSet returns a set without nodes.
func NewSet(config Config) *Set {
	if config.Notef == nil {
		config.Notef = func(string, ...any) {}
	}
	return &Set{config: config}
}

// Add names a node.
func (s *Set) Add(name string, node Node) error {
	if err := checkName(name); err != nil {
		return err
	}
	if s.named(name) != nil {
		return fmt.Errorf("two nodes are named %q", name)
	}
	for _, m := range s.members {
		if toolName(m.name) == toolName(name) {
			return fmt.Errorf("the nodes %q and %q would have the same tool names, in which a dot becomes _", m.name, name)
		}
	}
	unseen := &view{name: name, err: nps.Unreachable("node "+name, context.DeadlineExceeded)}
	s.members = append(s.members, &member{set: s, name: name, node: node, latest: unseen})
	return nil
}

// Names returns the name of every node, up or down.
func (s *Set) Names() (names []string) {
	for _, m := range s.members {
		names = append(names, m.name)
	}
	return names
}

// Instructions returns what the nodes that have any tell a model about using their tools together.
func (s *Set) Instructions() (texts []string) {
	for _, m := range s.members {
		if node, ok := m.node.(interface{ Instructions() string }); ok {
			texts = append(texts, node.Instructions())
		}
	}
	return texts
}

func (s *Set) named(name string) *member {
	for _, m := range s.members {
		if strings.EqualFold(m.name, name) {
			return m
		}
	}
	return nil
}

// Listed is a node that answers.
type Listed struct {
	Name string
	*Description
	Tools []Tool // without those that share a qualified name
}

// List asks every node what it offers now, and leaves out those that are down.
func (s *Set) List(ctx context.Context) (nodes []Listed) {
	for _, v := range s.allViews(ctx, 0) {
		if v.err == nil {
			nodes = append(nodes, v.listed())
		}
	}
	return nodes
}

// Tools returns the actions of all nodes that answer.
func (s *Set) Tools(ctx context.Context) (tools []Tool) {
	for _, node := range s.List(ctx) {
		tools = append(tools, node.Tools...)
	}
	return tools
}

func (v *view) listed() Listed {
	tools := slices.DeleteFunc(slices.Clone(v.tools),
		func(t Tool) bool { return len(v.byName[strings.ToLower(t.Name)]) > 1 })
	return Listed{v.name, v.description, tools}
}

func (s *Set) allViews(ctx context.Context, maxAge time.Duration) []*view {
	views := make([]*view, len(s.members))
	var wg sync.WaitGroup
	for i, m := range s.members {
		wg.Go(func() { views[i] = m.current(ctx, maxAge, min(listTimeout, s.config.Timeout/2)) })
	}
	wg.Wait()
	// If no other node has answered, a slow one gets the full timeout.
	for i, m := range s.members {
		if !slices.ContainsFunc(views, func(v *view) bool { return v.err == nil }) && views[i].at.IsZero() {
			views[i] = m.current(ctx, failureTTL, describeTimeout)
		}
	}
	return views
}

// Describe asks one node what it offers now.
func (s *Set) Describe(ctx context.Context, name string) (Listed, error) {
	m, err := s.find(name)
	if err != nil {
		return Listed{}, err
	}
	v := m.current(ctx, 0, s.config.Timeout)
	if v.err != nil {
		return Listed{}, v.err
	}
	return v.listed(), nil
}

func (s *Set) find(name string) (*member, error) {
	if len(s.members) == 0 {
		return nil, errNoBackend()
	}
	if m := s.named(name); m != nil {
		return m, nil
	}
	err := nps.Errorf(nps.CodeToolNotFound, "no node is named %.80q; the nodes are %s",
		name, strings.Join(s.Names(), ", "))
	err.Candidates = s.Names()
	return nil, err
}

func errNoBackend() error {
	return nps.Errorf(nps.CodeDispatcherMissing, "this bridge has no backend")
}

// Call runs the action that action.ID names: a qualified name, or a bare id that only one node has.
func (s *Set) Call(ctx context.Context, action nwp.Action) ([]byte, error) {
	_, answer, err := s.CallTool(ctx, action)
	return answer, err
}

// CallTool is like Call, and also returns the tool that ran.
func (s *Set) CallTool(ctx context.Context, action nwp.Action) (tool Tool, answer []byte, err error) {
	answer, err = s.run(ctx, action.ID, func(ctx context.Context) (_ []byte, err error) {
		if tool, err = s.resolve(ctx, action.ID); err != nil {
			return nil, err
		}
		return s.named(tool.Node).node.Invoke(ctx, tool.prepare(ctx, action))
	})
	return tool, answer, err
}

// Invoke runs an action of the named node. An id that the node does not list is still sent to it.
func (s *Set) Invoke(ctx context.Context, name string, action nwp.Action) ([]byte, error) {
	return s.run(ctx, QualifiedName(name, action.ID), func(ctx context.Context) ([]byte, error) {
		m, v, err := s.known(ctx, name)
		if err != nil {
			return nil, err
		}
		if !v.description.Type.Invokable() {
			return nil, Lacks("actions")
		}
		tool, key := Tool{ActionID: action.ID}, strings.ToLower(action.ID)
		tools := slices.Concat(v.byName[toolName(key)], v.byID[key])
		if i := slices.IndexFunc(tools, func(t Tool) bool { return t.ActionID == action.ID }); i >= 0 {
			tool = tools[i]
		} else if len(tools) == 1 {
			tool = tools[0]
		}
		return m.node.Invoke(ctx, tool.prepare(ctx, action))
	})
}

// Query sends a QueryFrame to the named node.
func (s *Set) Query(ctx context.Context, name string, query wire.Value) ([]byte, error) {
	return s.query(ctx, name, func(*Description) wire.Value { return query })
}

// Read returns a page of the named node's records: the first, or the one that cursor names.
func (s *Set) Read(ctx context.Context, name, cursor string) ([]byte, error) {
	return s.query(ctx, name, func(d *Description) wire.Value {
		query, _ := wire.Parse(wire.NewObject(nwp.Number("limit", max(d.PageSize, 100)),
			nwp.OptionalText("cursor", cursor)))
		return query
	})
}

func (s *Set) query(ctx context.Context, name string, frame func(*Description) wire.Value) ([]byte, error) {
	return s.run(ctx, "nwp://"+name+"/", func(ctx context.Context) ([]byte, error) {
		m, v, err := s.known(ctx, name)
		if err != nil {
			return nil, err
		}
		if !v.description.Type.Queryable() {
			return nil, Lacks("records")
		}
		return m.node.Query(ctx, frame(v.description))
	})
}

// known returns the named node with a view that has a description.
func (s *Set) known(ctx context.Context, name string) (*member, *view, error) {
	m, err := s.find(name)
	if err != nil {
		return nil, nil, err
	}
	v := m.current(ctx, actionsTTL, 0)
	if v.description == nil {
		if v = m.current(ctx, 0, s.config.Timeout); v.description == nil {
			return nil, nil, v.err
		}
	}
	return m, v, nil
}

func (s *Set) run(caller context.Context, subject string, request func(context.Context) ([]byte, error)) ([]byte, error) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(caller, s.config.Timeout)
	defer cancel()
	answer, err := recoverPanic(ctx, request)
	s.config.Record.Record(caller, subject, start, err)
	// The operator has been told which flag would help to reach the node.
	if failure, ok := errors.AsType[*nps.Error](err); ok && failure.Status == nps.DownstreamUnavailable {
		plain := *failure
		plain.Message = cmp.Or(WithoutCommands(failure.Message), failure.Message)
		return nil, &plain
	}
	return answer, err
}
