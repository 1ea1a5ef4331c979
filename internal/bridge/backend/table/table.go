// Package table is a memory node over records that never change.
package table

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

const (
	defaultLimit = 20
	maxLimit     = 1000
	// maxQueryValues bounds the work of one query, which is done for every record.
	maxQueryValues = 2000
)

// Table is a memory node.
type Table struct {
	description *backend.Description
	anchor      string
	records     []wire.Value
}

// Source is what a Table is made from. Schema is an NCP schema, and Records a JSON array of objects.
type Source struct {
	Name, DisplayName, Summary string
	Schema, Records            []byte
}

// New indexes the records.
func New(source Source) (*Table, error) {
	records, err := wire.Parse(source.Records)
	if err != nil {
		return nil, err
	}
	anchor, err := nwp.AnchorID(source.Schema)
	if err != nil {
		return nil, err
	}
	manifest := nwp.Manifest{NodeType: nwp.MemoryNode, DisplayName: source.DisplayName,
		SchemaAnchors: map[string]string{"default": anchor}}
	description, err := backend.Describe(source.Name, source.Summary, manifest)
	description.PageSize = maxLimit
	return &Table{description, anchor, slices.Collect(records.Children())}, err
}

// Describe implements backend.Node.
func (t *Table) Describe(context.Context) (*backend.Description, error) { return t.description, nil }

// Invoke implements backend.Node.
func (t *Table) Invoke(context.Context, nwp.Action) ([]byte, error) {
	return nil, backend.Lacks("actions")
}

// Query implements backend.Node.
func (t *Table) Query(_ context.Context, query wire.Value) ([]byte, error) {
	return Select(t.anchor, t.records, query)
}

// Select answers a QueryFrame from records: its filter, order, cursor, limit and fields.
func Select(anchor string, records []wire.Value, query wire.Value) ([]byte, error) {
	if err := checkQuery(query); err != nil {
		return nil, err
	}
	matches, err := compile(query.Get("filter"), 1)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(slices.Clone(records), func(record wire.Value) bool { return !matches(record) })
	sortBy(records, query.Get("order"))

	start, err := strconv.Atoi(cmp.Or(query.Get("cursor").Text(), "0"))
	if err != nil || start < 0 || start > len(records) {
		return nil, invalid("the cursor is not one that this query gave")
	}
	limit, _ := query.Get("limit").Int()
	end := min(start+int(min(cmp.Or(limit, defaultLimit), maxLimit)), len(records))
	caps := nwp.Caps{AnchorRef: anchor, RequestID: query.Get("request_id").Text()}
	if end < len(records) {
		caps.NextCursor = strconv.Itoa(end)
	}
	fields := map[string]bool{}
	for field := range query.Get("fields").Children() {
		fields[field.Text()] = true
	}
	for _, record := range records[start:end] {
		caps.Records = append(caps.Records, project(record, fields))
	}
	return caps.JSON(), nil
}

func checkQuery(query wire.Value) error {
	if err := nwp.CheckTopology(query.Get("type").Text()); err != nil {
		return err
	}
	for _, name := range []string{"aggregate", "vector_search"} {
		if nwp.Present(query.Get(name)) {
			return invalid("this node does not offer %s", name).WithStatus(nps.Unsupported)
		}
	}
	kinds := map[string]wire.Kind{"filter": wire.Object, "fields": wire.Array, "order": wire.Array, "cursor": wire.String}
	for name, kind := range kinds {
		if member := query.Get(name); nwp.Present(member) && member.Kind() != kind {
			return invalid("%s must be %s", name, kind)
		}
	}
	if query.Count() > maxQueryValues {
		return invalid("the query holds more than %d values", maxQueryValues)
	}
	if limit, whole := query.Get("limit").Int(); nwp.Present(query.Get("limit")) && (!whole || limit < 0) {
		return invalid("limit must be a whole number")
	}
	return nil
}

func sortBy(records []wire.Value, order wire.Value) {
	slices.SortStableFunc(records, func(a, b wire.Value) int {
		for key := range order.Children() {
			field := key.Get("field").Text()
			sign, ordered := compare(a.Get(field), b.Get(field))
			if !ordered {
				sign = cmp.Compare(a.Get(field).Kind(), b.Get(field).Kind())
			}
			if strings.EqualFold(key.Get("dir").Text(), "DESC") {
				sign = -sign
			}
			if sign != 0 {
				return sign
			}
		}
		return 0
	})
}

func project(record wire.Value, fields map[string]bool) []byte {
	if len(fields) == 0 {
		return record.Raw()
	}
	var kept []wire.Member
	for member := range record.Children() {
		if fields[member.Name()] {
			kept = append(kept, wire.Set(member.Name(), member.Raw()))
		}
	}
	return wire.NewObject(kept...)
}

func invalid(format string, args ...any) *nps.Error {
	return nps.Errorf(nps.CodeFilterInvalid, format, args...)
}
