package proof

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const passed, failed, skipped = report.Passed, report.Failed, report.Skipped

type stepList struct {
	spec  string
	steps []report.Step
}

func (l *stepList) add(title string, status report.Status, facts ...report.Fact) {
	facts = slices.DeleteFunc(facts, func(f report.Fact) bool { return f.Value == "" })
	spec := fmt.Sprintf("%s step %d", l.spec, len(l.steps)+1)
	l.steps = append(l.steps, report.Step{Spec: spec, Title: title, Status: status, Facts: facts})
}

// statusOf sums up the verdicts of a step's parts, of which "" did not run.
func statusOf(parts ...report.Verdict) report.Status {
	switch {
	case slices.ContainsFunc(parts, func(v report.Verdict) bool { return v != "" && v != verified }):
		return failed
	case slices.Contains(parts, ""):
		return skipped
	}
	return passed
}

func passedIf(ok bool, otherwise report.Status) report.Status {
	if ok {
		return passed
	}
	return otherwise
}

func (c *originCheck) steps(proof *report.Proof) []report.Step {
	fields, l := c.fields, stepList{spec: "P1 A.6"}
	isObject, rebuilt := fields.Proof.Kind() == wire.Object, c.canonical != nil
	l.add("Read auth.origin_proof", passedIf(isObject, failed), fact("scheme", c.Auth.Get("scheme").Text()))

	extracted := skipped
	if isObject {
		extracted = passedIf(!fields.Malformed, failed)
	}
	l.add("Extract its three fields", extracted,
		fact("contentDigest", fields.DigestField), fact("signatureInput", fields.InputField),
		fact("signature", fields.SignatureAt.Text()))

	var from, recomputed string
	if c.push != nil {
		from = "the " + c.request.Method.Text() + " request that this push delivers"
	}
	if rebuilt {
		recomputed = sign.ContentDigest(c.canonical)
	}
	l.add("Rebuild the Signed Request Object", passedIf(rebuilt, failed), fact("rebuilt as", from))
	l.add("Canonicalise it with RFC 8785", passedIf(rebuilt, skipped), fact("canonical bytes", string(c.canonical)))

	digest := skipped
	if rebuilt {
		digest = statusOf(c.content)
	}
	l.add("Recompute the digest", digest, fact("recomputed", recomputed), fact("carried", fields.DigestField),
		fact("the signer hashed", string(c.hashedBytes)))
	l.add("Rebuild @method", passedIf(rebuilt, skipped), fact("@method", c.request.Method.Text()))

	target := skipped
	if rebuilt {
		target = passedIf(c.targetURI != "", failed)
	}
	l.add("Rebuild @target-uri", target, fact("@target-uri", c.targetURI))
	l.add("Rebuild the signature base and verify it", statusOf(c.signed), fact("signature base", string(c.message)),
		fact("the signer signed", textOrHex(c.signedBytes)))
	l.add("Resolve the key, which must be the sender's and under authentication",
		statusOf(c.authority), keyFacts(&c.signature)...)

	var judged time.Time
	if !proof.Created.IsZero() {
		judged = c.timeFor(proof.Created)
	}
	l.add("Check the time window and the nonce", statusOf(c.timing),
		timeFact("created", proof.Created), timeFact("expires", proof.Expires), timeFact("judged at", judged),
		fact("nonce", proof.Nonce))
	return l.steps
}

func (c *objectCheck) steps() []report.Step {
	l := stepList{spec: "P1 B.7"}
	isObject := c.fields.Proof.Kind() == wire.Object
	l.add("Read the proof", passedIf(isObject, failed), fact("object", c.kind.Name))

	members := skipped
	if isObject {
		members = passedIf(!c.fields.Malformed, failed)
	}
	l.add("Check its members",
		members, timeFact("created", c.fields.Created), fact("proofValue", c.fields.ValueAt.Text()))
	issuer, _ := c.kind.IssuerOf(c.object)
	l.add("Find the issuer, whose key it must be",
		statusOf(c.issuer), fact(c.kind.Issuer, issuer.Text()), fact("signer", c.signer()))
	l.add("Rebuild the protected document", passedIf(isObject, skipped))
	l.add("Canonicalise it with RFC 8785", passedIf(isObject, skipped),
		fact("canonical bytes", string(c.data.Document)), fact("proof options", string(c.data.Options)))

	resolved, authorised := skipped, skipped
	if c.signer() != "" {
		resolved = passedIf(c.document != nil && c.untrusted == nil, failed)
	}
	if resolved == passed {
		authorised = statusOf(c.authority)
	}
	l.add("Resolve the issuer's document", resolved)
	l.add("Find the key under assertionMethod", authorised, keyFacts(&c.signature)...)

	var hashes []report.Fact
	if isObject {
		hashes = []report.Fact{fact("options hash", hex.EncodeToString(c.message[:sha256.Size])),
			fact("document hash", hex.EncodeToString(c.message[sha256.Size:]))}
	}
	l.add("Verify the signature over both hashes",
		statusOf(c.signed), append(hashes, fact("the signer signed", textOrHex(c.signedBytes)))...)
	l.add("Apply the object's own rules", statusOf(c.profile), fact("rules", c.kind.Spec))
	return l.steps
}

func documentSteps(proof *report.Proof, binding, own error) []report.Step {
	l := stepList{spec: "did:wba §2.5"}
	ownStatus := passedIf(own == nil, failed)
	if errors.Is(own, keys.ErrNoProof) {
		ownStatus = skipped
	}
	l.add("Verify the document's own proof", ownStatus, fact("key id", proof.KeyID), timeFact("created", proof.Created))
	l.add("Check what the DID's method demands of it", passedIf(binding == nil, failed), fact("DID", proof.Signer))
	return l.steps
}

func keyFacts(s *signature) []report.Fact {
	facts := []report.Fact{fact("key id", s.keyID)}
	if s.key != nil {
		facts = append(facts, fact("key", fmt.Sprintf("%s %s", s.key.Type(), s.key)))
	}
	return facts
}

func timeFact(name string, t time.Time) report.Fact {
	if t.IsZero() {
		return report.Fact{}
	}
	return fact(name, fmt.Sprintf("%s (%d)", formatTime(t), t.Unix()))
}

func textOrHex(signed []byte) string {
	if (len(signed) == sha256.Size || len(signed) == 2*sha256.Size) &&
		slices.ContainsFunc(signed, func(b byte) bool { return b < ' ' || b > '~' }) {
		return hex.EncodeToString(signed) + " (in hex)"
	}
	return string(signed)
}

func fact(name, value string) report.Fact { return report.Fact{Name: name, Value: value} }
