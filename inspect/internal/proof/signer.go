package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// signature is what origin and object proofs have in common: a named key, bytes that it should have
// signed, and what became of looking it up and checking it.
type signature struct {
	*subject
	keyID   string
	created time.Time // as the proof claims
	message []byte    // nil if it cannot be rebuilt
	bytes   []byte    // nil if they cannot be read
	// otherMessages, if set, returns what the key may have signed just as rightly.
	otherMessages func() [][]byte

	*resolution
	method *keys.VerificationMethod
	key    *keys.PublicKey
	valid  bool
}

type resolution struct {
	document  *keys.Document
	err       error // why there is no document
	untrusted error // why the document cannot be trusted
}

func (s *signature) signer() string {
	if did, _, _ := strings.Cut(s.keyID, "#"); strings.HasPrefix(did, "did:") {
		return did
	}
	return ""
}

// findKeys looks each signer up once. Slow hosts are waited for side by side.
func findKeys(ctx context.Context, resolver keys.Resolver, signatures []*signature) {
	const atOnce = 16
	var lookups errgroup.Group
	lookups.SetLimit(atOnce)
	found := map[string]*resolution{"": {}}
	for _, s := range signatures {
		did := s.signer()
		if s.resolution = found[did]; s.resolution != nil {
			continue
		}
		r := new(resolution)
		s.resolution, found[did] = r, r
		lookUp := func() error {
			if r.document, r.err = resolver.Resolve(ctx, did); r.err == nil {
				r.untrusted = r.document.Check()
			} else {
				r.document = nil
			}
			return nil
		}
		if len(signatures) == 1 {
			_ = lookUp()
		} else {
			lookups.Go(lookUp)
		}
	}
	_ = lookups.Wait() // each outcome is in its resolution
	for _, s := range signatures {
		if s.method, s.key = nil, nil; s.document != nil {
			if s.method = s.document.Method(s.keyID); s.method != nil {
				s.key = s.method.Key
			}
		}
	}
}

// invalidate returns the failed signatures whose signers' documents may have changed since they were fetched.
func invalidate(resolver keys.Resolver, signatures []*signature) (stale []*signature) {
	invalidated := map[*resolution]bool{}
	for _, s := range signatures {
		if s.fails() && (invalidated[s.resolution] || resolver.Invalidate(s.signer())) {
			invalidated[s.resolution], stale = true, append(stale, s)
		}
	}
	return stale
}

type keyRole struct {
	relationship string
	spec         string
	code         int
	// delivered marks a proof that was made for an earlier moment, since when its key may have been
	// retired. That leaves it unproven, not forged (P6 §13.6).
	delivered bool
}

var ruleKey = rules.Error("proof.key", "P1 A.7, B.5", 2005,
	"The key is in the signer's document, under the relationship that the proof needs.",
	"Origin proofs need authentication, and object proofs assertionMethod. "+
		"On a push, a key that is gone leaves the message unproven, since it may have been retired after sending.").
	Fix("`anpctl resolve DID` lists the document's keys").
	Made(rules.Request.Change(rules.KeyID, ".+", "key-9"))

var ruleUnresolved = rules.Error(report.RuleUnresolved, "P1 A.7, B.7", 2005,
	"The signer's DID document can be fetched.",
	"Without the document there is no key, so the proof is neither good nor bad: its verdict is unproven.").
	Fix("give the document with --did-doc FILE, or its host's address with --map-host").
	Made(rules.Request.Change(rules.DID, ".+", "did:wba:example.com:alice"))

var ruleDocument = rules.Error("proof.document", "P1 A.7, B.5", 2005,
	"The signer's document passes its DID method's checks.",
	"The last segment of an e1_ or k1_ DID is the fingerprint of its key, "+
		"and an e1_ document is signed by that key. That is what keeps a host from swapping keys.").
	Fix("`anpctl resolve DID` shows each check; sign the document again after any edit").
	Made(rules.Request.Change(rules.DID, "e1_....", "e1_AAAA").By(rules.Bound))

