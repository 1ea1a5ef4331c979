package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const (
	// Judging a message takes many times its size in memory, so large ones take turns.
	largeMessage  = 64 << 10
	maxLargeBytes = 2 * wire.MaxBytes

	// leaveGrace is how long work goes on after its caller has left: enough for one that sends and hangs up at once.
	leaveGrace = 250 * time.Millisecond
)

var errCallerLeft = errors.New("the caller left before the answer")

// judge carries out one message. The checks run from the outside in: envelope, profiles, method,
// target, body, content type, signature. Only what passes them all reaches a handler.
func (s *Server) judge(connection context.Context, caller string, message []byte) (r *reply) {
	defer func() { // on a socket, nothing else would keep a panic from ending the process
		if value := recover(); value != nil {
			r = refuseUnread(message, errInternal)
			r.private = fmt.Sprint("panic: ", value)
		}
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(connection))
	defer cancel()
	defer context.AfterFunc(connection, func() { time.AfterFunc(leaveGrace, cancel) })()
	if size := int64(len(message)); size > largeMessage {
		if s.large.Acquire(ctx, size) != nil {
			return fail(&inspect.Report{}, errCallerLeft)
		}
		defer s.large.Release(size)
	}
	report := s.verifier.Verify(ctx, message)
	if ctx.Err() != nil {
		return fail(&inspect.Report{Summary: report.Summary}, errCallerLeft)
	}
	m := &report.Summary
	method := s.offer.find(m.Profile, m.Method)
	refusal := s.firstFault(&report, method)
	switch {
	case m.ID == "" && m.Method != "" && (refusal == nil || refusal.Code != profile.CodeInvalidRequest):
		// JSON-RPC forbids any answer to a notification, and P1 §5.3 forbids acting on this one.
		r = refuse(&report, profile.Refuse(profile.CodeInvalidID, "notification", "/id", "P1 §5.3",
			"give the request a string id",
			"a call without an id is a notification, so it was neither carried out nor answered"))
		r.outcome, r.refusal = Ignored, nil
		return r
	case refusal == nil:
		return s.handle(ctx, method, &profile.Call{Host: s.host, Caller: caller, Report: &report}, message)
	case refusal.Code == profile.CodeSuperseded:
		return s.handleSuperseded(ctx, &profile.Call{Host: s.host, Caller: caller, Report: &report}, refusal, message)
	case refusal.Rule == inspect.RuleUnresolved:
		_, err := s.directory.Resolve(ctx, report.Signer) // the resolver remembers the failure
		refusal.Retryable = err == nil || errors.Is(err, keys.ErrTemporary)
	}
	return refuse(&report, refusal)
}

func (s *Server) handle(ctx context.Context, method *profile.Method, call *profile.Call, message []byte) *reply {
	r := &reply{request: call.Report.Summary, outcome: Answered, findings: call.Report.Findings}
	var err error
	if call.Envelope, err = wire.ParseEnvelope(message); err == nil && method.NeedsCaller {
		err = call.CheckCaller() // which shows who wrote it, so the log need not warn that no proof does
		r.findings = slices.DeleteFunc(slices.Clone(r.findings), func(f inspect.Finding) bool { return f.Rule == "proof.absent" })
	}
	if err == nil {
		r.result, err = method.Handle(ctx, call)
	}
	switch {
	case err != nil:
		return fail(call.Report, err)
	case call.Stored != nil && call.Stored.Status == store.New:
		r.outcome = Accepted
	case call.Stored != nil:
		r.outcome, r.findings = Repeated, nil // the age of a retry's proof is no fault
	}
	return r
}

// answerPost is answer for a POST, whose hop is authenticated only if the handler needs a caller: that
// costs a signature check and a commit. It returns nil if authentication failed, which has answered.
func (x *exchange) answerPost(message []byte) *reply {
	first := x.answer(x.r.Context(), x.event.Caller, message, false)
	if first.refusal == nil || !first.refusal.NeedsCaller {
		return first
	}
	if !x.hops.isSigned(x.r) && x.r.Header.Get("Authorization") == "" && first.refusal.Code != profile.CodeUnauthorized {
		return first
	}
	if !x.authenticate(message) {
		return nil
	}
	r := x.judge(x.r.Context(), x.event.Caller, message)
	r.fault, r.dropped = first.fault, first.dropped
	return r
}

