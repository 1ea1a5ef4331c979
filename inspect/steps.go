package inspect

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// stepList numbers the steps of one section of P1.
type stepList struct {
	spec  string
	steps []Step
}

// add appends a step with those of its facts that are known.
func (l *stepList) add(title string, status Status, facts ...Fact) {
	facts = slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
	l.steps = append(l.steps, Step{fmt.Sprintf("%s step %d", l.spec, len(l.steps)+1), title, status, facts})
}

// statusOf sums up the verdicts of a step's parts, of which "" did not run.
func statusOf(parts ...Verdict) Status {
	switch {
	case slices.ContainsFunc(parts, func(v Verdict) bool { return v != "" && v != Verified }):
		return Failed
	case slices.Contains(parts, ""):
		return Skipped
	}
	return Passed
}

func passedIf(ok bool, otherwise Status) Status {
	if ok {
		return Passed
	}
	return otherwise
}

func (c *originCheck) steps(proof *Proof) []Step {
	fields, l := c.fields, stepList{spec: "P1 A.6"}
	isObject, rebuilt := fields.proof.Kind() == wire.Object, c.canonical != nil
	l.add("Read auth.origin_proof", passedIf(isObject, Failed), Fact{"scheme", c.Auth.Get("scheme").Text()})

	extracted := Skipped
	if isObject {
		extracted = passedIf(!fields.malformed, Failed)
	}
	l.add("Extract its three fields", extracted,
		Fact{"contentDigest", fields.digestField}, Fact{"signatureInput", fields.inputField}, Fact{"signature", fields.signatureAt.Text()})

	var from, recomputed string
	if c.push != nil {
		from = "the " + c.request.Method.Text() + " request that this push delivers"
	}
	if rebuilt {
		recomputed = sign.ContentDigest(c.canonical)
	}
	l.add("Rebuild the Signed Request Object", passedIf(rebuilt, Failed), Fact{"rebuilt as", from})
	l.add("Canonicalise it with RFC 8785", passedIf(rebuilt, Skipped), Fact{"canonical bytes", string(c.canonical)})

	digest := Skipped
	if rebuilt {
		digest = statusOf(c.content)
	}
	l.add("Recompute the digest", digest, Fact{"recomputed", recomputed}, Fact{"carried", fields.digestField}, Fact{"the signer hashed", string(c.hashedBytes)})
	l.add("Rebuild @method", passedIf(rebuilt, Skipped), Fact{"@method", c.request.Method.Text()})

	target := Skipped
	if rebuilt {
		target = passedIf(c.targetURI != "", Failed)
	}
	l.add("Rebuild @target-uri", target, Fact{"@target-uri", c.targetURI})
	l.add("Rebuild the signature base and verify it", statusOf(c.signed), Fact{"signature base", string(c.message)}, Fact{"the signer signed", textOrHex(c.signedBytes)})
	l.add("Resolve the key, which must be the sender's and under authentication", statusOf(c.authority), keyFacts(&c.signature)...)

	var judged time.Time
	if !proof.Created.IsZero() {
		judged = c.timeFor(proof.Created)
	}
	l.add("Check the time window and the nonce", statusOf(c.timing),
		timeFact("created", proof.Created), timeFact("expires", proof.Expires), timeFact("judged at", judged), Fact{"nonce", proof.Nonce})
	return l.steps
}

func (c *objectCheck) steps() []Step {
	l := stepList{spec: "P1 B.7"}
	isObject := c.fields.proof.Kind() == wire.Object
	l.add("Read the proof", passedIf(isObject, Failed), Fact{"object", c.kind.name})

	members := Skipped
	if isObject {
		members = passedIf(!c.fields.malformed, Failed)
	}
	l.add("Check its members", members, timeFact("created", c.fields.created), Fact{"proofValue", c.fields.valueAt.Text()})
	issuer, _ := c.kind.issuerOf(c.object)
	l.add("Find the issuer, whose key it must be", statusOf(c.issuer), Fact{c.kind.issuer, issuer.Text()}, Fact{"signer", c.signer()})
	l.add("Rebuild the protected document", passedIf(isObject, Skipped))
	l.add("Canonicalise it with RFC 8785", passedIf(isObject, Skipped), Fact{"canonical bytes", string(c.data.Document)}, Fact{"proof options", string(c.data.Options)})

	resolved, authorised := Skipped, Skipped
	if c.signer() != "" {
		resolved = passedIf(c.document != nil && c.flaw == nil, Failed)
	}
	if resolved == Passed {
		authorised = statusOf(c.authority)
	}
	l.add("Resolve the issuer's document", resolved)
	l.add("Find the key under assertionMethod", authorised, keyFacts(&c.signature)...)

	var hashes []Fact
	if isObject {
		hashes = []Fact{{"options hash", hex.EncodeToString(c.message[:sha256.Size])}, {"document hash", hex.EncodeToString(c.message[sha256.Size:])}}
	}
	l.add("Verify the signature over both hashes", statusOf(c.signed), append(hashes, Fact{"the signer signed", textOrHex(c.signedBytes)})...)
	l.add("Apply the object's own rules", statusOf(c.profile), Fact{"rules", c.kind.spec})
	return l.steps
}

func documentSteps(proof *Proof, binding, own error) []Step {
	l := stepList{spec: "did:wba §2.5"}
	ownStatus := passedIf(own == nil, Failed)
	if errors.Is(own, keys.ErrNoProof) {
		ownStatus = Skipped
	}
	l.add("Verify the document's own proof", ownStatus, Fact{"key id", proof.KeyID}, timeFact("created", proof.Created))
	l.add("Check what the DID's method demands of it", passedIf(binding == nil, Failed), Fact{"DID", proof.Signer})
	return l.steps
}

func keyFacts(s *signature) []Fact {
	facts := []Fact{{"key id", s.keyID}}
	if s.key != nil {
		facts = append(facts, Fact{"key", fmt.Sprintf("%s %s", s.key.Type(), s.key)})
	}
	return facts
}

func timeFact(name string, t time.Time) Fact {
	if t.IsZero() {
		return Fact{}
	}
	return Fact{name, fmt.Sprintf("%s (%d)", formatTime(t), t.Unix())}
}

// textOrHex shows a hash as hex, and a text as it is.
func textOrHex(signed []byte) string {
	if (len(signed) == sha256.Size || len(signed) == 2*sha256.Size) && slices.ContainsFunc(signed, func(b byte) bool { return b < ' ' || b > '~' }) {
		return hex.EncodeToString(signed) + " (in hex)"
	}
	return string(signed)
}