var ruleDeactivated = rules.Error("proof.deactivated", "P1 A.6", 2005,
	"The signer's DID is not deactivated.",
	"A deactivated DID authenticates nothing new. "+
		"A push or object that it signed is unproven: nothing shows that it was made in time.").
	Fix("sign as the successor; `anpctl resolve DID` checks who that is").
	Made(rules.Request.Change(rules.OwnDocument, `"authentication"`, `"deactivated":true,$0`).By(rules.Bound))

var ruleJWKLength = rules.Warning("json.jwk-length", "RFC 7518 §6.2.1.2",
	"The coordinates of the signer's JSON Web Key have 32 bytes each.",
	"Code that writes an integer in as few bytes as it needs drops a leading zero from one key in 128. "+
		"The key is the same, so the proof is checked.").
	Fix("pad x and y to 32 bytes with leading zeros, and publish the document again").
	Made(rules.Request.Mistake().By(rules.JWK))

// judgeKey reports why the named key cannot speak for its DID, and returns the verdict that follows.
func (s *signature) judgeKey(at wire.Value, role keyRole) report.Verdict {
	verdict := verified
	fail := func(v report.Verdict, rule *rules.Rule, cause report.Cause, format string, args ...any) *check.Finding {
		verdict.Worsen(v)
		f := s.Report(rule, at, format, args...).Narrow("keyid")
		f.Code, f.Spec = role.code, role.spec
		if cause != "" {
			f.Name(cause)
		}
		return f
	}
	retired := invalid
	if role.delivered {
		retired = unproven
	}

	did := s.signer()
	if s.document == nil {
		switch _, err := keys.ParseDID(did); {
		case did == "":
			fail(invalid, ruleKey, "key-not-found", "the key id %s is not a full DID URL", safetext.Quote(s.keyID))
		case err != nil:
			fail(invalid, ruleKey, "", "the key id cannot be resolved: %s", clipError(err))
		default:
			fail(unproven, ruleUnresolved, "", "could not fetch the signer's DID document: %s", clipError(s.err))
		}
		return verdict
	}
	switch {
	case errors.Is(s.untrusted, keys.ErrFingerprint):
		fail(invalid, ruleDocument, "fingerprint-mismatch", "the signer cannot be trusted: %s", clipError(s.untrusted))
	case s.untrusted != nil:
		fail(invalid, ruleDocument, "", "the signer cannot be trusted: %s", clipError(s.untrusted))
	}
	if s.document.Deactivated {
		f := fail(retired, ruleDeactivated, "", "%s is deactivated", check.ClipDID(did))
		if successor := s.document.Successor; successor != "" {
			f.Message += "; its document names the successor " + check.ClipDID(successor)
			if !role.delivered {
				f.Code = 1019
			}
		}
	}
	switch {
	case s.method == nil:
		if role.relationship == assertionMethod {
			retired = invalid
		}
		fail(retired, ruleKey, "key-not-found", "the signer's document has no key %s; under %s it lists %s",
			safetext.Quote(strings.TrimPrefix(s.keyID, did)), role.relationship,
			listKeys(s.document, role.relationship))
	case !authorises(s.method, role.relationship) && s.document.IsRevoked(s.method, time.Now()):
		// A rotation under the same DID leaves the old key so.
		if s.document.IsRevoked(s.method, s.created.Add(-time.Second)) {
			retired = invalid
		} else if s.options.AtCreated {
			retired = unproven
		}
		fail(retired, ruleKey, "", "the key %s is revoked, and no longer listed under %s",
			safetext.Quote(strings.TrimPrefix(s.keyID, did)), role.relationship).
			Fix = "sign with a current key; `anpctl resolve DID` lists them"
	case !authorises(s.method, role.relationship):
		fail(invalid, ruleKey, "key-not-authorized",
			"the key %s is not listed under %s; there the signer's document lists %s",
			safetext.Quote(strings.TrimPrefix(s.keyID, did)), role.relationship,
			listKeys(s.document, role.relationship))
	case s.key == nil:
		fail(invalid, ruleKey, "", "the key %s cannot be used: %s",
			safetext.Quote(strings.TrimPrefix(s.keyID, did)), safetext.Clip(fmt.Sprint(s.method.KeyErr), 300))
	case s.untrusted == nil:
		// Whoever has a revoked key can backdate a proof, so its date counts only where it is the later one.
		latest := slices.MaxFunc([]time.Time{s.at, s.created}, time.Time.Compare)
		switch err := s.document.CheckKey(s.method, role.relationship, latest); {
		case errors.Is(err, keys.ErrFingerprint):
			fail(invalid, ruleDocument, "fingerprint-mismatch", "%v", err)
		case err != nil:
			// A saved or delivered proof that is dated before the key's end may be honest, or backdated.
			if (role.delivered || s.options.AtCreated) &&
				s.document.CheckKey(s.method, role.relationship, s.created) == nil {
				fail(unproven, ruleKey, "", "%v; the proof is dated earlier, but its signer chose that date", err).
					Fix = "if you know when the message arrived, use `anpctl verify --at TIME`"
			} else {
				fail(invalid, ruleKey, "", "%v", err).Fix = "sign with a current key; `anpctl resolve DID` lists them"
			}
		}
		if s.method.Warning != "" {
			s.Report(ruleJWKLength, at, "in the signer's document, %s", s.method.Warning).Narrow("keyid")
		}
	}
	return verdict
}

