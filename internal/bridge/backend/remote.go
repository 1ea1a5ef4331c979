package backend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Remote is an NWP node that is reached over HTTP. Nothing that a caller claims about itself is
// passed on: the node sees only the Agent and Token that the operator gave.
type Remote struct {
	Name         string
	URL          *url.URL
	Transport    http.RoundTripper
	Agent, Token string
}

// Describe reads the manifest and, where the node has actions, their list.
func (n *Remote) Describe(ctx context.Context) (*Description, error) {
	manifest, err := n.get(ctx, ".nwm")
	if err != nil {
		return nil, err
	}
	d := &Description{Type: nwp.NodeType(manifest.Get("node_type").Text()),
		DisplayName: manifest.Get("display_name").Text(), Manifest: manifest.Raw()}
	switch d.Type {
	case nwp.MemoryNode, nwp.AnchorNode, nwp.BridgeNode:
		return d, nil
	case nwp.ActionNode, nwp.ComplexNode:
	case "gateway":
		return nil, n.unusable("NWP-MANIFEST-NODE-TYPE-REMOVED", d.Type)
	default:
		return nil, n.unusable("NWP-MANIFEST-NODE-TYPE-UNKNOWN", d.Type)
	}
	// Some nodes leave the actions out of the manifest, and others have no /actions.
	listing, err := n.get(ctx, "actions")
	if err != nil {
		if listing = manifest; !manifest.Get("actions").Exists() {
			return nil, err
		}
	}
	d.Actions = actionsIn(listing)
	return d, nil
}

func (n *Remote) unusable(code string, nodeType nwp.NodeType) error {
	return &nps.Error{Status: nps.DownstreamUnavailable, Code: code,
		Message: fmt.Sprintf("the manifest of node %s has the node_type %.40q", n.Name, nodeType)}
}

// actionsIn reads {"actions": {id: spec}}, or the arrays of ids or specs that old SDKs send.
func actionsIn(listing wire.Value) map[string]nwp.ActionSpec {
	if listing.Kind() == wire.Object {
		listing = listing.Get("actions")
	}
	actions := map[string]nwp.ActionSpec{}
	for entry := range listing.Children() {
		spec := nwp.ActionSpec{Description: entry.Get("description").Text(), Async: entry.Get("async").True(),
			Idempotent: entry.Get("idempotent").True()}
		spec.MaxTimeout, _ = entry.Get("timeout_ms_max").Int()
		if schema := entry.Get("params_schema"); schema.Kind() == wire.Object {
			spec.ParamsSchema = schema.Raw()
		}
		if id := cmp.Or(entry.Name(), entry.Get("action_id").Text(), entry.Text()); id != "" {
			actions[id] = spec
		}
	}
	return actions
}

// Invoke posts an ActionFrame.
func (n *Remote) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	action.RequestID = TraceOf(ctx).RequestID
	return n.exchange(ctx, "invoke", action.JSON())
}

// Query posts a QueryFrame as it is.
func (n *Remote) Query(ctx context.Context, query wire.Value) ([]byte, error) {
	return n.exchange(ctx, "query", query.Raw())
}

func (n *Remote) get(ctx context.Context, path string) (wire.Value, error) {
	text, err := n.exchange(ctx, path, nil)
	if err != nil {
		return wire.Value{}, err
	}
	answer, err := wire.Parse(text)
	if err != nil {
		return answer, n.unreadable(path, err)
	}
	return answer, nil
}

// exchange posts a frame to a sub-path or, without one, gets it.
func (n *Remote) exchange(ctx context.Context, path string, frame []byte) ([]byte, error) {
	peer := "node " + n.Name
	request, err := n.request(ctx, path, frame)
	if err != nil {
		return nil, err
	}
	response, err := n.Transport.RoundTrip(request) //nolint:bodyclose // ReadAnswer closes it
	if err != nil {
		return nil, nps.Unreachable(peer, err)
	}
	body, err := nwp.ReadAnswer(peer, response)
	if err != nil {
		return nil, err
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	answer, err := wire.Parse(body)
	if failure := nps.FailureIn(answer, response.StatusCode); failure != nil {
		failure.Message = cmp.Or(failure.Message,
			fmt.Sprintf("%s answered /%s with HTTP %d", peer, path, response.StatusCode))
		return nil, failure
	}
	// The action has taken effect, so an answer is not lost over a name used twice or half an emoji.
	if err != nil && !nwp.IsJSON(body) {
		return nil, n.unreadable(path, err)
	}
	return body, nil
}

func (n *Remote) unreadable(path string, err error) error {
	return nps.Errorf(nps.CodeUpstreamFailed, "node %s gave an unreadable answer at /%s: %s",
		n.Name, path, nwp.Problem(err))
}

func (n *Remote) request(ctx context.Context, path string, frame []byte) (*http.Request, error) {
	method, header := http.MethodGet, http.Header{}
	if frame != nil {
		method, header = http.MethodPost, http.Header{"Content-Type": {nwp.MediaFrame}, "X-Nwp-Encoding": {"json"}}
	}
	set := func(name, prefix, value string) {
		if value != "" && httpguts.ValidHeaderFieldValue(value) {
			header.Set(name, prefix+value)
		}
	}
	trace := TraceOf(ctx)
	set("User-Agent", "", "anpctl")
	set("X-Nwp-Agent", "", n.Agent)
	set("Authorization", "Bearer ", n.Token)
	set(nwp.HeaderRequestID, "", trace.RequestID)
	set("Traceparent", "", trace.Parent)
	request, err := http.NewRequestWithContext(ctx, method, n.URL.JoinPath(path).String(), bytes.NewReader(frame))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}