// firstFault returns what a message is refused for before any state is looked at, or nil.
func (s *Server) firstFault(report *inspect.Report, method *profile.Method) *profile.Refusal {
	m, o := &report.Summary, s.offer
	if f := findError(report, isEnvelopeFault); f != nil && (m.Kind == inspect.Unreadable || m.Method != "") {
		return f
	}
	switch {
	case m.Method == "":
		return profile.Refuse(profile.CodeInvalidRequest, "request", "/method", "P1 §5.5",
			"send an object with jsonrpc, id, method and params", "this is not a request: it has no method name")
	case m.Profile != "" && !slices.Contains(o.profiles, m.Profile):
		return unsupported(profile.CodeProfile, "profile", "/params/meta/profile", "P1 §8.3", m.Profile, o.profiles)
	case method == nil:
		return unsupported(profile.CodeNoMethod, "method", "/method", "P1 §10.1", m.Method, o.methods)
	case m.SecurityProfile != "" && !slices.Contains(o.securityProfiles, m.SecurityProfile):
		return unsupported(profile.CodeSecurityProfile, "security profile", "/params/meta/security_profile", "P1 §13.1",
			m.SecurityProfile, o.securityProfiles)
	}
	if f := findError(report, func(f *inspect.Finding) bool { return !strings.HasPrefix(f.Rule, "proof.") }); f != nil {
		return f
	}
	switch {
	case method.ForService && m.Target != "" && (m.TargetKind != catalog.Service || m.Target != s.ServiceDID):
		return profile.Refuse(profile.CodeTargetBinding, "service", "/params/meta/target", "P1 §15",
			"leave the target out, or name the service "+s.ServiceDID,
			"the target %s is not this service", safetext.Quote(m.Target))
	case method.ContentTypes != nil && !hasMediaType(method.ContentTypes, m.ContentType):
		return unsupported(profile.CodeContentType, "content type", "/params/meta/content_type", "P3 §6.1",
			m.ContentType, method.ContentTypes)
	}
	// A proof that has only expired may belong to a retry, which gets its first result.
	fatal := func(f *inspect.Finding) bool { return f.Rule != inspect.RuleProofTime || !method.Once }
	return cmp.Or(findError(report, fatal), unconfirmed(report))
}

func findError(report *inspect.Report, match func(*inspect.Finding) bool) *profile.Refusal {
	for i := range report.Findings {
		if f := &report.Findings[i]; f.Severity == inspect.Error && match(f) {
			return &profile.Refusal{Finding: f}
		}
	}
	return nil
}

func isEnvelopeFault(f *inspect.Finding) bool {
	codes := []int{profile.CodeParse, profile.CodeInvalidRequest, profile.CodeInvalidID, profile.CodeBatch}
	return slices.Contains(codes, f.Code) || f.Pointer == "/params"
}

var signedPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/params/(meta|body|auth/origin_context)(/|$)`)
})

// unconfirmed refuses what no listener would accept, while the sender can still be told why.
func unconfirmed(report *inspect.Report) *profile.Refusal {
	hasOriginProof := len(report.Proofs) > 0 && report.Proofs[0].Kind == inspect.OriginProof
	inPart := report.Verdict == inspect.Unproven && hasOriginProof
	if !inPart && report.Verdict != inspect.Unconfirmed && (!hasOriginProof || report.Proofs[0].Authentic) {
		return nil
	}
	cause := inspect.Finding{Pointer: "/params/auth", Message: "the proof does not cover all of the request"}
	for _, f := range slices.Backward(report.Findings) {
		if f.Rule == inspect.RuleBigInteger && signedPart().MatchString(f.Pointer) || f.Rule == "proof.unsigned-member" {
			cause = f
		}
	}
	return profile.Refuse(profile.InvalidProofCode(&report.Summary), "unconfirmed", cause.Pointer, cause.Spec,
		cause.Fix, "%s", cause.Message)
}

func hasMediaType(offered []string, contentType string) bool {
	mediaType, _, err := mime.ParseMediaType(contentType)
	return err == nil && slices.Contains(offered, mediaType)
}

func unsupported(code int, what, pointer, spec, value string, offered []string) *profile.Refusal {
	return profile.Refuse(code, strings.ReplaceAll(what, " ", "-"), pointer, spec, "use "+strings.Join(offered, " or "),
		"this endpoint does not offer the %s %s", what, safetext.Quote(value))
}
