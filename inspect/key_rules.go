package inspect

var ruleJWKLength = define(Rule{
	ID: "json.jwk-length", Severity: Warning, Spec: "RFC 7518 §6.2.1.2",
	Summary: "The coordinates of the signer's JSON Web Key have 32 bytes each.",
	Explanation: "Code that writes an integer in as few bytes as it needs drops a leading zero from one key in 128. " +
		"The key is the same, so the proof is checked.",
	Fix: "pad x and y to 32 bytes with leading zeros, and publish the document again",
})
