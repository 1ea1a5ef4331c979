package inspect

import (
	"bytes"
	"slices"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// This file judges what the proofs leave unsigned. A message is verified only if its signer signed
// everything that a reader would act on.

var (
	callMembers     = []string{"jsonrpc", "id", "method", "params"}
	responseMembers = []string{"jsonrpc", "id", "result", "error"}
	paramsMembers   = []string{"meta", "auth", "body"}
	targetMembers   = []string{"kind", "did"}
	authMembers     = []string{"scheme", "origin_proof", "origin_context"}
	proofMembers    = []string{"contentDigest", "signatureInput", "signature"}
	contextMembers  = []string{"created_at", "extra_meta"}
)

// checkCoverage judges what the proofs leave unsigned, and returns who signed.
func (j *job) checkCoverage() (signer string) {
	if j.summary.Kind == Unreadable {
		return ""
	}
	j.checkLetterCase()
	// An origin proof speaks for the whole message, and a proof at the top for the whole object.
	main := j.proofs
	switch kind := j.summary.Kind; {
	case j.origin != nil:
		main = main[:1]
		j.checkBesideOrigin()
	case (kind == Request || kind == Notification) && (j.Params.Exists() || !j.isLogRecord()):
		if j.lacksOriginProof() {
			main = nil
		}
		j.checkCallAroundObjects()
	case (kind == Result || kind == ErrorResponse) && !j.isLogRecord():
		j.checkResponse()
	case kind == Document && j.proofs[0].Verdict != None, len(j.objects) > 0 && j.objects[0].object == j.Root:
		main = main[:1]
	default:
		j.reportUnsignedObject()
	}
	j.checkWantedSigner(main)
	if len(main) == 0 {
		return ""
	}
	return main[0].Signer
}

func (j *job) checkWantedSigner(main []Proof) {
	want := j.options.Signer
	if want == "" || j.verdict == Invalid {
		return
	}
	if len(main) == 0 {
		j.report(ruleProofWantedSigner, j.Root, "only %s is accepted, and no proof vouches for this", safetext.Escape(want))
		j.verdict = Invalid
	}
	for _, proof := range main {
		if proof.Signer != want {
			j.report(ruleProofWantedSigner, j.Root.Find(proof.Pointer), "the signer is %s, and only %s is accepted", clipDID(proof.Signer), safetext.Escape(want))
			j.verdict = Invalid
		}
	}
}

// unproven reports something that no proof covers, although no rule says that one must.
func (j *job) unproven(rule *Rule, at wire.Value, format string, args ...any) {
	j.uncovered = true
	j.report(rule, at, format, args...)
}

// checkBesideOrigin reports what anybody on the way could have put beside the signed parts.
func (j *job) checkBesideOrigin() {
	j.reportUnsigned(j.Root, callMembers)
	j.reportUnsigned(j.Params, paramsMembers)
	if fields := j.origin.fields; !fields.malformed {
		j.reportUnsigned(fields.proof, proofMembers)
	}
	if push := j.origin.push; push != nil && push.exact {
		j.reportUnsigned(j.Auth, authMembers)
		j.reportUnsigned(j.Auth.Get("origin_context"), contextMembers)
	} else {
		j.reportUnsigned(j.Auth, authMembers[:2])
	}
	if j.summary.Method == "group.incoming" {
		j.reportUnsigned(j.Meta.Get("target"), targetMembers) // the host's, in place of the one that was signed
	}
}

func (j *job) reportUnsigned(object wire.Value, standard []string) {
	if object.Kind() != wire.Object {
		return
	}
	for member := range object.Children() {
		if name := member.Name(); !slices.Contains(standard, name) && !j.isCaseVariant(member) {
			// Deployed servers add this hint when they forward a request, and no recipient gets it.
			isHint := name == "client" && object == j.Params && j.summary.Kind == Request
			j.uncovered = j.uncovered || !isHint
			j.report(ruleProofUnsignedMember, member, "no proof covers %s", safetext.Quote(member.Name()))
		}
	}
}

// lacksOriginProof judges a call that has no origin proof, and reports whether it calls for one.
func (j *job) lacksOriginProof() bool {
	name := j.summary.Method
	at := j.Auth
	if at.Exists() {
		at = at.Get("origin_proof")
	}
	switch usual := catalog.Default(name); {
	case j.method != nil && (j.method.Proof == catalog.ProofRequired || j.method.Proof == catalog.ProofCopiedRequired):
		if j.verdict = Invalid; !j.reportFlatProof() {
			j.report(ruleProofMissing, at, "%s needs an origin proof, and has none", name).Code = j.originCodes().invalid
		}
	case usual != nil && (usual.BearsMessage || j.method == nil && usual.Proof == catalog.ProofRequired):
		j.unproven(ruleProofAbsent, at, "this %s has no origin proof, so nothing here shows who wrote it", name)
	case usual == nil:
		j.unproven(ruleProofUncovered, at, "this call has no origin proof, so nothing here shows who wrote it")
		return len(j.objects) == 0
	default:
		return false
	}
	return true
}

// checkCallAroundObjects judges a call whose only proofs are those of objects inside it.
func (j *job) checkCallAroundObjects() {
	switch {
	case len(j.objects) > 0:
		j.unproven(ruleProofObjectsOnly, j.objects[0].object, "this object is signed; the message around it is not")
	case !j.uncovered && j.isLogRecord():
		j.reportUnsignedObject()
	}
}

// isLogRecord tells an object that merely has a member such as "error" or "method" from a JSON-RPC message.
func (j *job) isLogRecord() bool {
	if j.Root.Get("jsonrpc").Exists() {
		return false
	}
	for member := range j.Root.Children() {
		if anyEnvelope.Field(member.Name()) == nil {
			return true
		}
	}
	return false
}

// reportUnsignedObject reports an object without a proof of its own, whatever it holds.
func (j *job) reportUnsignedObject() {
	if j.uncovered = true; j.verdict == Invalid || j.perRule[ruleObjectUnsigned] > 0 && kindOfObject(j.Root) == groupReceipt {
		return // that has been said
	}
	for v := range j.Root.Descendants() {
		inText := v.Kind() == wire.String && bytes.Contains(v.Raw(), []byte(`\"jsonrpc\"`))
		if inText || v.Kind() == wire.Object && v.Get("jsonrpc").Exists() {
			j.report(ruleProofUncovered, v, "this is a log record with a message inside, and no proof covers the record").
				Fix = "take the message out, for example with jq, and verify that"
			return
		}
	}
	f := j.report(ruleProofUncovered, j.Root.Get("proof"), "this object has no proof of its own, so nothing shows who wrote it")
	if len(j.objects) > 0 {
		f.Fix = "to check only the signed " + j.objects[0].kind.name + " inside it, take that out, for example with jq"
	}
}
