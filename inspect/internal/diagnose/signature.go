package diagnose

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// Key is a key that may have made a signature.
type Key struct {
	ID string
	sign.Verifier
}

// Signed is a signature and the keys of its signer's document.
type Signed struct {
	Signer    string
	Signature []byte
	// KeyID is the key that the proof names. If it is not among Keys, any of them counts as that key.
	KeyID string
	Keys  []Key
	// Document returns the document of a DID if it needs no fetch, and else nil. It may be nil itself.
	Document func(did string) *keys.Document
}

const maxKeys = 8

// keysFor returns the keys that a guess calls for.
func (s *Signed) keysFor(m mistakes) []Key {
	named := slices.IndexFunc(s.Keys, func(k Key) bool { return k.ID == s.KeyID })
	switch {
	case named < 0 && m.has(otherKey):
		return nil
	case named < 0:
		return s.Keys[:min(len(s.Keys), maxKeys)]
	case m.has(otherKey):
		return slices.DeleteFunc(slices.Clone(s.Keys[:min(len(s.Keys), maxKeys)]),
			func(k Key) bool { return k.ID == s.KeyID })
	}
	return s.Keys[named : named+1]
}

// find returns the key under which a guess's message verifies.
func (s *Signed) find(m mistakes, message []byte, b *budget) (recipe, bool) {
	for _, key := range s.keysFor(m) {
		if b.spend(signatureCost+2*len(message)) && key.Verify(message, s.Signature) {
			return recipe{mistakes: m, keyID: key.ID}, true
		}
	}
	return recipe{}, false
}

// verifies reports whether a recipe's key signed message.
func (s *Signed) verifies(r recipe, message []byte) bool {
	return slices.ContainsFunc(s.keysFor(r.mistakes),
		func(k Key) bool { return k.ID == r.keyID && k.Verify(message, s.Signature) })
}

// Origin is what an origin proof's signature should have been made from.
type Origin struct {
	Signed
	Method, TargetKind, TargetDID string
	ContentDigest                 string // as carried
	SignatureInput                string // as carried
	Input                         sign.Input
	// Digested is the JSON that the signer hashed, as far as that is known.
	Digested []byte
	// URL is where the request was sent, if that is known.
	URL string

	endpoint string // the URL of the guess in hand
}

const notABase = signedRequestJSON | signedInput | signedInputUnlabelled

var signatureGuesses = sync.OnceValue(func() []mistakes {
	const most = 3
	guesses := combine(most,
		targetUnescaped|targetDIDOnly|targetLowercase|targetLowercaseAll, targetPortOnce, httpMethod|uppercaseMethod,
		crlf, baseNewline,
		labelKept|noParams, unquotedNames, noSpace, notABase, prehash|prehashHex, otherKey)
	return slices.DeleteFunc(guesses, func(m mistakes) bool {
		return m.has(notABase) && m&^(notABase|prehash|prehashHex|otherKey) != 0 || m.has(rare) && m.count() == most
	})
})

// endpointGuesses are the mistakes that can go with an endpoint's URL, with at most two others.
var endpointGuesses = sync.OnceValue(func() (guesses []mistakes) {
	const otherTarget = targetUnescaped | targetDIDOnly | targetLowercase | targetLowercaseAll | targetPortOnce
	for _, m := range signatureGuesses() {
		if !m.has(otherTarget|notABase) && (m.count() < 2 || m.count() == 2 && !m.has(rare)) {
			guesses = append(guesses, m|targetHTTPS)
		}
	}
	return guesses
})

// Signature finds out what an origin proof's signer signed, given that it is not the signature base.
func (m Search) Signature(o *Origin) Result {
	return m.run(subject{"signature", o.Signer}, o.try, o.all)
}

func (o *Origin) try(r recipe) (Result, bool) {
	o.endpoint = r.endpoint
	message := o.message(r.mistakes)
	if !o.verifies(r, message) {
		return Result{}, false
	}
	found := r.mistakes&otherKey | (r.mistakes &^ otherKey).simplify(func(m mistakes) bool {
		return bytes.Equal(o.message(m), message)
	})
	result := Result{Found: true, Causes: found.causes(), Bytes: message, KeyID: r.keyID}
	if found.has(targetHTTPS) {
		result.Detail = r.endpoint
	}
	return result, true
}

