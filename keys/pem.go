package keys

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
)

// crypto/x509 cannot handle secp256k1, so the ASN.1 of all four curves is spelled out here.

type pkcs8 struct {
	Version   int
	Algorithm pkix.AlgorithmIdentifier
	Key       []byte
}

type sec1 struct {
	Version int
	Scalar  []byte
	Curve   asn1.ObjectIdentifier `asn1:"optional,explicit,tag:0"`
	Point   asn1.BitString        `asn1:"optional,explicit,tag:1"`
}

type subjectPublicKeyInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Key       asn1.BitString
}

var (
	oidEllipticCurve = asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}
	oidRSA           = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}

	errDamagedKey = errors.New("the private key is damaged: its content is not what its label says")
)

func (t KeyType) oid() asn1.ObjectIdentifier {
	switch t {
	case Ed25519:
		return asn1.ObjectIdentifier{1, 3, 101, 112}
	case Secp256k1:
		return asn1.ObjectIdentifier{1, 3, 132, 0, 10}
	case P256:
		return asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}
	}
	return asn1.ObjectIdentifier{1, 3, 101, 110}
}

func typeOfOID(oid asn1.ObjectIdentifier) (KeyType, error) {
	for _, kind := range keyTypes {
		if kind.oid().Equal(oid) {
			return kind, nil
		}
	}
	if oid.Equal(oidRSA) {
		return "", unsupportedCurve("RSA")
	}
	return "", unsupportedCurve("OID " + oid.String())
}

func (t KeyType) algorithm() pkix.AlgorithmIdentifier {
	if t.hasY() {
		return pkix.AlgorithmIdentifier{Algorithm: oidEllipticCurve, Parameters: asn1.RawValue{FullBytes: der(t.oid())}}
	}
	return pkix.AlgorithmIdentifier{Algorithm: t.oid()}
}

// der encodes one of the structures above, which cannot fail.
func der[T any](value T) []byte {
	encoded, _ := asn1.Marshal(value)
	return encoded
}

func (k *PublicKey) bits() asn1.BitString {
	point := k.point()
	return asn1.BitString{Bytes: point, BitLength: 8 * len(point)}
}

// PEM returns the key as a PUBLIC KEY block.
func (k *PublicKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der(subjectPublicKeyInfo{k.kind.algorithm(), k.bits()})})
}

// PEM returns the key as an unencrypted PKCS#8 block, which OpenSSL and the Go, Python and Rust SDKs read.
func (k *PrivateKey) PEM() []byte {
	inner := der(k.secret)
	if k.public.kind.hasY() {
		inner = der(sec1{Version: 1, Scalar: k.secret, Point: k.public.bits()})
	}
	content := der(pkcs8{Algorithm: k.public.kind.algorithm(), Key: inner})
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: content})
}

// RawPEM returns the key as the TypeScript SDK reads it: 32 bytes under a label that names the curve.
func (k *PrivateKey) RawPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: k.public.kind.rawLabel(), Bytes: k.secret})
}

func (t KeyType) rawLabel() string {
	name := map[KeyType]string{Ed25519: "ED25519", Secp256k1: "SECP256K1", P256: "SECP256R1", X25519: "X25519"}[t]
	return "ANP " + name + " PRIVATE KEY"
}

func parsePKCS8(content []byte) (*PrivateKey, error) {
	var key pkcs8
	if _, err := asn1.Unmarshal(content, &key); err != nil {
		return nil, errDamagedKey
	}
	if key.Algorithm.Algorithm.Equal(oidEllipticCurve) {
		var curve asn1.ObjectIdentifier
		_, _ = asn1.Unmarshal(key.Algorithm.Parameters.FullBytes, &curve) // parseSEC1 reports a missing curve
		return parseSEC1(key.Key, curve)
	}
	kind, err := typeOfOID(key.Algorithm.Algorithm)
	if err != nil {
		return nil, err
	}
	var seed []byte
	if _, err := asn1.Unmarshal(key.Key, &seed); err != nil {
		return nil, errDamagedKey
	}
	return NewPrivateKey(kind, seed)
}

// parseSEC1 takes the curve from the key itself, unless a wrapper has named it.
func parseSEC1(content []byte, curve asn1.ObjectIdentifier) (*PrivateKey, error) {
	var key sec1
	if _, err := asn1.Unmarshal(content, &key); err != nil {
		return nil, errDamagedKey
	}
	if curve == nil {
		curve = key.Curve
	}
	if curve == nil {
		return nil, fmt.Errorf("the key does not name its curve; convert it with %q",
			"openssl ec -param_enc named_curve")
	}
	kind, err := typeOfOID(curve)
	if err != nil {
		return nil, err
	}
	// Old versions of OpenSSL drop a scalar's leading zeros.
	return NewPrivateKey(kind, append(make([]byte, max(0, size-len(key.Scalar))), key.Scalar...))
}
