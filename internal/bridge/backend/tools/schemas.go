package tools

import "github.com/anpctl/anpctl/internal/wire"

// The JSON Schemas of the tools' records. They name the members that a caller acts on, and allow others.
const (
	findingsSchema = `{"type":"array","items":{"type":"object","required":["rule","severity","message"],"properties":{
		"rule":{"type":"string","description":"The rule's id, which explain knows."},
		"severity":{"type":"string"},
		"pointer":{"type":"string","description":"The JSON Pointer of the value at fault."},
		"message":{"type":"string"},
		"fix":{"type":"string"},
		"causes":{"type":"array","items":{"type":"string"},"description":"The signer's mistakes."},
		"line":{"type":"integer"},
		"column":{"type":"integer"}}}}`

	reportSchema = `{"type":"object","required":["line","ok","findings"],"properties":{
		"line":{"type":"integer","description":"Where the message starts in the text."},
		"ok":{"type":"boolean"},
		"verdict":{"type":"string","description":"verified, invalid, unconfirmed, unproven or none."},
		"signer":{"type":"string","description":"The DID that the proof names. It is proven only if verified."},
		"note":{"type":"string","description":"What the input lacks, and so could not be checked."},
		"recorded_time":{"type":"string","description":"The time at which the proofs were judged, if the input chose it."},
		"findings":` + findingsSchema + `,
		"proofs":{"type":"array","items":{"type":"object"},"description":"The steps of each check, with explain."}}}`

	canonicalSchema = `{"type":"object","required":["ok"],"properties":{
		"ok":{"type":"boolean"},
		"text":{"type":"string","description":"The bytes that were asked for."},
		"findings":` + findingsSchema + `}}`

	explanationSchema = `{"type":"object","properties":{
		"meaning":{"type":"string","description":"What an error means."},
		"explanation":{"description":"More about the topic, or about an HTTP error."},
		"retryable":{"type":"boolean"},
		"summary":{"type":"string","description":"What a rule, cause or method is."},
		"fix":{"type":"string"},
		"body_schema":{"type":"object","description":"The JSON Schema of a method's body."}}}`
)

// answerSchema describes a CapsFrame of such records.
func answerSchema(record string) []byte {
	return wire.Compact([]byte(`{"type":"object","required":["count","data"],"properties":{
		"count":{"type":"integer"},"data":{"type":"array","items":` + record + `}}}`))
}
