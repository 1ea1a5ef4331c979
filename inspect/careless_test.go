package inspect_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"

	"github.com/anpctl/anpctl/keys"
)

// careless is a signer that makes the mistakes it is told to. It shares no code with the product, so
// that a diagnosis is checked against a second reading of what each cause means.
type careless []string

func (c careless) does(mistake string) bool { return slices.Contains(c, mistake) }

// endpoint returns the URL that target-https signs: one that is listed among the mistakes, or bob's default.
func (c careless) endpoint() string {
	if i := slices.IndexFunc(c, func(s string) bool { return strings.Contains(s, "://") }); i >= 0 {
		return c[i]
	}
	return "https://b.example:8443/anp"
}

type orderedMember struct {
	name  string
	value any
}

// decodeOrdered keeps the order of members and the spelling of numbers.
func decodeOrdered(text string) any {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var read func() any
	read = func() any {
		token, _ := decoder.Token()
		delimiter, isContainer := token.(json.Delim)
		if !isContainer {
			return token
		}
		members, elements := []orderedMember{}, []any{}
		for decoder.More() {
			if first := read(); delimiter == '{' {
				members = append(members, orderedMember{first.(string), read()})
			} else {
				elements = append(elements, first)
			}
		}
		_, _ = decoder.Token()
		if delimiter == '{' {
			return members
		}
		return elements
	}
	return read()
}

func (c careless) encode(value any) string {
	comma, colon := ",", ":"
	if c.does("json-spaces") {
		comma, colon = ", ", ": "
	}
	var parts []string
	switch v := value.(type) {
	case []orderedMember:
		v = slices.Clone(v)
		for i := range v {
			v[i].name = c.pick("unicode-normalized", norm.NFC.String(v[i].name), v[i].name)
		}
		slices.SortStableFunc(v, c.compareNames)
		for _, member := range v {
			parts = append(parts, c.encode(member.name)+colon+c.encode(member.value))
		}
		return "{" + strings.Join(parts, comma) + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, c.encode(element))
		}
		return "[" + strings.Join(parts, comma) + "]"
	case string:
		return c.quote(c.pick("unicode-normalized", norm.NFC.String(v), v))
	case json.Number:
		if c.does("json-number-spelling") {
			return v.String()
		}
		number, _ := v.Float64()
		value = number + 0 // encoding/json writes floats as ECMAScript does, but for -0
	}
	text, _ := json.Marshal(value)
	return string(text)
}

func (c careless) compareNames(a, b orderedMember) int {
	switch {
	case c.does("json-unsorted"):
		return 0
	case c.does("json-code-point-order"):
		return cmp.Compare(a.name, b.name)
	}
	return slices.Compare(utf16.Encode([]rune(a.name)), utf16.Encode([]rune(b.name)))
}

func (c careless) quote(text string) string {
	var out strings.Builder
	for _, char := range text {
		switch short := strings.IndexRune("\"\\\n\t", char); {
		case short >= 0:
			out.WriteString([]string{`\"`, `\\`, `\n`, `\t`}[short])
		case char == '/' && c.does("json-slash-escapes"):
			out.WriteString(`\/`)
		case char < ' ', char > 0x7F && c.does("json-ascii-escapes"), strings.ContainsRune("<>&\u2028\u2029", char) && c.does("json-html-escapes"):
			for _, unit := range utf16.AppendRune(nil, char) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(char)
		}
	}
	return `"` + out.String() + `"`
}

func (c careless) serialise(text string) string {
	if c.does("json-trailing-newline") {
		return c.encode(decodeOrdered(text)) + "\n"
	}
	return c.encode(decodeOrdered(text))
}

// draftRequest is a request before it is signed.
type draftRequest struct {
	method, kind, target string
	extraMeta            string // members, each after a comma
	body                 string
	params               string // of the signature, before keyid
}

const (
	bobDID        = "did:wba:b.example%3A8443:user:bob"
	goodSigParams = `;created=1774785600;expires=1774785900;nonce="n-1"`
)

func helloRequest() draftRequest {
	return draftRequest{method: "direct.send", kind: "agent", target: bobDID, body: `{"text":"hello"}`, params: goodSigParams}
}

func (d draftRequest) meta(sender string) string {
	profile, security := "anp."+strings.Split(d.method, ".")[0]+".base.v1", "transport-protected"
	if strings.Contains(d.method, "e2ee") {
		profile, security = "anp.group.e2ee.v2", "group-e2ee"
	}
	return fmt.Sprintf(`{"profile":%q,"security_profile":%q,"sender_did":%q,"target":{"kind":%q,"did":%q},`+
		`"operation_id":"m-1","message_id":"m-1","content_type":"text/plain"%s}`, profile, security, sender, d.kind, d.target, d.extraMeta)
}

