package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// RefusedError is a call that the client would not make, given what the recipient's document or
// the endpoint's capabilities say.
type RefusedError struct{ error }

func (e *RefusedError) Unwrap() error { return e.error }

// Refusef returns a *RefusedError.
func Refusef(format string, args ...any) error { return &RefusedError{fmt.Errorf(format, args...)} }

// LookupError is a recipient whose document could not be fetched or used. It wraps an error of package keys.
type LookupError struct{ Err error }

func (e *LookupError) Error() string { return e.Err.Error() }
func (e *LookupError) Unwrap() error { return e.Err }

// AnswerError is an answer that is not the JSON-RPC response to the call.
type AnswerError struct{ error }

func (e *AnswerError) Unwrap() error { return e.error }

// StatusError is an HTTP error that is no JSON-RPC response, or a refused upgrade. For a socket that
// the server refuses by closing it, Answer is empty.
type StatusError struct {
	Answer
	Problem, Advice string

	brief string
}

func (e *StatusError) Error() string { return e.Problem + "; " + e.Advice }

// Brief is the error without its body and without advice about JSON-RPC, for a caller that shows the body.
func (e *StatusError) Brief() string { return e.brief }

func (h *hop) statusError(answer Answer, upgrade bool) *StatusError {
	verb := "answered"
	if upgrade {
		verb = "refused the WebSocket upgrade with"
	}
	problem := fmt.Sprintf("%s %s %s and %s", h.endpoint, verb, statusText(answer.Status), h.describeBody(answer))
	failure := &StatusError{Answer: answer, Problem: problem, Advice: h.advise(answer, upgrade)}
	failure.brief = fmt.Sprintf("%s answered %s", h.endpoint, statusText(answer.Status))
	if answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden {
		failure.brief += "; " + failure.Advice
	} else if location := answer.Header.Get("Location"); location != "" {
		failure.brief += "; anpctl follows no redirect, and this one goes to " + safetext.Clip(secret.MaskURL(location), 200)
	}
	return failure
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

// describeBody says in a few words what an answer holds, in place of a page of markup.
func (h *hop) describeBody(answer Answer) string {
	body := string(bytes.TrimSpace(secret.MaskJSON(answer.Body)))
	mediaType, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	response, _ := wire.ParseEnvelope([]byte(body))
	code, isError := response.Error.Get("code").Int()
	switch {
	case body == "":
		return "an empty body"
	case isError && response.ID.Exists(): // only a refused upgrade has its JSON-RPC error told here
		return fmt.Sprintf("the error %d %s", code, excerpt(response.Error.Get("message").Text()))
	case mediaType != "text/html" && body[0] != '<':
		return "the body " + excerpt(body)
	}
	for _, tag := range []string{"<title>", "<TITLE>", "<h1>"} {
		if _, rest, found := strings.Cut(body, tag); found {
			title, _, _ := strings.Cut(rest, "<")
			return "an HTML page (" + excerpt(title) + ")"
		}
	}
	return "an HTML page"
}

func excerpt(text string) string {
	return safetext.Clip(strings.Join(strings.Fields(text[:min(len(text), 4096)]), " "), 200)
}

func (h *hop) advise(answer Answer, upgrade bool) string {
	switch status := answer.Status; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return h.adviseOnCredentials(answer, upgrade)
	case status == http.StatusConflict && successorIn(answer.Body) != "":
		return fmt.Sprintf(`the DID is said to be superseded by %s; that is only a hint, so check it with "anpctl resolve" on the old DID`, safetext.Clip(successorIn(answer.Body), 300))
	case status >= 300 && status < 400:
		return fmt.Sprintf("anpctl follows no redirect, so if you trust %s, name it with --endpoint", safetext.Clip(secret.MaskURL(answer.Header.Get("Location")), 200))
	case status == http.StatusBadRequest && h.url.Scheme == "http" && bytes.Contains(answer.Body, []byte("HTTPS")):
		return "that port speaks TLS, so type https:// or wss://"
	case status == http.StatusRequestEntityTooLarge:
		return `send less; "anpctl caps" shows the endpoint's limits`
	case status == http.StatusTooManyRequests:
		return "try again later, or more slowly"
	case status >= 500:
		return "the server, or a gateway before it, has a fault; try again later"
	case upgrade:
		return `the server may keep its socket at another path, which "anpctl keys set --listen-url" saves, or have none`
	}
	return "check that this is the URL of the server's JSON-RPC endpoint; -v shows the exchange"
}

func successorIn(body []byte) string {
	root, _ := wire.Parse(body)
	return root.Get("currentDid").Text()
}

func (h *hop) adviseOnCredentials(answer Answer, upgrade bool) string {
	said := ""
	challenge := challengeOf(answer.Header)
	if challenge["error"] != "" {
		reason := strings.TrimSuffix(challenge["error"]+": "+challenge["error_description"], ": ")
		said = "its challenge says " + excerpt(secret.MaskText(reason)) + "; "
	}
	inQuery := ""
	if upgrade && h.url.RawQuery == "" {
		inQuery = fmt.Sprintf("; some servers want it in the query, as in '%s?token=%s'", h.endpoint, secret.Placeholder)
	}
	refusesScheme := challenge["error"] == "invalid_request" && h.signed != nil
	switch {
	case refusesScheme && h.config.Auth == AuthDIDWba:
		return said + "the server may not take the older header, so try without --auth didwba"
	case refusesScheme && answer.Header.Get("Accept-Signature") == "" && !secret.HasCredentials(h.url.String(), h.header):
		return said + "the server may take only the older header, so try --auth didwba"
	case secret.HasCredentials(h.url.String(), h.header):
		return said + "check that your token is current and is this server's" + inQuery
	case cmp.Or(h.credentials.file, h.config.Bearer) != "" || len(h.config.Header) > 0 && !h.endpoint.chosen:
		return said + "your token and headers were held back, since you did not choose this URL for them; to send them, give --endpoint and --bearer-file"
	case h.config.Auth == AuthNone && h.Identity() != nil:
		return said + "try without --auth none, or give a token (--bearer-file)" + inQuery
	case h.signs():
		return said + fmt.Sprintf("the server must be able to resolve %s to check its signature, or may want a token (--bearer-file)%s", h.Identity().DID, inQuery)
	}
	return said + "authenticate as an identity (-i), or with a token (--bearer-file)" + inQuery
}

// ProblemOf returns an error's text without the advice, which is for when anpctl has given up.
func ProblemOf(err error) string {
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		return failure.Problem
	} else if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Problem
	}
	return err.Error()
}
