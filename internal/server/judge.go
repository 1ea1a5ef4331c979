package server

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const (
	methodCapabilities = "anp.get_capabilities"
	methodSend         = "direct.send"
	methodIncoming     = "direct.incoming"
)

// What the endpoint offers.
var (
	profiles         = []string{catalog.CoreBinding, catalog.DirectBase}
	securityProfiles = []string{catalog.TransportProtected}
	methods          = []string{methodCapabilities, methodSend}
	contentTypes     = []string{catalog.TextPlain, catalog.JSON, catalog.Manifest, "application/octet-stream"}
)

// capabilities returns the result of anp.get_capabilities (P1 §8.2.2).
func capabilities(serviceDID string) []byte {
	type limits struct {
		Request string `json:"max_request_bytes"`
		Message string `json:"max_message_bytes"`
	}
	result, _ := json.Marshal(struct { // strings always marshal
		ServiceDID       string   `json:"service_did"`
		Profiles         []string `json:"supported_profiles"`
		SecurityProfiles []string `json:"supported_security_profiles"`
		Limits           limits   `json:"limits"`
		ContentTypes     []string `json:"supported_content_types"`
	}{serviceDID, profiles, securityProfiles, limits{strconv.Itoa(wire.MaxBytes), strconv.Itoa(wire.MaxBytes)}, contentTypes})
	return result
}

// Judging a message takes many times its size in memory, so large ones take turns.
const (
	largeMessage  = 64 << 10
	maxLargeBytes = 2 * wire.MaxBytes
)

// leaveGrace is how long work goes on after its caller has left: enough for one that sends and hangs up at once.
const leaveGrace = 250 * time.Millisecond

var errCallerLeft = errors.New("the caller left before the answer")

