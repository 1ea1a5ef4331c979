package keys

import (
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// Subject returns what an e1_ or k1_ DID shares with its successors: all but the fingerprint. For any
// other DID it is "".
func (d DID) Subject() string {
	if kind, fingerprint := d.Binding(); kind != "" {
		return strings.TrimSuffix(d.text, fingerprint)
	}
	return ""
}

// VerifiedSuccessor returns the successor under the same path to which the DID's own key has signed it over,
// or "". The specification lets only an e1_ DID move, so a caller decides whether to follow a k1_ DID.
func (d *Document) VerifiedSuccessor() string {
	next, err := parseDID(d.Successor)
	if !d.Deactivated || err != nil || next.text == d.ID || d.did.Subject() == "" || next.Subject() != d.did.Subject() {
		return ""
	}
	if signer, _ := d.Proof(); d.Check() != nil || d.CheckProof() != nil || !d.did.binds(signer.Key) {
		return ""
	}
	return d.Successor
}

// Predecessor returns the DID under the same path that alsoKnownAs names first, or "". It is an unchecked hint.
func (d *Document) Predecessor() string {
	root, _ := wire.ParseObject(d.Raw)
	for _, name := range texts(root.Get("alsoKnownAs")) {
		if did, _ := parseDID(name); name != d.ID && did.Subject() != "" && did.Subject() == d.did.Subject() {
			return name
		}
	}
	return ""
}

// IsRevoked reports whether a key is past its "revoked" date.
func (*Document) IsRevoked(method *VerificationMethod, at time.Time) bool {
	return method.revoked.passed(at)
}

// AsOf returns the document without the deactivation and the revocations that it dates after some time,
// or the document itself if there are none. A key that [Identity.Rotate] has unlisted since
// counts as one for authentication, or for key agreement.
//
// Whoever has an old key can backdate a proof. So use this only for a message whose sender somebody
// whom you trust has authenticated against the document of that time.
func (d *Document) AsOf(at time.Time) *Document {
	at = at.Add(-sign.ClockSkew)
	then, changed := *d, false
	if d.Deactivated && d.CheckProof() == nil {
		root, _ := wire.ParseObject(d.Raw)
		if ended, err := wire.ParseTime(root.Find("/proof/created").Text()); err == nil && at.Before(ended) {
			then.Deactivated, then.Successor, changed = false, "", true
		}
	}
	then.Methods = slices.Clone(d.Methods)
	for n := range then.Methods {
		if method := &then.Methods[n]; method.revoked.member != "" && !method.revoked.passed(at) {
			method.revoked, changed = keyExpiry{}, true
			if !method.Authentication && !method.Assertion && !method.KeyAgreement && method.Key != nil {
				method.Authentication, method.KeyAgreement = method.Key.kind != X25519, method.Key.kind == X25519
			}
		}
	}
	if !changed {
		return d
	}
	return &then
}
