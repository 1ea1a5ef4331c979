package check

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// Name gives a finding its causes, tells them in words, and replaces its fix with theirs.
func (f *Finding) Name(causes ...report.Cause) *Finding {
	var mistakes, reasons, fixes []string
	for _, cause := range causes {
		info := Causes[slices.IndexFunc(Causes, func(c causeInfo) bool { return c.ID == cause })]
		if f.Header != "" {
			info = info.inHeader()
		}
		mistakes = append(mistakes, info.Summary)
		if !strings.HasPrefix(string(cause), "json-") || library(causes) == "" {
			reasons = append(reasons, info.Explanation)
		}
		if !slices.Contains(fixes, info.Fix) {
			fixes = append(fixes, info.Fix)
		}
	}
	sentence := "the signer " + mistakes[len(mistakes)-1]
	if len(mistakes) > 1 {
		sentence = "the signer " + strings.Join(mistakes[:len(mistakes)-1], ", ") + " and " + mistakes[len(mistakes)-1]
	}
	if name := library(causes); name != "" {
		reasons = slices.Insert(reasons, 0, "That is how "+name+" writes JSON.")
	}
	f.Causes, f.Fix = causes, strings.Join(fixes, "; ")
	f.Diagnosis = strings.TrimSuffix(sentence+". "+strings.Join(reasons, " "), ".")
	return f
}

// Explain gives a finding the outcome of a search for its causes.
func (f *Finding) Explain(result diagnose.Result) *Finding {
	if result.CutShort {
		f.Diagnosis = "none is named, because the search was cut short by its budget; verify this message alone, or make it smaller"
	}
	if len(result.Causes) == 0 {
		return f
	}
	causes := make([]report.Cause, len(result.Causes))
	for i, cause := range result.Causes {
		causes[i] = report.Cause(cause)
	}
	if f.Name(causes...); result.Detail != "" {
		f.Diagnosis += ". The bytes match with " + safetext.Clip(result.Detail, 300)
	}
	return f
}

// library names the call that makes just this combination of JSON mistakes, where that is telling.
func library(causes []report.Cause) string {
	var found []report.Cause
	for _, cause := range causes {
		if strings.HasPrefix(string(cause), "json-") {
			found = append(found, cause)
		}
	}
	if len(found) < 2 {
		return ""
	}
	for _, habit := range libraryHabits {
		if !slices.ContainsFunc(found, func(c report.Cause) bool { return !slices.Contains(habit.causes, c) }) &&
			slices.Contains(found, habit.causes[0]) {
			return habit.call
		}
	}
	return ""
}

// libraryHabits lists what a call can get wrong. The first cause shows on every message.
var libraryHabits = []struct {
	call   string
	causes []report.Cause
}{
	{"Python's json.dumps(sort_keys=True)",
		[]report.Cause{"json-spaces", "json-ascii-escapes", "json-number-spelling", "json-code-point-order"}},
	{"Python's json.dumps",
		[]report.Cause{"json-spaces", "json-unsorted", "json-ascii-escapes", "json-number-spelling"}},
	{`Python's json.dumps(sort_keys=True, separators=(",", ":"))`,
		[]report.Cause{"json-ascii-escapes", "json-number-spelling", "json-code-point-order"}},
	{"Go's json.Encoder",
		[]report.Cause{"json-trailing-newline", "json-html-escapes", "json-code-point-order", "json-unsorted"}},
	{"Go's json.Marshal", []report.Cause{"json-html-escapes", "json-code-point-order", "json-unsorted"}},
	{"PHP's json_encode",
		[]report.Cause{"json-slash-escapes", "json-unsorted", "json-ascii-escapes", "json-number-spelling"}},
}

const (
	fixJSON     = "hash the output of an RFC 8785 library; `anpctl canon --signed` prints the bytes to compare"
	fixScope    = "hash one object that has exactly method, meta and body"
	fixTarget   = "percent-encode every byte of the DID but letters, digits and -._~, in upper-case hex"
	fixBase     = "sign the four lines that `anpctl canon --base` prints, joined by LF"
	fixBase64   = "write standard base64, with its padding, between colons"
	fixBase58   = `write "z" and the base58-btc of the signature`
	fixEncoding = `origin proofs take padded, standard base64, and object proofs "z" and base58`
	fixPrehash  = "give the key the bytes themselves"
	fixRaw      = "write the bare 64 bytes; for ECDSA that is r and s, 32 bytes each"
	fixHashes   = "sign SHA-256(JCS(proof without proofValue)) followed by SHA-256(JCS(object without proof))"
)

