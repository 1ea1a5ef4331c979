package nps

// The eight codes that NPS-CR-0010 registers for a Bridge Node.
const (
	CodeDirectionUnsupported = "NWP-BRIDGE-DIRECTION-UNSUPPORTED"
	CodeTargetInvalid        = "NWP-BRIDGE-TARGET-INVALID"
	CodeProtocolUnsupported  = "NWP-BRIDGE-PROTOCOL-UNSUPPORTED"
	CodeEndpointInvalid      = "NWP-BRIDGE-ENDPOINT-INVALID"
	CodeUpstreamFailed       = "NWP-BRIDGE-UPSTREAM-FAILED"
	CodeToolNotFound         = "NWP-BRIDGE-SERVER-TOOL-NOT-FOUND"
	CodeDispatcherMissing    = "NWP-BRIDGE-SERVER-DISPATCHER-MISSING"
	CodeDispatchFailed       = "NWP-BRIDGE-SERVER-DISPATCH-FAILED"
)

// The codes of NWP and NCP that any node may send.
const (
	CodeOriginForbidden     = "NWP-HTTP-ORIGIN-FORBIDDEN"
	CodeContentType         = "NWP-HTTP-CONTENT-TYPE-UNSUPPORTED"
	CodeAccept              = "NWP-HTTP-ACCEPT-UNSATISFIABLE"
	CodeBodyTooLarge        = "NWP-HTTP-BODY-TOO-LARGE"
	CodeBodyMalformed       = "NWP-HTTP-FRAME-BODY-MALFORMED"
	CodeReservedType        = "NWP-RESERVED-TYPE-UNSUPPORTED"
	CodeActionNotFound      = "NWP-ACTION-NOT-FOUND"
	CodeParamsInvalid       = "NWP-ACTION-PARAMS-INVALID"
	CodeFilterInvalid       = "NWP-QUERY-FILTER-INVALID"
	CodeRegexUnsafe         = "NWP-QUERY-REGEX-UNSAFE"
	CodeScopeViolation      = "NWP-AUTH-NID-SCOPE-VIOLATION"
	CodeFlagsInvalid        = "NCP-FRAME-FLAGS-INVALID"
	CodeEncodingUnsupported = "NCP-ENCODING-UNSUPPORTED"
)

// CodeInfo describes a code that the bridge sends.
type CodeInfo struct {
	Code, Status string
	HTTP         int
	Meaning, Fix string
	Retryable    bool
}

var codes = []struct {
	code         string
	status       Status
	meaning, fix string
}{
	{CodeDirectionUnsupported, Unsupported,
		"The bridge does not declare this protocol in this direction.",
		"The error's hint lists what it declares. Start the bridge with the protocol in --inbound or --outbound."},
	{CodeTargetInvalid, Unprocessable,
		"The bridge_target is missing or malformed.",
		`Send params.bridge_target as an object with the strings "protocol" and "endpoint".`},
	{CodeProtocolUnsupported, Unsupported,
		"The bridge has no dispatcher for bridge_target.protocol.",
		"Use one of the manifest's bridge_protocols, or start the bridge with the protocol in --outbound."},
	{CodeEndpointInvalid, Unprocessable,
		"bridge_target.endpoint is not a usable URL, or the operator's policy refuses it.",
		"Use a public https URL, or have the operator name the endpoint with --allow."},
	{CodeUpstreamFailed, DownstreamUnavailable,
		"The server behind the bridge did not answer, answered too late (NPS-SERVER-TIMEOUT) or answered with an error.",
		"The status gives the class of the failure, and details holds the server's answer if there was one."},
	{CodeToolNotFound, NotFound,
		"No tool, skill, action or resource has this name, or a bare action id matches several.",
		"List the tools and use a qualified name, node__action. The error lists the candidates of an ambiguous one."},
	{CodeDispatcherMissing, Internal,
		"The bridge has no backend to send the request to.",
		"Have the operator name one with --node or --anp."},
	{CodeDispatchFailed, Internal,
		"A backend failed in a way that it did not report.",
		"The message has the cause. Try again, or tell the operator."},
	{CodeOriginForbidden, Forbidden,
		"The request has the Origin or Host header of another site, as one made by a web page would.",
		"Call the bridge by the address that it prints, and send no foreign Origin header."},
	{CodeContentType, BadFrame,
		"An NWP request has another media type than application/nwp-frame.",
		"Send Content-Type: application/nwp-frame, also for a JSON body."},
	{CodeAccept, BadParam,
		"The Accept header rules out every NWP media type.",
		"Accept application/nwp-capsule, or leave the header out."},
	{CodeBodyTooLarge, LimitPayload,
		"The request body is over the node's limit.",
		"Send less, or have the operator raise --max-body."},
	{CodeBodyMalformed, BadFrame,
		"The body is neither a JSON frame nor an NCP header with its payload.",
		"Send one JSON object, or a framed JSON or MessagePack map whose length matches its header."},
	{CodeReservedType, Unsupported,
		"The request asks for topology, in which a bridge takes no part.",
		"Ask the cluster's Anchor Node."},
	{CodeActionNotFound, NotFound,
		"The node has no action with this id.",
		"GET /actions lists them. A bridge's one action is bridge.dispatch."},
	{CodeParamsInvalid, Unprocessable,
		"The action's parameters, or its callback_url, cannot be used.",
		"The message names the member. The action's schema gives its type."},
	{CodeFilterInvalid, BadParam,
		"The query or its filter is malformed, or the filter is more than 8 levels deep.",
		`Write conditions as {"field": {"$eq": value}}, and combine them with $and, $or and $not.`},
	{CodeRegexUnsafe, BadParam,
		"A $regex is over 256 characters long or nests one repetition in another.",
		"Simplify the pattern, or use $contains."},
	{CodeScopeViolation, Unauthenticated,
		"The caller's credential is missing or wrong, or (NPS-AUTH-FORBIDDEN) does not cover the request.",
		"Send the bridge's token as Authorization: Bearer."},
	{CodeFlagsInvalid, BadFrame,
		"An NCP header names the reserved encoding tier 3.",
		"Use tier 0 for JSON or tier 1 for MessagePack."},
	{CodeEncodingUnsupported, EncodingUnsupported,
		"The frame is encrypted or in an encoding that this node lacks.",
		"Send JSON or MessagePack, unencrypted."},
}

// Codes returns every code that the bridge sends itself, the eight NWP-BRIDGE-* codes first.
func Codes() []CodeInfo {
	infos := make([]CodeInfo, len(codes))
	for i, c := range codes {
		infos[i] = CodeInfo{c.code, string(c.status), c.status.HTTP(), c.meaning, c.fix, c.status.Retryable()}
	}
	return infos
}

func statusOf(code string) Status {
	for _, c := range codes {
		if c.code == code {
			return c.status
		}
	}
	return Internal
}
