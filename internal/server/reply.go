package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var (
	errTooLarge = profile.Refuse(profile.CodeInvalidRequest, "size", "", "P1 §8.1",
		"send large content as an attachment",
		"the request is over the limit of %s (max_request_bytes)", wire.Size(wire.MaxBytes))
	errUnavailable = profile.Refuse(profile.CodeUnavailable, "unavailable", "", "P1 §10.3",
		"send it again later; the endpoint's log has the reason", "the endpoint cannot take the message now")
	errInternal = profile.Refuse(profile.CodeInternal, "internal", "", "P1 §10.1",
		"report this bug in anpctl, with the endpoint's log", "the endpoint failed while it handled the request")
)

// reply is what one message gets, over either transport.
type reply struct {
	request  inspect.Summary
	outcome  Outcome
	result   []byte
	refusal  *profile.Refusal
	findings []inspect.Finding // the refusal first
	// private is for the log alone (P1 §10.4).
	private string

	// What injected faults did: their names, an HTTP status in place of the answer, or no answer at all.
	fault   string
	status  int
	dropped bool
}

// fail answers with an error. Unless that is a refusal it may name a path, so only the log gets its text.
func fail(report *inspect.Report, err error) *reply {
	if refusal, ok := errors.AsType[*profile.Refusal](err); ok {
		return refuse(report, refusal)
	}
	r := refuse(report, errUnavailable)
	if errors.Is(err, store.ErrPanic) {
		r = refuse(report, errInternal)
	}
	r.private = err.Error()
	return r
}

// refuse answers with one finding, and lists the message's others after it.
func refuse(report *inspect.Report, refusal *profile.Refusal) *reply {
	findings := []inspect.Finding{*refusal.Finding}
	own := strings.HasPrefix(refusal.Rule, "endpoint.")
	for i := range report.Findings {
		// Of two findings about one value, the endpoint's own says more.
		if f := &report.Findings[i]; f != refusal.Finding && (f.Pointer != refusal.Pointer || !own) {
			findings = append(findings, *f)
		}
	}
	return &reply{request: report.Summary, outcome: Refused, refusal: refusal, findings: findings}
}

// refuseUnread answers a message that is not judged, with its id if it has one.
func refuseUnread(message []byte, refusal *profile.Refusal) *reply {
	var request inspect.Summary
	if e, err := wire.ParseEnvelope(message); err == nil {
		request = inspect.Summary{ID: string(e.ID.Raw()), Method: e.Method.Text(), Sender: e.Sender()}
		_, request.Target = e.Target()
	}
	return refuse(&inspect.Report{Summary: request}, refusal)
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
	// A string or a number is echoed as it was spelled, even if it is refused (P1 §5.6).
	id := r.request.ID
	if id == "" || !strings.ContainsRune(`"-0123456789`, rune(id[0])) {
		id = "null"
	}
	if r.refusal != nil {
		return wire.NewError([]byte(id), r.errorObject())
	}
	return wire.NewResult([]byte(id), r.result)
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
		Code: r.refusal.Code, Message: headline(r.refusal.Finding),
		Data: errorData{known.ANPCode(), known.Retryable() || r.refusal.Retryable, errorDetails{Findings: findings}},
	}
	e.Data.Details.RequestedDID, e.Data.Details.CurrentDID = r.refusal.Superseded, r.refusal.Successor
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
