package secret

import (
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// passwordEndings and secretEndings are how the names of secrets end, without case or punctuation.
var (
	passwordEndings = []string{"password", "passwd", "passphrase", "mnemonic"}
	secretEndings   = append([]string{
		"token", "ticket", "secret", "authorization", "jwt", "bearer", "cookie", "codeverifier", "clientassertion",
		"apikey", "privatekey", "privkey", "secretkey", "accesskey", "signingkey", "sessionkey", "masterkey", "encryptionkey",
	}, passwordEndings...)
	// encodings may follow a name, as in privateKeyMultibase or download_ticket_b64u.
	encodings = []string{"b64u", "b64", "base64url", "base64", "base58", "multibase", "hex", "pem", "jwk", "value"}
)

// stem returns a name without case, punctuation, encoding or plural.
func stem(name string) string {
	const maxLen = 64
	var buffer [maxLen]byte
	letters := buffer[:0]
	for _, c := range []byte(name[max(len(name)-maxLen, 0):]) {
		if isAlphanumeric(c) {
			letters = append(letters, c|0x20)
		}
	}
	name = string(letters)
	for _, encoding := range encodings {
		name = strings.TrimSuffix(name, encoding)
	}
	return strings.TrimSuffix(name, "s")
}

func endsWithAny(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// isSecretMember checks the name of a JSON member or a form field.
func isSecretMember(name string) bool { return endsWithAny(stem(name), secretEndings) }

func isPasswordMember(name string) bool { return endsWithAny(stem(name), passwordEndings) }

// isPrivateJWKMember matches the private parts of a key (RFC 7518 §6).
func isPrivateJWKMember(name string) bool {
	return slices.Contains([]string{"d", "p", "q", "dp", "dq", "qi", "k"}, name)
}

// isLabel reports whether a member inside a secret, such as a list of tokens, only describes it.
func isLabel(name string) bool {
	return slices.Contains([]string{"kty", "crv", "alg", "use", "x", "y", "n", "e", "id", "kid", "did"}, name) ||
		endsWithAny(name, []string{"type", "Type", "scope", "name", "Name", "_id", "Id", "_at", "At", "description"})
}

// isSecretName checks the name of a header or query parameter. Vendors invent these, so it errs
// on the side of hiding.
func isSecretName(name string) bool {
	name = strings.ToLower(name)
	switch name {
	case "www-authenticate", "proxy-authenticate", "sec-websocket-key", "idempotency-key", "author":
		return false
	}
	return name == "sig" || strings.HasSuffix(name, "key") || isSecretMember(name) || slices.ContainsFunc(
		[]string{"token", "ticket", "secret", "passw", "auth", "cookie", "credential", "session", "bearer", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// commonValues turn up under secret names, and everywhere else too.
var commonValues = []string{
	"redacted", "password", "localhost", "127.0.0.1", "undefined", "anonymous", "authorization",
	"access_token", "refresh_token", "id_token", "client_secret", "invalid_token", "verified", "unproven", "unconfirmed",
	"transport-protected", "direct-e2ee", "group-e2ee", "example.com", "sha-256", "ed25519", "utf-8",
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
	case strings.Contains(value, Mask), strings.Contains(value, Placeholder):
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

const lowercase = "abcdefghijklmnopqrstuvwxyz"

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