const (
	authentication  = "authentication"
	assertionMethod = "assertionMethod"
)

func authorises(method *keys.VerificationMethod, relationship string) bool {
	if relationship == authentication {
		return method.Authentication
	}
	return method.Assertion
}

func listKeys(document *keys.Document, relationship string) string {
	const most = 5
	var names []string
	for i := range document.Methods {
		if method := &document.Methods[i]; authorises(method, relationship) {
			if len(names) == most {
				return strings.Join(names, ", ") + " and more"
			}
			names = append(names, safetext.Clip(strings.TrimPrefix(method.ID, document.ID), 80))
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}

func (s *signature) checkable() bool { return s.document != nil && s.message != nil && s.bytes != nil }

func (s *signature) fails() bool { return !s.valid && s.checkable() }

// suspects returns the signature with the keys that may have made it, the named one first.
func (s *signature) suspects() diagnose.Signed {
	const most = 16
	signed := diagnose.Signed{Signer: s.signer(), Signature: s.bytes, KeyID: s.keyID, Document: s.localDocument}
	if s.key != nil {
		signed.Keys = append(signed.Keys, diagnose.Key{ID: s.keyID, Verifier: s.key})
	}
	for i := range s.document.Methods[:min(len(s.document.Methods), most)] {
		if method := &s.document.Methods[i]; method != s.method && method.Key != nil &&
			method.Key.Type() != keys.X25519 {
			signed.Keys = append(signed.Keys, diagnose.Key{ID: method.ID, Verifier: method.Key})
		}
	}
	return signed
}

// localDocument returns a document that was given, is local or is cached. The context is cancelled
// already, so that a bad signature cannot make a resolver fetch anything.
func (s *signature) localDocument(did string) *keys.Document {
	if did == s.document.ID {
		return s.document
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if document, err := s.options.Resolver.Resolve(ctx, did); err == nil {
		return document
	}
	return nil
}

// reportSignature reports a signature that is invalid, with what the search for its cause found.
// Without the named key there is nothing to add to that fault, unless a further mistake was found.
func (s *signature) reportSignature(rule *rules.Rule, at wire.Value, result diagnose.Result) *check.Finding {
	if s.key == nil && len(result.Causes) == 0 {
		return new(check.Finding)
	}
	if result.Added.Exists() {
		at = result.Added
	}
	f := s.Report(rule, at, "the signature does not verify under %s",
		safetext.Clip(strings.TrimPrefix(s.keyID, s.signer()), 80))
	if !result.Found && !result.CutShort {
		result.Causes = []string{"unexplained"}
	}
	f.Explain(result)
	if result.Found && result.KeyID != s.keyID {
		f.Message += ", but does under " + safetext.Clip(strings.TrimPrefix(result.KeyID, s.signer()), 80)
	}
	return f
}

func clipError(err error) string { return safetext.Clip(err.Error(), 600) }
