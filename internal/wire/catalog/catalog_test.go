package catalog

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
)

// factSheetRows returns the table rows of the outside fact sheet that have so many columns.
func factSheetRows(t *testing.T, columns int) (rows [][]string) {
	text := string(testenv.Read(t, testenv.Vectors(t, "../spec/anp-methods.md")))
	for line := range strings.Lines(strings.NewReplacer("`", "", "**", "").Replace(text)) {
		if cells := strings.Split(strings.TrimSpace(line), "|"); len(cells) == columns+2 {
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			rows = append(rows, cells[1:])
		}
	}
	return rows
}

func TestMethodsMatchTheFactSheet(t *testing.T) {
	profiles := map[string][]string{
		"DB": {DirectBase}, "GB": {GroupBase, GroupBaseV2}, "GB v1 only": {GroupBase}, "DE": {DirectE2EE, DirectE2EEV2},
		"GE": {GroupE2EE, GroupE2EEV2}, "GE v2": {GroupE2EEV2}, "AT": {Attachment},
	}
	rows := factSheetRows(t, 11)[2:]
	for _, row := range rows {
		m := Lookup(row[0], profiles[row[1]][0])
		if m == nil {
			t.Errorf("%s under %s is missing", row[0], row[1])
			continue
		}
		begins := func(column int, prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(row[column], prefix) })
		}
		proof := map[ProofRule]string{
			ProofNone: "none", ProofRequired: "required", ProofCopied: "optional, copied",
			ProofCopiedRequired: "required, copied", ProofForbidden: "forbidden",
		}
		for what, ok := range map[string]bool{
			"profiles": slices.Equal(m.Profiles, profiles[row[1]]),
			"kind":     m.Notification == (row[2] == "notification"),
			"result":   m.Notification == (m.Result == nil),
			"security": strings.Contains(strings.Replace(row[3], "TP", TransportProtected, 1), m.Security),
			"target":   m.Target != "" && begins(4, m.Target),
			"op":       m.ChangesState == begins(5, "yes", "copy") && m.WantsOperationID == begins(5, "unclear"),
			"message":  m.HasMessage == begins(6, "yes"),
			"devices":  m.SenderDevice == strings.Contains(row[7], "S") && m.RecipientDevice == strings.Contains(row[7], "R"),
			"proof":    begins(8, proof[m.Proof]),
		} {
			if !ok {
				t.Errorf("%s under %s: %s differs from %q", m.Name, row[1], what, row)
			}
		}
	}
	if len(rows) != 30 {
		t.Errorf("the fact sheet has %d rows", len(rows))
	}
}

// Every member that the fact sheet's tables mark is in some shape, with that mark.
func TestMembersMatchTheFactSheet(t *testing.T) {
	needs := map[string][]Need{}
	var collect func(*Shape)
	collect = func(s *Shape) {
		if s == nil {
			return
		}
		for _, f := range s.Fields {
			if needs[f.Name] = append(needs[f.Name], f.Need); slices.Contains(s.OneOf, f.Name) {
				needs[f.Name] = append(needs[f.Name], Must)
			}
			collect(f.Shape)
		}
		collect(s.Element)
	}
	for _, m := range methods {
		collect(m.Body)
		collect(m.Result)
	}
	for _, s := range []*Shape{directInit, Plaintext, AttachmentMessage, MentionPayload} {
		collect(s)
	}
	for _, event := range Events {
		for _, name := range event.Must {
			needs[name] = append(needs[name], Must)
		}
		for _, name := range event.Should {
			needs[name] = append(needs[name], Should)
		}
	}
	// Lint requires these by the value of notice_type, or of a mention's kind.
	for _, name := range []string{"commit_b64u", "welcome_b64u", "ratchet_tree_b64u", "selector"} {
		needs[name] = append(needs[name], Must)
	}
	marked := regexp.MustCompile("`([a-z_0-9]+)`(?:\\*\\*)?(?: (?:str|obj|dec|time|bool|did|array))?([!~?])")
	found := marked.FindAllStringSubmatch(string(testenv.Read(t, testenv.Vectors(t, "../spec/anp-methods.md"))), -1)
	for _, match := range found {
		if !slices.Contains(needs[match[1]], map[string]Need{"!": Must, "~": Should, "?": May}[match[2]]) {
			t.Errorf("no shape has %s", match[0])
		}
	}
	if len(found) < 200 {
		t.Errorf("only %d members were found", len(found))
	}
}

func TestErrorsMatchTheFactSheet(t *testing.T) {
	count := 0
	for _, row := range factSheetRows(t, 4) {
		code, err := strconv.Atoi(row[0])
		if err != nil {
			continue
		}
		count++
		e, _ := ErrorByCode(code)
		if e.Name != row[1] || e.Retryable() != (row[3] == "later") || (e.Retry == RetryAfterFix) != strings.HasPrefix(row[3], "fix") {
			t.Errorf("%+v differs from %q", e, row)
		}
	}
	if count != 85 {
		t.Errorf("the fact sheet has %d codes", count)
	}
}

