package example

import (
	"crypto/sha256"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// newKey returns a key that anybody can derive from its name.
func newKey(name string) *keys.PrivateKey {
	secret := sha256.Sum256([]byte("anpctl example " + name))
	key, _ := keys.NewPrivateKey(keys.Ed25519, secret[:])
	return key
}

// ecdsaKey is the secp256k1 key 153, the first whose x begins with a zero byte. Its signatures are deterministic.
func ecdsaKey() *keys.PrivateKey {
	key, _ := keys.NewPrivateKey(keys.Secp256k1, append(make([]byte, 31), 153))
	return key
}

func multibase(key *keys.PrivateKey) string {
	return strings.TrimPrefix(key.Public().DIDKey(), "did:key:")
}

func (m *maker) makeSigner() {
	if m.key = newKey(m.step(rules.Name, "alice")); m.Signer == rules.ECDSA || m.Signer == rules.JWK {
		m.key = ecdsaKey()
	}
	did, fragment := "did:wba:example.com:alice", "key-1"
	switch m.Signer {
	case rules.JWK:
		did += ":k1_" + m.key.Public().Fingerprint()
	case rules.Bound:
		did += ":e1_" + m.key.Public().Fingerprint()
	default:
		did, fragment = m.key.Public().DIDKey(), multibase(m.key)
	}
	if m.did = m.step(rules.DID, did); fragment == "key-1" {
		m.makeDocument()
	}
	fragment = m.step(rules.KeyID, fragment)
	if m.keyID = m.did + "#" + fragment; m.step(rules.Key, fragment) == "key-2" {
		m.key = newKey("second")
	}
}

func (m *maker) makeDocument() {
	first := fmt.Sprintf(`"type":"Multikey","publicKeyMultibase":%q`, multibase(m.key))
	if m.Signer == rules.JWK {
		jwk, _ := wire.Parse(m.key.Public().JWK())
		x, _ := base64.RawURLEncoding.DecodeString(jwk.Get("x").Text())
		if m.mistake == "json.jwk-length" {
			x = x[1:]
		}
		first = `"type":"EcdsaSecp256k1VerificationKey2019","publicKeyJwk":` +
			string(jwk.Edit(wire.SetText("x", base64.RawURLEncoding.EncodeToString(x))))
	}
	m.document = m.step(rules.OwnDocument, fmt.Sprintf(`{"@context":["https://www.w3.org/ns/did/v1"],"id":"%[1]s",`+
		`"verificationMethod":[{"id":"%[1]s#key-1","controller":"%[1]s",%[2]s},`+
		`{"id":"%[1]s#key-2","controller":"%[1]s","type":"Multikey","publicKeyMultibase":%[3]q}],`+
		`"authentication":["%[1]s#key-1"],"assertionMethod":["%[1]s#key-1","%[1]s#key-2"]}`,
		m.did, first, multibase(newKey("second"))))
	if m.Signer == rules.Bound {
		signed, _ := sign.Object([]byte(m.document), m.key,
			sign.ObjectOptions{VerificationMethod: m.did + "#key-1", Created: now(), Base64URL: true})
		m.document = string(signed)
	}
}

func (m *maker) digest(content string) string {
	sum := sha256.Sum256([]byte(m.step(rules.Hashed, content)))
	text := base64.StdEncoding.EncodeToString(sum[:])
	if m.mistake == "digest-hex" {
		text = hex.EncodeToString(sum[:])
	}
	return m.step(rules.DigestField, "sha-256=:"+text+":")
}

func (m *maker) input(label, components string, nonce int) (string, sign.Input) {
	field := m.step(rules.Input, fmt.Sprintf(`%s=(%s);created=%d;expires=%d;nonce="n-%d";keyid=%q`,
		label, components, Time, Time+300, nonce, m.keyID))
	input, _ := sign.ParseInput(field)
	return field, input
}

func (m *maker) sign(message []byte) []byte {
	raw, _ := m.key.Sign([]byte(m.step(rules.Signed, string(message))))
	return raw
}

// signature returns the Signature field for a message.
func (m *maker) signature(label string, message []byte) string {
	raw, encode := m.sign(message), base64.StdEncoding.EncodeToString
	switch m.mistake {
	case "signature-der":
		raw, _ = asn1.Marshal([]*big.Int{new(big.Int).SetBytes(raw[:32]), new(big.Int).SetBytes(raw[32:])})
	case "signature-recovery-byte":
		raw = append(raw, 27)
	case "signature-with-message":
		raw = append(raw, message...)
	case "signature-unpadded":
		raw = raw[1:]
	case "signature-hex":
		encode = hex.EncodeToString
	case "base64url":
		encode = base64.RawURLEncoding.EncodeToString
	}
	return m.step(rules.SignatureField, label+"=:"+encode(raw)+":")
}

func (m *maker) signRequest(request string, nonce int) string {
	e, _ := wire.ParseEnvelope([]byte(m.step(rules.Unsigned, request)))
	o := diagnose.Origin{Method: e.Method.Text(), Digested: diagnose.Hashed(&e, m.mistake)}
	o.TargetKind, o.TargetDID = e.Target()
	o.ContentDigest = m.digest(string(o.Digested))
	o.SignatureInput, o.Input = m.input(sign.Label, `"@method" "@target-uri" "content-digest"`, nonce)
	proof := wire.NewObject(wire.SetText("contentDigest", o.ContentDigest),
		wire.SetText("signatureInput", o.SignatureInput),
		wire.SetText("signature", m.signature(o.Input.Label, o.Message(m.mistake))))
	auth := wire.NewObject(wire.SetText("scheme", sign.Scheme), wire.Set("origin_proof", proof))
	return string(e.WithParams(wire.Set("auth", auth)))
}

func (m *maker) signObject(object string) string {
	text := rules.WithValue([]byte(m.step(rules.Unsigned, object)), "/proof", fmt.Sprintf(
		`{"type":%q,"cryptosuite":%q,"created":%q,"verificationMethod":%q,"proofPurpose":%q}`,
		sign.ProofType, sign.Cryptosuite, now().Format(time.RFC3339), m.keyID, sign.ProofPurpose))
	root, _ := wire.Parse(text)
	raw := m.sign(diagnose.ObjectMessage(root, m.mistake))
	value := "z" + base58.Encode(raw)
	if m.mistake == "object-base64" {
		value = base64.StdEncoding.EncodeToString(raw)
	}
	return string(rules.WithValue(text, "/proof/proofValue", `"`+m.step(rules.SignatureField, value)+`"`))
}
