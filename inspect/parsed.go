package inspect

import (
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// parsed is a message whose proofs and names are read once, for lint and verification alike.
type parsed struct {
	*pass
	originFields  *originFields
	objectFields  map[wire.Value]*objectFields
	variants      []caseVariant
	variantsFound bool
}

// parse begins to check a message.
func parse(message []byte) *parsed { return &parsed{pass: begin(message)} }

// The standard members of each part of the envelope.
var (
	callMembers     = []string{"jsonrpc", "id", "method", "params"}
	responseMembers = []string{"jsonrpc", "id", "result", "error"}
	paramsMembers   = []string{"meta", "auth", "body"}
	targetMembers   = []string{"kind", "did"}
	authMembers     = []string{"scheme", "origin_proof", "origin_context"}
	proofMembers    = []string{"contentDigest", "signatureInput", "signature"}
	contextMembers  = []string{"created_at", "extra_meta"}
	metaNames       = []string{
		"profile", "security_profile", "sender_did", "target", "operation_id", "message_id", "created_at",
		"content_type", "sender_device_id", "recipient_device_id", "anp_version", "trace_id",
	}
)

// isApplicationData reports whether a member's inside belongs to the application, which may well
// use the same names for other things.
func isApplicationData(name string) bool {
	return name == "payload" || name == "annotations" || name == "labels" || strings.HasPrefix(name, "x_") || strings.HasSuffix(name, "_patch")
}
