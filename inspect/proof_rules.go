package inspect

// The ids of the rules that a server treats apart: an exact retry is answered although its proof is
// stale, and a document that could not be fetched now may be there later.
const (
	RuleProofTime   = "proof.time"
	RuleProofReplay = "proof.replay"
	RuleUnresolved  = "proof.unresolved"
)

// RuleBigInteger is the id of the warning that names a number for which a proof is [Unconfirmed].
const RuleBigInteger = "json.big-integer"

// The form of an origin proof, which lint checks too.
var (
	ruleProofScheme = define(Rule{
		ID: "proof.scheme", Severity: Error, Spec: "P1 A.1", Code: 2005,
		Summary:     "auth.scheme is anp-rfc9421-origin-proof-v1.",
		Explanation: "The scheme tells a verifier how to read the proof, and ANP has only this one.",
		Fix:         "set the scheme; it is not signed, so the proof stays good",
	})
	ruleProofShape = define(Rule{
		ID: "proof.shape", Severity: Error, Spec: "P1 A.2", Code: 2005,
		Summary:     "origin_proof holds the strings contentDigest, signatureInput and signature.",
		Explanation: "They are the values of the HTTP fields Content-Digest, Signature-Input and Signature, and their names are in camel case.",
		Fix:         "sign the message, for example with `anpctl sign`",
	})
	ruleProofDigestForm = define(Rule{
		ID: "proof.digest-form", Severity: Error, Spec: "P1 A.2", Code: 2005,
		Summary:     "contentDigest is sha-256=:BASE64:.",
		Explanation: "RFC 9530 puts the 32 raw bytes of the hash between colons, in standard base64 with its padding.",
		Fix:         "write sha-256=:BASE64: and sign again",
	})
	ruleProofInput = define(Rule{
		ID: "proof.input", Severity: Error, Spec: "P1 A.5", Code: 2005,
		Summary:     "signatureInput is an RFC 9421 field with created and keyid.",
		Explanation: "It holds one signature. Components, nonce and keyid are quoted strings, times are integers, and no parameter is given twice.",
		Fix:         `write sig1=("@method" "@target-uri" "content-digest");created=N;expires=N;nonce="…";keyid="DID#KEY" and sign again`,
	})
	ruleProofLabel = define(Rule{
		ID: "proof.label", Severity: Error, Spec: "P1 A.2", Code: 2005,
		Summary:     "signatureInput and signature use the label sig1.",
		Explanation: "RFC 9421 allows any label, and its libraries have their own defaults. ANP fixes it.",
	})
	ruleProofComponents = define(Rule{
		ID: "proof.components", Severity: Error, Spec: "P1 A.2", Code: 2005,
		Summary:     `The signature covers ("@method" "@target-uri" "content-digest").`,
		Explanation: "With fewer, part of the request is unsigned. Others, such as @authority, belong to one HTTP hop and would not survive forwarding.",
	})
	ruleProofSignatureForm = define(Rule{
		ID: "proof.signature-form", Severity: Error, Spec: "P1 A.2", Code: 2005,
		Summary:     "signature is sig1=:BASE64: of 64 bytes.",
		Explanation: "Ed25519 gives 64 bytes. ECDSA is written as r and s, of 32 bytes each, and not as DER.",
		Fix:         "write the 64 bytes in padded, standard base64, as sig1=:BASE64:",
	})
)

