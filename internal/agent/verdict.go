package agent

import (
	"cmp"
	"errors"
	"slices"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// maxLabelBytes bounds what is stored of a DID or an id beside its frame.
const maxLabelBytes = 2048

func label(text string) string { return text[:min(len(text), maxLabelBytes)] }

// verdictOn decides whether a frame is a verified push to this identity.
func (j *judge) verdictOn(m *inbox.Message, report *inspect.Report, r *batchResolver) (inbox.Verdict, inbox.Key) {
	s, body := report.Summary, wire.Value{}
	if s.Method != "direct.incoming" {
		push, _ := wire.ParseEnvelope(m.Frame) // an unreadable one has no group
		body = push.Body
	}
	group := body.Get("group_did").Text()
	v := inbox.Verdict{
		State: inbox.Verified, Peer: label(cmp.Or(group, s.Sender)), MessageID: label(s.MessageID), Reason: j.reason(report, body),
	}
	if s.Method == "group.incoming" && j.self.HasDID(s.Sender) {
		v.State = inbox.Echo
	}
	switch {
	case v.Reason == "" && s.Method == eventMethod:
		v.State, v.MessageID = inbox.Event, label(body.Get("event_id").Text())
		return v, inbox.KeyOf(eventMethod, group, body.Get("group_event_seq").Text())
	case v.Reason == "" && s.MessageID == "":
		return v, inbox.Key(report.Proofs[0].Digest[:])
	case v.Reason == "": // by signed members alone (P3 §8.2, P4 §10.3)
		return v, inbox.KeyOf(s.Sender, group, s.MessageID)
	}
	if m.FromServer && j.lacksOnlyProof(m.Frame, report) {
		if v.Reason = ""; v.State != inbox.Echo {
			v.State = inbox.Vouched
		}
		if !j.willWait || !r.isWaiting(report) {
			return v, inbox.KeyOf("vouched", s.Sender, group, s.MessageID)
		}
	}
	v.State = inbox.Held
	if !j.isMine(s) || !hasOriginProof(report) && s.Method != eventMethod && !m.FromServer {
		return v, inbox.Key{}
	}
	for _, proof := range report.Proofs {
		l := r.results[proof.Signer]
		switch {
		case l == nil || proof.Verdict == inspect.Verified:
		case errors.Is(l.err, errSlowHost) && j.willWait:
			v.State, v.Signer, v.Document, v.Reason = inbox.Waiting, l.did, "", "its signer's host has not answered yet"
			return v, inbox.Key{}
		case v.Signer == "":
			v.Signer, v.Document = l.did, l.fingerprint()
		}
	}
	return v, inbox.Key{}
}

func (j *judge) isMine(s inspect.Summary) bool {
	return catalog.IsPush(s.Method) && s.TargetKind == catalog.Agent && j.self.HasDID(s.Target)
}

// lacksOnlyProof reports whether a frame is a message to this identity with no origin proof, and no receipt that fails.
func (j *judge) lacksOnlyProof(frame []byte, report *inspect.Report) bool {
	push, _ := wire.ParseEnvelope(frame)
	fails := func(p inspect.Proof) bool { return p.Verdict == inspect.Invalid }
	return j.isMine(report.Summary) && report.Summary.Method != eventMethod && !push.Auth.Exists() &&
		report.Verdict != inspect.Invalid && !slices.ContainsFunc(report.Proofs, fails)
}

// isWaiting reports whether a signer's host has yet to answer.
func (r *batchResolver) isWaiting(report *inspect.Report) bool {
	return slices.ContainsFunc(report.Proofs, func(p inspect.Proof) bool {
		return r.results[p.Signer] != nil && errors.Is(r.results[p.Signer].err, errSlowHost)
	})
}

func hasOriginProof(report *inspect.Report) bool {
	return len(report.Proofs) > 0 && report.Proofs[0].Kind == inspect.OriginProof
}

// reason says why a frame is no verified push to this identity, or returns "". It is safe to show.
func (j *judge) reason(report *inspect.Report, body wire.Value) string {
	s := report.Summary
	switch {
	case s.Kind == inspect.Unreadable:
		return "it is not a JSON object that can be read"
	case !catalog.IsPush(s.Method):
		return safetext.Clip(cmp.Or(s.Method, "it"), 80) + " is not one of ANP's pushes"
	case s.Target != "" && !j.isMine(s):
		return "it is addressed to " + safetext.Clip(s.Target, 300) + ", not to this identity"
	case report.Unreachable() || s.Method == eventMethod && awaitsGroup(report):
		return "it is unproven: could not fetch the signer's DID document; it is kept, and will be printed if it verifies later"
	case report.Verdict == inspect.Invalid && report.FirstError() != nil:
		return "it is invalid: " + safetext.Clip(report.FirstError().Message, 300)
	case report.Verdict == inspect.Unconfirmed:
		return "it is unconfirmed: the signature is valid, but not for all that the push carries"
	case s.Method == eventMethod && j.isMine(s):
		return eventReason(report, body)
	case !hasOriginProof(report):
		return "it is unproven: it has no origin proof, so nothing vouches for its content"
	case report.FirstError() != nil && report.FirstError().Rule == "proof.deactivated":
		return "it is unproven: its sender has given up that DID, and nothing shows that it was signed before then; " +
			`it is kept, and "anpctl inbox --unverified" shows it`
	case !report.OK || report.Verdict != inspect.Verified || !j.isMine(s):
		return "it is unproven: its proof does not show it to be a genuine message to this identity"
	}
	return ""
}
