package inspect

// The rules of P1 for a call, down to meta.
var (
	ruleJSONRPC = define(Rule{
		ID: "envelope.jsonrpc", Severity: Error, Spec: "P1 §4.1", Code: -32600,
		Summary:     "jsonrpc is the string \"2.0\".",
		Explanation: "Every request, notification and response states the version, as a string and exactly so.",
	})
	ruleMessageKind = define(Rule{
		ID: "envelope.kind", Severity: Error, Spec: "P1 §4.1, §5.6", Code: -32600,
		Summary:     "A message is either a call or a response.",
		Explanation: "A call has a method, and a response has a result or an error. An object with none of them, or with members of both, is not JSON-RPC.",
	})
	ruleNoMessage = define(Rule{
		ID: "envelope.other", Severity: Note, Spec: "anpctl",
		Summary:     "Shape rules apply only to messages and to the objects that ANP defines.",
		Explanation: "A DID document, or a signed object of your own, is not wrong for being no message. `anpctl verify` checks its proof.",
	})
	ruleRequestID = define(Rule{
		ID: "envelope.id", Severity: Error, Spec: "P1 §5.2", Code: 1000,
		Summary:     "A request's id is a non-empty string.",
		Explanation: "JSON-RPC also allows numbers and null, and most of its libraries count from 1. ANP allows neither.",
		Fix:         "write the id as a string",
	})
	ruleNotification = define(Rule{
		ID: "envelope.notification", Severity: Error, Spec: "P1 §5.3", Code: 1000,
		Summary:     "A method that needs an answer has an id.",
		Explanation: "Without an id a call is a notification, which is never answered. The caller would not learn whether the message was accepted or the change made.",
		Fix:         "add an id, such as \"req-1\"",
	})
	rulePushID = define(Rule{
		ID: "envelope.push-id", Severity: Error, Spec: "P1 §2.2, §5.3", Code: -32600,
		Summary:     "A push has no id.",
		Explanation: "The four push methods are notifications. An id would ask the receiver for a response that no profile defines.",
		Fix:         "leave the id out",
	})
	ruleEnvelopeMember = define(Rule{
		ID: "envelope.member", Severity: Warning, Spec: "P1 §6.1",
		Summary:     "The envelope has only JSON-RPC's own members.",
		Explanation: "No proof covers a member beside params, and strict receivers refuse one.",
		Fix:         "move it into meta under a name that begins with x_, or leave it out",
	})
	ruleEnvelopeCase = define(Rule{
		ID: "envelope.letter-case", Severity: Error, Spec: "P1 §6.1", Code: codeBadParams,
		Summary:     "No member differs from a standard one only in letter case.",
		Explanation: "Go's JSON decoder, among others, ignores case. It would read Body in place of the signed body, or Sender_DID in place of sender_did. Every level is checked but the inside of payload and of other application data.",
	})
	ruleMethodName = define(Rule{
		ID: "method.name", Severity: Error, Spec: "P1 §5.5", Code: -32600,
		Summary:     "A method's name begins with a small letter, and dots part its segments.",
		Explanation: "Names are compared exactly, so a capital letter or a slash makes another method.",
		Fix:         "write it as domain.action, such as direct.send",
	})
	ruleMethodReserved = define(Rule{
		ID: "method.reserved", Severity: Error, Spec: "P1 §5.5", Code: -32601,
		Summary:     "No method's name begins with \"rpc.\".",
		Explanation: "JSON-RPC keeps that namespace for itself.",
		Fix:         "use a prefix of your own",
	})
	ruleMethodStyle = define(Rule{
		ID: "method.style", Severity: Warning, Spec: "P1 §5.5",
		Summary:     "A method's name has the form domain.action.",
		Explanation: "A name without a namespace may clash with another extension's.",
		Fix:         "add a prefix of your own, as in acme.ping",
	})
	ruleMethodPrefix = define(Rule{
		ID: "method.prefix", Severity: Warning, Spec: "P1 §11.3",
		Summary:     "A private method has a private prefix.",
		Explanation: "A name in anp, direct, group, attachment or federation that no profile defines is a slip, or may clash with a later standard method.",
		Fix:         "mend the spelling, or use a prefix of your own",
	})
	ruleMethodLabel = define(Rule{
		ID: "method.label", Severity: Error, Spec: "P4 §8.12", Code: -32601,
		Summary:     "group.member_did_update is never called.",
		Explanation: "The host updates a member's DID by itself. The name only labels the event and its receipt.",
	})
	ruleMethodPrivate = define(Rule{
		ID: "method.private", Severity: Note, Spec: "P1 §11.3",
		Summary:     "Only the envelope of a private method or profile is checked.",
		Explanation: "Private methods are lawful, but anpctl knows nothing of their bodies, and other implementations may not understand them.",
	})
	ruleParams = define(Rule{
		ID: "params.object", Severity: Error, Spec: "P1 §5.1", Code: codeBadParams,
		Summary:     "params is an object.",
		Explanation: "JSON-RPC also allows an array of arguments by position. ANP does not.",
		Fix:         "write params as {\"meta\":{…},\"body\":{…}}",
	})
	ruleParamsParts = define(Rule{
		ID: "params.parts", Severity: Error, Spec: "P1 §6.1", Code: codeBadParams,
		Summary:     "params has the objects meta and body.",
		Explanation: "meta says how to read the call, and body holds its arguments. A method without arguments has an empty body.",
	})
	ruleParamsMember = define(Rule{
		ID: "params.member", Severity: Error, Spec: "P1 §6.1", Code: codeBadParams,
		Summary:     "params has nothing but meta, auth and body.",
		Explanation: "Only a profile may add a member here, and none does. No proof would cover it.",
		Fix:         "move it into meta under a name that begins with x_, or leave it out",
	})
	ruleAuthObject = define(Rule{
		ID: "auth.object", Severity: Error, Spec: "P1 §6.1", Code: codeBadParams,
		Summary:     "auth is an object.",
		Explanation: "It holds the scheme and the origin proof. Where there is none, it is left out, not null.",
	})
	ruleAuthUnknown = define(Rule{
		ID: "auth.unknown", Severity: Error, Spec: "P1 §12.1", Code: codeBadParams,
		Summary:     "auth has only scheme and origin_proof.",
		Explanation: "A receiver must refuse a member of auth that it does not know. Tokens belong to the transport.",
		Fix:         "remove it; a bearer token goes in the Authorization header",
	})
	ruleAuthKeyID = define(Rule{
		ID: "auth.keyid", Severity: Error, Spec: "P1 A.7", Code: 2005,
		Summary:     "keyid is a full DID URL.",
		Explanation: "The verifier finds the signer's document from keyid alone, so a fragment or a bare DID is not enough.",
		Fix:         "give the sender's DID, then # and the key's fragment, and sign again",
	})
	ruleAuthForbidden = define(Rule{
		ID: "auth.forbidden", Severity: Error, Spec: "P5 §3.8", Code: 1013,
		Summary:     "Direct E2EE calls and group notices have no auth.",
		Explanation: "The session's encryption authenticates the sender. A signature would also let the recipient prove to others who wrote the message.",
		Fix:         "leave auth out",
	})
	ruleAuthUnneeded = define(Rule{
		ID: "auth.unneeded", Severity: Note, Spec: "P1 §6.1",
		Summary:     "auth is there only where the profile asks for it.",
		Explanation: "This method defines no origin proof. One is harmless, but the server goes by the connection's credentials.",
	})
	ruleAuthContext = define(Rule{
		ID: "auth.origin-context", Severity: Error, Spec: "P6 §13.6", Code: codeBadParams,
		Summary:     "An encrypted group push carries what is needed to rebuild the signed meta.",
		Explanation: "Under anp.group.e2ee.v2 the host adds auth.origin_context, with the original created_at and any further members of meta in extra_meta. These may not override what the frame states.",
		Fix:         "copy the request's created_at, and its x_ members as extra_meta, into auth.origin_context",
	})
)
