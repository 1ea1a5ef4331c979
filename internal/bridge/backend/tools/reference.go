package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/bridge/backend/table"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

const referenceSchema = `{"fields":[{"name":"kind","type":"string"},{"name":"id","type":"string","semantic":"entity.id"},` +
	`{"name":"code","type":"int64","nullable":true},{"name":"severity","type":"string","nullable":true},{"name":"summary","type":"string"},` +
	`{"name":"fix","type":"string","nullable":true},{"name":"spec","type":"string","nullable":true}]}`

// entry is a record of the memory node. It is short, so that all of them fit in one read; explain has the rest.
type entry struct {
	Kind     string           `json:"kind"`
	ID       string           `json:"id"`
	Code     int              `json:"code,omitzero"`
	Severity inspect.Severity `json:"severity,omitempty"`
	Summary  string           `json:"summary"`
	Fix      string           `json:"fix,omitempty"`
	Spec     string           `json:"spec,omitempty"`
}

func newReference() (*table.Table, error) {
	var entries []entry
	for _, r := range inspect.Rules() {
		entries = append(entries, entry{"rule", r.ID, r.Code, r.Severity, r.Summary, forTools(r.Fix), r.Spec})
	}
	for _, e := range catalog.Errors() {
		entries = append(entries,
			entry{Kind: "error", ID: e.Name, Code: e.Code, Summary: e.Meaning, Fix: forTools(e.Fix), Spec: e.Spec})
	}
	for _, c := range nps.Codes() {
		entries = append(entries, entry{Kind: "error", ID: c.Code, Summary: c.Meaning, Fix: c.Fix})
	}
	records, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	return table.New(table.Source{
		Name: memoryNode, DisplayName: "ANP rules and error codes", Schema: []byte(referenceSchema), Records: records,
		Summary: "Every rule that lint and verify apply, and every ANP and bridge error code, each with its fix. For just one, the explain tool is shorter.",
	})
}

func explain(_ context.Context, topic string, params wire.Value) (records []any, err error) {
	text := []byte(strings.TrimSpace(strings.TrimPrefix(topic, "\uFEFF")))
	if decoded, ok := inspect.DecodeError(text); ok {
		return []any{decoded}, nil
	}
	for _, found := range reference.Lookup(string(text), render.Style{}) {
		records = append(records, found.Value)
	}
	if records != nil {
		return records, nil
	}
	isTraffic := bytes.HasPrefix(text, []byte("{"))
	failures, err := readFrames(topic, params, true, func(f *formats.Frame) bool {
		isTraffic = isTraffic || f.Format != formats.JSON
		before := len(records)
		if refusal, found := frames.RefusalIn(f); found {
			records = append(records, refusal)
		}
		if decoded, ok := inspect.DecodeError(f.Data); ok && f.HasMessage() {
			records = append(records, decoded)
		}
		return len(records) > before
	})
	switch {
	case err != nil || len(failures) > 0:
		return records, err
	case isTraffic:
		return nil, invalid("the topic holds no error response; lint says what else it is")
	}
	return nil, invalid("%s", strings.Replace(reference.Unknown(fmt.Sprintf("%.100s", text)).Error(),
		`"anpctl explain"`, "the resource nwp://"+memoryNode+"/", 1))
}