// causeInfo is an inspect.CauseInfo. Summary completes the sentence "The signer ...".
type causeInfo struct {
	ID                        report.Cause
	Summary, Explanation, Fix string
	Recipe                    rules.Recipe
}

// Causes has every cause that a finding can name.
var Causes = slices.Concat(proofCauses, httpCauses)

var proofCauses = []causeInfo{
	{"json-unsorted", "kept members in the order sent",
		"JavaScript's JSON.stringify, Python's json.dumps and Go structs do not sort.", fixJSON,
		rules.Request.Mistake()},
	{"json-code-point-order", "sorted names by code point, not by UTF-16 unit",
		"Python's sort_keys, Go maps and jq -S sort so; it shows when names contain emoji.", fixJSON,
		rules.Request.Mistake().With(`{"😀":1,"～":2}`)},
	{"json-sorted-top-only", "sorted only the outermost names",
		"That comes of sorting Object.keys once, or of a Go map of json.RawMessage.", fixJSON,
		rules.Request.Mistake()},
	{"json-integer-names-first", "put names that are numbers first, in numeric order",
		"JavaScript objects keep them so, even when filled in sorted order.", fixJSON,
		rules.Request.Mistake().With(`{"10":1,"9":2}`)},
	{"json-caseless-order", "sorted names without regard to case",
		"JavaScript's localeCompare and .NET's default comparer do that.", fixJSON,
		rules.Request.Mistake().With(`{"B":1,"a":2}`)},
	{"json-spaces", "put a space after every separator", "Python's json.dumps does that unless it is given separators.",
		fixJSON,
		rules.Request.Mistake()},
	{"json-indented", "hashed indented JSON", "jq without -c and any pretty-printer write that.", fixJSON,
		rules.Request.Mistake()},
	{"json-ascii-escapes", `wrote non-ASCII characters as \u escapes`,
		"Python's json.dumps does that unless ensure_ascii is False.", fixJSON,
		rules.Request.Mistake().With(`{"a":"café"}`)},
	{"json-html-escapes", `wrote <, > and & as \u escapes`,
		"Go's encoding/json does that, and to U+2028 and U+2029 too.", fixJSON,
		rules.Request.Mistake().With(`{"a":"1<2"}`)},
	{"json-slash-escapes", `wrote / as \/`, "PHP's json_encode and Swift's JSONEncoder do that.", fixJSON,
		rules.Request.Mistake().With(`{"a":"1/2"}`)},
	{"json-number-spelling", "kept numbers as sent, such as 1.0 or 1e-07",
		"Python and Java print floats so, where RFC 8785 has 1 and 1e-7.", fixJSON,
		rules.Request.Mistake().With(`{"a":1e-07}`)},
	{"json-trailing-newline", "hashed a final line feed", "Go's json.Encoder, echo and jq add one.", fixJSON,
		rules.Request.Mistake()},
	{"scope-body-only", "hashed only the body", "In plain HTTP, Content-Digest covers the body; in ANP it covers more.",
		fixScope,
		rules.Request.Mistake()},
	{"scope-no-method", "hashed meta and body without method", "That comes of hashing params.", fixScope,
		rules.Request.Mistake()},
	{"scope-envelope", "hashed the whole request without auth",
		"jsonrpc and id change from hop to hop, so they are left out.", fixScope,
		rules.Request.Mistake()},
	{"member-added", "is right: this member was added after signing",
		"Tracing middleware, gateways and models that fill in defaults do that.",
		"add the member before signing, or carry it in an HTTP header",
		rules.Request.Change(rules.Sent, `"target"`, `"trace_id":"7",$0`)},
	{"unicode-normalized", "normalized the text before hashing it",
		"Some canonicalizers apply NFC, and macOS and some databases change the form; " +
			"RFC 8785 leaves strings as they are.", "hash exactly the strings that are sent; to normalize them, do so before building the message",
		rules.Request.Mistake().With(`{"a":"cafe\u0301"}`)},
	{"content-changed", "signed the carried digest, and no known way of writing this message gives it",
		"So a value was changed or removed after signing, or several were added.",
		"send exactly what was signed; `anpctl verify --against FILE` compares it with the bytes that the signer hashed",
		rules.Request.Change(rules.Sent, "pay 100", "pay 900")},
	{"digest-hex", "wrote the digest in hex", "Python's hexdigest() and sha256sum give that.",
		"write the hash's 32 raw bytes in base64, and sign again",
		rules.Request.Mistake()},
	{"digest-label", "did not label the digest sha-256", "RFC 3230's older Digest header spells it SHA-256.",
		"write sha-256=:BASE64: and sign again",
		rules.Request.Change(rules.DigestField, "sha", "SHA")},
	{"base64url", "wrote base64url", "JWT libraries do, and the official SDKs do in a DID document's own proof.",
		fixEncoding,
		rules.Request.Mistake()},
	{"base64-unpadded", "left the padding off base64", "Go's RawStdEncoding and Java's withoutPadding() do that.",
		fixBase64,
		rules.Request.Change(rules.SignatureField, "==:", ":")},
	{"missing-colons", "left out the colons around the bytes", "The older Digest and Signature headers had none.",
		fixBase64,
		rules.Request.Change(rules.SignatureField, ":", "")},
	{"target-unescaped", "left the DID in @target-uri as it is", "URL libraries take a colon in a path to be safe.",
		fixTarget,
		rules.Request.Mistake()},
	{"target-did-only", "used the bare DID as @target-uri", "ANP makes a URI of it: anp://KIND/DID.", fixTarget,
		rules.Request.Mistake()},
	{"target-lowercase-hex", "wrote %3a for %3A in @target-uri",
		".NET's HttpUtility.UrlEncode and hand-written %02x do that.", fixTarget,
		rules.Request.Mistake()},
	{"target-port-escaped-once", "left a port's %3A in @target-uri, where %253A belongs",
		"That comes of replacing colons by hand: the DID's own % must be encoded too.", fixTarget,
		rules.Request.Mistake()},
	{"target-https", "used the endpoint's URL as @target-uri",
		"RFC 9421 libraries take it from the HTTP request; in an origin proof it names meta.target.",
		"sign anp://KIND/DID with the DID percent-encoded; `anpctl canon --base` prints it",
		rules.Request.Change(rules.Signed, "anp://.*", "https://example.com:8443/anp")},
	{"base-http-method", "used POST as @method",
		"RFC 9421 libraries take it from the HTTP request; in ANP it is the JSON-RPC method.", fixBase,
		rules.Request.Mistake()},
	{"base-uppercase-method", "wrote @method in upper case", "RFC 9421 libraries do that to HTTP methods.", fixBase,
		rules.Request.Mistake()},
	{"base-crlf", "ended the base's lines with CRLF",
		"On Windows, os.linesep, Environment.NewLine and text-mode files do that.", fixBase,
		rules.Request.Mistake()},
	{"base-trailing-newline", "ended the base's last line too",
		"That comes of adding a line feed to each line, where they should be joined.", fixBase,
		rules.Request.Mistake()},
	{"base-label-kept", "kept the label in @signature-params",
		"The line contains what follows sig1= in signatureInput.", fixBase,
		rules.Request.Mistake()},
	{"base-no-params", "left out the @signature-params line",
		"The draft-cavage signatures from before RFC 9421 had none.", fixBase,
		rules.Request.Mistake()},
	{"base-unquoted-names", "left the base's component names unquoted",
		"The draft-cavage signatures from before RFC 9421 had no quotes.", fixBase,
		rules.Request.Mistake()},
	{"base-no-space", "left out the space after each name in the base",
		"Each line is a quoted name, a colon, a space and the value.", fixBase,
		rules.Request.Mistake()},
	{"signed-prehash", "signed a SHA-256 of the bytes",
		"Ed25519, and the ECDSA of Python's cryptography and of WebCrypto, hash by themselves.", fixPrehash,
		rules.Request.Mistake()},
	{"signed-hex-hash", "signed the hex of a SHA-256 of the bytes",
		"That comes of passing hexdigest() to a signer that hashes by itself.", fixPrehash,
		rules.Request.Mistake()},
	{"signed-request-json", "signed the JSON that it digested", "That is how a JWS works; P1 A.5 forbids it.", fixBase,
		rules.Request.Mistake()},
	{"signed-signature-input", "signed the signatureInput text",
		"Despite its name, that field only describes the base; P1 A.5 forbids signing it.", fixBase,
		rules.Request.Mistake()},
	{"signature-der", "wrote the ECDSA signature as DER",
		"OpenSSL, Java, Node and Python's cryptography do that by default.", fixRaw,
		rules.Request.Mistake().By(rules.ECDSA)},
	{"signature-recovery-byte", "added a recovery byte to the signature", "Ethereum and Bitcoin libraries do that.",
		fixRaw,
		rules.Request.Mistake().By(rules.ECDSA)},
	{"signature-with-message", "put the signed message after the signature",
		"NaCl's crypto_sign and PyNaCl's sign() return both; use the detached form.", fixRaw,
		rules.Request.Mistake()},
	{"signature-hex", "wrote the signature in hex", "Many elliptic-curve libraries for JavaScript return that.",
		fixEncoding,
		rules.Request.Mistake()},
	{"other-key", "used another key of the same document",
		"The official SDKs write three key files, which are easily mixed up.",
		"sign with the key that the proof names",
		rules.Request.Change(rules.Key, "1", "2").By(rules.Bound)},
	{"object-hash-order", "put the document's hash first",
		"eddsa-jcs-2022 begins with the hash of the proof's options.", fixHashes,
		rules.Object.Mistake()},
	{"object-options-unsigned", "signed the canonical document itself",
		"That is how a detached JWS works, and it leaves the proof's own members unsigned.", fixHashes,
		rules.Object.Mistake()},
	{"object-base64", "wrote proofValue in standard base64", "That is the form of an origin proof's signature.",
		fixBase58,
		rules.Object.Mistake()},
	{"object-no-multibase-prefix", "wrote base58 without its z",
		"Plain base58 libraries do not add the multibase prefix.", fixBase58,
		rules.Object.Change(rules.SignatureField, "^z", "")},
	{"expired", "made the proof too long ago", "It was queued or saved, or one of the two clocks is wrong.",
		"sign again just before sending; to check a saved message, use `anpctl verify --at created`",
		rules.Request.Change(rules.Input, "=17747", "=17746")},
	{"not-yet-valid", "dated the proof in the future", "One of the two clocks is wrong.",
		"set the clock, and take Unix time from it with no zone arithmetic",
		rules.Request.Change(rules.Input, "=17747", "=17748")},
	{"time-in-milliseconds", "gave the time in milliseconds",
		"JavaScript's Date.now() and Java's currentTimeMillis() do that.",
		"write created and expires in whole seconds, and sign again",
		rules.Request.Change(rules.Input, `=\d+`, "${0}000")},
	{"key-not-found", "named a key that its document does not have",
		"The fragment is mistyped or missing, or the published document is out of date.",
		"name a key by its full DID URL; `anpctl resolve DID` lists them",
		rules.Request.Change(rules.KeyID, ".+", "key-9")},
	{"key-not-authorized", "used a key that is not listed for this purpose",
		"Origin proofs need authentication, and object proofs assertionMethod.",
		"sign with a listed key, or list this one in the DID document",
		rules.Request.Change(rules.KeyID, "1", "2").By(rules.Bound)},
	{"signer-mismatch", "is not the party that must sign", "A gateway or host that signs with its own key does that.",
		"sign with a key of the sender or issuer, and pass proofs on unchanged",
		rules.Request.Change(rules.Unsigned, `did:key:\w+`, "did:wba:example.com:carol")},
	{"fingerprint-mismatch", "has a document whose key is not the one in its DID",
		"The key was replaced, or the fingerprint is not an RFC 7638 thumbprint.",
		"make a new DID for the key, for example with `anpctl keys new`",
		rules.Document.Change(rules.DID, "e1_....", "e1_AAAA").By(rules.Bound)},
	{"wrong-components", "covered other components than P1 A.2 fixes",
		"Code for HTTP hop signatures covers @authority too.",
		"cover exactly those three, in that order, and sign again",
		rules.Request.Change(rules.Input, ` "@target-uri"`, "")},
	{"wrong-label", "did not use the label sig1", "RFC 9421 libraries have their own defaults, such as sig or pyhms.",
		"use sig1 in signatureInput and in signature",
		rules.Request.Change(rules.Input, "^sig1", "sig")},
	{"unexplained", "signed something else",
		"What is left: a key that is not in the document, or signed parts changed after signing, " +
			"such as the parameters, digest or target. " +
			"The official Python SDK 0.8.9 to 0.9.2 changes the parameters unless it is given a nonce.", "check the key pair, pass that SDK a nonce, or give the signer's own bytes to `anpctl verify --against`",
		rules.Request.Change(rules.Signed, "n-1", "n-2")},
}
