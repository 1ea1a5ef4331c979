package anp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// statuses gives the class of ANP's errors. One that is not here rejected the request's
// content, and is NPS-CLIENT-UNPROCESSABLE.
var statuses = []struct {
	status nps.Status
	codes  []int
}{
	{nps.BadFrame, []int{-32700, -32600, 1000, 1004}},
	{nps.BadParam, []int{-32602, 1003, 2002}},
	{nps.Unsupported, []int{-32601, 1001, 1002, 5011}},
	{nps.Internal, []int{-32603}},
	{nps.Unauthenticated, []int{1005, 2005, 2006, 2007, 3008, 3009, 6007, 6009}},
	{nps.Forbidden, []int{1006, 1010, 1017, 2001, 2004, 3000, 3002, 3003, 3006, 3013, 5003, 6002, 6006, 6008, 6013}},
	{nps.NotFound, []int{1007, 4000, 4005, 5000, 6000, 6005}},
	{nps.Gone, []int{1019, 4002, 5012, 6001, 6012}},
	{nps.Conflict, []int{1008, 1018, 1021, 2003, 3001, 3005, 3012, 3014, 4006, 4008, 5005, 5010}},
	{nps.LimitRate, []int{1011}},
	{nps.LimitPayload, []int{6003}},
	{nps.Unavailable, []int{1012, 5004}},
	{nps.DownstreamUnavailable, []int{2000, 3007}},
}

func statusOf(code int) nps.Status {
	for _, row := range statuses {
		if slices.Contains(row.codes, code) {
			return row.status
		}
	}
	if _, standard := catalog.ErrorByCode(code); standard {
		return nps.Unprocessable
	}
	return nps.Internal
}

// failure gives the NPS form of a call that did not succeed.
func (n *Node) failure(result client.Result, err error) *nps.Error {
	failure := n.cause(result, err)
	if request, _ := wire.ParseEnvelope(result.Request); result.Unknown && result.Idempotent {
		id := request.Meta.Get("message_id")
		if !id.Exists() {
			id = request.Meta.Get("operation_id")
		}
		failure.Message += fmt.Sprintf("; it may have taken effect, so repeat it only with %s %s", id.Name(), id.Raw())
	}
	return failure
}

func (n *Node) cause(result client.Result, err error) *nps.Error {
	if refusal, ok := errors.AsType[*agent.KeyServiceError](err); ok {
		result = refusal.Result
	}
	if decoded, ok := inspect.DecodeError(secret.MaskJSON(result.Response)); ok && result.Failed {
		return endpointError(decoded)
	}
	if lint, ok := errors.AsType[*agent.LintError](err); ok {
		for i := range lint.Report.Findings {
			finding := &lint.Report.Findings[i]
			finding.Fix = backend.WithoutCommands(finding.Fix)
		}
		first := lint.Report.FirstError()
		failure := nps.Errorf(nps.CodeParamsInvalid, "not sent: %s", first.Message)
		if first.Fix != "" {
			failure.Message += " (fix: " + first.Fix + ")"
		}
		failure.Details, _ = json.Marshal(lint.Report, jsontext.AllowInvalidUTF8(true))
		return failure
	}
	if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		return nps.Errorf(nps.CodeParamsInvalid, "%s", withoutCommands(refused.Error()))
	}
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return nps.Errorf(nps.CodeUpstreamFailed, "%s", status.Problem).WithStatus(nps.FromHTTP(status.Status))
	}
	return nps.Unreachable("the ANP endpoint "+n.Name, err)
}

// endpointError keeps ANP's own code and details beside the NPS status.
func endpointError(decoded inspect.DecodedError) *nps.Error {
	failure := nps.Errorf(nps.CodeUpstreamFailed, "the endpoint answered %d %s: %s",
		decoded.Code, decoded.ANPCode, cmp.Or(decoded.Message, decoded.Meaning))
	decoded.Fix = backend.WithoutCommands(decoded.Fix)
	text, _ := json.Marshal(decoded, jsontext.AllowInvalidUTF8(true))
	details, _ := wire.Parse(text)
	failure.Details = details.Edit(wire.Set("details", decoded.Details))
	return failure.WithStatus(statusOf(cmp.Or(decoded.StandardCode, decoded.Code)))
}

func withoutCommands(message string) string { return cmp.Or(backend.WithoutCommands(message), message) }
