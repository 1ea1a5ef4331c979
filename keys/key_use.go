package keys

import (
	"cmp"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// keyExpiry is the date from which a key no longer counts. The zero keyExpiry is none.
type keyExpiry struct {
	member string // "revoked" or "expires"
	at     time.Time
}

func (e keyExpiry) passed(at time.Time) bool { return e.member != "" && !at.Before(e.at) }

func (e keyExpiry) earlier(other keyExpiry) keyExpiry {
	if e.member == "" || other.passed(e.at) {
		return other
	}
	return e
}

// readExpiry reads a method's "revoked" or "expires". A date that cannot be read may have passed, so it is an error.
func readExpiry(method wire.Value, member string) (keyExpiry, error) {
	value := method.Get(member)
	if !value.Exists() || value.Kind() == wire.Null || value.Kind() == wire.Bool && !value.True() {
		return keyExpiry{}, nil
	}
	at, err := wire.ParseTime(value.Text())
	if err != nil {
		return keyExpiry{}, fmt.Errorf("its %q is %s, not an RFC 3339 time",
			member, safetext.Clip(string(value.Raw()), 60))
	}
	return keyExpiry{member, at}, nil
}

// spreadRevocations revokes a key under every id that the document gives it. An expiry stays with
// its id, since listing the key again is a way to renew it.
func (d *Document) spreadRevocations() {
	revoked := map[string]keyExpiry{}
	for _, method := range d.Methods {
		if method.Key != nil && method.revoked.member != "" {
			revoked[string(method.Key.raw)] = method.revoked.earlier(revoked[string(method.Key.raw)])
		}
	}
	for i := range d.Methods {
		if method := &d.Methods[i]; method.Key != nil {
			method.revoked = revoked[string(method.Key.raw)]
		}
	}
}

// CheckDates returns [ErrDeactivated] for a key that is past its "revoked" or "expires" date.
func (d *Document) CheckDates(method *VerificationMethod, at time.Time) error {
	if end := method.revoked.earlier(method.expires); end.passed(at) {
		return errkind.Errorf(ErrDeactivated, "the key %s is past its %q date, %s",
			d.label(method), end.member, end.at.UTC().Format(time.RFC3339))
	}
	return nil
}

// CheckBindingDates refuses the document of an e1_ or k1_ DID whose own key is revoked or expired, since
// only that key ties the rest of it to the DID.
func (d *Document) CheckBindingDates(at time.Time) error {
	if bound := d.bound(); bound != nil {
		if err := d.CheckDates(bound, at); err != nil {
			return fmt.Errorf("%w, and the DID is bound to that key", err)
		}
	}
	return nil
}

// CheckKey reports whether a method of a checked document may be used at a given time, under a
// relationship such as "authentication". The error is [ErrDeactivated] for a key past
// its "revoked" or "expires" date, and [ErrFingerprint] for one that a k1_ DID does not allow.
//
// Pass the time at which the signature arrived, not one that the signer chose.
func (d *Document) CheckKey(method *VerificationMethod, relationship string, at time.Time) error {
	kind, _ := d.did.Binding()
	switch {
	case !method.listedUnder(relationship):
		return fmt.Errorf("%s is not listed under %s", d.label(method), relationship)
	case method.Key == nil:
		return fmt.Errorf("%s cannot be used: %w", d.label(method), method.KeyErr)
	case kind != Secp256k1 || d.did.binds(method.Key):
	case relationship == authentication: // K1 A.6
		return errkind.Errorf(ErrFingerprint, "a k1_ DID authenticates with the key of its fingerprint, and %s is another",
			d.label(method))
	case d.proof().err != nil:
		return errkind.Errorf(ErrFingerprint, "the key %s is not the one in the DID, and the document is unsigned, so its host could have added it",
			d.label(method))
	}
	return cmp.Or(d.CheckDates(method, at), d.CheckBindingDates(at))
}

// The relationships under which a key signs.
const (
	authentication  = "authentication"
	assertionMethod = "assertionMethod"
)

func (m *VerificationMethod) listedUnder(relationship string) bool {
	switch relationship {
	case authentication:
		return m.Authentication
	case assertionMethod:
		return m.Assertion
	}
	return relationship == "keyAgreement" && m.KeyAgreement
}

// untilNextExpiry shortens the time for which a document is cached, so that a key renewed at its
// host is not refused because of the old copy.
func (d *Document) untilNextExpiry(now time.Time, lifetime time.Duration) time.Duration {
	for _, method := range d.Methods {
		if method.expires.member != "" && !method.expires.passed(now) {
			lifetime = min(lifetime, method.expires.at.Sub(now))
		}
	}
	return max(lifetime, FailureLifetime)
}
