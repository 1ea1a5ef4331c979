package secret

import (
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// class is what a name says about its value. All but public ones are masked in place.
type class int

const (
	public     class = iota
	cursor           // never searched for elsewhere, since it is often the ID of something
	ambiguous        // searched for if it looks random, but not in signed bytes
	credential       // searched for unless it is short or a word
	password         // may be a word, a phrase or a number
)

// stems are the words that name a secret, run together. They may also end a longer word, as in csrftoken.
var stems = [...][]string{
	cursor: strings.Fields("pagetoken paginationtoken nexttoken synctoken continuationtoken cursortoken"),
	ambiguous: strings.Fields("token ticket secret cookie credential authorization bearer " +
		"signingkey sessionkey clientkey authcode authorizationcode"),
	credential: strings.Fields("accesstoken refreshtoken idtoken authtoken apitoken bearertoken sessiontoken " +
		"jwt clientsecret apisecret codeverifier clientassertion apikey privatekey privkey privatejwk " +
		"secretkey accesskey masterkey encryptionkey"),
	password: strings.Fields("password passwd pwd passphrase passcode mnemonic seedphrase recoveryphrase"),
}

var (
	// shortStems count only as whole words: not in bypass.
	shortStems = strings.Fields("pass seed otp")
	// everydayStems name no secret if a word other than a form follows, as in ticket_title.
	everydayStems = append(strings.Fields("ticket cookie credential authorization"), shortStems...)
	// forms follow a stem and leave its meaning alone. Words have lost their last digits, so b is b58 or b64.
	forms = strings.Fields("b b64u b64url base base64url multibase hex pem der jwk byte raw str string value list " +
		"new old confirm confirmation")
	// properties follow a stem in the name of something that only describes a secret.
	properties = strings.Fields("type kind id name label description endpoint url uri path file header format method " +
		"alg algorithm scheme scope count length size limit usage used budget ttl lifetime expire expiry expiration " +
		"at in time required supported enabled policy status state error issuer symbol address amount balance price")
	quantifiers = strings.Fields("max min num total has is")
)

// wordsOf splits the end of a name at punctuation and capitals, and drops case and numbering.
func wordsOf(name string) (words []string) {
	const maxLen = 64
	name = name[max(len(name)-maxLen, 0):]
	isUpper := func(i int) bool { return 'A' <= name[i] && name[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(name) && 'a' <= name[i] && name[i] <= 'z' }
	for start, i := 0, 0; i <= len(name); i++ {
		separator := i == len(name) || !isAlphanumeric(name[i])
		if separator || i > start && isUpper(i) && (isLower(i-1) || isUpper(i-1) && isLower(i+1)) {
			if word := strings.TrimRight(strings.ToLower(name[start:i]), digits); word != "" {
				words = append(words, word)
			}
			if start = i; separator {
				start++
			}
		}
	}
	return words
}

// classOf judges the name of a JSON member, an XML element or a form field by its last stem and what follows that.
func classOf(name string) class {
	words, limit := wordsOf(name), password
	if len(words) > 0 && slices.Contains(quantifiers, words[0]) {
		return public
	}
	joined := strings.Join(words, "")
	for _, word := range slices.Backward(words) {
		c := classOfEnding(strings.TrimSuffix(joined, "s"), word)
		if c != public && (limit == password || !isOneOf(everydayStems, word)) {
			return min(c, limit)
		}
		if isOneOf(properties, word) {
			break
		}
		if !isOneOf(forms, word) {
			limit = ambiguous
		}
		joined = joined[:len(joined)-len(word)]
	}
	return public
}

func isOneOf(singulars []string, word string) bool {
	return slices.Contains(singulars, word) || slices.Contains(singulars, strings.TrimSuffix(word, "s"))
}

func classOfEnding(joined, lastWord string) class {
	for _, c := range [...]class{password, credential, cursor, ambiguous} {
		if endsWithAny(joined, stems[c]) {
			return c
		}
	}
	if slices.Contains(shortStems, lastWord) {
		return ambiguous
	}
	return public
}

func endsWithAny(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func isSecretMember(name string) bool { return classOf(name) != public }

// classOfMember also knows the private parts of a key (RFC 7518 §6).
func classOfMember(name string, inJWK bool) class {
	if inJWK && slices.Contains([]string{"d", "p", "q", "dp", "dq", "qi", "k"}, name) {
		return credential
	}
	return classOf(name)
}

// isLabel reports whether a member inside a secret, such as a list of tokens, only describes it.
func isLabel(name string) bool {
	return slices.Contains([]string{"kty", "crv", "alg", "use", "x", "y", "n", "e", "id", "kid", "did"}, name) ||
		endsWithAny(name, []string{"type", "Type", "scope", "name", "Name", "_id", "Id", "_at", "At", "description"})
}

// isSecretName checks the name of a header or query parameter. Vendors invent these, so it errs
// on the side of hiding.
func isSecretName(name string) bool {
	if isSecretMember(name) {
		return true
	}
	name = strings.ToLower(name)
	switch name {
	case "www-authenticate", "proxy-authenticate", "sec-websocket-key", "idempotency-key", "author":
		return false
	}
	return name == "sig" || strings.HasSuffix(name, "key") || slices.ContainsFunc(
		[]string{"token", "ticket", "secret", "passw", "auth", "cookie", "credential", "session", "bearer", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// commonValues turn up under secret names, and everywhere else too.
var commonValues = []string{
	"redacted", "password", "localhost", "127.0.0.1", "undefined", "anonymous", "authorization",
	"access_token", "refresh_token", "id_token", "client_secret", "invalid_token", "verified", "unproven", "unconfirmed",
	"transport-protected", "direct-e2ee", "group-e2ee", "example.com", "sha-256", "ed25519", "utf-8",
}

// looksRandom reports whether a value has a run of characters that no word, number or ticket ID would have.
func looksRandom(value string) bool {
	const minLen, minMixed, minLetters, addressLen = 12, 8, 24, 42
	if len(value) < minLen || len(value) == addressLen && strings.HasPrefix(value, "0x") {
		return false
	}
	for run := range strings.FieldsFuncSeq(value, func(c rune) bool { return c > 'z' || !isAlphanumeric(byte(c)) }) {
		if len(run) >= minLetters || len(run) >= minMixed && strings.ContainsAny(strings.TrimRight(run, digits), digits) {
			return true
		}
	}
	return false
}

// isSearchable reports whether a value is unusual enough that any text which holds it is quoting it.
// certain means that it is a credential for sure, and does not just have a likely name.
func isSearchable(value string, certain bool) bool {
	const minLen, minWord, longWord = 4, 8, 12
	word := strings.Trim(value[min(1, len(value)):], lowercase) == "" || strings.Trim(value, "0123456789.") == ""
	switch {
	case len(value) < minLen, len(value) < minWord && (word || !certain), len(value) < longWord && word && !certain:
		return false
	case !certain && strings.Contains(value, " "):
		return false
	case slices.Contains(commonValues, strings.ToLower(value)), isPublic(value):
		return false
	}
	_, err := time.Parse(time.RFC3339, value)
	return err != nil
}

// isPublic matches identifiers and the protocol's own words.
func isPublic(value string) bool {
	for _, prefix := range []string{"anp.", "anp-", "text/", "application/"} {
		rest, ok := strings.CutPrefix(value, prefix)
		if ok && strings.Trim(strings.TrimRight(rest, "12"), lowercase+"._+-249") == "" {
			return true
		}
	}
	return len(publicPart().FindString(value)) == len(value) || catalog.Default(value) != nil
}

const lowercase, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
