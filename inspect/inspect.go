// Package inspect judges ANP messages: bytes in, findings out.
//
// [Lint] applies the shape rules and needs no key or network. A [Verifier] checks every proof in a
// message and, when one fails, redoes the signer's work with likely mistakes until the bytes match.
// A [Session] applies the rules that span messages. All give a [Report].
//
// The types of a report are aliases. Their fields and methods are documented in the public package
// [github.com/anpctl/anpctl/inspect/report].
package inspect

import "github.com/anpctl/anpctl/inspect/report"

// Report is the judgement of one message: OK, Verdict, Signer, Findings, Summary and Proofs.
type Report = report.Report

// Finding is one thing that is wrong with a message: its Rule, Severity, Pointer, Message, Fix and Causes.
type Finding = report.Finding

// Field is the value of the header that a finding is about.
type Field = report.Field

// Severity says how much a finding matters.
type Severity = report.Severity

// Verdict says what a message's proofs show.
type Verdict = report.Verdict

// Cause names a signer's mistake.
type Cause = report.Cause

// Summary is what a message says about itself.
type Summary = report.Summary

// Kind is the sort of message.
type Kind = report.Kind

// Proof describes one checked proof.
type Proof = report.Proof

// ProofKind is the sort of proof.
type ProofKind = report.ProofKind

// Step is one step of checking a proof.
type Step = report.Step

// Status is the outcome of a step.
type Status = report.Status

// Fact is a named value of a step.
type Fact = report.Fact

// Frame is a message on a connection.
type Frame = report.Frame

// Direction says which way a frame went.
type Direction = report.Direction

// Pairing says which call a frame answers.
type Pairing = report.Pairing

// The values of [Severity].
const (
	Error   = report.Error
	Warning = report.Warning
	Note    = report.Note
)

// The values of [Verdict].
const (
	None        = report.None
	Verified    = report.Verified
	Unconfirmed = report.Unconfirmed
	Unproven    = report.Unproven
	Invalid     = report.Invalid
)

// The values of [Kind].
const (
	Request       = report.Request
	Notification  = report.Notification
	Result        = report.Result
	ErrorResponse = report.ErrorResponse
	Document      = report.Document
	Object        = report.Object
	Unreadable    = report.Unreadable
	PlainHTTP     = report.PlainHTTP
)

// The values of [ProofKind].
const (
	OriginProof   = report.OriginProof
	ObjectProof   = report.ObjectProof
	DocumentProof = report.DocumentProof
	HTTPSignature = report.HTTPSignature
	DIDWbaHeader  = report.DIDWbaHeader
)

// The values of [Status].
const (
	Passed  = report.Passed
	Failed  = report.Failed
	Skipped = report.Skipped
)

// The values of [Direction].
const (
	EitherWay = report.EitherWay
	ToServer  = report.ToServer
	ToClient  = report.ToClient
)

// The ids of the rules that callers treat apart.
const (
	RuleProofTime   = report.RuleProofTime
	RuleProofReplay = report.RuleProofReplay
	RuleUnresolved  = report.RuleUnresolved
	RuleBigInteger  = report.RuleBigInteger
	RuleUnanswered  = report.RuleUnanswered
	RuleDIDWba      = report.RuleDIDWba
	RuleHTTPReplay  = report.RuleHTTPReplay
)
