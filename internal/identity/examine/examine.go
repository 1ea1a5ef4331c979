// Package examine resolves a DID or handle step by step, for "anpctl resolve".
package examine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// Outcome is how one step of an [Examination] went.
type Outcome string

// The outcomes. A warning does not keep a DID from being used.
const (
	Passed  Outcome = "ok"
	Warning Outcome = "warning"
	Failed  Outcome = "failed"
)

// Step is one thing that was looked up or checked. Its detail is safe to show on a terminal.
type Step struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Examination is the result of resolving a DID or handle and running every check.
type Examination struct {
	DID        string
	Document   *keys.Document // nil if none was found
	Binding    string         // of a handle
	Successors []Transition
	Steps      []Step
	Err        error // that of the first step that failed
}

func (e *Examination) add(name string, outcome Outcome, format string, args ...any) {
	const longest = 1024
	e.Steps = append(e.Steps, Step{name, outcome, safetext.Clip(fmt.Sprintf(format, args...), longest)})
}

func (e *Examination) fail(name string, err error) {
	e.add(name, Failed, "%v", err)
	e.Err = cmp.Or(e.Err, err)
}

// DID resolves a DID and checks its document.
func DID(ctx context.Context, r *keys.WebResolver, did keys.DID) Examination {
	var e Examination
	e.examine(ctx, r, did)
	return e
}

// Handle looks a handle up, examines its DID, and then runs the reverse check.
func Handle(ctx context.Context, r *keys.WebResolver, handle keys.Handle) Examination {
	var e Examination
	record, err := r.LookUpHandle(ctx, handle)
	switch {
	case err != nil:
		e.fail("handle", err)
		return e
	case record.Source == "":
		e.add("handle", Passed, "that of a local identity, not looked up; generation %s", record.Generation)
	case record.Generation == "" || record.Generation[0] == '0' || strings.Trim(record.Generation, "0123456789") != "":
		e.add("handle", Warning, "active at %s, but its binding_generation is not a positive decimal string",
			record.Source)
	default:
		e.add("handle", Passed, "active at %s, generation %s", record.Source, record.Generation)
	}
	if e.examine(ctx, r, record.DID); e.Err != nil {
		return e
	}
	switch e.Binding, err = r.ConfirmHandle(ctx, record, e.Document); {
	case err != nil:
		e.fail("reverse", err)
	case e.Binding == "same-domain":
		e.add("reverse", Passed, "%s: the document has a handle service on %s, which is all that a did:web shows",
			e.Binding, handle.Domain())
	default:
		e.add("reverse", Passed, "%s: the document points back at %s", e.Binding, handle)
	}
	return e
}

func (e *Examination) examine(ctx context.Context, r *keys.WebResolver, did keys.DID) {
	e.DID = did.String()
	e.add("did", Passed, "%s", did)
	document, err := r.Resolve(ctx, did.String())
	if err != nil {
		e.fail("document", err)
		return
	}
	e.Document = document
	switch source := document.Source; {
	case source == "":
		e.add("document", Passed, "made without a fetch")
	case source == did.DocumentURL():
		e.add("document", Passed, "fetched from %s; its id matches", source)
	default:
		e.add("document", Passed, "read from %s, not fetched", source)
	}
	if hint := r.Hint(did.String()); hint != "" {
		e.add("document", Warning, "no given document was used%s", hint)
	}
	if err := document.Check(); errors.Is(err, keys.ErrBadDocument) {
		e.fail("members", err)
		return
	}
	e.examineBinding()
	e.examineProof()
	if document.Deactivated {
		e.examineSuccessors(ctx, r)
		return
	}
	if document.CheckBindingDates(time.Now()) != nil {
		return
	}
	e.examineKeys()
	e.examineServices()
}

func (e *Examination) examineBinding() {
	d := e.Document
	switch kind, _ := d.DID().Binding(); {
	case errors.Is(d.Check(), keys.ErrFingerprint):
		e.fail("binding", d.Check())
	case !d.Deactivated && d.CheckBindingDates(time.Now()) != nil:
		e.fail("binding", d.CheckBindingDates(time.Now()))
	case d.DID().Method() == keys.MethodKey:
		e.add("binding", Passed, "the DID is the key itself")
	case kind == "":
		e.add("binding", Passed, "none in this form of DID: whoever controls the document's host speaks for it")
	default:
		e.add("binding", Passed, "the DID ends with the fingerprint of %s", label(d, d.BoundMethod()))
	}
}

