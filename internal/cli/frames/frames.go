// Package frames says how a frame of traffic in any format is verified and explained.
package frames

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// ToLint reports whether lint has something to say about a frame.
func ToLint(f *formats.Frame) bool { return f.HasMessage() && !f.IsCompressed() || f.LacksBody() }

// ToVerify reports whether a frame gets a verdict. A request that is not signed gets none only if it merely reads.
func ToVerify(f *formats.Frame) bool {
	reading := []string{"", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodConnect}
	return f.HasMessage() || f.IsSigned() || f.LacksBody() || f.Kind == capture.Gap ||
		f.IsRequest() && !slices.Contains(reading, f.HTTP.Method)
}

// Request returns the head of the HTTP request that a frame is, or nil.
func Request(f *capture.Frame) *inspect.HTTPRequest {
	if !f.IsRequest() {
		return nil
	}
	return &inspect.HTTPRequest{
		Method: f.HTTP.Method, URL: f.HTTP.URL, Header: f.HTTP.RequestHeader, ForwardedTo: f.HTTP.ForwardedTo,
		BodyMissing: f.DataChanged && f.Kind != capture.Handshake, URLUncertain: f.URLUncertain,
	}
}

// Limit makes a frame unproven whose signed bytes are not at hand as they were sent, and
// returns the reason. What was found in such bytes is not the signer's fault, and is dropped.
func Limit(f *formats.Frame, report *inspect.Report) (reason string) {
	switch {
	case f.Format.IsLog():
		reason = fmt.Sprintf("a %s, not a message; anpctl inspect judges the messages inside it", f.Format)
		report.OK = false
		report.Verdict.Worsen(inspect.Unproven)
		return reason
	case f.ProofMasked:
		reason = cmp.Or(f.Note, "a secret was masked in the signed bytes, so the proof cannot be checked again")
	case f.HeadLost && f.HasMessage() && report.Signer != "": // the body has a proof of its own
		report.OK = false
		report.Verdict.Worsen(inspect.Unproven)
		return f.Note
	case f.HeadLost, f.Kind == capture.Gap, f.LacksBody() && !f.IsSigned():
		reason = cmp.Or(f.Note, "the input does not have the bytes that were sent")
	default:
		return ""
	}
	*report = inspect.Report{Verdict: inspect.Unproven, Findings: []inspect.Finding{}}
	return reason
}

// LearnSecrets comes before findings are shown: their excerpts are single lines, without the head or
// the members that mark a secret.
func LearnSecrets(f *formats.Frame, findings []inspect.Finding) {
	if len(findings) == 0 {
		return
	}
	if f.HTTP != nil {
		secret.LearnRequest(f.HTTP.URL, f.HTTP.RequestHeader)
		secret.LearnResponse(f.HTTP.ResponseHeader)
	}
	secret.LearnMessage(f.Data)
}

// Refusal is an HTTP error status, with what the server said about it.
type Refusal struct {
	Status      int    `json:"http_status"`
	Error       string `json:"error,omitzero"`
	Description string `json:"error_description,omitzero"`
	Body        string `json:"body,omitzero"`
	Explanation any    `json:"explanation,omitzero"` // as for the error or the status alone
}

// RefusalIn returns the HTTP error of a response, unless a JSON-RPC error in its body says all there is.
func RefusalIn(f *formats.Frame) (r Refusal, found bool) {
	if f.HTTP == nil || f.HTTP.Status < http.StatusBadRequest {
		return r, false
	}
	_, isError := inspect.DecodeError(f.Data)
	isError = isError && f.HasMessage()
	secret.LearnRequest(f.HTTP.URL, f.HTTP.RequestHeader) // a server may repeat the token that it refuses
	challenges := f.HTTP.ResponseHeader.Values("WWW-Authenticate")
	params := wire.AuthParams(challenges...)
	shown := func(name string) string { return strings.ToValidUTF8(secret.MaskText(params[name]), "") }
	r = Refusal{Status: f.HTTP.Status, Error: shown("error"), Description: shown("error_description")}
	if !isError {
		const longest = 300
		body := secret.MaskMessage(f.Data).Text
		r.Body = strings.TrimSpace(strings.ToValidUTF8(string(body[:min(len(body), longest)]), ""))
	}
	for _, name := range []string{r.Error, strconv.Itoa(r.Status)} {
		if topics := reference.Lookup(name, render.Style{}); name != "" && len(topics) > 0 {
			r.Explanation = topics[0].Value
			break
		}
	}
	return r, challenges != nil || !isError
}
