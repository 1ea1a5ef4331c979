package conformance

import (
	"time"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const (
	getPrekeys = "direct.e2ee.get_prekey_bundle"

	noBundle, noOneTimePrekey = 4000, 4003
)

// prekeyProbes ask a key service for the recipient's prekeys. None publishes: that would replace a real bundle.
func prekeyProbes() []probe {
	return forEach(func(p probe) probe {
		p.run = each((*session).getFirstBundle, p.run)
		return p
	}, []probe{
		must("prekey.bundle", "P5 §6.5, §7.2", "The recipient's bundle is valid, and signed by its owner", servesValidBundle),
		must("prekey.once", "P5 §6.6", "No one-time prekey is handed out twice", handsOutPrekeysOnce),
		must("prekey.retry", "P5 §7.2", "A repeated get returns the same one-time prekey", repeatsPrekey).
			given(handsOutPrekeysOnce),
		must("prekey.required", "P5 §7.2", "With require_opk and no one-time prekey left, the answer is 4003", func(s *session) verdict {
			if oneTimePrekeyOf(s.prekeys.exchange) != "" {
				return skip("the recipient has one-time prekeys left")
			}
			x := s.send(s.getBundle(set("/params/body/require_opk", "true")))
			if oneTimePrekeyOf(x) != "" {
				return skip("the recipient has published one-time prekeys meanwhile")
			}
			return exactly(noOneTimePrekey).judge(x, s.prekeys)
		}),
		must("prekey.unknown-owner", "P5 §7.2", "A get for an agent without a bundle is refused",
			withUnknownDID(func(s *session, unknown string) verdict {
				x := s.send(s.getBundle(setText("/params/body/target_did", unknown)))
				return preferably(noBundle, targetNotFound).judge(x, s.prekeys)
			})),
		must("prekey.anonymous", "P5 §7.2", "A get without authentication is refused", func(s *session) verdict {
			x := s.sendAs(s.anonymous(), s.getBundle())
			if x.authRejected() { // also if that was the socket's upgrade
				return pass(x).after(s.prekeys.exchange)
			}
			return preferably(unauthorized, forbidden).judge(x, s.prekeys)
		}),
		must("prekey.other-sender", "P5 §7.2", "A get in the name of another than the caller is refused",
			withUnknownDID(func(s *session, unknown string) verdict {
				x := s.send(s.getBundle(setText("/params/meta/sender_did", unknown)))
				return preferably(forbidden, unauthorized).judge(x, s.prekeys)
			})),
	})
}

func (s *session) getBundle(edits ...edit) []byte {
	return build(catalog.Draft{
		Method: getPrekeys, Profile: catalog.DirectE2EE, ID: newID(), OperationID: newID(), Sender: s.Client.Identity().DID,
		Target: s.offered("service_did").Text(), Body: wire.NewObject(wire.SetText("target_did", s.To)),
	}, edits...)
}

// getFirstBundle makes the good call, the first time. It passes or skips.
func (s *session) getFirstBundle() verdict {
	switch {
	case s.Group:
		return skip("a group has no prekeys")
	case !s.offers("supported_profiles", catalog.DirectE2EE) || s.offered("service_did").Text() == "":
		return skip("the endpoint does not offer %s", catalog.DirectE2EE)
	case s.prekeys == nil:
		s.prekeys = s.sendBaseline(func() []byte { return s.getBundle() })
	}
	if s.prekeys.is(noBundle) {
		return skip(`the recipient has no prekeys there; "anpctl e2ee publish" publishes them`)
	} else if !s.prekeys.accepted() {
		return skip("a good get is not accepted (%s)", s.prekeys.outcome())
	}
	return pass(s.prekeys.exchange)
}

func oneTimePrekeyOf(x *exchange) string {
	return x.Result.Find("/one_time_prekey/public_key_b64u").Text()
}

func servesValidBundle(s *session) verdict {
	resolver := s.Client.Resolver()
	if self := s.Client.Identity(); self.DID == s.To || resolver == nil {
		resolver = keys.NewDocuments(self.Document)
	}
	owner, err := keys.ActiveDocument(s.ctx, resolver, s.To)
	if err != nil {
		return skip("could not get the recipient's DID document: %v", err)
	}
	if _, err := e2ee.CheckBundle(s.prekeys.Result, owner, time.Now()); err != nil {
		return fail("the bundle cannot be used: "+err.Error(), "a valid prekey_bundle of the recipient", s.prekeys.exchange)
	}
	return pass(s.prekeys.exchange)
}

// handsOutPrekeysOnce compares the first get with two more.
func handsOutPrekeysOnce(s *session) verdict {
	if s.morePrekeys == nil {
		s.morePrekeys = []*exchange{s.send(s.getBundle()), s.send(s.getBundle())}
	}
	var got []*exchange
	for _, x := range append([]*exchange{s.prekeys.exchange}, s.morePrekeys...) {
		if oneTimePrekeyOf(x) == "" {
			continue
		}
		for _, earlier := range got {
			if oneTimePrekeyOf(earlier) == oneTimePrekeyOf(x) {
				return fail("two operations got the same one-time prekey", "another key, or none", earlier, x)
			}
		}
		got = append(got, x)
	}
	if len(got) < 2 {
		return skip("the recipient has fewer than two one-time prekeys left")
	}
	return pass(got[0], got[1:]...)
}

func repeatsPrekey(s *session) verdict {
	first := s.prekeys.exchange
	if oneTimePrekeyOf(first) == "" {
		return skip("the recipient has no one-time prekey left")
	}
	x := s.send(setText("/id", newID())(first.request))
	if v, inconclusive := x.inconclusive(); inconclusive {
		return v
	} else if !x.accepted() {
		return fail(x.got(), "the first result", first, x)
	}
	const bundleID = "/prekey_bundle/bundle_id"
	if oneTimePrekeyOf(x) != oneTimePrekeyOf(first) || !x.Result.Find(bundleID).Is(first.Result.Find(bundleID).Text()) {
		return fail("the retry got other keys", "the first result", first, x)
	}
	return pass(first, x)
}
