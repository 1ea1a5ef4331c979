package server

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// The codes that the endpoint gives of its own accord, or sorts by.
const (
	codeParse               = -32700
	codeInvalidRequest      = -32600
	codeNoMethod            = -32601
	codeInternal            = -32603
	codeInvalidID           = 1000
	codeProfile             = 1001
	codeSecurityProfile     = 1002
	codeBatch               = 1004
	codeUnauthorized        = 1005
	codeForbidden           = 1006
	codeTargetNotFound      = 1007
	codeIdempotencyConflict = 1008
	codeContentType         = 1009
	codeUnavailable         = 1012
	codeTargetBinding       = 1014
	codeSuperseded          = 1019
	codeUnreachable         = 2000
	codeInvalidProof        = 2005
)

// reply is what one message gets, over either transport.
type reply struct {
	request  inspect.Summary
	outcome  Outcome
	result   []byte
	refusal  *inspect.Finding
	findings []inspect.Finding // the refusal first
	// successor is the DID that replaced the target.
	successor string
	// retryable overrides the code's usual "no".
	retryable bool
	// private is for the log alone (P1 §10.4).
	private string

	// What injected faults did: their names, an HTTP status in place of the answer, or no answer at all.
	fault   string
	status  int
	dropped bool
}

// problem makes a finding about something that only the endpoint can know.
func problem(code int, rule, pointer, spec, fix, format string, args ...any) *inspect.Finding {
	known, _ := catalog.ErrorByCode(code)
	return &inspect.Finding{
		Rule: "endpoint." + rule, Severity: inspect.Error, Pointer: pointer, Message: fmt.Sprintf(format, args...),
		Fix: fix, Spec: spec, Code: code, ANPCode: known.ANPCode(),
	}
}

// refuse answers with one finding, and lists the message's others after it.
func refuse(report *inspect.Report, refusal *inspect.Finding) *reply {
	findings := []inspect.Finding{*refusal}
	for i := range report.Findings {
		// Of two findings about one value, the endpoint's own says more.
		if f := &report.Findings[i]; f != refusal && (f.Pointer != refusal.Pointer || !isOwn(refusal)) {
			findings = append(findings, *f)
		}
	}
	return &reply{request: report.Summary, outcome: Refused, refusal: refusal, findings: findings}
}

func isOwn(f *inspect.Finding) bool { return strings.HasPrefix(f.Rule, "endpoint.") }

// refuseUnread answers a message that is not judged, with its id if that can be had.
func refuseUnread(message []byte, refusal *inspect.Finding) *reply {
	var request inspect.Summary
	if e, err := wire.ParseEnvelope(message); err == nil {
		request = inspect.Summary{ID: string(e.ID.Raw()), Method: e.Method.Text(), Sender: e.Sender()}
		_, request.Target = e.Target()
	}
	return refuse(&inspect.Report{Summary: request}, refusal)
}

func succeed(report *inspect.Report, outcome Outcome, result []byte) *reply {
	return &reply{request: report.Summary, outcome: outcome, result: result, findings: report.Findings}
}

type rpcError struct {
	Code    int       `json:"code"`
	Message string    `json:"message"`
	Data    errorData `json:"data"`
}

type errorData struct {
	ANPCode   string       `json:"anp_code,omitempty"`
	Retryable bool         `json:"retryable"`
	Details   errorDetails `json:"details"`
}

type errorDetails struct {
	Findings     []inspect.Finding `json:"findings"`
	RequestedDID string            `json:"requested_did,omitempty"`
	CurrentDID   string            `json:"current_did,omitempty"`
}

// response returns the JSON-RPC response, or nil for a notification.
func (r *reply) response() []byte {
	if r.outcome == Ignored {
		return nil
	}
	member := wire.Set("result", r.result)
	if r.refusal != nil {
		member = wire.Set("error", r.errorObject())
	}
	// A string or a number is echoed as it was spelt, even if it is refused (P1 §5.6).
	id := r.request.ID
	if id == "" || !strings.ContainsRune(`"-0123456789`, rune(id[0])) {
		id = "null"
	}
	return wire.NewObject(wire.SetText("jsonrpc", "2.0"), wire.Set("id", []byte(id)), member)
}

func (r *reply) errorObject() []byte {
	const maxFindings, maxPointer = 20, 1 << 10
	// A pointer is as long as the names in it, and an answer must stay small whatever was sent.
	findings := slices.Clone(r.findings[:min(len(r.findings), maxFindings)])
	for i := range findings {
		if f := &findings[i]; len(f.Pointer) > maxPointer {
			f.Pointer = f.Pointer[:strings.LastIndexByte(f.Pointer[:maxPointer], '/')]
		}
	}
	known, _ := catalog.ErrorByCode(r.refusal.Code)
	e := rpcError{
		Code: r.refusal.Code, Message: headline(r.refusal),
		Data: errorData{ANPCode: known.ANPCode(), Retryable: known.Retryable() || r.retryable, Details: errorDetails{Findings: findings}},
	}
	if r.successor != "" {
		e.Data.Details.RequestedDID, e.Data.Details.CurrentDID = r.request.Target, r.successor
	}
	text, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // strings and numbers always marshal
	return text
}

// headline is short (P1 §10.4), and names the causes because many clients show nothing else.
func headline(f *inspect.Finding) string {
	const longest = 190
	causes := ""
	if len(f.Causes) > 0 {
		causes = fmt.Sprint(" ", f.Causes)
	}
	return safetext.Clip(f.Message, longest-len(causes)) + causes
}
