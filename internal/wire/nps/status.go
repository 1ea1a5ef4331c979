// Package nps holds the errors of the Neural Protocol Suite: its registered statuses, the codes that
// a Bridge Node sends, and one table per protocol that maps statuses in both directions (NWP §16.3).
package nps

import "net/http"

// Status is the class of a failure. Only the constants below are ever sent.
type Status string

// The registered statuses.
const (
	BadFrame              Status = "NPS-CLIENT-BAD-FRAME"
	BadParam              Status = "NPS-CLIENT-BAD-PARAM"
	Unprocessable         Status = "NPS-CLIENT-UNPROCESSABLE"
	NotFound              Status = "NPS-CLIENT-NOT-FOUND"
	Gone                  Status = "NPS-CLIENT-GONE"
	Conflict              Status = "NPS-CLIENT-CONFLICT"
	Unauthenticated       Status = "NPS-AUTH-UNAUTHENTICATED"
	Forbidden             Status = "NPS-AUTH-FORBIDDEN"
	LimitRate             Status = "NPS-LIMIT-RATE"
	LimitBudget           Status = "NPS-LIMIT-BUDGET"
	LimitResource         Status = "NPS-LIMIT-RESOURCE"
	LimitPayload          Status = "NPS-LIMIT-PAYLOAD"
	Unsupported           Status = "NPS-SERVER-UNSUPPORTED"
	EncodingUnsupported   Status = "NPS-SERVER-ENCODING-UNSUPPORTED"
	Internal              Status = "NPS-SERVER-INTERNAL"
	Unavailable           Status = "NPS-SERVER-UNAVAILABLE"
	DownstreamUnavailable Status = "NPS-DOWNSTREAM-UNAVAILABLE"
	Timeout               Status = "NPS-SERVER-TIMEOUT"
)

// Registered reports whether s is one of the constants. Old SDKs send others.
func (s Status) Registered() bool {
	_, ok := httpTable.code(s)
	return ok
}

// Retryable reports whether the same request may succeed later.
func (s Status) Retryable() bool {
	switch s {
	case LimitRate, LimitResource, Internal, Unavailable, DownstreamUnavailable, Timeout:
		return true
	}
	return false
}

// table maps statuses to one protocol's codes and back. Either way, the first row that matches wins.
type table []struct {
	status Status
	code   int
}

func (t table) code(status Status) (int, bool) {
	for _, row := range t {
		if row.status == status {
			return row.code, true
		}
	}
	return 0, false
}

func (t table) codeOr(status Status, otherwise int) int {
	if code, ok := t.code(status); ok {
		return code
	}
	return otherwise
}

func (t table) statusOr(code int, otherwise Status) Status {
	for _, row := range t {
		if row.code == code {
			return row.status
		}
	}
	return otherwise
}

var httpTable = table{
	{BadParam, http.StatusBadRequest},
	{BadFrame, http.StatusBadRequest},
	{Unprocessable, http.StatusUnprocessableEntity},
	{NotFound, http.StatusNotFound},
	{Gone, http.StatusGone},
	{Conflict, http.StatusConflict},
	{Unauthenticated, http.StatusUnauthorized},
	{Forbidden, http.StatusForbidden},
	{LimitRate, http.StatusTooManyRequests},
	{LimitBudget, http.StatusTooManyRequests},
	{LimitResource, http.StatusTooManyRequests},
	{LimitPayload, http.StatusRequestEntityTooLarge},
	{Unsupported, http.StatusNotImplemented},
	{EncodingUnsupported, http.StatusUnsupportedMediaType},
	{Internal, http.StatusInternalServerError},
	{Unavailable, http.StatusServiceUnavailable},
	{DownstreamUnavailable, http.StatusBadGateway},
	{Timeout, http.StatusGatewayTimeout},
	{Timeout, http.StatusRequestTimeout},
}

// HTTP returns the HTTP status code for s.
func (s Status) HTTP() int { return httpTable.codeOr(s, http.StatusInternalServerError) }

// FromHTTP returns the status for an HTTP status code that is not a success.
func FromHTTP(code int) Status {
	switch code / 100 {
	case 4:
		return httpTable.statusOr(code, BadParam)
	case 5:
		return httpTable.statusOr(code, Internal)
	}
	return DownstreamUnavailable // a redirect, which the bridge never follows
}

