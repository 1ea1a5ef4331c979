// Package backend is what the inbound servers translate to: nodes behind one interface, and a Set
// that names their actions and finds them again. Remote is the node that is reached over HTTP.
package backend

import (
	"context"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Node is an NWP node, in this process or elsewhere. It is used concurrently. A failure that it can
// name is an *nps.Error; any other error counts as NWP-BRIDGE-SERVER-DISPATCH-FAILED.
type Node interface {
	Describe(ctx context.Context) (*Description, error)
	// Invoke and Query return the node's answer, a JSON text.
	Invoke(ctx context.Context, action nwp.Action) ([]byte, error)
	Query(ctx context.Context, query wire.Value) ([]byte, error)
}

// Description is what a node reports about itself. It is immutable.
type Description struct {
	Type                 nwp.NodeType
	DisplayName, Summary string
	Manifest             []byte
	Actions              map[string]nwp.ActionSpec
	// PageSize is the number of records in one read of the node as a resource, if not 100.
	PageSize int
}

// Describe makes the description of a node that lives in this process.
func Describe(name, summary string, manifest nwp.Manifest) (*Description, error) {
	manifest.NodeID = "urn:nps:node:localhost:" + name
	text, err := manifest.JSON()
	return &Description{Type: manifest.NodeType, DisplayName: manifest.DisplayName, Summary: summary,
		Manifest: text, Actions: manifest.Actions}, err
}

// Lacks is the error for a query to a node without records, or an action for one without actions.
func Lacks(what string) error {
	return nps.Errorf(nps.CodeToolNotFound, "this node has no %s", what).WithStatus(nps.Unsupported)
}

// Trace holds the ids that follow a request from the bridge's caller to a remote node.
type Trace struct{ RequestID, Parent string }

type traceKey struct{}

// WithTrace attaches the caller's X-NWP-Request-ID and W3C traceparent, if it sent any.
func WithTrace(ctx context.Context, trace Trace) context.Context {
	if trace == (Trace{}) {
		return ctx
	}
	return context.WithValue(ctx, traceKey{}, trace)
}

// TraceOf returns what WithTrace attached.
func TraceOf(ctx context.Context) Trace {
	trace, _ := ctx.Value(traceKey{}).(Trace)
	return trace
}
