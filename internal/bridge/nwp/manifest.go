package nwp

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire/nps"
)

// NodeType is a node's role.
type NodeType string

// The node types of NWP §2.1.
const (
	MemoryNode  NodeType = "memory"
	ActionNode  NodeType = "action"
	ComplexNode NodeType = "complex"
	AnchorNode  NodeType = "anchor"
	BridgeNode  NodeType = "bridge"
)

// Queryable reports whether a bridge offers reads of such a node.
func (t NodeType) Queryable() bool { return t == MemoryNode || t == ComplexNode }

// Invokable reports whether a bridge offers the actions of such a node.
func (t NodeType) Invokable() bool { return t == ActionNode || t == ComplexNode }

// ActionSpec describes an action.
type ActionSpec struct {
	Description    string         `json:"description,omitempty"`
	Async          bool           `json:"async"`
	Idempotent     bool           `json:"idempotent,omitzero"`
	DefaultTimeout int64          `json:"timeout_ms_default,omitzero"`
	MaxTimeout     int64          `json:"timeout_ms_max,omitzero"`
	ParamsSchema   jsontext.Value `json:"params_schema,omitzero"`

	// The rest is not part of NWP. MCP clients decide by it whether to ask their user, and how to read the answer.
	ReadOnly     bool           `json:"-"`
	Additive     bool           `json:"-"` // it removes and overwrites nothing
	Offline      bool           `json:"-"` // it reaches no other system
	AnswerSchema jsontext.Value `json:"-"`
}

// Manifest is what a node of this program serves at /.nwm.
type Manifest struct {
	NodeID        string                `json:"node_id"`
	NodeType      NodeType              `json:"node_type"`
	DisplayName   string                `json:"display_name,omitempty"`
	Version       int64                 `json:"manifest_version,omitzero"`
	Auth          Auth                  `json:"auth"`
	Endpoints     map[string]string     `json:"endpoints"`
	Actions       map[string]ActionSpec `json:"actions,omitempty"`
	SchemaAnchors map[string]string     `json:"schema_anchors,omitempty"`
	// A bridge adds its declaration, and the key that signs its Announce.
	*nps.Declaration
	PublicKey string `json:"public_key,omitempty"`
}

// Auth says what a caller must present.
type Auth struct {
	Required     bool   `json:"required"`
	IdentityType string `json:"identity_type"`
}

// JSON returns the manifest with the members that follow from the others.
func (m Manifest) JSON() ([]byte, error) {
	m.Auth.IdentityType = "none"
	if m.Auth.Required {
		m.Auth.IdentityType = "bearer"
	}
	return json.Marshal(struct {
		NWP string `json:"nwp"`
		Manifest
		WireFormats     []string        `json:"wire_formats"`
		PreferredFormat string          `json:"preferred_format"`
		Capabilities    map[string]bool `json:"capabilities"`
	}{"0.4", m, []string{"json", "msgpack"}, "json", map[string]bool{
		"query": m.NodeType.Queryable(), "ext_frame": true,
		"stream_query": false, "aggregate": false, "subscribe": false, "subscribe_filter": false,
		"vector_search": false, "token_budget_hint": false, "e2e_enc": false, "inline_anchor": false,
	}}, json.Deterministic(true))
}
