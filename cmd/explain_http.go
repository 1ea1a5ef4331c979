package cmd

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// httpRefusal is what explain prints under --json for an HTTP error status.
type httpRefusal struct {
	Status      int    `json:"status"`
	Error       string `json:"error,omitzero"`
	Description string `json:"error_description,omitzero"`
	Body        string `json:"body,omitzero"`
	Explanation any    `json:"explanation,omitzero"` // as for the error or the status alone
}

// exchange explains an HTTP response: its challenge or error status, and a JSON-RPC error in its body.
func (e *explainer) exchange(f *formats.Frame) error {
	x := f.HTTP
	if x.Status == 0 {
		return nil
	}
	_, isError := inspect.DecodeError(f.Data)
	isError = isError && f.HasMessage()
	challenge := strings.Join(x.ResponseHeader.Values("WWW-Authenticate"), ", ")
	if x.Status >= http.StatusBadRequest && (challenge != "" || !isError) {
		refusal := httpRefusal{
			Status: x.Status, Error: challengeParameter(challenge, "error"),
			Description: challengeParameter(challenge, "error_description"),
		}
		if !isError {
			const longest = 300
			body := secret.MaskMessage(f.Data).Text
			refusal.Body = strings.TrimSpace(strings.ToValidUTF8(string(body[:min(len(body), longest)]), ""))
		}
		if err := e.refusal(refusal); err != nil {
			return err
		}
	}
	if f.HasMessage() {
		return e.response(f.Item())
	}
	if f.Note != "" && len(f.Data) == 0 {
		_ = e.out.Flush() // the output remembers a failure
		e.notef("%s:%d: %s", e.source, f.Line, f.Note)
	}
	return nil
}

func (e *explainer) refusal(r httpRefusal) error {
	style, status := e.stdout.Style, strconv.Itoa(r.Status)
	text := style.Bold(strings.TrimSpace("HTTP "+status+" "+http.StatusText(r.Status))) + "\n"
	for _, fact := range [][2]string{{"error", r.Error}, {"server says", cmp.Or(r.Description, r.Body)}} {
		if fact[1] != "" {
			text += "  " + fact[0] + ": " + safetext.Clip(fact[1], 300) + "\n"
		}
	}
	topics := reference.Lookup(r.Error, style)
	if r.Error == "" || topics == nil {
		topics = reference.Lookup(status, style)
	}
	if len(topics) > 0 {
		r.Explanation, text = topics[0].Value, text+"\n"+topics[0].Text
	}
	return e.show(r, text)
}

// challengeParameter returns the first value of a parameter in a WWW-Authenticate field (RFC 9110 §11.2).
func challengeParameter(challenge, name string) string {
	parameter := regexp.MustCompile(`([\w-]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
	for _, found := range parameter.FindAllStringSubmatch(challenge, -1) {
		if strings.EqualFold(found[1], name) {
			return strings.ToValidUTF8(strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(found[2]+found[3]), "")
		}
	}
	return ""
}
