package keys

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

var (
	errPublicKey = errors.New(`this is a public key, where a private key belongs; look for the file that says "PRIVATE KEY", such as key-1_private.pem`)
	errEncrypted = errors.New(`the private key is encrypted; decrypt it with "openssl pkey -in FILE"`)
)

var jsonLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*\{\s*"`) })

// ParsePrivateKeys reads the keys in a key file: PEM blocks in PKCS#8, SEC 1 or the TypeScript SDK's
// "ANP ... PRIVATE KEY" form; a private JWK, alone, in a JWKS or under privateKeyJwk; or a Multikey
// pair. It returns at least one. Errors say what the text is instead, and never quote it.
func ParsePrivateKeys(text []byte) ([]*PrivateKey, error) {
	// JSON after a comment or a Markdown fence goes to the JSON parser too, which names that mistake.
	hasPEM := bytes.Contains(text, []byte("-----BEGIN "))
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || !hasPEM && jsonLine().Match(text) {
		key, err := parseJSONKey(text)
		if err != nil {
			return nil, err
		}
		return []*PrivateKey{key}, nil
	}
	var keys []*PrivateKey
	instead := describeNonPEM(text)
	// A pasted key may be indented, and one from a .env file has its line ends as escapes.
	blocks := strings.Split(strings.NewReplacer(`\r`, "", `\n`, "\n").Replace(string(text)), "-----BEGIN ")
	for _, block := range blocks[1:] {
		label, content, err := decodeBlock(block)
		var key *PrivateKey
		switch {
		case strings.HasSuffix(label, "PUBLIC KEY"):
			instead = errPublicKey
			continue
		case !strings.HasSuffix(label, "PRIVATE KEY"):
			instead = fmt.Errorf("this is a PEM block of type %s, not a private key", safetext.Quote(label))
			continue
		case err == nil:
			key, err = parseBlock(label, content)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, instead
	}
	return keys, nil
}

// decodeBlock reads what follows "-----BEGIN ". encoding/pem would skip a damaged or
// re-wrapped block in silence, and not say why.
func decodeBlock(block string) (label string, content []byte, err error) {
	label, rest, _ := strings.Cut(block, "-----")
	label, _, _ = strings.Cut(label, "\n")
	body, _, ended := strings.Cut(rest, "-----END ")
	switch {
	case strings.HasPrefix(label, "ENCRYPTED"), strings.Contains(body, "Proc-Type:"):
		return label, nil, errEncrypted
	case !ended:
		return label, nil, errors.New(`the private key is cut off: it has no "-----END" line`)
	}
	if content, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), "")); err != nil {
		return label, nil, errors.New("the private key is damaged: the text between BEGIN and END is not base64")
	}
	return label, content, nil
}

func parseBlock(label string, content []byte) (*PrivateKey, error) {
	switch label {
	case "PRIVATE KEY":
		return parsePKCS8(content)
	case "EC PRIVATE KEY":
		return parseSEC1(content, nil)
	}
	for _, kind := range keyTypes {
		if label == kind.rawLabel() {
			return NewPrivateKey(kind, content)
		}
	}
	return nil, fmt.Errorf("a key of type %s cannot be used; ANP takes Ed25519, secp256k1 and P-256 keys, in PKCS#8",
		safetext.Quote(label))
}

func describeNonPEM(text []byte) error {
	word := string(bytes.TrimSpace(text))
	_, notPublic := ParsePublicKey(word)
	switch {
	case word == "":
		return errors.New("the key file is empty")
	case notPublic == nil, strings.HasPrefix(word, "ssh-"):
		return errPublicKey
	case strings.HasPrefix(word, "did:"):
		return errors.New("this is a DID, where a private key belongs")
	case text[0] == 0x30 && bytes.IndexByte(text, 0x06) > 0: // a SEQUENCE with an OID in it
		return errors.New(`this is binary DER; convert it with "openssl pkey -inform DER -in FILE"`)
	case strings.Contains(word, "\x00"):
		return errors.New("this is binary, or UTF-16 without a byte-order mark; save the key as UTF-8 text")
	}
	return errors.New(`this is not a private key: it has no "-----BEGIN" line, and is not a JWK`)
}
