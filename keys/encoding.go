package keys

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

func unsupportedCurve(name string) error {
	return fmt.Errorf("the key type %s is not Ed25519, secp256k1, P-256 or X25519", safetext.Quote(name))
}

// ParsePublicKey reads a key in the multibase form that [PublicKey.String] writes.
func ParsePublicKey(multibase string) (*PublicKey, error) { return decodeMultibaseKey(multibase, "") }

// decodeMultibaseKey takes a key without a multicodec prefix to be of type bare, unless that is "".
func decodeMultibaseKey(text string, bare KeyType) (*PublicKey, error) {
	raw, err := sign.DecodeMultibase(text)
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
	x, xErr := jwkBytes(jwk, "x")
	family, raw, yErr := "OKP", x, error(nil)
	if kind.hasY() {
		var y []byte
		y, yErr = jwkBytes(jwk, "y")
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

func jwkBytes(jwk wire.Value, name string) ([]byte, error) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(jwk.Get(name).Text(), "="))
	if err != nil || len(raw) != size {
		return nil, fmt.Errorf("the JWK's %s is not 32 bytes in base64url", name)
	}
	return raw, nil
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
		var key *PublicKey
		var err error
		switch member.Name() {
		case "publicKeyMultibase":
			key, err = decodeMultibaseKey(member.Text(), bare)
		case "publicKeyBase58":
			key, err = decodeMultibaseKey("z"+member.Text(), bare)
		case "publicKeyJwk":
			key, err = decodeJWK(member)
		default:
			continue
		}
		switch {
		case member.Kind() == wire.Null:
			continue
		case err != nil:
			return nil, fmt.Errorf("%s: %w", member.Name(), err)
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