func TestErrorTable(t *testing.T) {
	if len(Errors()) != 90 {
		t.Errorf("there are %d codes", len(Errors()))
	}
	for _, e := range Errors() {
		byCode, _ := ErrorByCode(e.Code)
		byName, _ := ErrorByName(e.Name)
		if byCode != e || byName != e || e.Meaning == "" || e.Fix == "" || e.Spec == "" {
			t.Errorf("%+v is incomplete or listed twice", e)
		}
	}
}

func TestBuildGivesKnownBytes(t *testing.T) {
	got, err := Build(Draft{
		Method: "direct.send", ID: "req-1", Sender: "did:example:a", Target: "did:example:b", MessageID: "m-1",
		Body: []byte(` { "payload": {"n": 1.0, "s": "\u4f60<"} } `), CreatedAt: time.Unix(1774785600, 0).In(time.FixedZone("", 8*3600)),
	})
	const want = `{"jsonrpc":"2.0","id":"req-1","method":"direct.send","params":{"meta":{"profile":"anp.direct.base.v1",` +
		`"security_profile":"transport-protected","sender_did":"did:example:a","target":{"kind":"agent","did":"did:example:b"},` +
		`"operation_id":"m-1","message_id":"m-1","created_at":"2026-03-29T12:00:00Z","content_type":"application/json"},` +
		`"body":{"payload":{"n":1.0,"s":"\u4f60<"}}}}`
	if string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBuildDefaults(t *testing.T) {
	const target = "did:example:b"
	for _, c := range []struct {
		draft         Draft
		pointer, want string
	}{
		{Draft{Method: "group.send", Target: target, Body: []byte(`{"text":""}`)}, "meta/content_type", TextPlain},
		{Draft{Method: "group.send", Target: target, Body: []byte(`{"payload_b64u":""}`)}, "meta/content_type", "application/octet-stream"},
		{Draft{Method: "group.send", Target: target, Body: []byte(`{"payload":{"attachments":["a"]}}`)}, "meta/content_type", JSON},
		{Draft{Method: "group.send", Target: target, Body: []byte(`{"payload":{"attachments":[{"attachment_id":"a","access_info":{}}]}}`)}, "meta/content_type", Manifest},
		{Draft{Method: "direct.send", Profile: DirectE2EE, Target: target, Body: []byte(`{"sender_ephemeral_pub_b64u":""}`)}, "meta/content_type", DirectInit},
		{Draft{Method: "direct.send", Profile: DirectE2EEV2, Target: target}, "meta/security_profile", DirectEncrypted},
		{Draft{Method: "group.create", Target: target}, "meta/target/kind", Service},
		{Draft{Method: "group.create", Target: target}, "meta/message_id", ""},
		{Draft{Method: "anp.get_capabilities", Target: target}, "meta/target/did", ""},
		{Draft{Method: "acme.ping"}, "meta/profile", CoreBinding},
		{Draft{Method: "acme.ping", Target: target, TargetKind: Agent}, "meta/target/kind", Agent},
		{Draft{Method: "group.list_members", Target: target}, "meta/target/kind", Group},
	} {
		text, err := Build(c.draft)
		root, _ := wire.Parse(text)
		if got := root.Find("/params/" + c.pointer).Text(); err != nil || got != c.want {
			t.Errorf("%s: %s is %q, want %q (%v)", c.draft.Method, c.pointer, got, c.want, err)
		}
	}
}

func TestBuildRefuses(t *testing.T) {
	if _, err := Build(Draft{Method: "direct.send"}); !errors.Is(err, ErrNoTarget) {
		t.Errorf("without a target: %v", err)
	}
	nested := func(depth int) []byte {
		return []byte(`{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}")
	}
	for want, d := range map[string]Draft{
		"UTF-8":    {Method: "a.b", MessageID: "\xff"},
		"twice":    {Method: "a.b", Body: []byte(`{"a":1,"a":2}`)},
		"16 MiB":   {Method: "a.b", Body: []byte(`{"a":"` + strings.Repeat("a", wire.MaxBytes-10) + `"}`)},
		"256":      {Method: "a.b", Body: nested(wire.MaxDepth - 1)},
		"method":   {},
		"an array": {Method: "a.b", Body: []byte(`[]`)},
	} {
		if _, err := Build(d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %s, got %v", want, err)
		}
	}
}

func TestBodySchema(t *testing.T) {
	const want = `{"type":"object","properties":{"member_did":{"type":"string","description":"The member's DID.","pattern":"^did:"},` +
		`"reason_text":{"type":"string","description":"The reason, for people to read."}},` +
		`"required":["member_did"],"additionalProperties":false}`
	if got := string(Default("group.remove").BodySchema()); got != want {
		t.Errorf("got %s", got)
	}
	for _, m := range methods {
		if schema, err := wire.ParseObject(m.BodySchema()); err != nil || !schema.Get("type").Is("object") {
			t.Errorf("%s: %s, %v", m.Name, m.BodySchema(), err)
		}
	}
}