// Verifying an origin proof.
var (
	ruleProofMissing = define(Rule{
		ID: "proof.missing", Severity: Error, Spec: "P1 §6.1", Code: 2005,
		Summary:     "A method that requires an origin proof has one.",
		Explanation: "Without it, sender_did is only a claim.",
		Fix:         "pipe the message through `anpctl sign`",
	})
	ruleProofAbsent = define(Rule{
		ID: "proof.absent", Severity: Warning, Spec: "P1 A.8",
		Summary:     "A message is proven only by its sender's origin proof.",
		Explanation: "A push or an end-to-end encrypted message may lack one. Its verdict is then unproven, even beside a good receipt: `verify` exits 1, and `inspect` sees no fault.",
	})
	ruleProofRequest = define(Rule{
		ID: "proof.request", Severity: Error, Spec: "P1 A.3, A.4", Code: 1003,
		Summary:     "A signed request has a method, meta, body and target.",
		Explanation: "The digest covers the first three, and @target-uri is made from a target whose kind is agent, group or service.",
		Fix:         "add what is missing, and sign again",
	})
	ruleProofDigest = define(Rule{
		ID: "proof.digest", Severity: Error, Spec: "P1 A.3", Code: 2005,
		Summary:     "contentDigest is the SHA-256 of the RFC 8785 form of {method, meta, body}.",
		Explanation: "The digest is recomputed from the message. If it differs, anpctl hashes the message as common libraries would, to find out which one the signer used.",
		Fix:         "compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`",
	})
	ruleProofSignature = define(Rule{
		ID: "proof.signature", Severity: Error, Spec: "P1 A.5", Code: 2005,
		Summary:     "The named key signed the RFC 9421 signature base.",
		Explanation: "The base is rebuilt with the digest as carried, so this is judged apart from the digest. If it fails, anpctl tries the ways in which signers get a base wrong.",
		Fix:         "compare what the signer signed with `anpctl canon --base`, or give it to `anpctl verify --against`",
	})
	ruleProofAlgorithm = define(Rule{
		ID: "proof.algorithm", Severity: Error, Spec: "RFC 9421 §3.2", Code: 2005,
		Summary:     "An alg parameter names the algorithm of the key.",
		Explanation: "That is ed25519, ecdsa-p256-sha256 or, for secp256k1, which has no registered name, ecdsa-secp256k1-sha256 or ecdsa-k256-sha256.",
		Fix:         "leave alg out, as the official SDKs do, and sign again",
	})
	ruleProofSigner = define(Rule{
		ID: "proof.signer", Severity: Error, Spec: "P1 A.7", Code: 2006,
		Summary:     "The key belongs to meta.sender_did.",
		Explanation: "A good signature by somebody else says nothing about the sender. DIDs are compared exactly, so %3a differs from %3A.",
	})
	ruleProofKey = define(Rule{
		ID: "proof.key", Severity: Error, Spec: "P1 A.7, B.5", Code: 2005,
		Summary:     "The key is in the signer's document, under the relationship that the proof needs.",
		Explanation: "Origin proofs need authentication, and object proofs assertionMethod. On a push, a key that is gone leaves the message unproven, since it may have been retired after sending.",
		Fix:         "`anpctl resolve DID` lists the document's keys",
	})
	ruleProofDocument = define(Rule{
		ID: "proof.document", Severity: Error, Spec: "P1 A.7, B.5", Code: 2005,
		Summary:     "The signer's document passes its DID method's checks.",
		Explanation: "The last segment of an e1_ or k1_ DID is the fingerprint of its key, and an e1_ document is signed by that key. That is what keeps a host from swapping keys.",
		Fix:         "`anpctl resolve DID` shows each check; sign the document again after any edit",
	})
	ruleProofDeactivated = define(Rule{
		ID: "proof.deactivated", Severity: Error, Spec: "P1 A.6", Code: 2005,
		Summary:     "The signer's DID is not deactivated.",
		Explanation: "A deactivated DID authenticates nothing new. A push or object that it signed is unproven: nothing shows that it was made in time.",
		Fix:         "sign as the successor; `anpctl resolve DID` checks who that is",
	})
	ruleProofDevice = define(Rule{
		ID: "proof.device", Severity: Error, Spec: "P1 1.2 A.6", Code: 1016,
		Summary:     "A proof that names a device is made with that device's signing key.",
		Explanation: "The device must be in the signer's deviceManifest, and the proof's key must be its signing_key_id.",
		Fix:         "sign with the device's own key, or publish the device in the DID document",
	})
	ruleProofUnresolved = define(Rule{
		ID: RuleUnresolved, Severity: Error, Spec: "P1 A.7, B.7", Code: 2005,
		Summary:     "The signer's DID document can be fetched.",
		Explanation: "Without the document there is no key, so the proof is neither good nor bad: its verdict is unproven.",
		Fix:         "give the document with --did-doc FILE, or its host's address with --map-host",
	})
	ruleProofTime = define(Rule{
		ID: RuleProofTime, Severity: Error, Spec: "P1 A.6", Code: 2005,
		Summary:     "A request's proof is inside its time window.",
		Explanation: "The window runs from created to expires, with 60 seconds for clock skew at each end. Without expires it lasts 300 seconds.",
	})
	ruleProofDeliveredLate = define(Rule{
		ID: "proof.delivered-late", Severity: Note, Spec: "P6 §13.6",
		Summary:     "A push may arrive after its proof has expired.",
		Explanation: "The window was checked when the message was submitted. A mailbox may hold it for much longer.",
	})
	ruleProofReplay = define(Rule{
		ID: RuleProofReplay, Severity: Error, Spec: "P1 A.6", Code: 2007,
		Summary:     "A key never uses one nonce on two different requests.",
		Explanation: "The same request twice is a retry, and a push may repeat a nonce. Only an authentic request uses a nonce up.",
		Fix:         "take each nonce from the system's random source",
	})
	ruleProofReplayable = define(Rule{
		ID: "proof.replayable", Severity: Warning, Spec: "P1 §13.2",
		Summary:     "A proof has a nonce and a short life.",
		Explanation: "Whoever sees a request can send it again for as long as its proof lasts.",
		Fix:         "sign with a random nonce, and with expires 300 seconds after created",
	})
	ruleProofUnconfirmed = define(Rule{
		ID: "proof.unconfirmed", Severity: Warning, Spec: "P1 A.9",
		Summary:     "A push carries exactly what its sender signed.",
		Explanation: "A service may drop or change created_at and extensions, but then lost metadata and altered content look alike. The verdict is unconfirmed.",
		Fix:         "have the service copy meta and body unchanged",
	})
	ruleProofUnsignedMember = define(Rule{
		ID: "proof.unsigned-member", Severity: Warning, Spec: "P1 A.3",
		Summary:     "Nothing stands beside the signed parts of a message.",
		Explanation: "An origin proof covers method, meta and body. Anybody on the way can add a member elsewhere, so the verdict is unproven. The exception is params.client on a request, a hint that deployed servers add when they forward one.",
		Fix:         "do not rely on it, or move it into meta or body",
	})
	ruleProofShadowMember = define(Rule{
		ID: "proof.shadow-member", Severity: Error, Spec: "P1 A.3", Code: 2005,
		Summary:     "No member differs from a standard one only in letter case.",
		Explanation: "Go's encoding/json matches names without regard to case, so it would read Body in place of the signed body, or Sender_DID in place of the sender whose proof was checked. That the member is signed does not help.",
		Fix:         "refuse this message",
	})
	ruleProofObjectsOnly = define(Rule{
		ID: "proof.objects-only", Severity: Note, Spec: "P1 B.3",
		Summary:     "An object proof covers its object and nothing around it.",
		Explanation: "Anybody can copy a signed object into another message, so that message is unproven. Only a standard result that agrees with the object is verified.",
	})
	ruleProofUncovered = define(Rule{
		ID: "proof.uncovered", Severity: Note, Spec: "P1 A.8, B.3",
		Summary:     "Only what a proof covers is verified.",
		Explanation: "A private call or an object needs no proof, but without one nothing shows who wrote it. Its verdict is unproven: `verify` exits 1, and `inspect` sees no fault.",
	})
	ruleProofWantedSigner = define(Rule{
		ID: "proof.wanted-signer", Severity: Error, Spec: "P1 A.7", Code: 1006,
		Summary:     "With --signer, that DID signed.",
		Explanation: "Anybody can make a DID and a good proof. Naming the expected signer turns a check of integrity into one of origin.",
	})
	ruleProofAgainst = define(Rule{
		ID: "proof.against", Severity: Note, Spec: "P1 A.3, A.5",
		Summary:     "With --against, the peer's bytes are compared with ours.",
		Explanation: "The file may hold canonical JSON or a signature base. The first byte that differs is where the peer's code goes wrong.",
	})
)
