package conformance

import (
	"bytes"
	"crypto/sha512"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// badProofIsRefused judges a message that is right in all but its proof. P1 fixes no code for that.
func (s *session) badProofIsRefused(request []byte) verdict {
	invalid, _, _ := s.method().ProofCodes()
	return suchAs(invalid, unauthorized).judge(s.send(request), s.first.baseline)
}

// signedWrongly makes a probe of a signer's mistake.
func signedWrongly(mistake func(*proof)) func(*session) verdict {
	return func(s *session) verdict {
		p := newProof(s.Client.Identity())
		mistake(p)
		return s.badProofIsRefused(p.attach(s.message()))
	}
}

// changedLater makes a probe of a change to a signed message.
func changedLater(edits ...edit) func(*session) verdict {
	return func(s *session) verdict { return s.badProofIsRefused(apply(s.signed(s.message()), edits...)) }
}

// withID sets both of a message's ids, since an endpoint may refuse them for differing.
func withID(id string) edit {
	return func(text []byte) []byte {
		return apply(text, setText("/params/meta/message_id", id), setText("/params/meta/operation_id", id))
	}
}

func shiftedBy(offset time.Duration) func(*proof) {
	return func(p *proof) { p.created, p.expires = p.created.Add(offset), p.expires.Add(offset) }
}

func proofProbes() []probe {
	const originProof = "/params/auth/origin_proof"
	checksDigest := refusesAny("a changed body", "proof.body-changed")
	checksSignature := refusesAny("a wrong signature", "proof.signature")
	return controlled(
		must("proof.canonical-json", "P1 A.3", "The digest is checked over RFC 8785 bytes, not over the text as sent",
			acceptsNonCanonicalJSON).given(checksDigest),
		must("proof.parameter-order", "P1 A.5", "Signature parameters are verified in the order sent",
			func(s *session) verdict {
				p := newProof(s.Client.Identity())
				p.keyIDFirst = true
				return wantsResult(s.send(p.attach(s.message())))
			}).given(checksSignature),
		must("proof.missing", "P1 §6.1, A.8", "A message without a proof is refused, even from an authenticated caller",
			changedLater(drop("/params/auth"))),
		must("proof.scheme", "P1 A.1", "Another auth.scheme is refused",
			changedLater(setText("/params/auth/scheme", "anpctl-no-such-scheme"))),
		must("proof.incomplete", "P1 A.1, A.2", "A proof that lacks a member is refused",
			each(changedLater(drop(originProof)),
				changedLater(drop(originProof+"/contentDigest")), changedLater(drop(originProof+"/signatureInput")),
				changedLater(drop(originProof+"/signature")))),
		must("proof.unknown-auth", "P1 §12.1", "An unknown member beside the proof is refused",
			changedLater(set("/params/auth/anpctl_unknown", `"1"`))),
		must("proof.body-changed", "P1 A.6", "A body that changed after signing is refused", changedLater(otherText())),
		must("proof.meta-changed", "P1 A.6", "A meta that changed after signing is refused",
			changedLater(withID(newID()))),
		must("proof.signature", "P1 A.6", "A signature over other bytes is refused", signedWrongly(func(p *proof) {
			p.signed = func(base, _ []byte) []byte { return append(base, '!') }
		})),
		must("proof.signed-json", "P1 A.5", "A signature over the JSON itself is refused",
			signedWrongly(func(p *proof) {
				p.signed = func(_, object []byte) []byte { return object }
			})),
		must("proof.target-uri", "P1 A.4", "A signature for another target is refused", signedWrongly(func(p *proof) {
			p.targetURI = func(_, did string) string { return sign.TargetURI(catalog.Service, did) }
		})),
		must("proof.label", "P1 A.2", "A label other than sig1 is refused",
			signedWrongly(func(p *proof) { p.label = "sig2" })),
		must("proof.components", "P1 A.2", "A signature that leaves out the digest is refused",
			signedWrongly(func(p *proof) { p.components = p.components[:2] })),
		must("proof.digest-algorithm", "P1 A.2", "A digest other than sha-256 is refused",
			signedWrongly(func(p *proof) {
				p.digest = func(object []byte) string {
					sum := sha512.Sum512(object)
					return byteSequence("sha-512", sum[:])
				}
			})),
		must("proof.expired", "P1 A.6", "An expired proof is refused", signedWrongly(shiftedBy(-time.Hour))),
		must("proof.future", "P1 A.6", "A proof from the future is refused", signedWrongly(shiftedBy(time.Hour))),
		must("proof.replay", "P1 A.6, §13.2", "A nonce that another message used is refused", func(s *session) verdict {
			return signedWrongly(func(p *proof) { p.nonce = s.first.proof.nonce })(s).after(s.first.exchange)
		}),
		must("proof.unknown-key", "P1 A.7", "A key that the sender's document lacks is refused",
			signedWrongly(func(p *proof) { p.keyID += "-" + idPrefix })),
		must("proof.unauthorized-key", "P1 A.7", "A key that is not listed under authentication is refused",
			refusesOtherKey),
		must("proof.other-sender", "P1 A.7, A.8", "A proof by anybody but the sender is refused",
			withUnknownDID(func(s *session, unknown string) verdict {
				return s.badProofIsRefused(s.signed(s.message(setText("/params/meta/sender_did", unknown))))
			})).given(checksSignature),
		must("proof.unresolvable", "P1 A.7", "A proof by a DID that cannot be resolved is refused",
			func(s *session) verdict {
				unknown, err := s.unknownIdentity()
				if err != nil {
					return skip("could not generate a test DID: %v", err)
				}
				message := s.message(setText("/params/meta/sender_did", unknown.DID))
				return s.badProofIsRefused(newProof(unknown).attach(message))
			}).given(checksSignature),
	)
}

// wantsResult is [isAccepted] for a caller that has just authenticated, so an authentication error is
// about the proof.
func wantsResult(x *exchange) verdict {
	if x.authRejected() {
		return fail(x.got(), "a result", x)
	}
	return isAccepted(x)
}

// acceptsNonCanonicalJSON sends what most JSON libraries would write differently from RFC 8785: spaces,
// escapes, a number's spelling, and names that sort differently by UTF-16 unit and by code point.
func acceptsNonCanonicalJSON(s *session) verdict {
	body := `{"text":"` + messageText + ` \u4f60好 <&> \u2028 \/",` +
		`"annotations":{"\ufb33":1.0,"😀":1E-7,"b":true,"a":"\u00e9"}}`
	return wantsResult(s.send(bytes.TrimSpace(wire.Indent(s.signed(s.message(set("/params/body", body)))))))
}

func refusesOtherKey(s *session) verdict {
	held := s.Client.Identity().Keys()
	i := slices.IndexFunc(held, func(k keys.HeldKey) bool {
		return !k.Method.Authentication && k.Key.Public().Type() != keys.X25519
	})
	if i < 0 {
		return skip("the identity has no signing key outside authentication; one imported from an SDK may")
	}
	return signedWrongly(func(p *proof) { p.key, p.keyID = held[i].Key, held[i].Method.ID })(s)
}