func (d draftRequest) envelope(sender, auth string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"r-1","method":%q,"params":{"meta":%s,"body":%s%s}}`, d.method, d.meta(sender), d.body, auth)
}

func (c careless) digested(d draftRequest, sender string) string {
	switch {
	case c.does("scope-body-only"):
		return c.serialise(d.body)
	case c.does("scope-no-method"):
		return c.serialise(`{"meta":` + d.meta(sender) + `,"body":` + d.body + `}`)
	case c.does("scope-envelope"):
		return c.serialise(d.envelope(sender, ""))
	}
	return c.serialise(`{"method":"` + d.method + `","meta":` + d.meta(sender) + `,"body":` + d.body + `}`)
}

func (c careless) base64(raw []byte) string {
	if c.does("base64url") {
		return base64.RawURLEncoding.EncodeToString(raw)
	}
	return base64.StdEncoding.EncodeToString(raw)
}

func (c careless) pick(mistake, wrong, right string) string {
	if c.does(mistake) {
		return wrong
	}
	return right
}

// signed returns the proof's digest and input, and the bytes that go to the key.
func (c careless) signed(d draftRequest, keyID string) (digest, input string, message []byte) {
	sender, _, _ := strings.Cut(keyID, "#")
	digested := c.digested(d, sender)
	sum := sha256.Sum256([]byte(digested))
	digest = "sha-256=:" + c.pick("digest-hex", hex.EncodeToString(sum[:]), c.base64(sum[:])) + ":"
	params := `("@method" ` + c.pick("wrong-components", "", `"@target-uri" `) + `"content-digest")` + d.params + `;keyid="` + keyID + `"`
	input = c.pick("wrong-label", "sig", "sig1") + "=" + params

	target := strings.NewReplacer("%", c.pick("target-port-escaped-once", "%", "%25"), ":", c.pick("target-lowercase-hex", "%3a", "%3A")).Replace(d.target)
	line := func(name, value string) string {
		return c.pick("base-unquoted-names", name, `"`+name+`"`) + ": " + value
	}
	uri := c.pick("target-did-only", d.target, "anp://"+d.kind+"/"+c.pick("target-unescaped", d.target, target))
	lines := []string{
		line("@method", c.pick("base-http-method", "POST", c.pick("base-uppercase-method", strings.ToUpper(d.method), d.method))),
		c.pick("wrong-components", "", line("@target-uri", c.pick("target-https", c.endpoint(), uri))),
		line("content-digest", digest),
		c.pick("base-no-params", "", line("@signature-params", c.pick("base-label-kept", input, params))),
	}
	lineEnd := c.pick("base-crlf", "\r\n", "\n")
	base := strings.Join(slices.DeleteFunc(lines, func(l string) bool { return l == "" }), lineEnd) + c.pick("base-trailing-newline", lineEnd, "")
	message = []byte(c.pick("signed-request-json", digested, c.pick("signed-signature-input", input, base)))
	if sum := sha256.Sum256(message); c.does("signed-prehash") {
		message = sum[:]
	}
	return digest, input, message
}

func (c careless) sign(d draftRequest, keyID string, key *keys.PrivateKey) string {
	digest, input, message := c.signed(d, keyID)
	signature, _ := key.Sign(message)
	switch {
	case c.does("signature-der"):
		signature, _ = asn1.Marshal(struct{ R, S *big.Int }{new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])})
	case c.does("signature-recovery-byte"):
		signature = append(signature, 27)
	case c.does("signature-with-message"):
		signature = append(signature, message...)
	}
	field := c.pick("wrong-label", "sig", "sig1") + "=:" + c.pick("signature-hex", hex.EncodeToString(signature), c.base64(signature)) + ":"
	sender, _, _ := strings.Cut(keyID, "#")
	return d.envelope(sender, fmt.Sprintf(`,"auth":{"scheme":"anp-rfc9421-origin-proof-v1","origin_proof":{"contentDigest":%q,"signatureInput":%q,"signature":%q}}`, digest, input, field))
}

// sameAs reports whether another signer would have made the same proof.
func (c careless) sameAs(other careless, d draftRequest, keyID string) bool {
	digest, input, message := c.signed(d, keyID)
	otherDigest, otherInput, otherMessage := other.signed(d, keyID)
	return digest == otherDigest && input == otherInput && bytes.Equal(message, otherMessage)
}
