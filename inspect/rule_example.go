package inspect

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// Example is a message that breaks a rule and its twin that does not. They differ in one value.
type Example struct {
	// Context says what the message is, such as "a direct.send request".
	Context string
	Pointer string
	// Wrong and Right are the two JSON values at Pointer. "" means that there is none.
	Wrong, Right string
	// Failing and Passing are the whole messages. Their proofs have the right form, and are not real.
	Failing, Passing []byte
	// Options are those to give [Lint].
	Options LintOptions
}

// Example returns a rule's example. Rules that need keys or several messages have none.
func (r Rule) Example() (Example, bool) {
	all := examples()
	i := slices.IndexFunc(all, func(e exampleEdit) bool { return e.rule.ID == r.ID })
	if i < 0 {
		return Example{}, false
	}
	edit := all[i]
	base := edit.base.build()
	right := base.Passing
	if edit.right != "" {
		right = withValue(right, edit.pointer, strings.TrimPrefix(edit.right, absent))
	}
	root, _ := wire.Parse(right)
	base.Pointer, base.Wrong, base.Right = edit.pointer, strings.TrimPrefix(edit.wrong, absent), string(root.Find(edit.pointer).Raw())
	base.Passing, base.Failing = right, withValue(right, edit.pointer, base.Wrong)
	const longest = 130
	if len(base.Right) > longest {
		base.Right = base.Right[:1] + "…" + base.Right[len(base.Right)-1:]
	}
	return base, true
}

// exampleEdit makes an example from a good message. right is "" where the message has it already.
type exampleEdit struct {
	rule                  *Rule
	base                  exampleBase
	pointer, wrong, right string
}

// absent stands for no value at all.
const absent = "absent"

// withValue returns a text with the value at a pointer set or, given "", removed.
func withValue(text []byte, pointer, value string) []byte {
	root, _ := wire.Parse(text)
	at, replacement := root.Find(pointer), []byte(value)
	if !at.Exists() || value == "" {
		edit := wire.Drop(pointer[strings.LastIndexByte(pointer, '/')+1:])
		if value != "" {
			edit.Value = replacement
		}
		at = at.Parent()
		replacement = at.Edit(edit)
	}
	start, end := at.Span()
	return slices.Concat(text[:start], replacement, text[end:])
}

// exampleBase names a message without faults.
type exampleBase struct {
	draft catalog.Draft
	// result asks for the answer to the draft, and alone for that answer without its request.
	result, alone bool
	// literal is a message of another kind, which context describes.
	literal, context string
}

func (b exampleBase) build() Example {
	if b.literal != "" {
		return Example{Context: b.context, Passing: []byte(b.literal)}
	}
	d := b.draft
	d.CreatedAt = time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)
	row := d.Row()
	if d.OperationID = "op-1"; row.BearsMessage {
		d.OperationID = "msg-1"
	}
	if !row.Notification {
		d.ID = "req-1"
	}
	d = catalog.WithPlaceholders(d)
	call, _ := catalog.Build(d) // a test lints every one
	if row.Proof == catalog.ProofRequired || row.Proof == catalog.ProofCopiedRequired {
		call = withValue(call, "/params/auth", placeholderAuth(d.Sender))
	}
	if row.Proof == catalog.ProofCopiedRequired {
		call = withValue(call, "/params/auth/origin_context", `{"created_at":"2026-03-29T12:00:00Z"}`)
	}

	under := ""
	if b.draft.Profile != "" {
		under = " under " + d.Profile
	}
	if !b.result {
		return Example{Context: cmp.Or(b.context, "a call of "+d.Method+under), Passing: call}
	}
	response := wire.NewObject(wire.SetText("jsonrpc", "2.0"), wire.SetText("id", d.ID), wire.Set("result", catalog.ResultTemplate(d)))
	if b.alone {
		return Example{Context: "a result whose request is not known", Passing: response}
	}
	return Example{Context: "the result of " + d.Method + under, Passing: response, Options: LintOptions{Answering: begin(call).summary, PairedByID: true}}
}

func placeholderAuth(sender string) string {
	zeros := func(size int) string { return ":" + base64.StdEncoding.EncodeToString(make([]byte, size)) + ":" }
	return string(wire.NewObject(wire.SetText("scheme", sign.Scheme), wire.Set("origin_proof", wire.NewObject(
		wire.SetText("contentDigest", "sha-256="+zeros(32)),
		wire.SetText("signatureInput", placeholderInput(sender+"#key-1")),
		wire.SetText("signature", "sig1="+zeros(signatureSize)),
	))))
}

func placeholderInput(keyID string) string {
	return `sig1=("@method" "@target-uri" "content-digest");created=1774785600;keyid="` + keyID + `"`
}
