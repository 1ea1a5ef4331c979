package inspect

// The rules for responses.
var (
	ruleResponseOne = define(Rule{
		ID: "response.one-of", Severity: Error, Spec: "P1 §5.6",
		Summary:     "A response has a result or an error, never both.",
		Explanation: "A null counts as being there. Serialisers that write every field of a struct cause this.",
		Fix:         "leave the other one out",
	})
	ruleResponseID = define(Rule{
		ID: "response.id", Severity: Error, Spec: "P1 §5.6",
		Summary:     "A response has the id of its request, which is a string.",
		Explanation: "Only an error about the id itself, or about a request that could not be read, may have another.",
	})
	ruleResponseNullID = define(Rule{
		ID: "response.null-id", Severity: Warning, Spec: "P1 §5.6",
		Summary:     "An error has a null id only if the request's could not be read.",
		Explanation: "On a shared socket the caller cannot tell which request failed.",
		Fix:         "repeat the request's id",
	})
	ruleResultEcho = define(Rule{
		ID: "result.echo", Severity: Error, Spec: specOfProfile,
		Summary:     "A result repeats its request's ids, sender and target.",
		Explanation: "A result that names another message, group or agent confirms something that was not asked. This is checked when the request is known, as in a stream that holds both.",
	})
	ruleResultOther = define(Rule{
		ID: "result.other-method", Severity: Warning, Spec: "P1 §5.6",
		Summary:     "A result is that of the method whose request has its id.",
		Explanation: "Either the server mixed up its answers, or the input joins two conversations that use the same ids. The result is judged as if it stood alone.",
	})
	ruleResultUnusual = define(Rule{
		ID: "result.unusual", Severity: Warning, Spec: "P3–P7",
		Summary:     "A result's member has the type that its name has in standard results.",
		Explanation: "The request is not at hand, so this may be the result of a private method, which may do as it likes.",
		Fix:         "lint the request and its response in one stream, to be sure",
	})
	ruleResultCounter = define(Rule{
		ID: "result.counter", Severity: Warning, Spec: "P1 §7.3",
		Summary:     "A result's own counters are decimal strings too.",
		Explanation: "A result may have members that no profile defines. This one's name suggests a counter or a sequence number.",
		Fix:         "write digits in a string, such as \"42\"",
	})
	ruleCapabilitiesCore = define(Rule{
		ID: "result.core-profile", Severity: Warning, Spec: "P1 §8.2.2",
		Summary:     "The capabilities list anp.core.binding.v1.",
		Explanation: "Every endpoint has that profile, and a caller may check for it.",
		Fix:         "add it to supported_profiles",
	})
	ruleErrorObject = define(Rule{
		ID: "error.object", Severity: Error, Spec: "P1 §10.1",
		Summary:     "An error is an object with an integer code and a string message.",
		Explanation: "That is JSON-RPC's own form. data.retryable, if it is there, is a boolean.",
	})
	ruleErrorCode = define(Rule{
		ID: "error.code", Severity: Warning, Spec: "P1 §10.1",
		Summary:     "An error has one of JSON-RPC's five codes, or one of ANP's from 1000 on.",
		Explanation: "A caller cannot act on a private code without knowing the server.",
		Fix:         "use the standard code, with its anp_code; `anpctl explain` lists them",
	})
	ruleErrorName = define(Rule{
		ID: "error.anp-code", Severity: Error, Spec: "P1 §10.2, §10.4",
		Summary:     "An error with a code from 1000 on has data.anp_code.",
		Explanation: "Programs go by the name. message is for people.",
	})
	ruleErrorPair = define(Rule{
		ID: "error.pair", Severity: Error, Spec: "P1 §10.3",
		Summary:     "A code and its anp_code belong together.",
		Explanation: "P1, P5 and P7 fix their numbers. Callers that read one would disagree with callers that read the other.",
	})
	ruleErrorNumber = define(Rule{
		ID: "error.number", Severity: Warning, Spec: "P3 §11, P4 §12, P6 §17",
		Summary:     "An anp_code has the number that its profile recommends.",
		Explanation: "The tables of P3, P4 and P6 are recommendations, but callers rely on them.",
	})
	ruleErrorRetryable = define(Rule{
		ID: "error.retryable", Severity: Warning, Spec: "P1 §10.4",
		Summary:     "An ANP error says whether to retry.",
		Explanation: "No profile says which codes are retryable, so data.retryable is the caller's only guide.",
		Fix:         "add data.retryable, true or false",
	})
	ruleErrorMessage = define(Rule{
		ID: "error.message", Severity: Warning, Spec: "P1 §10.4",
		Summary:     "An error's message is short and readable.",
		Explanation: "anpctl takes that to mean from 1 to 300 characters.",
		Fix:         "say it in one sentence, and put the rest in data.details",
	})
	ruleErrorDetails = define(Rule{
		ID: "error.details", Severity: Warning, Spec: "P1 §10.2",
		Summary:     "data.details is an object, and for 1019 it names both DIDs.",
		Explanation: "With requested_did and current_did a caller can look for a superseded DID's successor.",
	})
	ruleErrorLeak = define(Rule{
		ID: "error.leak", Severity: Warning, Spec: "P1 §10.4",
		Summary:     "An error shows nothing of the server's insides.",
		Explanation: "P1 forbids leaking internal state. anpctl can only recognise the traces of common runtimes, so this is a warning.",
		Fix:         "log it on the server, and answer with a code",
	})
)
