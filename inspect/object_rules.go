package inspect

// Object proofs. A finding carries the code of its object's profile: 3010, 4001 or 5002.
var (
	ruleObjectShape = define(Rule{
		ID: "object.shape", Severity: Error, Spec: "P1 B.2",
		Summary:     "An object's proof is an eddsa-jcs-2022 DataIntegrityProof for assertionMethod.",
		Explanation: "Its type, cryptosuite and proofPurpose are fixed, verificationMethod is the full DID URL of an Ed25519 key, and created is an RFC 3339 time.",
		Fix:         "sign the object again, for example with `anpctl sign --object`",
	})
	ruleObjectValue = define(Rule{
		ID: "object.proof-value", Severity: Error, Spec: "P1 B.2",
		Summary:     `proofValue is "z" and base58.`,
		Explanation: "The official SDKs write base64url in a DID document's own proof, but an object proof is always base58 multibase.",
		Fix:         `write "z" and the base58-btc of the 64-byte signature`,
	})
	ruleObjectMissing = define(Rule{
		ID: "object.missing", Severity: Error, Spec: "P1 B.1",
		Summary:     "A prekey_bundle or did_wba_binding has a proof.",
		Explanation: "The proof is all that ties the keys inside to a DID.",
		Fix:         "sign it with `anpctl sign --object`",
	})
	ruleObjectUnsigned = define(Rule{
		ID: "object.unsigned", Severity: Warning, Spec: "P4 §7.9",
		Summary:     "A group_receipt has a proof.",
		Explanation: "It may go without one inside a single domain. Another domain can rely only on a signed receipt.",
		Fix:         "have the host sign it as the group",
	})
	ruleObjectIssuer = define(Rule{
		ID: "object.issuer", Severity: Error, Spec: "P1 B.5",
		Summary:     "An object is signed by its issuer.",
		Explanation: "That is group_did for a receipt, not the host's service DID; owner_did for a prekey bundle; and agent_did for a binding.",
	})
	ruleObjectNoIssuer = define(Rule{
		ID: "object.no-issuer", Severity: Note, Spec: "P1 B.5",
		Summary:     "An object of no known kind has no issuer rule.",
		Explanation: "Its proof shows who signed it, but not that this was the right party.",
		Fix:         "check the signer, for example with --signer DID",
	})
	ruleObjectSignature = define(Rule{
		ID: "object.signature", Severity: Error, Spec: "P1 B.4",
		Summary:     "The named key signed the hash of the proof's options, then that of the object.",
		Explanation: "Both are SHA-256 over RFC 8785 bytes: of the proof without proofValue, and of the whole object without proof.",
		Fix:         "compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`",
	})
	ruleObjectFields = define(Rule{
		ID: "object.fields", Severity: Error, Spec: "P1 B.6",
		Summary:     "A signed object has the fields that its profile requires.",
		Explanation: "A good signature over an incomplete object proves nothing about what is left out.",
		Fix:         "fix the object, and sign it again",
	})
	ruleObjectKeys = define(Rule{
		ID: "object.keys", Severity: Error, Spec: "P1 B.6",
		Summary:     "The keys that a signed object names are in its issuer's document.",
		Explanation: "A bundle's static key must be under keyAgreement, and a binding's under assertionMethod. If the object names a device, they must be that device's.",
		Fix:         "name the right key, and sign again",
	})
	ruleObjectTime = define(Rule{
		ID: "object.time", Severity: Error, Spec: "P1 B.7",
		Summary:     "A signed prekey or a binding is inside its own period of validity.",
		Explanation: "60 seconds are allowed for clock skew. The age of the proof itself is not judged.",
	})
	ruleObjectContext = define(Rule{
		ID: "object.context", Severity: Error, Spec: "P4 §7.9", Code: 3010,
		Summary:     "A receipt agrees with the result or push that carries it.",
		Explanation: "A genuine receipt for another operation vouches for nothing here. The group, counters, ids, actor and time are compared.",
		Fix:         "refuse the message",
	})
	ruleObjectPayloadDigest = define(Rule{
		ID: "object.payload-digest", Severity: Warning, Spec: "P4 §7.9",
		Summary:     "A receipt's payload_digest is the request's contentDigest.",
		Explanation: "P4 does not define the field, but its examples and deployed servers use that value, and some refuse any other.",
	})
	ruleObjectTooMany = define(Rule{
		ID: "object.limit", Severity: Error, Spec: "anpctl", Code: 1003,
		Summary:     "A message holds at most 256 object proofs.",
		Explanation: "Each proof may cost a DID look-up, so those beyond the limit stay unproven.",
		Fix:         "take the objects out, for example with jq, and verify them as a stream",
	})
)

// A DID document that is verified by itself.
var (
	ruleDocumentProof = define(Rule{
		ID: "document.proof", Severity: Error, Spec: "did:wba §2.5.5",
		Summary:     "A DID document's own proof verifies.",
		Explanation: "An e1_ document must have one. Both the official SDKs' form and the W3C form are read.",
		Fix:         "sign the document again after any edit",
	})
	ruleDocumentBinding = define(Rule{
		ID: "document.binding", Severity: Error, Spec: "did:wba §2.2.2",
		Summary:     "The fingerprint in an e1_ or k1_ DID is that of the document's key.",
		Explanation: "It is the RFC 7638 thumbprint of the key that signs the document, so a new key means a new DID.",
	})
	ruleDocumentUnbound = define(Rule{
		ID: "document.unbound", Severity: Note, Spec: "did:wba §2.2",
		Summary:     "A document's proof shows who made it only if the DID holds that key's fingerprint.",
		Explanation: "Otherwise it shows only that the document agrees with its own key. That is not enough for --signer, or for a DID that is bound to another key.",
		Fix:         "fetch it with `anpctl resolve DID`",
	})
	ruleDocumentDeactivated = define(Rule{
		ID: "document.deactivated", Severity: Warning, Spec: "did:wba §2.5.4",
		Summary:     "A DID document is active.",
		Explanation: "A deactivated document stays online so that old signatures can be checked, and may name a successor.",
		Fix:         "`anpctl resolve DID` checks the successor",
	})
)
