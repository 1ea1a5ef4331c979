package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const alreadyMember, admissionRefused, memberConflict = 3001, 3002, 3005

func groupProbes() []probe {
	refuses := func(id, spec, title string, want refusal, steps func(*groupRun) (faulty, good *exchange)) probe {
		return must(id, spec, title, inGroup(func(_ *session, g *groupRun) verdict {
			faulty, good := steps(g)
			return g.refusal(want, faulty, good)
		}))
	}
	enforces := refusesAny("a faulty group request", "group.policy-invalid", "group.not-member")
	return []probe{
		must("group.results", "P4 §8", "Each result has the members that its method requires", groupResults).given(enforces),
		must("group.document", "P2 §6, P4 §8.1", "A new group's DID has a document with an assertion key and a service",
			inGroup(groupDocument)),
		must("group.receipts", "P4 §7.9", "Each receipt is the group's, and is for its request", inGroup(groupReceipts)),
		must("group.order", "P4 §6.2, §6.3", "Each event takes a higher number, and only a change a new version",
			inGroup(groupOrder)),
		must("group.retry", "P4 §10.3", "A retried message keeps its number", inGroup(groupRetry)),
		must("group.owner", "P4 §8.1, §8.2", "The creator is listed as the active owner", inGroup(groupOwner)),
		must("group.patch", "P4 §8.7, §8.8", "A profile and a policy are changed by merge patch", inGroup(groupPatch)),
		refuses("group.policy-invalid", "P4 §7.1", "A patch that makes the policy invalid is refused", suchAs(invalidShape),
			func(g *groupRun) (_, _ *exchange) { return g.badPolicy, g.policyPatched }),
		must("group.private", "P4 §8.2", "A private group is not shown to an anonymous caller who names a member",
			inGroup(groupPrivate)),
		refuses("group.roster", "P4 §8.2", "A former member is not shown the members", preferably(groupPolicy, notMember),
			func(g *groupRun) (_, _ *exchange) { return g.strangerInfo, g.info }),
		refuses("group.not-member", "P4 §8.9", "A former member cannot send", preferably(notMember),
			func(g *groupRun) (_, _ *exchange) { return g.strangerSent, g.sent }),
		refuses("group.role", "P4 §11.3", "A member cannot do what the policy keeps for an owner", preferably(groupPolicy),
			func(g *groupRun) (_, _ *exchange) { return g.lowRole, g.patched }),
		refuses("group.admission", "P4 §8.3.2", "Nobody can join under admin-add", preferably(groupPolicy, admissionRefused),
			func(g *groupRun) (_, _ *exchange) { return g.closedJoin, g.joined }),
		should("group.join-twice", "P4 §8.3, §12", "A member who joins again gets 3001",
			inGroup(func(_ *session, g *groupRun) verdict {
				return g.refusal(preferably(alreadyMember), g.joinedTwice, g.joined)
			})),
		must("group.remove", "P4 §8.5.3", "Removing a member works once", inGroup(func(_ *session, g *groupRun) verdict {
			if g.added == nil {
				return skip("needs a second member, so --to must name another agent")
			} else if v, missing := unreached(g.added); missing {
				return v
			}
			return g.refusal(preferably(memberConflict, notMember), g.removedAgain, g.removed)
		})),
	}
}

// createGroup plays the group's life, the first time. It passes or skips.
func (s *session) createGroup() verdict {
	if s.groupProfile() == "" || s.offered("service_did").Text() == "" {
		return skip("the endpoint does not offer %s or %s", catalog.GroupBase, catalog.GroupBaseV2)
	}
	if s.group == nil {
		s.group = s.runGroup()
	}
	if v, missing := unreached(s.group.created); missing {
		return v
	}
	return pass(s.group.created)
}

func inGroup(judge func(*session, *groupRun) verdict) func(*session) verdict {
	return func(s *session) verdict {
		if v := s.createGroup(); !v.passed() {
			return v
		} else if s.group.did == "" {
			return skip("the result of group.create has no group_did")
		}
		return judge(s, s.group)
	}
}

func groupResults(s *session) verdict {
	v := s.createGroup()
	if !v.passed() {
		return v
	}
	for _, x := range s.group.events {
		for _, f := range s.findings(x) {
			if f.Severity == inspect.Error && strings.HasPrefix(f.Pointer, "/result") && !slices.Contains(checkedElsewhere, f.Rule) {
				return fail(f.Message, "a result with the members that P4 requires", x)
			}
		}
	}
	return v
}