// The error codes of JSON-RPC itself, which MCP and A2A share.
const (
	RPCParseError     = -32700
	RPCInvalidRequest = -32600
	RPCMethodNotFound = -32601
	RPCInvalidParams  = -32602
	RPCInternalError  = -32603
)

var mcpTable = table{
	{BadFrame, RPCInvalidRequest},
	{BadFrame, RPCParseError},
	{BadParam, RPCInvalidParams},
	{Unprocessable, RPCInvalidParams},
	{Gone, RPCInvalidParams},
	{NotFound, RPCMethodNotFound},
	{NotFound, -32002}, // MCP's "resource not found": read, but never sent
	{Unsupported, RPCMethodNotFound},
	{Conflict, -32004},
	{Unauthenticated, -32001},
	{Forbidden, -32003},
	{LimitRate, -32005},
	{LimitBudget, -32005},
	{LimitResource, -32005},
	{LimitPayload, -32005},
	{Internal, RPCInternalError},
	{DownstreamUnavailable, RPCInternalError},
	{DownstreamUnavailable, -32000},
}

// MCP returns the JSON-RPC error code for s. In resources/read, NotFound is RPCInvalidParams instead.
func (s Status) MCP() int { return mcpTable.codeOr(s, RPCInternalError) }

// FromMCP returns the status for an MCP server's error code.
func FromMCP(code int) Status { return mcpTable.statusOr(code, Internal) }

// A2A gives -32001 and onward other meanings than MCP does. A node's failure is no JSON-RPC error
// there but a failed task, so outward this table serves only requests that never became a task.
var a2aTable = table{
	{BadFrame, RPCInvalidRequest},
	{BadFrame, RPCParseError},
	{BadParam, RPCInvalidParams},
	{Unprocessable, RPCInvalidParams},
	{NotFound, RPCInvalidParams},
	{NotFound, -32001}, // task not found
	{NotFound, RPCMethodNotFound},
	{Unsupported, RPCMethodNotFound},
	{Conflict, -32002},              // task not cancelable
	{Unsupported, -32003},           // no push notifications
	{Unsupported, -32004},           // unsupported operation
	{EncodingUnsupported, -32005},   // unsupported content type
	{DownstreamUnavailable, -32006}, // invalid agent response
	{Unsupported, -32007},           // no extended card
	{Unsupported, -32009},           // unsupported version
	{LimitPayload, RPCInvalidRequest},
	{Unauthenticated, -31401}, // these two are the official Go library's
	{Forbidden, -31403},
}

// A2A returns the JSON-RPC error code for s.
func (s Status) A2A() int { return a2aTable.codeOr(s, RPCInternalError) }

// FromA2A returns the status for an A2A server's error code.
func FromA2A(code int) Status { return a2aTable.statusOr(code, Internal) }

// The numbers are gRPC's status codes, so that this package needs no gRPC library.
var grpcTable = table{
	{BadParam, 3}, // INVALID_ARGUMENT
	{BadFrame, 3},
	{Unprocessable, 3},
	{Unprocessable, 9}, // FAILED_PRECONDITION
	{NotFound, 5},      // NOT_FOUND
	{Gone, 5},
	{Conflict, 10},        // ABORTED
	{Conflict, 6},         // ALREADY_EXISTS
	{Unauthenticated, 16}, // UNAUTHENTICATED
	{Forbidden, 7},        // PERMISSION_DENIED
	{LimitRate, 8},        // RESOURCE_EXHAUSTED
	{LimitBudget, 8},
	{LimitResource, 8},
	{LimitPayload, 8},
	{Unsupported, 12}, // UNIMPLEMENTED
	{Unavailable, 14}, // UNAVAILABLE
	{DownstreamUnavailable, 14},
	{Timeout, 4}, // DEADLINE_EXCEEDED
}

// GRPC returns the gRPC status code for s.
func (s Status) GRPC() int { return grpcTable.codeOr(s, 13) } // INTERNAL

// FromGRPC returns the status for a gRPC status code other than OK.
func FromGRPC(code int) Status { return grpcTable.statusOr(code, Internal) }
