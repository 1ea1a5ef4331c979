package keys

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

func unsupportedCurve(name string) error {
	return fmt.Errorf("the key type %s is not Ed25519, secp256k1, P-256 or X25519", safetext.Quote(name))
}

// otherMulticodecs names the keys that are in use elsewhere, public and private, by their prefixes.
var otherMulticodecs = map[string]string{
	"\x81\x24": "P-384", "\x82\x24": "P-521", "\x83\x24": "Ed448", "\x84\x24": "X448", "\x85\x24": "RSA", "\x86\x24": "SM2",
	"\xea\x01": "BLS12-381 G1", "\xeb\x01": "BLS12-381 G2", "\xee\x01": "BLS12-381 G1 and G2", "\xd1\xd6": "jwk_jcs-pub",
	"\x85\x26": "RSA", "\x87\x26": "P-384", "\x88\x26": "P-521",
}

// unsupportedMultikey returns the error for a multibase key of a type that is known and not supported, and else nil.
func unsupportedMultikey(text string) error {
	const longest = 1500 // room for an 8192-bit RSA key; decoding takes time in the square of the length
	digits, ok := strings.CutPrefix(text, "z")
	if !ok || len(digits) > longest {
		return nil
	}
	if raw, _ := base58.Decode(digits); len(raw) > 2+size && otherMulticodecs[string(raw[:2])] != "" {
		return unsupportedCurve(otherMulticodecs[string(raw[:2])])
	}
	return nil
}

// ParsePublicKey reads a key in the multibase form that [PublicKey.String] writes.
func ParsePublicKey(multibase string) (*PublicKey, error) { return decodeMultibaseKey(multibase, "") }

// decodeMultibaseKey takes a key without a multicodec prefix to be of type bare, unless that is "".
func decodeMultibaseKey(text string, bare KeyType) (*PublicKey, error) {
	raw, err := sign.DecodeMultibase(text)
	if len(raw) < size || len(raw) > 3+size && len(raw) != 1+2*size {
		err = cmp.Or(unsupportedMultikey(text), err)
	}
	if err != nil {
		return nil, err
	}
	// The length tells a prefix from a bare key that happens to begin like one.
	if len(raw) == 2+size || len(raw) == 3+size {
		for _, kind := range keyTypes {
			if key, ok := bytes.CutPrefix(raw, kind.multicodec()); ok {
				return NewPublicKey(kind, key)
			}
		}
	}
	if bare == "" {
		return nil, errors.New("the value is not an Ed25519, secp256k1, P-256 or X25519 public key with its multicodec prefix")
	}
	return NewPublicKey(bare, raw)
}

func decodeJWK(jwk wire.Value) (*PublicKey, error) {
	kind := KeyType(jwk.Get("crv").Text())
	if !slices.Contains(keyTypes, kind) {
		return nil, unsupportedCurve(cmp.Or(string(kind), jwk.Get("kty").Text()))
	}
	x, xErr := jwkBytes(jwk, "x", kind)
	family, raw, yErr := "OKP", x, error(nil)
	if kind.hasY() {
		var y []byte
		y, yErr = jwkBytes(jwk, "y", kind)
		family, raw = "EC", slices.Concat([]byte{4}, x, y)
	}
	if !jwk.Get("kty").Is(family) {
		return nil, fmt.Errorf("the kty of a JWK on %s must be %q", kind, family)
	}
	if err := cmp.Or(xErr, yErr); err != nil {
		return nil, err
	}
	return NewPublicKey(kind, raw)
}

func decodeJWKMember(jwk wire.Value, name string) ([]byte, error) {
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(jwk.Get(name).Text(), "="))
}

// jwkBytes reads x, y or d. On secp256k1 and P-256 they are integers, from which some libraries
// drop leading zeros and to which others add a sign byte. The value is the same.
func jwkBytes(jwk wire.Value, name string, kind KeyType) ([]byte, error) {
	raw, err := decodeJWKMember(jwk, name)
	if digits := bytes.TrimLeft(raw, "\x00"); kind.hasY() && len(digits) > 0 && len(digits) <= size && len(raw) <= 1+size {
		raw = append(make([]byte, size-len(digits), size), digits...)
	}
	if err != nil || len(raw) != size {
		return nil, fmt.Errorf("the JWK's %s is not 32 bytes in base64url", name)
	}
	return raw, nil
}

// jwkWarning describes a coordinate that jwkBytes had to pad or trim, in a JWK that has been read.
func jwkWarning(jwk wire.Value) string {
	for _, name := range []string{"x", "y"} {
		if raw, _ := decodeJWKMember(jwk, name); len(raw) != size && len(raw) > 0 && jwk.Get("kty").Is("EC") {
			return fmt.Sprintf("the JWK's %s has %d bytes, where RFC 7518 asks for 32 with any leading zeros; strict libraries refuse it",
				name, len(raw))
		}
	}
	return ""
}

// memberKey reads one of the members that hold a public key. For any other it returns nil and no error.
func memberKey(member wire.Value, bare KeyType) (*PublicKey, error) {
	if member.Kind() == wire.Null {
		return nil, nil
	}
	switch member.Name() {
	case "publicKeyMultibase":
		return decodeMultibaseKey(member.Text(), bare)
	case "publicKeyBase58":
		return decodeMultibaseKey("z"+member.Text(), bare)
	case "publicKeyJwk":
		return decodeJWK(member)
	}
	return nil, nil
}

// methodKey reads the key of a verification method, in whichever encoding it has.
func methodKey(method wire.Value) (*PublicKey, error) {
	name := method.Get("type").Text()
	var declared, bare KeyType
	switch name {
	case "Multikey":
		bare = Ed25519
	case "JsonWebKey2020", "JsonWebKey":
	case "Ed25519VerificationKey2018", "Ed25519VerificationKey2020":
		declared = Ed25519
	case "EcdsaSecp256k1VerificationKey2019":
		declared = Secp256k1
	case "EcdsaSecp256r1VerificationKey2019", "P256Key2021":
		declared = P256
	case "X25519KeyAgreementKey2019", "X25519KeyAgreementKey2020":
		declared = X25519
	default:
		return nil, fmt.Errorf("the verification method type %s is not known", safetext.Quote(name))
	}
	bare = cmp.Or(declared, bare)

	var found *PublicKey
	for member := range method.Children() {
		key, err := memberKey(member, bare)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", member.Name(), err)
		case key == nil:
			continue
		case declared != "" && key.kind != declared:
			return nil, fmt.Errorf("the type is %s, but the key is on %s", name, key.kind)
		case found != nil && !found.Equal(key):
			return nil, errors.New("the verification method holds two different keys")
		}
		found = key
	}
	if found == nil {
		return nil, errors.New("the verification method has no publicKeyMultibase, publicKeyJwk or publicKeyBase58")
	}
	return found, nil
}
