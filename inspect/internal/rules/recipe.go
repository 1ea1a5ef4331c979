package rules

// Recipe says how package example makes an example that takes more than an [Edit]: it makes the Scene
// twice, and the second time replaces the regular expression Old with New in the text of one Step.
// Without Old, the mistake is one that the maker knows by the id of the rule or cause.
type Recipe struct {
	Scene    Scene
	Signer   Signer
	Payload  string // JSON, in place of a request's usual text
	Step     Step
	Old, New string
}

// Scene is a kind of input. Its value describes it to a reader.
type Scene string

// The scenes.
const (
	Response         Scene = "a response"
	Nested           Scene = "a response of nested objects"
	ToSign           Scene = "a request that is to be signed"
	Request          Scene = "a signed direct.send"
	Padded           Scene = "a signed direct.send with further members"
	TwoRequests      Scene = "two signed requests"
	Push             Scene = "a direct.incoming"
	Object           Scene = "a signed object"
	Binding          Scene = "a signed did_wba_binding"
	Bindings         Scene = "a list of signed bindings"
	Document         Scene = "a DID document"
	HTTP             Scene = "a POST to https://example.com:8443/rpc?room=7"
	TwoHTTP          Scene = "two signed POSTs"
	TwoSignatures    Scene = "a POST with two signatures"
	Relayed          Scene = "a POST that the relay forwards to example.com"
	DIDWba           Scene = "a POST to example.com:8443 with a DIDWba header"
	Traffic          Scene = "a capture of one connection"
	EncryptedTraffic Scene = "a conversation that begins encrypted"
)

// Signer is the kind of DID that signs. The default is an Ed25519 did:key.
type Signer uint8

// The other signers.
const (
	ECDSA Signer = iota + 1 // a secp256k1 did:key
	Bound                   // an e1_ did:wba, whose key-2 is not under authentication
	JWK                     // a k1_ did:wba with a secp256k1 JSON Web Key
)

// Step is a text that comes up while a scene is made. Its value describes it to a reader.
type Step string

// The steps.
const (
	Name           Step = "who signs"
	DID            Step = "the signer's DID"
	KeyID          Step = "the key that the proof names"
	Key            Step = "the key that signs"
	OwnDocument    Step = "the signer's document"
	Count          Step = "how many there are"
	SecondID       Step = "the second message's operation_id"
	SecondProfile  Step = "the second message's profile"
	Unsigned       Step = "the content before signing"
	Hashed         Step = "the bytes hashed"
	DigestField    Step = "the digest"
	Input          Step = "the signature input"
	Signed         Step = "the bytes signed"
	SignatureField Step = "the signature"
	Sent           Step = "the text as sent"
	Frames         Step = "the frames (> is to the server)"
	Command        Step = "the command"
	Caller         Step = "what the caller does"
)

// Mistake returns the recipe for a mistake that the maker knows by name.
func (s Scene) Mistake() Recipe { return Recipe{Scene: s} }

// Change returns the recipe that replaces old, a regular expression, in one step.
func (s Scene) Change(step Step, old, replacement string) Recipe {
	return Recipe{Scene: s, Step: step, Old: old, New: replacement}
}

// By sets the signer.
func (r Recipe) By(signer Signer) Recipe {
	r.Signer = signer
	return r
}

// With sets the payload.
func (r Recipe) With(payload string) Recipe {
	r.Payload = payload
	return r
}

// Made gives a rule its example as a recipe.
func (r *Rule) Made(recipe Recipe) *Rule {
	r.Recipe = &recipe
	return r
}