func (o *Origin) all(b *budget) (recipe, bool) {
	type attempt struct {
		otherKey bool
		message  [sha256.Size]byte
	}
	tried := map[attempt]bool{}
	each := func(guesses []mistakes, endpoints ...string) (recipe, bool) {
		for _, m := range guesses {
			for _, o.endpoint = range endpoints {
				message := o.message(m)
				if next := (attempt{m.has(otherKey), sha256.Sum256(message)}); !tried[next] {
					tried[next] = true
					if r, ok := o.find(m, message, b); ok || b.exhausted() {
						r.endpoint = o.endpoint
						return r, ok
					}
				}
			}
		}
		return recipe{}, false
	}
	if r, ok := each(signatureGuesses(), ""); ok || b.exhausted() {
		return r, ok
	}
	likely, others := o.endpointURLs()
	if r, ok := each(endpointGuesses(), likely...); ok || b.exhausted() {
		return r, ok
	}
	// A guessed URL goes with one other mistake at most, since each attempt costs a signature check.
	return each(common(endpointGuesses(), 2), others...)
}

// message returns what a signer with these mistakes hands to its key.
func (o *Origin) message(m mistakes) []byte {
	switch {
	case m.has(signedRequestJSON):
		return prehashed(m, o.Digested)
	case m.has(signedInput):
		return prehashed(m, []byte(o.SignatureInput))
	case m.has(signedInputUnlabelled):
		return prehashed(m, []byte(o.Input.Params))
	}
	return prehashed(m, o.base(m))
}

func prehashed(m mistakes, message []byte) []byte {
	if !m.has(prehash | prehashHex) {
		return message
	}
	sum := sha256.Sum256(message)
	if m.has(prehashHex) {
		return hex.AppendEncode(nil, sum[:])
	}
	return sum[:]
}

func (o *Origin) base(m mistakes) []byte {
	method := o.Method
	if m.has(httpMethod) {
		method = "POST"
	} else if m.has(uppercaseMethod) {
		method = strings.ToUpper(method)
	}
	components, _ := o.Input.Select(sign.OriginComponents(method, o.targetURI(m), o.ContentDigest))
	lines := make([]baseLine, len(components), len(components)+1)
	for i, c := range components {
		lines[i] = baseLine{name: c.Name, value: c.Value}
	}
	return writeBase(m, lines, o.SignatureInput, o.Input.Params)
}

// baseLine is a line of a signature base. The suffix has the parameters of its name.
type baseLine struct{ name, suffix, value string }

func writeBase(m mistakes, lines []baseLine, labelled, params string) []byte {
	switch {
	case m.has(labelKept):
		lines = append(lines, baseLine{name: "@signature-params", value: labelled})
	case !m.has(noParams):
		lines = append(lines, baseLine{name: "@signature-params", value: params})
	}

	quote, colon, lineEnd := `"`, ": ", "\n"
	if m.has(unquotedNames) {
		quote = ""
	}
	if m.has(noSpace) {
		colon = ":"
	}
	if m.has(crlf) {
		lineEnd = "\r\n"
	}
	base := make([]byte, 0, 640)
	for _, line := range lines {
		for _, part := range [...]string{quote, line.name, quote, line.suffix, colon, line.value, lineEnd} {
			base = append(base, part...)
		}
	}
	if m.has(baseNewline) {
		return base
	}
	return bytes.TrimSuffix(base, []byte(lineEnd))
}

func (o *Origin) targetURI(m mistakes) string {
	switch {
	case m.has(targetHTTPS):
		return o.endpoint
	case m.has(targetDIDOnly):
		return o.TargetDID
	case m.has(targetUnescaped):
		return "anp://" + o.TargetKind + "/" + o.TargetDID
	}
	uri := sign.TargetURI(o.TargetKind, o.TargetDID)
	if m.has(targetLowercase | targetLowercaseAll) {
		uri = lowerEscapes(uri, "%")
	}
	if m.has(targetLowercaseAll) {
		uri = lowerEscapes(uri, "%25")
	}
	if m.has(targetPortOnce) {
		uri = strings.ReplaceAll(uri, "%25", "%")
	}
	return uri
}

// lowerEscapes lowers the two hex digits after each marker.
func lowerEscapes(uri, marker string) string {
	parts := strings.Split(uri, marker)
	for i := 1; i < len(parts); i++ {
		digits := min(2, len(parts[i]))
		parts[i] = strings.ToLower(parts[i][:digits]) + parts[i][digits:]
	}
	return strings.Join(parts, marker)
}
