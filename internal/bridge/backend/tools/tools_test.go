package tools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSet(t *testing.T) *backend.Set {
	set := backend.NewSet(backend.Config{Timeout: time.Minute})
	if err := AddTo(set, keys.NewDocuments()); err != nil {
		t.Fatal(err)
	}
	return set
}

func call(set *backend.Set, name string, params ...wire.Member) (records wire.Value, err error) {
	answer, err := set.Call(context.Background(), nwp.Action{ID: name, Params: must(wire.Parse(wire.NewObject(params...)))})
	if err != nil {
		return records, err
	}
	return must(wire.Parse(answer)).Get("data"), nil
}

func TestVerifyNamesEachMistake(t *testing.T) {
	set, folder := newSet(t), filepath.Join(testenv.Root(), "inspect", "testdata", "mistakes")
	var documents [][]byte
	for _, file := range must(os.ReadDir(filepath.Join(folder, "dids"))) {
		documents = append(documents, wire.Quote(string(testenv.Read(t, filepath.Join(folder, "dids", file.Name())))))
	}
	cases := testenv.Lines[struct {
		Message string   `json:"message"`
		Causes  []string `json:"causes"`
	}](t, filepath.Join(folder, "cases.jsonl"))
	at := wire.SetText("at", strconv.FormatInt(testenv.VectorTime.Unix(), 10))
	for i, c := range cases {
		report := must(call(set, "anpctl__verify", wire.SetText("message", c.Message), wire.Set("did_documents", nwp.Array(documents...)), at)).Find("/0")
		var causes []string
		for finding := range report.Get("findings").Children() {
			for cause := range finding.Get("causes").Children() {
				causes = append(causes, cause.Text())
			}
		}
		slices.Sort(causes)
		if slices.Sort(c.Causes); !slices.Equal(slices.Compact(causes), c.Causes) || report.Get("ok").True() != (len(c.Causes) == 0) {
			t.Errorf("case %d: want %v, got %s", i+1, c.Causes, report.Raw())
		}
	}
	if verdict := must(call(set, "verify", wire.SetText("message", cases[0].Message), at)).Find("/0/verdict"); !verdict.Is("unproven") {
		t.Errorf("an earlier call's document was used again: %s", verdict.Raw())
	}
}

func TestTools(t *testing.T) {
	set := newSet(t)
	const request = `{"jsonrpc":"2.0","id":"1","method":"a.b","params":{"meta":{"z":1.0},"body":{}}}`
	text := func(message string) string { return `{"message":` + string(wire.Quote(message)) }
	for _, c := range []struct{ tool, params, pointer, want string }{
		{"lint", text("{\n  \"a\": 1,\n}") + `}`, "/0/findings/0/line", "2"},
		{"lint", text(`{"a":1,"a":2}`) + `}`, "/0/ok", "false"},
		{"lint", text("") + `}`, "/0/ok", "false"},
		{"lint", text("\uFEFF"+request+"\r\n"+request) + `}`, "/1/line", "2"},
		{"lint", text(`{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{"meta":{"profile":"anp.direct.base.v1"},"body":{}}}`+"\n"+`{"jsonrpc":"2.0","id":"1","result":{}}`) + `}`, "/1/findings/0/pointer", "/result/accepted"},
		{"lint", `{"text":"{}"}`, "/0/ok", "false"},
		{"verify", text(`{"jsonrpc":"2.0","id":"1","result":{}}`) + `}`, "/0/ok", "false"},
		{"verify", text(`{"jsonrpc":"2.0","id":"1","result":{}}`) + `}`, "/0/note", "the input holds no proof to verify"},
		{"canon", text(`{"b": 1.0, "a": "\u00e9"}`) + `}`, "/0/text", `{"a":"é","b":1}`},
		{"canon", `{"message":{"b":[],"a":1e2}}`, "/0/text", `{"a":100,"b":[]}`},
		{"canon", text(request) + `,"part":"signed"}`, "/0/text", `{"body":{},"meta":{"z":1},"method":"a.b"}`},
		{"canon", text(request) + `,"part":"base"}`, "/0/ok", "false"},
		{"explain", `{"topic":"2005"}`, "/0/anp_code", "direct.invalid_origin_proof"},
		{"explain", `{"topic":-32602}`, "/0/code", "-32602"},
		{"explain", `{"topic":"{\"error\":{\"code\":1011,\"message\":\"slow down\"}}"}`, "/0/retryable", "true"},
		{"explain", `{"topic":"json-spaces"}`, "/0/id", "json-spaces"},
		{"explain", `{"topic":"NWP-BRIDGE-TARGET-INVALID"}`, "/0/status", "NPS-CLIENT-UNPROCESSABLE"},
		{"explain", `{"topic":"direct.send"}`, "/0/body_schema/type", "object"},
	} {
		answer, err := set.Call(t.Context(), nwp.Action{ID: c.tool, Params: must(wire.Parse([]byte(c.params)))})
		records, _ := wire.Parse(answer)
		if got := textOf(records.Find("/data" + c.pointer)); err != nil || got != c.want {
			t.Errorf("%s %s: %s is %s, want %s in %s, %v", c.tool, c.params, c.pointer, got, c.want, answer, err)
		}
	}
}

