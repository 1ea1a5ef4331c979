package tools

import (
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/wire"
)

// Instructions tells a model when to use which tool.
func (n *node) Instructions() string {
	return "The anpctl tools debug Agent Network Protocol (ANP) traffic. When a peer refuses a request, give its " +
		"error to anpctl__explain, and the request to anpctl__verify (signatures) or anpctl__lint (shape). " +
		"anpctl__canon gives the bytes to compare with your own code's. Pass traffic as text, exactly as it was " +
		`sent: the tools read no files. For traffic from a log, give anpctl__verify at="created".`
}

var commandsAsTools = strings.NewReplacer(
	"`anpctl lint`", "the lint tool", "`anpctl verify`", "the verify tool", "`anpctl explain`", "the explain tool",
	"`anpctl explain METHOD`", "the explain tool",
	"`anpctl canon --signed`", `the canon tool (part="signed")`, "`anpctl canon --base`", `the canon tool (part="base")`,
	"`anpctl verify --against`", "the verify tool as against", "`anpctl verify --against FILE`", "the verify tool's against",
	"`anpctl verify --at created`", `at="created"`, "`anpctl verify --at TIME`", "the parameter at",
	"`anpctl verify --at recorded`", `at="recorded"`, "count with --signer", "count with signer",
	"`anpctl verify --explain`", "explain=true", "--unsigned", "unsigned=true",
	"--did-doc FILE, or its host's address with --map-host", "did_documents", "--url", "the parameter url",
	"pipe the message through `anpctl sign`", "sign the message", "sign it with `anpctl sign`", "sign it",
	"sign it with `anpctl sign --object`", "add an object proof",
)

// forTools rewrites advice for the command line as advice for a caller of these tools.
func forTools(fix string) string { return backend.WithoutCommands(commandsAsTools.Replace(fix)) }

// tools holds what a coding agent reads to choose a tool and fill in its parameters.
func (n *node) tools() []tool {
	message := param{name: "message", kind: wire.String, description: "The JSON text exactly as it was sent or received, not a file name. " +
		"Do not reformat or retype it: member order, escapes and number spelling can matter. Several messages may follow one another."}
	traffic := message
	traffic.description += ` It may also be a raw HTTP request, a "Copy as cURL" command, the output of curl -v or curl -i, or a HAR.`
	url := param{name: "url", kind: wire.String, description: "The URL that was called, for HTTP requests that state only a path."}
	return []tool{{
		id: "lint", run: lint, record: reportSchema,
		description: "Check the shape of an Agent Network Protocol (ANP) JSON-RPC request, notification or response against the specification. " +
			"Use it on a message that your code builds, or that a server refused as invalid. It checks no signature (use verify) and needs no network. " +
			"data has one report for each message: ok, and findings with the rule, JSON Pointer, line, the fix and the error code that a server would answer.",
		params: []param{traffic, url, {name: "unsigned", kind: wire.Bool, description: "True if the request is not signed yet, so that a missing origin proof is not an error."}},
	}, {
		id: "verify", run: n.verify, record: reportSchema, fetches: true,
		description: "Check every signature in an ANP message, signed object, DID document or HTTP request, and name the signer's mistake. " +
			"Use it when a peer answers invalid_origin_proof or HTTP 401, or to test signing code. When a proof fails, the signer's work is redone with likely mistakes " +
			"until the bytes match, so the causes in a finding are proven. data has one report for each message: ok, verdict " +
			"(verified, invalid, unconfirmed, unproven or none), signer, and findings with causes and a fix.",
		params: []param{
			traffic, url,
			{name: "did_documents", kind: wire.Array, description: "The signers' DID documents, each as JSON text. Needed for a DID on localhost " +
				"or a private host, unless it is an identity of this anpctl. Others are fetched over HTTPS."},
			{name: "at", kind: wire.String, description: `When to judge the proof: Unix seconds, an RFC 3339 time, "now", "created" for the proof's own time, ` +
				`or "recorded" for that in a HAR or capture. The default is now or, without signer, the recorded time if there is one. ` +
				`Proofs last minutes, so use "created" for a message from a log.`},
			{name: "signer", kind: wire.String, description: "Accept a proof from this DID only."},
			{name: "explain", kind: wire.Bool, description: "Add each step of the check, with the canonical bytes and the signature base."},
			{name: "against", kind: wire.String, description: "The canonical JSON or signature base that the signer's own code produced, to find the first byte that differs."},
		},
	}, {
		id: "explain", run: explain, record: explanationSchema,
		description: "Say what an ANP error means, whether to retry and how to fix it. Also looks up a lint rule, a cause that verify named, " +
			"an NWP-BRIDGE-* code, or a method with the JSON Schema of its body.",
		params: []param{{name: "topic", kind: wire.String, description: `An error response as JSON text, raw HTTP, curl's output or a HAR, or a code ("2005"), an error's name ` +
			`("direct.invalid_origin_proof"), a rule ("meta.profile"), a cause ("json-spaces") or a method ("direct.send").`}, url},
	}, {
		id: "canon", run: canon, record: canonicalSchema,
		description: "Give the exact bytes that ANP hashes and signs, to compare with what your own code produces: " +
			"the RFC 8785 (JCS) form of any JSON, or a part of what a request's origin proof covers. data has one record for each value, with the bytes as text.",
		params: []param{message, {name: "part", kind: wire.String, values: []string{"whole", "signed", "digest", "base"},
			description: `"whole" (the default): the whole value. "signed": the method, meta and body that are digested. ` +
				`"digest": their contentDigest. "base": the RFC 9421 signature base of a signed request.`}},
	}}
}

// withToolFix rewrites the fix of a record, or of the explanation in it.
func withToolFix(record wire.Value) []byte {
	if fix := record.Get("fix"); fix.Exists() {
		return record.Edit(wire.SetText("fix", forTools(fix.Text())))
	} else if inner := record.Get("explanation"); inner.Kind() == wire.Object {
		return record.Edit(wire.Set("explanation", withToolFix(inner)))
	}
	return record.Raw()
}
