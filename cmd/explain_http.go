package cmd

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/formats"
)

// exchange explains an HTTP response: its challenge or error status, and a JSON-RPC error in its body.
func (e *explainer) exchange(f *formats.Frame) error {
	if f.HTTP.Status == 0 {
		return nil
	}
	if refusal, found := frames.RefusalIn(f); found {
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

func (e *explainer) refusal(r frames.Refusal) error {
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
		text += "\n" + topics[0].Text
	}
	return e.show(r, text)
}
