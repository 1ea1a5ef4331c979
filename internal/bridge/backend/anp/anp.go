// Package anp is an ANP endpoint as a complex node: its methods are actions, signed as one
// identity, and its capabilities are the one record.
package anp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/backend/table"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Node sends every call to one endpoint. Its Agent has an identity.
type Node struct {
	Name     string
	Agent    *agent.Agent
	Endpoint client.Endpoint
}

// Describe lists the catalog's methods of the profiles that the endpoint has, or all if it does not say.
func (n *Node) Describe(ctx context.Context) (*backend.Description, error) {
	capabilities, result, err := n.Agent.AskCapabilities(ctx, n.Endpoint)
	if err != nil && !result.Failed {
		return nil, n.failure(result, err)
	}
	offered := func(profile string) bool {
		return profile == catalog.CoreBinding || len(capabilities.Profiles) == 0 ||
			slices.Contains(capabilities.Profiles, profile)
	}
	actions := map[string]nwp.ActionSpec{}
	for _, name := range catalog.Names() {
		if method := catalog.Default(name); !method.Notification && slices.ContainsFunc(method.Profiles, offered) {
			actions[name] = n.spec(method)
		}
	}
	manifest := nwp.Manifest{NodeType: nwp.ComplexNode,
		DisplayName: "Capabilities of the ANP endpoint " + n.Name, Actions: actions}
	return backend.Describe(n.Name,
		"The profiles, content types and limits that the endpoint reports in anp.get_capabilities.", manifest)
}

// setting is a parameter that goes into meta. Every other parameter goes into the body.
type setting struct{ name, description string }

func settingsOf(method *catalog.Method) (settings []setting) {
	switch method.Target {
	case catalog.Agent:
		settings = []setting{{"to",
			"The recipient: a DID, a handle such as bob.example.com, or the name of a local identity."}}
	case catalog.Group:
		settings = []setting{{"to", "The group: its DID, or a name that the user has saved for it."}}
	}
	const repeat = " Made if left out. To repeat a call whose answer was lost, give the same one: it then takes effect once."
	if method.HasMessage {
		return append(settings, setting{"message_id", "The message's id." + repeat},
			setting{"content_type", "The content's media type. Inferred if left out."})
	} else if method.ChangesState {
		return append(settings, setting{"operation_id", "The operation's id." + repeat})
	}
	return settings
}

// destructive lists the methods that remove or overwrite something.
var destructive = []string{
	"group.remove", "group.leave", "group.update_profile", "group.update_policy", "group.rebind_member",
	"group.e2ee.remove", "direct.e2ee.publish_prekey_bundle", "attachment.abort_object",
}

func (n *Node) spec(method *catalog.Method) nwp.ActionSpec {
	schema, _ := wire.Parse(method.BodySchema())
	var properties []wire.Member
	var required [][]byte
	for _, s := range settingsOf(method) {
		properties = append(properties, wire.Set(s.name,
			wire.NewObject(wire.SetText("type", "string"), wire.SetText("description", s.description))))
		if s.name == "to" {
			required = append(required, wire.Quote(s.name))
		}
	}
	for name := range schema.Get("required").Children() {
		required = append(required, name.Raw())
	}
	readOnly := !method.ChangesState && !method.WantsOperationID
	return nwp.ActionSpec{
		ReadOnly: readOnly, Idempotent: readOnly, Additive: !slices.Contains(destructive, method.Name),
		Description: strings.TrimSpace(method.Summary + " Calls ANP's " + method.Name + " as " +
			n.Agent.Identity().DID + ". " + schema.Get("description").Text()),
		ParamsSchema: schema.Edit(wire.Set("properties", schema.Get("properties").Edit(properties...)),
			wire.Set("required", nwp.Array(required...))),
	}
}

// Invoke builds, lints, signs and sends a request, and returns its result as the one record.
func (n *Node) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	draft, err := n.draft(ctx, action)
	if err != nil {
		return nil, err
	}
	result, err := n.Agent.Invoke(ctx, n.Endpoint, draft)
	if err != nil || result.Failed {
		return nil, n.failure(result, err)
	}
	response, err := wire.Parse(result.Response)
	return nwp.Caps{AnchorRef: "nps://anp/" + action.ID + "/v1",
		Records: [][]byte{response.Get("result").Raw()}}.JSON(), err
}

func (n *Node) draft(ctx context.Context, action nwp.Action) (draft catalog.Draft, err error) {
	method := catalog.Default(action.ID)
	if method == nil || method.Notification {
		return draft, nps.Errorf(nps.CodeActionNotFound,
			"%.80q is not a standard ANP request, and the bridge signs no other", action.ID)
	}
	given := map[string]string{}
	var lifted []wire.Member
	for _, s := range settingsOf(method) {
		value := action.Params.Get(s.name)
		if value.Kind() != wire.String && (nwp.Present(value) || s.name == "to") {
			return draft, nps.Errorf(nps.CodeParamsInvalid, "%s must be a string. %s", s.name, s.description)
		}
		given[s.name] = value.Text()
		lifted = append(lifted, wire.Drop(s.name))
	}
	lifted = append(lifted, emptyAlternatives(action.Params, method.Body.OneOf)...)
	draft = catalog.Draft{Method: method.Name, ContentType: given["content_type"], Body: action.Params.Edit(lifted...)}
	if method.HasMessage {
		draft.MessageID = cmp.Or(given["message_id"], action.IdempotencyKey)
	} else if method.ChangesState {
		draft.OperationID = cmp.Or(given["operation_id"], action.IdempotencyKey)
	}
	if to, needed := given["to"]; needed {
		draft.Target, err = n.recipient(ctx, strings.TrimSpace(to))
	}
	if err == nil && method.Target == catalog.Group && slices.Contains(method.Profiles, catalog.GroupBaseV2) {
		draft.Profile = n.Agent.Directory.GroupProfile(ctx, draft.Target)
	}
	return draft, err
}

// emptyAlternatives drops the empty strings among members of which exactly one must be given.
// If nothing else is there, the first stays: a message may be empty.
func emptyAlternatives(params wire.Value, names []string) (edits []wire.Member) {
	chosen := false
	for _, name := range names {
		if value := params.Get(name); value.Is("") {
			edits = append(edits, wire.Drop(name))
		} else if value.Exists() {
			chosen = true
		}
	}
	if !chosen && edits != nil {
		return edits[1:]
	}
	return edits
}

// recipient trusts no host. Unlike on the command line, it is not the user who names it.
func (n *Node) recipient(ctx context.Context, to string) (string, error) {
	if strings.HasPrefix(to, "did:") {
		return to, nil // lint judges it
	}
	name, err := n.Agent.Directory.Parse(to)
	if err != nil {
		return "", nps.Errorf(nps.CodeParamsInvalid, "to is %.80q, which is no DID, handle or local identity, and no saved group", to)
	}
	did, err := n.Agent.Directory.DID(ctx, name)
	if err != nil {
		return "", nps.Errorf(nps.CodeParamsInvalid, "to cannot be resolved: %s", withoutCommands(err.Error()))
	}
	return did, nil
}

// Query asks the endpoint for its capabilities.
func (n *Node) Query(ctx context.Context, query wire.Value) ([]byte, error) {
	_, result, err := n.Agent.AskCapabilities(ctx, n.Endpoint)
	if err != nil {
		return nil, n.failure(result, err)
	}
	response, err := wire.Parse(result.Response)
	if err != nil {
		return nil, err
	}
	return table.Select("nps://anp/anp.get_capabilities/v1", []wire.Value{response.Get("result")}, query)
}
