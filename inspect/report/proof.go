package report

import (
	"time"

	"github.com/anpctl/anpctl/keys"
)

// ProofKind tells the uses of a signature apart.
type ProofKind string

// The kinds of proof.
const (
	OriginProof   ProofKind = "origin"   // P1 Appendix A
	ObjectProof   ProofKind = "object"   // P1 Appendix B
	DocumentProof ProofKind = "document" // a DID document's own
	HTTPSignature ProofKind = "http"     // RFC 9421, on an HTTP request
	DIDWbaHeader  ProofKind = "didwba"   // the older Authorization header
)

// Proof is what was learned about one proof. Its strings come from the message, unescaped.
type Proof struct {
	Kind ProofKind `json:"kind"`
	// Pointer is shortened as that of a [Finding] is.
	Pointer string `json:"pointer"`
	// Header names the HTTP header that carries the proof, if it is not in the JSON.
	Header  string  `json:"header,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Signer is the DID that KeyID belongs to.
	Signer  string    `json:"signer,omitempty"`
	KeyID   string    `json:"keyid,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Expires is the end of the proof's window, stated or implied.
	Expires time.Time `json:"expires,omitzero"`
	Nonce   string    `json:"nonce,omitempty"`
	// Digest is the SHA-256 that an origin proof carries, or that of the base of an HTTP signature without a nonce.
	Digest [32]byte `json:"-"`
	// Authentic means that an authorised key of the sender signed exactly this content.
	// The proof may still be out of its time or replayed. In a header, it may cover only part of the request.
	Authentic bool `json:"-"`
	// Key is the key that a proof in a header was checked with.
	Key *keys.PublicKey `json:"-"`
	// Steps are the steps of P1 A.6 or B.7. They are recorded only under inspect.Options.Explain.
	Steps []Step `json:"steps,omitempty"`

	Delivered            bool `json:"-"` // it came with a push
	InputStart, InputEnd int  `json:"-"` // where signatureInput stands
}

// Status is the outcome of a step.
type Status string

// A step whose prerequisite failed is Skipped, never Passed.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Step is one step of a verification, with the values that it worked on.
type Step struct {
	Spec   string `json:"spec"`
	Title  string `json:"title"`
	Status Status `json:"status"`
	Facts  []Fact `json:"facts,omitempty"`
}

// Fact is a named value of a step, unescaped. It may be long and span lines.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