// judge carries out one message. The checks run from the outside in: envelope, profiles, method,
// target, body, content type, signature. Only what passes them all gets near the store.
func (s *Server) judge(caller context.Context, message []byte) (r *reply) {
	defer func() { // on a socket, nothing else would keep a panic from ending the process
		if value := recover(); value != nil {
			r = refuseUnread(message, internalError())
			r.private = fmt.Sprint("panic: ", value)
		}
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	defer cancel()
	defer context.AfterFunc(caller, func() { time.AfterFunc(leaveGrace, cancel) })()
	if size := int64(len(message)); size > largeMessage {
		if err := s.large.Acquire(ctx, size); err != nil {
			return unavailable(&inspect.Report{}, errCallerLeft)
		}
		defer s.large.Release(size)
	}
	report := s.verifier.Verify(ctx, message)
	if ctx.Err() != nil {
		return unavailable(&inspect.Report{Summary: report.Summary}, errCallerLeft)
	}
	refusal := s.firstFault(&report)
	switch {
	case report.Summary.ID == "" && report.Summary.Method != "" && (refusal == nil || refusal.Code != codeInvalidRequest):
		// JSON-RPC forbids any answer to a notification, and P1 §5.3 forbids acting on this one.
		r := refuse(&report, problem(codeInvalidID, "notification", "/id", "P1 §5.3", "give the request a string id",
			"a call without an id is a notification, so it was neither carried out nor answered"))
		r.outcome, r.refusal = Ignored, nil
		return r
	case refusal != nil:
		r := refuse(&report, refusal)
		r.retryable = refusal.Rule == inspect.RuleUnresolved && s.hostIsDown(ctx, report.Signer)
		return r
	case report.Summary.Method == methodCapabilities:
		return succeed(&report, Answered, s.capabilities)
	}
	return s.send(ctx, &report, message)
}

// hostIsDown reports whether a DID's document may be fetched later. The resolver remembers the failure.
func (s *Server) hostIsDown(ctx context.Context, did string) bool {
	_, err := s.directory.Resolve(ctx, did)
	return err == nil || isTransient(did, err)
}

// firstFault returns what a message is refused for before any state is looked at, or nil.
func (s *Server) firstFault(report *inspect.Report) *inspect.Finding {
	m := &report.Summary
	if f := findError(report, isEnvelopeFault); f != nil && (m.Kind == inspect.Unreadable || m.Method != "") {
		return f
	}
	switch {
	case m.Method == "":
		return problem(codeInvalidRequest, "request", "/method", "P1 §5.5", "send an object with jsonrpc, id, method and params",
			"this is not a request: it has no method name")
	case m.Profile != "" && !slices.Contains(profiles, m.Profile):
		return unsupported(codeProfile, "profile", "/params/meta/profile", "P1 §8.3", m.Profile, profiles)
	case !slices.Contains(methods, m.Method):
		return unsupported(codeNoMethod, "method", "/method", "P1 §10.1", m.Method, methods)
	case m.SecurityProfile != "" && !slices.Contains(securityProfiles, m.SecurityProfile):
		return unsupported(codeSecurityProfile, "security profile", "/params/meta/security_profile", "P1 §13.1", m.SecurityProfile, securityProfiles)
	}
	if f := findError(report, func(f *inspect.Finding) bool { return !isProofFault(f) }); f != nil {
		return f
	}
	switch {
	case m.Method == methodCapabilities && m.Target != "" && (m.TargetKind != catalog.Service || m.Target != s.ServiceDID):
		return problem(codeTargetBinding, "service", "/params/meta/target", "P1 §15", "leave the target out, or name the service "+s.ServiceDID,
			"the target %s is not this service", safetext.Quote(m.Target))
	case m.Method == methodSend && !offersContentType(m.ContentType):
		return unsupported(codeContentType, "content type", "/params/meta/content_type", "P3 §6.1", m.ContentType, contentTypes)
	}
	// A proof that is merely out of its time may belong to a retry, which is owed its first result.
	if f := findError(report, func(f *inspect.Finding) bool { return f.Rule != inspect.RuleProofTime || m.Method != methodSend }); f != nil {
		return f
	}
	if report.Verdict == inspect.Unconfirmed || len(report.Proofs) > 0 && !report.Proofs[0].Authentic {
		return unconfirmed(report)
	}
	return nil
}

// unconfirmed refuses what no listener would accept, while the sender can still be told why.
func unconfirmed(report *inspect.Report) *inspect.Finding {
	cause := inspect.Finding{Pointer: "/params/auth", Message: "the proof does not cover all of the request"}
	for _, f := range slices.Backward(report.Findings) {
		if f.Rule == inspect.RuleBigInteger && signedPart.MatchString(f.Pointer) {
			cause = f
		}
	}
	return problem(codeInvalidProof, "unconfirmed", cause.Pointer, cause.Spec, cause.Fix, "%s", cause.Message)
}

var signedPart = regexp.MustCompile(`^/params/(meta|body|auth/origin_context)(/|$)`)

func findError(report *inspect.Report, match func(*inspect.Finding) bool) *inspect.Finding {
	for i := range report.Findings {
		if f := &report.Findings[i]; f.Severity == inspect.Error && match(f) {
			return f
		}
	}
	return nil
}

func isEnvelopeFault(f *inspect.Finding) bool {
	return f.Code == codeParse || f.Code == codeInvalidRequest || f.Code == codeInvalidID || f.Code == codeBatch || f.Pointer == "/params"
}

func isProofFault(f *inspect.Finding) bool { return strings.HasPrefix(f.Rule, "proof.") }

func offersContentType(contentType string) bool {
	if slices.Contains(contentTypes, contentType) {
		return true
	}
	mediaType, _, err := mime.ParseMediaType(contentType)
	return err == nil && slices.Contains(contentTypes, mediaType)
}

func unsupported(code int, what, pointer, spec, value string, offered []string) *inspect.Finding {
	return problem(code, strings.ReplaceAll(what, " ", "-"), pointer, spec, "use "+strings.Join(offered, " or "),
		"this endpoint does not offer the %s %s", what, safetext.Quote(value))
}

func tooLarge() *reply {
	return refuseUnread(nil, problem(codeInvalidRequest, "size", "", "P1 §8.1", "send large content as an attachment",
		"the request is over the limit of %s (max_request_bytes)", wire.Size(wire.MaxBytes)))
}

// unavailable keeps the reason, which may name a path, for the log.
func unavailable(report *inspect.Report, reason error) *reply {
	r := refuse(report, problem(codeUnavailable, "unavailable", "", "P1 §10.3", "send it again later; the endpoint's log has the reason",
		"the endpoint cannot take the message now"))
	if errors.Is(reason, store.ErrPanic) {
		r = refuse(report, internalError())
	}
	r.private = reason.Error()
	return r
}

func internalError() *inspect.Finding {
	return problem(codeInternal, "internal", "", "P1 §10.1", "report this bug in anpctl, with the endpoint's log",
		"the endpoint failed while it handled the request")
}