func (e *Examination) examineProof() {
	d := e.Document
	err := d.CheckProof()
	switch signer, form := d.Proof(); {
	case errors.Is(d.Check(), keys.ErrDocumentProof):
		e.fail("proof", d.Check())
	case errors.Is(err, keys.ErrNoProof) && d.Check() != nil:
		e.add("proof", Warning, "none")
	case errors.Is(err, keys.ErrNoProof):
		e.add("proof", Passed, "none, and none is required")
	case errors.Is(err, errors.ErrUnsupported):
		e.add("proof", Warning, "not checked: %s", strings.TrimPrefix(err.Error(), keys.ErrDocumentProof.Error()+": "))
	case err != nil:
		e.fail("proof", err)
	case form == keys.FormSDK:
		e.add("proof", Passed, "signed by %s, in the SDKs' form (base64url)", label(d, signer))
	default:
		e.add("proof", Passed, "signed by %s, in the %s form (base58), which the official SDKs 0.9.2 refuse",
			label(d, signer), form)
	}
}

func (e *Examination) examineSuccessors(ctx context.Context, r keys.Resolver) {
	_, err := keys.ActiveDocument(ctx, keys.NewDocuments(e.Document), e.DID)
	e.fail("status", err)
	if e.Document.Successor == "" {
		return
	}
	e.Successors, err = succession(ctx, r, e.Document)
	for _, step := range e.Successors {
		outcome := Passed
		if step.Assurance != Verified {
			outcome = Warning
		}
		e.add("successor", outcome, "%s: %s", step.Assurance, step.To)
	}
	if err != nil {
		e.fail("successor", err)
	} else if kind, _ := e.Document.DID().Binding(); kind != keys.Ed25519 {
		e.add("successor", Warning, "the specification lets only an e1_ DID move, so other software will not follow this chain")
	}
}

// listed bounds the keys and the services that get a step each.
const listed = 20

func (e *Examination) examineKeys() {
	authenticates, now := false, time.Now()
	var ended error
	for i := range e.Document.Methods {
		method := &e.Document.Methods[i]
		err := e.Document.CheckKey(method, "authentication", now)
		authenticates = authenticates || err == nil && method.Key.Type() != keys.X25519
		if errors.Is(err, keys.ErrDeactivated) {
			ended = err
		}
		if i < listed {
			e.examineKey(method, now)
		}
	}
	if more := len(e.Document.Methods) - listed; more > 0 {
		e.add("key", Passed, "and %d more, not examined", more)
	}
	switch {
	case authenticates:
	case ended != nil:
		e.fail("key", fmt.Errorf("no key is left to authenticate with: %w", ended))
	default:
		e.add("key", Warning, "no usable key is listed under authentication, so this DID cannot sign a message")
	}
}

func (e *Examination) examineKey(method *keys.VerificationMethod, now time.Time) {
	label, err := label(e.Document, method), method.KeyErr
	if err == nil {
		err = method.Key.Check()
	}
	if ended := e.Document.CheckDates(method, now); ended != nil {
		e.add("key", Warning, "%v", ended)
		return
	}
	if err != nil {
		e.add("key", Warning, "%s cannot be used: %v", label, err)
		return
	}
	purposes := cmp.Or(strings.Join(relationships(method), " and "), "no stated purpose")
	e.add("key", Passed, "%s %s, for %s", label, method.Key.Type(), purposes)
	if method.Warning != "" {
		e.add("key", Warning, "%s: %s", label, method.Warning)
	}
	for _, relationship := range relationships(method) {
		if err := e.Document.CheckKey(method, relationship, now); errors.Is(err, keys.ErrFingerprint) {
			e.add("key", Warning, "%v", err)
		}
	}
}

func (e *Examination) examineServices() {
	services := e.Document.MessageServices()
	for _, service := range services[:min(len(services), listed)] {
		switch {
		case !strings.HasPrefix(service.Endpoint, "https://") && !strings.HasPrefix(service.Endpoint, "wss://"):
			e.add("service", Warning, "%q is not an https or wss URL", service.Endpoint)
		case service.ServiceDID == "":
			e.add("service", Warning, "%s has no serviceDid, which other domains need", service.Endpoint)
		default:
			e.add("service", Passed, "%s, run by %s", service.Endpoint, service.ServiceDID)
		}
	}
	switch {
	case len(services) > 1:
		e.add("service", Warning, "%d entries of type %s; the Go SDK and some servers need exactly one",
			len(services), keys.MessageService)
	case len(services) == 0 && e.Document.DID().Method() != keys.MethodKey:
		e.add("service", Warning, "no %s, so nobody can find where to send to this DID", keys.MessageService)
	}
}

func label(d *keys.Document, method *keys.VerificationMethod) string {
	if fragment, own := strings.CutPrefix(method.ID, d.ID+"#"); own {
		return safetext.Clip("#"+fragment, 120)
	}
	return safetext.Clip(method.ID, 120)
}

func relationships(m *keys.VerificationMethod) (names []string) {
	for i, has := range []bool{m.Authentication, m.Assertion, m.KeyAgreement} {
		if has {
			names = append(names, []string{"authentication", "assertionMethod", "keyAgreement"}[i])
		}
	}
	return names
}
