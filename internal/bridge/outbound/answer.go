package outbound

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// RecordSchema is the NCP schema of the members that every dispatch's record has.
const RecordSchema = `{"fields":[{"name":"status_code","type":"uint64"},{"name":"success","type":"bool"},` +
	`{"name":"content_type","type":"string","nullable":true},{"name":"headers","type":"object"}]}`

// answer is what a server said. Its record has the member names that the NPS SDKs use.
type answer struct {
	anchor  string
	record  []wire.Member
	size    int        // of the server's body
	failure *nps.Error // if the server reported one; the record then goes in its details
}

// head is what every record says of the HTTP response.
type head struct {
	status int
	header http.Header
}

func (h head) succeeded() bool { return h.status/100 == 2 }

func (h head) members(success bool) []wire.Member {
	contentType := []byte("null")
	if text := h.header.Get("Content-Type"); text != "" {
		contentType = wire.Quote(text)
	}
	return []wire.Member{
		nwp.Number("status_code", h.status),
		wire.Set("success", []byte(strconv.FormatBool(success))),
		wire.Set("content_type", contentType),
		wire.Set("headers", headerObject(h.header)),
	}
}

// failure maps an HTTP status that is not a success. An NWP node's own error body is more exact.
func (h head) failure(body wire.Value) *nps.Error {
	if h.succeeded() {
		return nil
	}
	failure := nps.FailureIn(body, h.status)
	failure.Message = cmp.Or(failure.Message,
		fmt.Sprintf("the endpoint answered HTTP %d %s", h.status, http.StatusText(h.status)))
	return failure
}

// refine prefers the HTTP status to that of a JSON-RPC code where it says more. Servers put a
// catch-all code in a 429 or a 503, and codes of their own in a 401 or a 403.
func (h head) refine(status nps.Status) nps.Status {
	vague := status == nps.Internal || status == nps.DownstreamUnavailable
	if h.status == http.StatusUnauthorized || h.status == http.StatusForbidden || vague && !h.succeeded() {
		return nps.FromHTTP(h.status)
	}
	return status
}

func headerObject(header http.Header) []byte {
	var members []wire.Member
	for _, name := range slices.Sorted(maps.Keys(header)) {
		members = append(members, wire.SetText(name, strings.Join(header[name], ",")))
	}
	return wire.NewObject(members...)
}

// otherBody holds a body that is not JSON, without changing a byte of it.
func otherBody(body []byte) wire.Member {
	if utf8.Valid(body) {
		return wire.SetText("body_text", string(body))
	}
	return wire.SetText("body_base64", base64.StdEncoding.EncodeToString(body))
}

// rpcAnswer translates the answer to a JSON-RPC call, by one protocol's table.
func rpcAnswer(protocol string, h head, body []byte,
	fromCode func(int) nps.Status, failureIn func(result wire.Value) (failed bool, _ *nps.Error),
) answer {
	a := answer{anchor: "nps://bridge/" + protocol + "-jsonrpc-response/v1", size: len(body)}
	response, _ := wire.Parse(body)
	result, fault := response.Get("result"), response.Get("error")
	code, isRPCError := fault.Get("code").Int()
	failed := false
	switch {
	case isRPCError:
		a.failure = rpcFailure(h.refine(fromCode(int(code))), fault)
	case !h.succeeded():
		a.failure = h.failure(response)
	case !result.Exists():
		a.failure = nps.Errorf(nps.CodeUpstreamFailed, "the endpoint's answer is not a JSON-RPC response")
	default:
		failed, a.failure = failureIn(result)
	}
	a.record = h.members(a.failure == nil && !failed)
	if isRPCError || result.Exists() {
		a.record = append(a.record, wire.Set("jsonrpc_response", response.Raw()),
			wire.Set("result", result.Raw()), wire.Set("error", fault.Raw()))
	} else {
		a.record = append(a.record, otherBody(body))
	}
	return a
}

// rpcFailure prefers the NPS status that another bridge puts in the error's data or at the start of its message.
func rpcFailure(status nps.Status, fault wire.Value) *nps.Error {
	message := fault.Get("message").Text()
	failure := cmp.Or(nps.ErrorIn(fault.Get("data")), nps.ParseError(message), nps.PeerError(status, fault.Get("data")))
	failure.Message = cmp.Or(failure.Message, message)
	return failure
}
