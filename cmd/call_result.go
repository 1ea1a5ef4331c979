package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/render"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/secret"
	"github.com/anpctl/anpctl/internal/wire"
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

func (a *app) refuseToSend(source string, item wire.Item, report *inspect.Report) error {
	a.showFindings(source, item, report)
	return exitError{exitWrong, errNotLinted}
}

// showOutcome shows how a single call ended, and returns its exit code.
func (a *app) showOutcome(o *callOptions, result client.Result, err error) int {
	if err != nil {
		return a.exit(nil, clientFailure(err))
	}
	forPeople := o.brief && a.stdout.terminal && !a.json
	if result.Response != nil && !forPeople {
		_ = a.printMessage(result.Response) // the output remembers a failure
	}
	if isRefusal(result) {
		a.showRefusal("", builtName, firstLine(result.Request), result)
		return exitRefused
	}
	if forPeople {
		request, _ := wire.ParseEnvelope(result.Request)
		_, target := request.Target()
		fmt.Fprintln(a.stdout, a.stdout.Good("accepted"), safetext.Escape(request.Meta.Get("message_id").Text()), "for", safetext.Escape(target))
	}
	return exitOK
}

// isRefusal also knows the servers that refuse a message with a result.
func isRefusal(result client.Result) bool { return result.Failed || result.Declined }

// showRefusal decodes an endpoint's error on stderr, and points its findings at the request.
func (a *app) showRefusal(lead, source string, request wire.Item, result client.Result) {
	response := secret.MaskJSON(result.Response)
	decoded, ok := inspect.DecodeError(response)
	if !ok {
		fmt.Fprintln(a.stderr, a.stderr.Bad("error:"), lead+"the endpoint did not accept the call:")
		a.traceBody("", response)
		return
	}
	findings := findingsIn(decoded.Details)
	fmt.Fprint(a.stderr, describeError(a.stderr.Style, lead, decoded, len(findings) > 0))
	root, _ := wire.Parse(request.Text)
	for _, f := range findings {
		if at := root.Find(f.Pointer); at.Exists() {
			f.Start, f.End = at.Span()
		}
		fmt.Fprint(a.stderr, "\n", a.stderr.Finding(source, request, f))
	}
}

// describeError is short if findings follow, since they say the same more exactly.
func describeError(style render.Style, lead string, d inspect.DecodedError, findingsFollow bool) string {
	name := strings.TrimSpace(fmt.Sprintf("%d %s", d.Code, safetext.Clip(d.ANPCode, 100)))
	if d.StandardCode != 0 {
		name = fmt.Sprintf("%d, which stands for %d %s", d.Code, d.StandardCode, safetext.Clip(d.ANPCode, 100))
	}
	text := fmt.Sprintln(style.Bad("error:"), style.Bold(lead+"the endpoint answered with the error "+name))
	note := func(name, value string) {
		if value != "" {
			text += style.Hang("   "+style.Accent("=")+" "+style.Bold(name+":")+" ", value) + "\n"
		}
	}
	details, _ := wire.Parse(d.Details)
	note("meaning", d.Meaning)
	if successor := details.Get("current_did").Text(); successor != "" {
		note("successor", safetext.Clip(successor, 300)+", which is only a hint")
	}
	if d.Retryable {
		note("retry", "the same request may succeed later")
	}
	if !findingsFollow {
		note("message", safetext.Clip(d.Message, 1000))
		if details.Len() > 0 {
			note("details", safetext.Clip(string(wire.Compact(d.Details)), 1000))
		}
		note("fix", d.Fix)
	}
	return text
}

// findingsIn returns the findings that anpctl's own endpoint puts in an error. Any server could
// write them, so their text is made safe.
func findingsIn(details []byte) (findings []inspect.Finding) {
	const most = 20
	root, _ := wire.Parse(details)
	for element := range root.Get("findings").Children() {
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