func TestBadParameters(t *testing.T) {
	set := newSet(t)
	message := wire.SetText("message", "{}")
	for want, c := range map[string]struct {
		tool   string
		params []wire.Member
	}{
		"needs the parameter message": {"lint", nil},
		"reads no file":               {"lint", []wire.Member{wire.SetText("file", "tools.go")}},
		"unsigned must be":            {"lint", []wire.Member{message, wire.SetText("unsigned", "yes")}},
		"at most 100":                 {"lint", []wire.Member{wire.SetText("message", strings.Repeat("{}\n", 101))}},
		"one of whole":                {"canon", []wire.Member{message, wire.SetText("part", "all")}},
		"Unix seconds":                {"verify", []wire.Member{message, wire.SetText("at", "1774785610000")}},
		"did_documents[0]":            {"verify", []wire.Member{message, wire.Set("did_documents", []byte(`["alice.json"]`))}},
		`"direct.sned" is no`:         {"explain", []wire.Member{wire.SetText("topic", "direct.sned")}},
		`"tools.go" is no`:            {"explain", []wire.Member{wire.SetText("topic", "tools.go")}},
	} {
		if _, err := call(set, c.tool, c.params...); err == nil || nps.AsError(err).Code != nps.CodeParamsInvalid || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneReadHasEveryRuleAndCode(t *testing.T) {
	page := must(wire.Parse(must(newSet(t).Read(t.Context(), memoryNode, ""))))
	for _, id := range []string{inspect.Rules()[0].ID, "direct.invalid_origin_proof", nps.CodeDispatchFailed} {
		if !strings.Contains(string(page.Raw()), `"`+id+`"`) || page.Get("next_cursor").Exists() {
			t.Errorf("%s is missing, or there is a second page", id)
		}
	}
}

func TestAtMustBeAValidTime(t *testing.T) {
	set := newSet(t)
	for at, valid := range map[string]bool{
		"2026-03-29T12:00:00+23:59": true, "2026-03-29T12:00:00+24:00": false, "2026-03-29T12:00:00+00:60": false,
	} {
		_, err := call(set, "anpctl__verify", wire.SetText("message", "{}"), wire.SetText("at", at))
		if (err == nil) != valid {
			t.Errorf("%s gave %v", at, err)
		}
	}
}

func TestWorkStopsWhenTheCallerLeaves(t *testing.T) {
	for _, text := range []string{"{}", "{} {} {}"} {
		ctx, leave := context.WithCancel(t.Context())
		judged := 0
		records, err := eachMessage(ctx, must(readTexts(text)), func(wire.Item) any { judged++; leave(); return judged })
		if leave(); judged != 1 || records != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %d were judged, giving %v, %v", text, judged, records, err)
		}
	}
}

func TestNoFixNamesACommand(t *testing.T) {
	set := newSet(t)
	for _, rule := range inspect.Rules() {
		fix := must(call(set, "explain", wire.SetText("topic", rule.ID))).Find("/0/fix").Text()
		if strings.Contains(fix, "`anpctl") || strings.Contains(fix, " --") {
			t.Errorf("%s: %s", rule.ID, fix)
		}
	}
	if _, err := call(set, "explain", wire.SetText("topic", "9999")); !strings.Contains(err.Error(), "nwp://anpctl-reference/") {
		t.Error(err)
	}
}
