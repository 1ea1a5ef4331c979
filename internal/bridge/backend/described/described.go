// Package described is an agent with a description as an action node: its methods are actions,
// signed as one identity.
package described

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/describe"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Node offers the methods of one agent.
type Node struct {
	Name   string
	Finder describe.Finder
	// Address is the URL, DID or handle that the user gave.
	Address string
	// Authorized has the methods marked humanAuthorization to which the user has consented. The
	// others are not offered: the caller may be a model, whose word is no person's consent.
	Authorized []string
	Notef      func(format string, args ...any)

	latest atomic.Pointer[describe.Agent]
	noted  atomic.Pointer[string] // the last notes, which are not repeated
}

// Describe reads the description again.
func (n *Node) Describe(ctx context.Context) (*backend.Description, error) {
	agent, err := n.Finder.Open(ctx, n.Address)
	if err != nil {
		return nil, n.failure(err)
	}
	n.latest.Store(agent)
	var notes []string
	for _, problem := range agent.Problems {
		notes = append(notes, "methods may be missing: "+client.ProblemOf(problem))
	}
	actions := map[string]nwp.ActionSpec{}
	for _, m := range agent.Methods {
		switch {
		case m.Unreachable != nil:
			notes = append(notes, m.Name+" is left out: "+m.Unreachable.Error())
		case n.lacksConsent(m):
			notes = append(notes, m.Name+" needs a person's consent, so it is left out; --authorize "+n.Name+"=METHOD gives it")
		default:
			actions[m.Name] = nwp.ActionSpec{Description: summary(agent, m), ParamsSchema: m.Input().Raw()}
		}
	}
	if all := strings.Join(notes, "\n"); *cmp.Or(n.noted.Swap(&all), new("")) != all {
		for _, note := range notes {
			n.Notef("agent %s: %s", n.Name, note)
		}
	}
	return backend.Describe(n.Name, safetext.Clip(agent.Description, 1000),
		nwp.Manifest{NodeType: nwp.ActionNode, DisplayName: safetext.Clip(agent.Name, 200), Actions: actions})
}

func (n *Node) lacksConsent(m *describe.Method) bool {
	return m.NeedsHuman && !slices.Contains(n.Authorized, m.Name)
}

func summary(agent *describe.Agent, m *describe.Method) string {
	text := safetext.Clip(strings.Join(strings.Fields(m.Description), " "), 2000) +
		" Calls the agent " + safetext.Quote(agent.Name) + " at " + transport.Origin(m.Endpoint.URL) + "."
	if m.NeedsHuman {
		text += " The agent wants a person's consent: ask the user before each call."
	}
	return strings.TrimSpace(text)
}

// Invoke checks the parameters and calls a method. Its result is the one record, under "result" if it is no object.
func (n *Node) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	method, err := n.latest.Load().Method(action.ID) // a Set invokes only a node that it has described
	switch {
	case err != nil:
		return nil, nps.Errorf(nps.CodeActionNotFound, "%v", err)
	case method.Unreachable != nil:
		return nil, n.failure(method.Unreachable)
	case n.lacksConsent(method):
		return nil, nps.Errorf(nps.CodeScopeViolation, "%.80q needs a person's consent, which the user has not given", action.ID)
	}
	params, err := wire.Parse(action.Params.Edit())
	if err == nil {
		err = method.Input().Check(params)
	}
	if err != nil {
		return nil, nps.Errorf(nps.CodeParamsInvalid, "not sent: %v", err)
	}
	result, err := n.Finder.Do(ctx, method.Endpoint, method.Request(params))
	if err != nil {
		failure := n.failure(err)
		if result.Unknown {
			failure.Message += "; the call may have taken effect"
		}
		return nil, failure
	} else if result.Failed {
		return nil, agentError(result)
	}
	response, err := wire.Parse(result.Response)
	record := response.Get("result").Raw()
	if response.Get("result").Kind() != wire.Object {
		record = wire.NewObject(wire.Set("result", record))
	}
	return nwp.Caps{AnchorRef: "nps://" + n.Name + "/result/v1", Records: [][]byte{record}}.JSON(), err
}

// Query fails, since such an agent has no records.
func (n *Node) Query(context.Context, wire.Value) ([]byte, error) {
	return nil, backend.Lacks("records")
}

func agentError(result client.Result) *nps.Error {
	code, text := describe.DecodeError(result.Response)
	status := nps.Unprocessable // a method that raises is most often one that was given a bad value
	if result.Advice != "" {
		status = nps.Unauthenticated
	} else if code == describe.CodeInvalidParams {
		status = nps.BadParam
	}
	return nps.Errorf(nps.CodeUpstreamFailed, "the agent answered %s", text).WithStatus(status)
}

func (n *Node) failure(err error) *nps.Error {
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return nps.Errorf(nps.CodeUpstreamFailed, "%s", status.Problem).WithStatus(nps.FromHTTP(status.Status))
	} else if _, silent := errors.AsType[*transport.Error](err); silent {
		return nps.Unreachable("the agent "+n.Name, err)
	}
	return nps.Errorf(nps.CodeUpstreamFailed, "%s", backend.WithoutCommands(err.Error()))
}
