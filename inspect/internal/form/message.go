// Package form reads what lint and verification both need: the fields of proofs, and names in the wrong case.
package form

import (
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Message has its proofs and names read once, for lint and verification alike.
type Message struct {
	*check.Pass
	OriginFields  *OriginFields
	objectFields  map[wire.Value]*ObjectFields
	Variants      []caseVariant
	variantsFound bool
}

// Parse begins to check a message.
func Parse(message []byte) *Message { return &Message{Pass: check.Begin(message)} }

// The standard members of each part of the envelope.
var (
	CallMembers     = []string{"jsonrpc", "id", "method", "params"}
	ResponseMembers = []string{"jsonrpc", "id", "result", "error"}
	ParamsMembers   = []string{"meta", "auth", "body"}
	TargetMembers   = []string{"kind", "did"}
	AuthMembers     = []string{"scheme", "origin_proof", "origin_context"}
	ProofMembers    = []string{"contentDigest", "signatureInput", "signature"}
	ContextMembers  = []string{"created_at", "extra_meta"}
	MetaMembers     = []string{
		"profile", "security_profile", "sender_did", "target", "operation_id", "message_id", "created_at",
		"content_type", "sender_device_id", "recipient_device_id", "anp_version", "trace_id",
	}
)

// IsApplicationData reports whether a member's inside belongs to the application, which may well
// use the same names for other things.
func IsApplicationData(name string) bool {
	return name == "payload" || name == "annotations" || name == "labels" || strings.HasPrefix(name, "x_") ||
		strings.HasSuffix(name, "_patch")
}

// ProofCode returns the code with which the message's profile refuses an origin proof.
func (p *Message) ProofCode() int {
	code, _, _ := catalog.Default(p.Summary.Method).ProofCodes()
	return code
}

// MismatchCode returns that for a key of another sender.
func (p *Message) MismatchCode() int {
	_, code, _ := catalog.Default(p.Summary.Method).ProofCodes()
	return code
}
