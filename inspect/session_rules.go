package inspect

// RuleUnanswered is the one rule whose findings come after their message: see [Session.OnUnanswered].
const RuleUnanswered = "session.unanswered"

var (
	ruleUnknownID = define(Rule{
		ID: "session.unknown-id", Severity: Error, Spec: "P1 §5.6",
		Summary:     "An answer carries the id of a request that is waiting for it.",
		Explanation: "A caller finds its answer by the id alone, so it drops one whose id it did not send, sent with another type, or has had an answer to. Where no request at all has been seen, this is not checked.",
		Fix:         "answer each request once, and copy its id unchanged",
	})
	ruleReusedID = define(Rule{
		ID: "session.reused-id", Severity: Warning, Spec: "P1 §5.6",
		Summary:     "Different requests on one connection have different ids.",
		Explanation: "Answers may come in any order, and a late one would be taken for the other request's. A retry of the same call may keep its id.",
		Fix:         "give each request an id of its own",
	})
	ruleUnanswered = define(Rule{
		ID: RuleUnanswered, Severity: Warning, Spec: "P1 §5.6",
		Summary:     "Every request is answered.",
		Explanation: "A server must answer every request, if only with an error. This is a warning because the caller may have left first. A log that holds only requests is not checked.",
		Fix:         "look for a crash or a dropped connection at the server; a retry keeps its operation_id",
	})
	ruleAnsweredNotification = define(Rule{
		ID: "session.answered-notification", Severity: Error, Spec: "P1 §5.3, JSON-RPC 2.0 §4.1",
		Summary:     "A notification is not answered.",
		Explanation: "Nobody waits for the answer to a notification or a push. Only a call that is refused as malformed may get an error with a null id.",
		Fix:         "send nothing back",
	})
	ruleOperationReused = define(Rule{
		ID: "session.operation-reused", Severity: Error, Spec: "P1 §9.1", Code: 1008,
		Summary:     "An operation_id is used again only to retry the same operation.",
		Explanation: "A server remembers each operation by sender, target, method and operation_id. The same four with another body, message_id or content_type are a conflict, unless the first request was refused.",
		Fix:         "make a new operation_id for new content, and sign again",
	})
	ruleNotOffered = define(Rule{
		ID: "session.not-offered", Severity: Error, Spec: "P1 §8.3", Code: 1001,
		Summary:     "A request uses a profile and a security profile that the endpoint offers.",
		Explanation: "The endpoint's latest answer to anp.get_capabilities is the authority, over any hint in a DID document.",
		Fix:         "use one that the capabilities list",
	})
	ruleContentNotOffered = define(Rule{
		ID: "session.content-type", Severity: Warning, Spec: "P1 §8.2.2",
		Summary:     "A message has a content type that the endpoint lists.",
		Explanation: "An endpoint that lists supported_content_types is likely to refuse any other with error 1009.",
		Fix:         "use one that the capabilities list",
	})
	ruleOverLimit = define(Rule{
		ID: "session.over-limit", Severity: Error, Spec: "P1 §8.1",
		Summary:     "A request fits the limits that the endpoint stated.",
		Explanation: "The whole request is held to max_request_bytes, and the body of a message to max_message_bytes. Both are measured without white space.",
		Fix:         "send large content as an attachment",
	})
	ruleBinary = define(Rule{
		ID: "session.binary", Severity: Warning, Spec: "P1 §7.2",
		Summary:     "A WebSocket frame is a text frame.",
		Explanation: "An ANP message is JSON text, and bytes travel inside it as base64url. Many peers drop a binary frame unread, even one that holds JSON.",
		Fix:         "send JSON in a text frame",
	})
	ruleDowngrade = define(Rule{
		ID: "session.downgrade", Severity: Warning, Spec: "P1 §13.1",
		Summary:     "A conversation that was end-to-end encrypted stays so.",
		Explanation: "Neither side may fall back to transport-protected by itself, not even after error 1002: servers can read such a message. This is a warning because the two may have agreed on it elsewhere.",
		Fix:         "keep the security profile, or ask the user before lowering it",
	})
)
