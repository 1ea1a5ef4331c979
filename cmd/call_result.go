package cmd

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// showFindings shows the errors and warnings of a message on stderr.
func (a *app) showFindings(source string, item wire.Item, report *inspect.Report) {
	for _, f := range report.Findings {
		if f.Severity != inspect.Note {
			fmt.Fprintln(a.stderr, a.stderr.Finding(source, item, f))
		}
	}
}

var errNotLinted = errors.New("not sent, because of the errors above; --raw sends it as it is")

func (a *app) refuseToSend(envelope []byte, report *inspect.Report) error {
	a.showFindings(builtName, firstLine(envelope), report)
	return exitError{exitWrong, errNotLinted}
}

// conclude reports how a single call ended.
func (a *app) conclude(c *caller, result client.Result, err error) error {
	code := a.showOutcome(c.callOptions, result, err)
	switch {
	case result.Unknown && result.Idempotent:
		request, _ := wire.ParseEnvelope(result.Request)
		operation := safetext.Escape(request.Meta.Get("operation_id").Text())
		a.notef("The outcome is unknown: the operation %s may have taken effect.", operation)
		file := c.NewRetryFile()
		file.Add(result.Request, result.Sent)
		a.offerRetry(c, file)
	case result.Unknown:
		a.notef("The outcome is unknown: the call may have taken effect. " +
			"It was given no operation_id, so a retry could make it take effect twice.")
	case code == exitOK && result.Attempts > 1:
		a.notef("note: that took %d attempts", result.Attempts)
	}
	return exitWith(code)
}

func (a *app) showOutcome(o *callOptions, result client.Result, err error) int {
	forPeople := o.brief && a.stdout.terminal && !a.json && result.Response != nil
	if !forPeople {
		_, _ = a.stdout.Write(a.formatAnswer(result.Body)) // the output remembers a failure
	}
	if err != nil {
		defer a.suggestAgent(result)
		return a.exit(nil, clientFailure(err))
	}
	if result.Refused() {
		a.showRefusal("", builtName, firstLine(result.Request), result)
		a.suggestAgent(result)
		return exitRefused
	}
	if forPeople {
		request, _ := wire.ParseEnvelope(result.Request)
		_, target := request.Target()
		fmt.Fprintln(a.stdout, a.stdout.Good("accepted"), safetext.Escape(request.Meta.Get("message_id").Text()), "for", safetext.Escape(target))
	}
	return exitOK
}

// formatAnswer lays out whatever a server answered as one JSON value. An empty answer gives nothing.
func (a *app) formatAnswer(body []byte) []byte {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	return a.formatMessage(wire.AsLine(body))
}

// showRefusal decodes an endpoint's error on stderr, and points its findings at the request.
func (a *app) showRefusal(lead, source string, request wire.Item, result client.Result) {
	response := secret.MaskJSON(result.Response)
	decoded, ok := inspect.DecodeError(response)
	if !ok || decoded.Code == 0 && decoded.ANPCode == "" {
		fmt.Fprintln(a.stderr, a.stderr.Bad("error:"), lead+"the endpoint did not accept the call:")
		a.traceBody("", response)
		a.showAdvice(result)
		return
	}
	details, _ := wire.Parse(decoded.Details)
	findings := findingsIn(details)
	if len(findings) > 0 { // they say the same more exactly
		decoded.Message, decoded.Details, decoded.Fix, decoded.Spec = "", nil, "", ""
		if details.Len() > 1 {
			decoded.Details = details.Edit(wire.Drop("findings"))
		}
	}
	fmt.Fprint(a.stderr, a.stderr.Bad("error:"), " ", lead, "the endpoint answered ", a.stderr.DecodedError(decoded))
	root, _ := wire.Parse(request.Text)
	for _, f := range findings {
		if at := root.Find(f.Pointer); at.Exists() {
			f.Start, f.End = at.Span()
		}
		fmt.Fprint(a.stderr, "\n", a.stderr.Finding(source, request, f))
	}
	a.showAdvice(result)
}

func (a *app) showAdvice(result client.Result) {
	if result.Advice != "" {
		a.notef("note: %s", result.Advice)
	}
}

// findingsIn returns the findings that anpctl's own endpoint puts in an error. Any server could
// write them, so their text is made safe.
func findingsIn(details wire.Value) (findings []inspect.Finding) {
	const most = 20
	for element := range details.Get("findings").Children() {
		var f inspect.Finding
		if json.Unmarshal(element.Raw(), &f) != nil || f.Message == "" || len(findings) == most {
			continue
		}
		texts := []*string{&f.Rule, (*string)(&f.Severity), &f.Message, &f.Fix, &f.Spec, &f.Diagnosis, &f.Expected}
		for i := range f.Causes {
			texts = append(texts, (*string)(&f.Causes[i]))
		}
		for _, text := range texts {
			*text = safetext.Clip(*text, 1000)
		}
		findings = append(findings, f)
	}
	return findings
}
