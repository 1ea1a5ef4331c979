package recorded

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// The server's own error codes. It uses none of P1's.
const (
	serverError    = -32000
	unauthorized   = -32001
	notFound       = -32004
	conflict       = -32009
	methodNotFound = -32601
	invalidParams  = -32602
)

// refusal is a JSON-RPC error object.
type refusal jsontext.Value

func refuse(code int, message string, data ...any) refusal {
	if len(data) == 0 {
		return refusal(object("code", code, "message", message))
	}
	return refusal(object("code", code, "message", message, "data", object(data...)))
}

// call is one JSON-RPC request, with the user who made it if a token says so.
type call struct {
	wire.Envelope
	http *http.Request
	body []byte
	user *user
}

type method func(*call) (jsontext.Value, refusal)

func (s *Server) rpc(r *http.Request, body []byte) (int, []byte) {
	envelope, err := wire.ParseEnvelope(body)
	if err != nil {
		return unreadable(r.URL.Path, body)
	}
	c := &call{Envelope: envelope, http: r, body: body}
	result, refused := s.dispatch(c)
	var id any
	if c.ID.Exists() {
		id = c.ID
	}
	switch {
	case refused != nil:
		return http.StatusOK, object("jsonrpc", "2.0", "error", jsontext.Value(refused), "id", id)
	case result == nil:
		return http.StatusNoContent, nil
	}
	return http.StatusOK, object("jsonrpc", "2.0", "result", result, "id", id)
}

// unreadable is what the web framework says to a batch or to broken JSON.
func unreadable(path string, body []byte) (int, []byte) {
	if path == PublicPath {
		return http.StatusInternalServerError, []byte("Internal Server Error")
	}
	problem := object("type", "json_invalid", "loc", []any{"body", len(body)}, "msg", "JSON decode error",
		"input", object(), "ctx", object("error", "Expecting value"))
	if input := parse(body); input.Exists() {
		problem = object("type", "dict_type", "loc", []any{"body"}, "msg", "Input should be a valid dictionary", "input", input)
	}
	return http.StatusUnprocessableEntity, object("detail", []any{problem})
}

func (s *Server) dispatch(c *call) (jsontext.Value, refusal) {
	name, path := c.Method.Text(), c.http.URL.Path
	if c.Params.Exists() && c.Params.Kind() != wire.Object {
		return nil, refuse(serverError, "server_error", "detail",
			"1 validation error for JsonRpcRequest\nparams\n  Input should be a valid dictionary [type=dict_type, input_value=[], input_type=list]\n    For further information visit https://errors.pydantic.dev/2.14/v/dict_type")
	}
	if name == "anp.get_capabilities" && path != RegisterPath {
		return s.capabilities(), nil
	}
	handle := map[string]map[string]method{
		RegisterPath: {"register": s.register, "get_me": s.getMe},
		PublicPath: {"direct.send": s.directFromPeer, "group.incoming": s.groupFromPeer, "group.state_changed": s.groupFromPeer,
			"attachment.get_download_ticket": s.ticketForPeer},
		UserPath: {
			"direct.send": s.directFromUser, "inbox.get": s.inbox, "inbox.mark_read": s.markRead, "sync.delta": s.delta,
			"group.create": s.createGroup, "group.add": s.addMember, "group.send": s.sendToGroup, "group.list_messages": s.groupMessages,
			"attachment.create_slot": s.createSlot, "attachment.commit_object": s.commitObject, "attachment.get_download_ticket": s.downloadTicket,
		},
	}[path][name]
	if handle == nil {
		return nil, refuse(methodNotFound, "method_not_found", "method", name)
	}
	if path == UserPath {
		var refused refusal
		if c.user, refused = s.bearer(c.http); refused != nil {
			return nil, refused
		}
	}
	return handle(c)
}

