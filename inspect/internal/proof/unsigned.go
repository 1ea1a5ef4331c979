package proof

import (
	"bytes"
	"slices"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

// coverage judges what the proofs leave unsigned. A message is verified only if its signer signed
// everything that a reader would act on.
type coverage struct {
	*subject
	origin  *originCheck
	objects []*objectCheck
	proofs  []report.Proof
	// hopProofs are those in the headers of the HTTP request, the main one first.
	hopProofs []report.Proof
	verdict   report.Verdict
	// uncovered means that there is something that no proof covers, and that no rule wants signed.
	uncovered bool
}

func (c *coverage) checkCoverage() (signer string) {
	if c.Summary.Kind == report.Unreadable {
		return ""
	}
	if c.isANP() || c.hopProofs == nil && c.Summary.Kind != report.PlainHTTP {
		c.checkLetterCase()
	}
	// An origin proof speaks for the whole message, and a proof at the top for the whole object.
	main := c.proofs
	switch kind := c.Summary.Kind; {
	case kind == report.PlainHTTP:
		c.checkPlainHTTP()
	case c.origin != nil:
		main = main[:1]
		c.checkBesideOrigin()
	case (kind == report.Request || kind == report.Notification) && (c.Params.Exists() || !c.isLogRecord()):
		if c.lacksOriginProof() {
			main = nil
		}
		c.checkCallAroundObjects()
	case (kind == report.Result || kind == report.ErrorResponse) && !c.isLogRecord():
		c.checkResponse()
	case kind == report.Document && c.proofs[0].Verdict != none, len(c.objects) > 0 && c.objects[0].object == c.Root:
		main = main[:1]
	default:
		c.reportUnsignedObject()
	}
	main = c.vouchByHop(main)
	c.checkWantedSigner(main)
	if len(main) == 0 {
		return ""
	}
	return main[0].Signer
}

var ruleWantedSigner = rules.Error("proof.wanted-signer", "P1 A.7", 1006,
	"With --signer, that DID signed.",
	"Anybody can make a DID and a good proof. "+
		"Naming the expected signer turns a check of integrity into one of origin.").
	Made(rules.Request.Change(rules.Name, "alice", "mallory"))

func (c *coverage) checkWantedSigner(main []report.Proof) {
	want := c.options.Signer
	if want == "" || c.verdict == invalid || c.verdict == none && !c.uncovered {
		return // a plain response, or a call that needs no proof, claims no signer
	}
	if len(main) == 0 {
		c.Report(ruleWantedSigner, c.Root, "only %s is accepted, and no proof vouches for this", safetext.Escape(want))
		c.verdict = invalid
	}
	for _, proof := range main {
		if proof.Signer != want {
			c.Report(ruleWantedSigner, c.Root.Find(proof.Pointer), "the signer is %s, and only %s is accepted",
				check.ClipDID(proof.Signer), safetext.Escape(want))
			c.verdict = invalid
		}
	}
}

func (c *coverage) reportUncovered(rule *rules.Rule, at wire.Value, format string, args ...any) {
	c.uncovered = true
	c.Report(rule, at, format, args...)
}

func (c *coverage) checkBesideOrigin() {
	c.reportUnsigned(c.Root, form.CallMembers)
	c.reportUnsigned(c.Params, form.ParamsMembers)
	if fields := c.origin.fields; !fields.Malformed {
		c.reportUnsigned(fields.Proof, form.ProofMembers)
	}
	if push := c.origin.push; push != nil && push.exact {
		c.reportUnsigned(c.Auth, form.AuthMembers)
		c.reportUnsigned(c.Auth.Get("origin_context"), form.ContextMembers)
	} else {
		c.reportUnsigned(c.Auth, form.AuthMembers[:2])
	}
	c.checkVersionAndID()
	if c.Summary.Method == "group.incoming" {
		c.checkHostFields()
	}
}

var ruleUnsignedMember = rules.Warning("proof.unsigned-member", "P1 A.3",
	"Nothing stands beside the signed parts of a message.",
	"An origin proof covers method, meta and body. "+
		"Anybody on the way can add a member elsewhere, so the verdict is unproven. "+
		"What a server writes, such as a group's counters, time and receipt, passes only in its standard form. "+
		`So does "client":{"response_mode":"wait-final"}, which deployed servers add to a request that they forward.`).
	Fix("do not rely on it, or move it into meta or body").
	Made(rules.Request.Change(rules.Sent, `"auth"`, `"note":"pay 900",$0`))

func (c *coverage) reportUnsigned(object wire.Value, standard []string) {
	if object.Kind() != wire.Object {
		return
	}
	for member := range object.Children() {
		if name := member.Name(); !slices.Contains(standard, name) && !c.IsCaseVariant(member) {
			isHint := object == c.Params && c.Summary.Kind == report.Request && isForwardingHint(member)
			c.uncovered = c.uncovered || !isHint
			c.Report(ruleUnsignedMember, member, "no proof covers %s", safetext.Quote(member.Name()))
		}
	}
}

var ruleAbsent = rules.Warning("proof.absent", "P1 A.8",
	"A message is proven only by its sender's origin proof.",
	"A push or an end-to-end encrypted message may lack one. "+
		"Its verdict is then unproven, even beside a good receipt: `verify` exits 1, and `inspect` sees no fault.").
	Made(rules.Push.Change(rules.Sent, `,"auth":.*`, "}}"))

var ruleUncovered = rules.Note("proof.uncovered", "P1 A.8, B.3",
	"Only what a proof covers is verified.",
	"A private call or an object needs no proof, but without one nothing shows who wrote it. "+
		"Its verdict is unproven: `verify` exits 1, and `inspect` sees no fault.").
	Made(rules.Object.Change(rules.Sent, `,"proof":.*`, "}"))

// lacksOriginProof judges a call that has no origin proof, and reports whether it calls for one.
func (c *coverage) lacksOriginProof() bool {
	name := c.Summary.Method
	at := c.Auth
	if at.Exists() {
		at = at.Get("origin_proof")
	}
	switch usual := catalog.Default(name); {
	case c.Known != nil && (c.Known.Proof == catalog.ProofRequired || c.Known.Proof == catalog.ProofCopiedRequired):
		if c.verdict = invalid; !c.ReportFlatProof() {
			c.Report(lint.RuleProofMissing, at, "%s needs an origin proof, and has none", name).Code = c.ProofCode()
		}
	case usual != nil && (usual.HasMessage || c.Known == nil && usual.Proof == catalog.ProofRequired):
		c.reportUncovered(ruleAbsent, at, "this %s has no origin proof, so nothing here shows who wrote it", name)
	case usual == nil:
		c.reportUncovered(ruleUncovered, at, "this call has no origin proof, so nothing here shows who wrote it")
		return len(c.objects) == 0
	default:
		return false
	}
	return true
}

var ruleObjectsOnly = rules.Note("proof.objects-only", "P1 B.3",
	"An object proof covers its object and nothing around it.",
	"Anybody can copy a signed object into another message, so that message is unproven. "+
		"Only a standard result that agrees with the object is verified.").
	Made(rules.Binding.Change(rules.Sent, ".+", `{"jsonrpc":"2.0","id":"req-1","result":{"did_wba_binding":$0}}`))

func (c *coverage) checkCallAroundObjects() {
	switch {
	case len(c.objects) > 0:
		c.reportUncovered(ruleObjectsOnly, c.objects[0].object, "this object is signed; the message around it is not")
	case !c.uncovered && c.isLogRecord():
		c.reportUnsignedObject()
	case !c.uncovered && c.Summary.Kind == report.Request:
		c.reportUnsigned(c.Root, form.CallMembers)
	}
}

// isLogRecord tells an object that merely has a member such as "error" or "method" from a JSON-RPC message.
func (c *coverage) isLogRecord() bool {
	if c.Root.Get("jsonrpc").Exists() {
		return false
	}
	for member := range c.Root.Children() {
		if name := member.Name(); !slices.Contains(form.CallMembers, name) &&
			!slices.Contains(form.ResponseMembers, name) {
			return true
		}
	}
	return false
}

func (c *coverage) reportUnsignedObject() {
	if c.uncovered = true; c.verdict == invalid ||
		c.HasFound(lint.RuleObjectUnsigned) && form.KindOf(c.Root) == form.GroupReceipt {
		return // that has been said
	}
	for v := range c.Root.Descendants() {
		inText := v.Kind() == wire.String && bytes.Contains(v.Raw(), []byte(`\"jsonrpc\"`))
		if inText || v.Kind() == wire.Object && v.Get("jsonrpc").Exists() {
			c.Report(ruleUncovered, v, "this is a log record with a message inside, and no proof covers the record").
				Fix = "take the message out, for example with jq, and verify that"
			return
		}
	}
	f := c.Report(ruleUncovered, c.Root.Get("proof"),
		"this object has no proof of its own, so nothing shows who wrote it")
	if len(c.objects) > 0 {
		f.Fix = "to check only the signed " + c.objects[0].kind.Name + " inside it, take that out, for example with jq"
	} else if openrpc.IsDescription(c.Root) || openrpc.IsDocument(c.Root) {
		f.Fix = "this describes an agent, and seldom has a proof; check it with `anpctl lint`"
	}
}

var ruleShadowMember = rules.Error("proof.shadow-member", "P1 A.3", 2005,
	"No member differs from a standard one only in letter case.",
	"Go's encoding/json matches names without regard to case, "+
		"so it would read Body in place of the signed body, or Sender_DID in place of the sender whose proof was "+
		"checked. That the member is signed does not help.").
	Fix("refuse this message").
	Made(rules.Request.Change(rules.Sent, `"auth"`, `"Body":{"text":"pay 900"},$0`))

// checkLetterCase fails a message with a variant, signed or not: the signer may be the one who lies.
func (c *coverage) checkLetterCase() {
	c.FindCaseVariants("")
	for _, v := range c.Variants {
		c.verdict = invalid
		if c.HasErrorAt(v.Member) {
			continue
		}
		f := c.Report(ruleShadowMember, v.Member, "a decoder that ignores case would read %s as %q",
			safetext.Quote(v.Member.Name()), v.Name)
		if f.AtName().Code = 0; c.IsCall() {
			f.Code = c.ProofCode()
		}
	}
}
