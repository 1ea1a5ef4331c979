package proof

import (
	"errors"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/keys"
)

var ruleDocumentProof = rules.Error("document.proof", "did:wba §2.5.5", 0,
	"A DID document's own proof verifies.",
	"An e1_ document must have one. Both the official SDKs' form and the W3C form are read.").
	Fix("sign the document again after any edit").
	Made(rules.Document.Change(rules.Sent, `"authentication"`, `"alsoKnownAs":[],$0`).By(rules.Bound))

var ruleDocumentBinding = rules.Error("document.binding", "did:wba §2.2.2", 0,
	"The fingerprint in an e1_ or k1_ DID is that of the document's key.",
	"It is the RFC 7638 thumbprint of the key that signs the document, so a new key means a new DID.").
	Made(rules.Document.Change(rules.DID, "e1_....", "e1_AAAA").By(rules.Bound))

var ruleDocumentDeactivated = rules.Warning("document.deactivated", "did:wba §2.5.4",
	"A DID document is active.",
	"A deactivated document stays online so that old signatures can be checked, and may name a successor.").
	Fix("`anpctl resolve DID` checks the successor").
	Made(rules.Document.Change(rules.OwnDocument, `"authentication"`, `"deactivated":true,$0`).By(rules.Bound))

// verifyDocument checks a DID document's own proof, and its binding to its DID.
func (m *subject) verifyDocument() report.Proof {
	at := m.Root.Get("proof")
	proof := report.Proof{Kind: report.DocumentProof, Pointer: at.Pointer(), Verdict: invalid,
		KeyID: at.Get("verificationMethod").Text()}
	proof.Created, _ = check.ReadTime(at.Get("created"))
	document, err := keys.ParseDocument(m.Root.Raw())
	if err != nil {
		m.Report(ruleDocumentProof, m.Root, "this is not a usable DID document: %s", clipError(err))
		return proof
	}
	proof.Signer = document.ID
	binding, own := document.Check(), document.CheckProof()
	switch {
	case errors.Is(binding, keys.ErrFingerprint):
		m.Report(ruleDocumentBinding, m.ID, "%s", clipError(binding)).Name("fingerprint-mismatch")
	case binding != nil:
		m.Report(ruleDocumentProof, at, "%s", clipError(binding))
	case errors.Is(own, keys.ErrNoProof):
		proof.Verdict, proof.Signer = none, ""
	case own != nil:
		m.Report(ruleDocumentProof, at, "%s", clipError(own))
	default:
		proof.Verdict = m.judgeDocumentKey(document)
		proof.Verdict.Worsen(m.CheckIntegers(m.Root))
		proof.Authentic = proof.Verdict == verified
	}
	if document.Deactivated {
		m.Report(ruleDocumentDeactivated, m.Root.Get("deactivated"),
			"the document is deactivated, so it can authenticate nothing new")
	}
	if m.options.Explain {
		proof.Steps = documentSteps(&proof, binding, own)
	}
	return proof
}

var ruleDocumentUnbound = rules.Note("document.unbound", "did:wba §2.2",
	"A document's proof shows who made it only if the DID contains that key's fingerprint.",
	"Otherwise it shows only that the document agrees with its own key. "+
		"That is not enough for --signer, or for a DID that is bound to another key.").
	Fix("fetch it with `anpctl resolve DID`").
	Made(rules.Document.Change(rules.DID, ":e1_.*", "").By(rules.Bound))

// judgeDocumentKey says whether the key that signed a document speaks for its DID. A document lists
// its own keys, so only the DID can show that.
func (m *subject) judgeDocumentKey(document *keys.Document) report.Verdict {
	method, _ := document.Proof()
	switch _, fingerprint := document.DID().Binding(); {
	case document.DID().Method() == keys.MethodKey, method.Key.Fingerprint() == fingerprint:
		return verified
	case fingerprint != "":
		// Check lets a deactivated document be signed by a recovery key.
		m.Report(ruleDocumentUnbound, m.Root.Get("proof").Get("verificationMethod"),
			"this key is not the one in the DID, so anybody could have added it and signed this document").
			Fix = "compare the key with a copy of the document from before its deactivation"
		return unproven
	}
	m.Report(ruleDocumentUnbound, m.ID,
		"this DID has no fingerprint, so anybody could have made and signed this document")
	if m.options.Signer != "" {
		return unproven
	}
	return verified
}