func (s *Server) capabilities() jsontext.Value {
	off := object("enabled", false, "reason", "community_edition")
	direct := object("enabled", true, "mode", "did_discovery_direct_call")
	groups := object("enabled", true, "management", true, "join_modes", strings.Fields("open-join admin-add"), "max_members", "100",
		"supported_methods", strings.Fields("group.create group.add group.send group.list_messages"))
	return object(
		"service_did", s.ServiceDID, "edition", "community",
		"supported_profiles", strings.Fields(`anp.core.binding.v1 anp.direct.base.v1 anp.group.base.v1 anp.attachment.v1
			anp.sync.local.v1 anp.read_state.local.v1 anp.direct.local.v1`),
		"supported_security_profiles", []string{"transport-protected"},
		"supported_content_types", strings.Fields("text/plain application/json application/anp-attachment-manifest+json"),
		"transports", []string{"http", "ws"},
		"limits", object("max_attachment_bytes", "10485760", "max_joined_groups_per_user", "20", "max_content_pages_per_handle", "5"),
		"proof_policies", object("direct_base_origin_proof", "required_for_cross_domain", "group_base_origin_proof", "required_for_all_mutations_and_send",
			"direct_e2ee_origin_proof", "not_supported", "service_http_signature", "required_for_cross_domain"),
		"direct_e2ee", off, "group_e2ee", off,
		"features", object("cross_domain_direct", direct, "cross_domain_group", direct, "group_participant", groups),
		"disabled_features", object("direct_e2ee", "commercial", "group_e2ee", "not_supported_in_community_v1", "large_group_fanout", "commercial",
			"group_ha", "commercial", "federation_relay", "commercial", "managed_runtime_agents", "commercial", "tenant_site_hosting", "commercial"),
	)
}

// checkMeta checks only three members of meta.
func (c *call) checkMeta(profile, targetKind string) refusal {
	security := c.Meta.Get("security_profile").Text()
	switch kind, _ := c.Target(); {
	case c.Profile() != profile:
		return refuse(invalidParams, "anp_meta_profile_mismatch", "expected", profile, "actual", c.Profile())
	case security != "transport-protected":
		return refuse(invalidParams, "anp_meta_security_profile_mismatch", "expected", "transport-protected", "actual", security)
	case kind == targetKind:
		return nil
	case targetKind == "agent":
		return refuse(invalidParams, "anp_meta_target_kind_mismatch", "expected", targetKind, "actual", kind)
	}
	return refuse(invalidParams, "anp_meta_target_kind_mismatch")
}

func (s *Server) checkSigned(c *call, profile, targetKind string) refusal {
	if refused := c.checkMeta(profile, targetKind); refused != nil {
		return refused
	}
	return s.checkProof(c)
}

// checkProof verifies an origin proof. It remembers no nonce.
func (s *Server) checkProof(c *call) refusal {
	proof := c.Auth.Get("origin_proof")
	if !proof.Exists() {
		return refuse(unauthorized, "missing_origin_proof")
	}
	input, err := sign.ParseInput(proof.Get("signatureInput").Text())
	key := s.key(c.Sender(), input.KeyID)
	if err == nil && key != nil {
		err = sign.VerifyRequest(c.body, key)
	}
	reason := "invalid_origin_proof_signature"
	switch {
	case errors.Is(err, sign.ErrDigest):
		reason = "origin_proof_content_digest_mismatch"
	case err != nil || key == nil || input.Created == nil:
	case !s.fresh(input):
		reason = "signature_expired"
	default:
		return nil
	}
	return refuse(unauthorized, reason, "detail", reason)
}

func (s *Server) fresh(input sign.Input) bool {
	const grace = time.Minute
	from, until := input.Window()
	now := s.config.Now()
	return now.After(from.Add(-grace)) && now.Before(until.Add(grace))
}

func (s *Server) key(did, keyID string) sign.Verifier {
	if document := s.resolve(did); document != nil {
		if method := document.Method(keyID); method != nil && method.Authentication && method.Key != nil {
			return method.Key
		}
	}
	return nil
}
