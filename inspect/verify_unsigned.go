package inspect

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

var (
	callMembers     = []string{"jsonrpc", "id", "method", "params"}
	responseMembers = []string{"jsonrpc", "id", "result", "error"}
	paramsMembers   = []string{"meta", "auth", "body"}
	authMembers     = []string{"scheme", "origin_proof", "origin_context"}
	proofMembers    = []string{"contentDigest", "signatureInput", "signature"}
)

// checkUnsignedMembers reports what anybody on the way could have put beside the signed parts.
func (j *job) checkUnsignedMembers() {
	if j.IsResponse() {
		j.reportUnsigned(j.Root, responseMembers)
	} else {
		j.reportUnsigned(j.Root, callMembers)
	}
	if j.origin != nil {
		j.reportUnsigned(j.Params, paramsMembers)
		j.reportUnsigned(j.Auth, authMembers)
		if fields := j.origin.fields; !fields.malformed {
			j.reportUnsigned(fields.proof, proofMembers)
		}
		return
	}
	// A private method may bear a message too.
	if content := carrier(j.Body); content.Exists() && j.verdict == Verified {
		j.report(ruleProofAbsent, content, "there is no origin proof, so nothing here shows who wrote this")
		j.verdict = Unproven
	}
	j.report(ruleProofObjectsOnly, j.objects[0].object, "this object is signed; the message around it is not")
}

func (j *job) reportUnsigned(object wire.Value, standard []string) {
	for member := range object.Children() {
		name := member.Name()
		// Folding is what Go's encoding/json does, the Kelvin sign and the long s included.
		switch i := slices.IndexFunc(standard, func(s string) bool { return strings.EqualFold(s, name) }); {
		case i < 0:
			j.report(ruleProofUnsignedMember, member, "no proof covers %s", safetext.Quote(name))
		case standard[i] != name:
			j.report(ruleProofShadowMember, member, "no proof covers %s, and a decoder that ignores case would read it as %q", safetext.Quote(name), standard[i]).
				Code = j.originCodes().invalid
			j.verdict = Invalid
		}
	}
}
