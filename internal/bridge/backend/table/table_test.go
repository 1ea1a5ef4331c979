package table

import (
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func parse(t testing.TB, text string) wire.Value {
	value, err := wire.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func parts(t testing.TB) []wire.Value {
	return slices.Collect(parse(t, `[{"id":1,"name":"bolt","tags":["m4"]},{"id":2,"name":"nut","price":0.5},{"id":3,"name":"washer","price":10}]`).Children())
}

// queries map a QueryFrame to the ids that it selects, and the next cursor, or to the code that refuses it.
var queries = map[string]string{
	`{}`:                       "1 2 3",
	`{"limit":2}`:              "1 2 next=2",
	`{"limit":2,"cursor":"2"}`: "3",
	`{"order":[{"field":"price","dir":"DESC"}]}`:                                "3 2 1",
	`{"fields":["name"],"limit":1}`:                                             "next=1",
	`{"filter":{"id":{"$eq":2.0}}}`:                                             "2",
	`{"filter":{"id":{"$eq":"2"}}}`:                                             "",
	`{"filter":{"price":{"$ne":10}}}`:                                           "1 2",
	`{"filter":{"price":{"$lt":2}}}`:                                            "2",
	`{"filter":{"id":{"$gt":1,"$lte":2}}}`:                                      "2",
	`{"filter":{"id":{"$between":[2,3]},"name":{"$nin":["nut"]}}}`:              "3",
	`{"filter":{"$or":[{"tags":{"$contains":"m4"}},{"id":{"$in":[3]}}]}}`:       "1 3",
	`{"filter":{"$not":{"name":{"$contains":"t"}}}}`:                            "3",
	`{"filter":{"$and":[{"price":{"$exists":false}},{"id":{"$gte":1}}]}}`:       "1",
	`{"filter":{"name":{"$regex":"^(nut|w.*)$"}}}`:                              "2 3",
	`{"filter":{"name":{"$regex":"(a*)*"}}}`:                                    nps.CodeRegexUnsafe,
	`{"filter":{"name":{"$regex":"` + strings.Repeat("a", 257) + `"}}}`:         nps.CodeRegexUnsafe,
	`{"filter":{"name":{"$regex":"("}}}`:                                        nps.CodeFilterInvalid,
	`{"filter":{"name":"nut"}}`:                                                 nps.CodeFilterInvalid,
	`{"filter":{"name":{"eq":"nut"}}}`:                                          nps.CodeFilterInvalid,
	`{"filter":{"$not":1}}`:                                                     nps.CodeFilterInvalid,
	`{"filter":{"id":{"$in":[` + strings.Repeat("1,", maxQueryValues) + `1]}}}`: nps.CodeFilterInvalid,
	`{"filter":[]}`:                nps.CodeFilterInvalid,
	`{"cursor":"9"}`:               nps.CodeFilterInvalid,
	`{"limit":-1}`:                 nps.CodeFilterInvalid,
	`{"aggregate":{}}`:             nps.CodeFilterInvalid,
	`{"type":"topology.snapshot"}`: nps.CodeReservedType,
}

func TestSelect(t *testing.T) {
	for query, want := range queries {
		answer, err := Select("a", parts(t), parse(t, query))
		var got []string
		if err != nil {
			got = append(got, nps.AsError(err).Code)
		} else {
			caps := parse(t, string(answer))
			for record := range caps.Get("data").Children() {
				got = append(got, string(record.Get("id").Raw()))
			}
			if next := caps.Get("next_cursor"); next.Exists() {
				got = append(got, "next="+next.Text())
			}
		}
		if strings.TrimSpace(strings.Join(got, " ")) != want {
			t.Errorf("%.100s gave %v (%v), want %s", query, got, err, want)
		}
	}
}

func TestFilterVectors(t *testing.T) {
	for vector := range parse(t, string(testenv.Read(t, testenv.Vectors(t, "nps/filter_dsl_vectors.json")))).Get("vectors").Children() {
		matches, err := compile(vector.Find("/input/filter"), 1)
		expected := vector.Get("expected")
		if err != nil {
			if failure := nps.AsError(err); !expected.Get("error").Is(failure.Code) || !expected.Get("status").Is(string(failure.Status)) {
				t.Errorf("%s: %v", vector.Get("id").Text(), err)
			}
		} else if expected.Get("error").Exists() || matches(vector.Find("/input/record")) != expected.Get("matches").True() {
			t.Errorf("%s: want %s", vector.Get("id").Text(), expected.Raw())
		}
	}
}

func FuzzSelect(f *testing.F) {
	for query := range queries {
		f.Add(query[:min(len(query), 200)])
	}
	records := parts(f)
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := wire.ParseObject([]byte(text))
		answer, err := Select("a", records, query)
		if err != nil {
			return
		}
		caps := parse(t, string(answer))
		if count, _ := caps.Get("count").Int(); int(count) != caps.Get("data").Len() || int(count) > len(records) {
			t.Errorf("%s gave %s", text, answer)
		}
	})
}