func groupDocument(s *session, g *groupRun) verdict {
	const expected = "a DID document with a key under assertionMethod, and an ANPMessageService with a serviceDid"
	if s.Resolver == nil {
		return skip("no DID document is fetched")
	}
	document, err := keys.ActiveDocument(s.ctx, s.Resolver, g.did)
	switch {
	case errors.Is(err, keys.ErrBadDocument), errors.Is(err, keys.ErrFingerprint), errors.Is(err, keys.ErrDocumentProof):
		return fail(err.Error(), expected, g.created)
	case err != nil:
		return skip("could not fetch the group's DID document")
	case !slices.ContainsFunc(document.Methods, func(m keys.VerificationMethod) bool { return m.Assertion && m.Key != nil }):
		return fail("the group's document has no assertion key", expected, g.created)
	case !slices.ContainsFunc(document.MessageServices(), func(service keys.Service) bool { return service.ServiceDID != "" }):
		return fail("the group's document has no message service with a serviceDid", expected, g.created)
	}
	return pass(g.created)
}

func groupReceipts(s *session, g *groupRun) verdict {
	v := pass(g.created)
	for _, x := range g.events {
		if warning, err := group.CheckReceipt(s.ctx, s.Resolver, x.request, x.answer); err != nil {
			return fail(err.Error(), "a receipt for this request that the group's assertion key signed", x)
		} else if warning != "" {
			v = skip("%s", warning)
		}
	}
	return v
}

// position reads a counter from a result or, where that need not have it, from its receipt.
func (x *exchange) position(name string) string {
	if own := x.Result.Get(name); own.Exists() {
		return own.Text()
	}
	return x.Result.Get("group_receipt").Get(name).Text()
}

func groupOrder(_ *session, g *groupRun) verdict {
	const expected = "a rising group_event_seq, and a new group_state_version for each change and for no message"
	if v, missing := unreached(g.sent, g.sentAgain); missing {
		return v
	}
	var last uint64
	for i, x := range g.events {
		if seq, err := strconv.ParseUint(x.position("group_event_seq"), 10, 64); err == nil && i > 0 && seq <= last {
			return fail(fmt.Sprintf("the number %d follows %d", seq, last), expected, g.events[i-1], x)
		} else if err == nil {
			last = seq
		} else if x == g.sent || x == g.sentAgain {
			return skip("a message's result has no group_event_seq that can be read")
		}
		if i == 0 {
			continue
		}
		same := x.position("group_state_version") == g.events[i-1].position("group_state_version")
		if isMessage := x.parsedRequest().Method.Is("group.send"); same && !isMessage {
			return fail("a change kept the group_state_version", expected, g.events[i-1], x)
		} else if !same && isMessage {
			return fail("a message took a new group_state_version", expected, g.events[i-1], x)
		}
	}
	return pass(g.created, g.sent, g.sentAgain)
}

func groupRetry(_ *session, g *groupRun) verdict {
	const number = "group_event_seq"
	if v, missing := unreached(g.sent, g.sentAgain); missing {
		return v
	} else if g.sentAgain.position(number) == g.sent.position(number) {
		return skip("a new message gets the same number too, so this proves nothing")
	} else if v, inconclusive := g.repeated.inconclusive(); inconclusive {
		return v
	} else if g.repeated.position(number) != g.sent.position(number) {
		return fail(g.repeated.got()+" without the first number", "the first result", g.sent, g.repeated)
	}
	return pass(g.sent, g.repeated, g.sentAgain)
}

func groupOwner(s *session, g *groupRun) verdict {
	if v, missing := unreached(g.info); missing {
		return v
	} else if !g.info.Result.Get("member_list").Exists() {
		return skip("the endpoint gives no member_list")
	}
	for member := range g.info.Result.Get("member_list").Children() {
		if member.Get("agent_did").Is(s.Client.Identity().DID) && member.Get("role").Is("owner") && member.Get("status").Is("active") {
			return pass(g.info)
		}
	}
	return fail("member_list does not have the creator as an active owner", "the creator, with the role owner", g.info)
}

func groupPatch(_ *session, g *groupRun) verdict {
	const expected = "the whole object, with what the patch sets, without what it nulls, and with the rest unchanged"
	if v, missing := unreached(g.patched, g.policyPatched); missing {
		return v
	}
	profile, permissions := g.patched.Result.Get("group_profile"), g.policyPatched.Result.Find("/group_policy/permissions")
	if !profile.Get("display_name").Is(groupName) || !profile.Get("description").Is("patched") ||
		profile.Get("avatar_uri").Kind() != wire.Missing {
		return fail("the profile is not the result of the merge patch", expected, g.created, g.patched)
	} else if !permissions.Get("add").Is("owner") || !permissions.Get("remove").Is("admin") {
		return fail("the policy is not the result of the merge patch", expected, g.created, g.policyPatched)
	}
	return pass(g.patched, g.policyPatched)
}

func groupPrivate(_ *session, g *groupRun) verdict {
	if x := g.anonymousInfo; g.info.accepted() && x.authRejected() {
		return pass(x, g.info) // also a refused upgrade
	}
	return g.refusal(preferably(groupPolicy, unauthorized, forbidden, notMember, targetNotFound), g.anonymousInfo, g.info)
}
