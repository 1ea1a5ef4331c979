package backend

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Tool is an action as foreign clients see it.
type Tool struct {
	Name           string // qualified
	Node, ActionID string
	nwp.ActionSpec

	schema wire.Value // ParamsSchema, parsed
}

// prepare fits an action to the tool: its id, its arguments, and the time that is left for it.
// A node that is not told a timeout gives up after 5 seconds.
func (t Tool) prepare(ctx context.Context, action nwp.Action) nwp.Action {
	action.ID, action.Params = t.ActionID, coerce(action.Params, t.schema)
	if deadline, ok := ctx.Deadline(); ok {
		action.Timeout = time.Until(deadline)
	}
	if 0 < t.MaxTimeout && t.MaxTimeout <= action.Timeout.Milliseconds() {
		action.Timeout = time.Duration(t.MaxTimeout) * time.Millisecond
	}
	return action
}

// view is what was last learned of a node. It is immutable.
type view struct {
	name string
	// description and tools are the last that were fetched. They outlive an outage, so that a bare
	// action id does not resolve to another node's action while this one is down.
	description *Description
	tools       []Tool
	byName      map[string][]Tool // by qualified name, in lower case
	byID        map[string][]Tool // by raw and by encoded action id, in lower case

	err error // why the node is down
	at  time.Time
}

func newView(name string, description *Description) *view {
	v := &view{name: name, description: description, byName: map[string][]Tool{}, byID: map[string][]Tool{}}
	if !description.Type.Invokable() {
		return v
	}
	for _, id := range slices.Sorted(maps.Keys(description.Actions)) {
		spec := description.Actions[id]
		schema, _ := wire.Parse(spec.ParamsSchema) // an action need not have one
		tool := Tool{QualifiedName(name, id), name, id, spec, schema}
		v.tools = append(v.tools, tool)
		qualified := strings.ToLower(tool.Name)
		v.byName[qualified] = append(v.byName[qualified], tool)
		for _, bare := range slices.Compact([]string{strings.ToLower(id), strings.ToLower(encodeAction(id))}) {
			v.byID[bare] = append(v.byID[bare], tool)
		}
	}
	return v
}

// member is a node of a Set, with the latest view of it.
type member struct {
	set  *Set
	name string
	node Node

	mu           sync.Mutex
	latest       *view
	refreshing   chan struct{} // closed when the refresh in progress ends
	refreshStart time.Time
}

// current returns a view that is at most maxAge old. Callers share one request to the node, which goes
// on when they stop waiting. Once it is older than timeout, they get the latest view.
func (m *member) current(ctx context.Context, maxAge, timeout time.Duration) *view {
	m.mu.Lock()
	if m.latest.err != nil {
		maxAge = min(maxAge, failureTTL)
	}
	if latest := m.latest; time.Since(latest.at) < maxAge {
		m.mu.Unlock()
		return latest
	}
	if m.refreshing == nil {
		m.refreshing, m.refreshStart = make(chan struct{}), time.Now()
		go m.refresh(m.latest)
	}
	refreshing, due := m.refreshing, m.refreshStart.Add(timeout)
	m.mu.Unlock()

	select {
	case <-refreshing:
	case <-ctx.Done():
	case <-time.After(time.Until(due)):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

func (m *member) refresh(before *view) {
	ctx, cancel := context.WithTimeout(context.Background(), min(describeTimeout, m.set.config.Timeout))
	defer cancel()
	description, err := recoverPanic(ctx, m.node.Describe)
	next := *before
	if err == nil {
		next = *newView(m.name, description)
	}
	next.err, next.at = err, time.Now()
	m.reportChange(before, &next)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = &next
	close(m.refreshing)
	m.refreshing = nil
}

func (m *member) reportChange(before, now *view) {
	first, notef := before.at.IsZero(), m.set.config.Notef
	switch {
	case now.err != nil && (first || before.err == nil):
		notef("node %s is left out until it answers: %v", m.name, now.err)
	case now.err == nil && before.err != nil && !first:
		notef("node %s answers again", m.name)
	}
	for name, tools := range now.byName {
		if len(tools) > 1 && len(before.byName[name]) < 2 {
			notef("node %s: the actions %q and %q would both be %s, so neither is listed",
				m.name, tools[0].ActionID, tools[1].ActionID, name)
		}
	}
}

// recoverPanic turns a node's panic into the failure of one request.
func recoverPanic[T any](ctx context.Context, call func(context.Context) (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = nps.Errorf(nps.CodeDispatchFailed, "the backend failed: %v", cause)
		}
	}()
	return call(ctx)
}
