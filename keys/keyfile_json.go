package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// parseJSONKey reads a JWK, a JWKS with one key, or a verification method with its private half.
func parseJSONKey(text []byte) (*PrivateKey, error) {
	root, err := wire.ParseObject(text)
	if err != nil {
		return nil, err
	}
	if set := root.Get("keys"); set.Kind() == wire.Array {
		if set.Len() != 1 {
			return nil, fmt.Errorf(`this JWKS holds %d keys, and a key file must hold one; take it out, for example with "jq '.keys[0]'"`,
				set.Len())
		}
		root = set.Find("/0")
	}
	if root.Get("kty").Exists() {
		return parsePrivateJWK(root)
	}
	for member := range root.Children() {
		var key *PrivateKey
		switch name := member.Name(); {
		case member.Kind() == wire.Null:
			continue
		case name == "privateKeyJwk", name == "secretKeyJwk":
			key, err = parsePrivateJWK(member)
		case name == "privateKeyMultibase", name == "secretKeyMultibase":
			key, err = parsePrivateMultibase(member.Text())
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name(), err)
		}
		return key, checkPublicHalf(root, key.public)
	}
	switch {
	case root.Get("publicKeyMultibase").Exists(), root.Get("publicKeyJwk").Exists():
		return nil, errPublicKey
	case strings.HasPrefix(root.Get("id").Text(), "did:"), root.Get("didDocument").Exists():
		return nil, errors.New("this is a DID document, where a private key belongs; it holds only public keys, so look for a file such as key-1_private.pem")
	}
	return nil, errors.New(`this JSON is not a private key: it has no "kty", "keys", "privateKeyJwk" or "secretKeyMultibase"`)
}

// checkPublicHalf checks a pair's public key, if it has one, against the private key.
func checkPublicHalf(pair wire.Value, want *PublicKey) error {
	for member := range pair.Children() {
		if key, err := memberKey(member, want.kind); (key != nil || err != nil) && !want.Equal(key) {
			return fmt.Errorf("%s is not the public half of the private key beside it", member.Name())
		}
	}
	return nil
}

func parsePrivateJWK(jwk wire.Value) (*PrivateKey, error) {
	switch {
	case jwk.Kind() != wire.Object:
		return nil, fmt.Errorf("it is %s, not a JWK", jwk.Kind())
	case !jwk.Get("d").Exists():
		return nil, errPublicKey
	}
	public, err := decodeJWK(jwk)
	if err != nil {
		return nil, err
	}
	secret, err := jwkBytes(jwk, "d", public.kind)
	if err != nil {
		return nil, err
	}
	key, err := NewPrivateKey(public.kind, secret)
	if err == nil && !key.public.Equal(public) {
		return nil, errors.New("the JWK's private part does not belong to its public part")
	}
	return key, err
}

// privateMulticodecs are the prefixes of private keys in multibase.
var privateMulticodecs = map[string]KeyType{"\x80\x26": Ed25519, "\x81\x26": Secp256k1, "\x82\x26": X25519, "\x86\x26": P256}

func parsePrivateMultibase(text string) (*PrivateKey, error) {
	raw, _ := sign.DecodeMultibase(text) // its error may quote the secret
	kind, known := privateMulticodecs[string(raw[:min(len(raw), 2)])]
	if !known {
		return nil, cmp.Or(unsupportedMultikey(text),
			errors.New("it is not an Ed25519, secp256k1, P-256 or X25519 private key in base58 multibase, with its multicodec prefix"))
	}
	secret := raw[2:]
	// Libraries that follow NaCl put the public key after the seed.
	if kind == Ed25519 && len(secret) == 2*size {
		if key, _ := NewPrivateKey(kind, secret[:size]); bytes.Equal(key.public.raw, secret[size:]) {
			return key, nil
		}
	}
	return NewPrivateKey(kind, secret)
}
