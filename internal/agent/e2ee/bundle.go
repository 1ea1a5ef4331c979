package e2ee

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// Prekey is the public half of a signed or a one-time prekey.
type Prekey struct {
	ID  string
	Key *ecdh.PublicKey
}

func (p Prekey) members() []wire.Member {
	return []wire.Member{wire.SetText("key_id", p.ID), wire.SetText("public_key_b64u", encode(p.Key.Bytes()))}
}

// Bundle has the keys with which a session is started.
type Bundle struct {
	ID           string
	StaticKey    *ecdh.PublicKey
	SignedPrekey Prekey
	OneTime      *Prekey // nil if the key service had none left
}

// CheckBundle reads the result of direct.e2ee.get_prekey_bundle, and checks it against the document of
// the agent that was asked for (P5 §6.5). The error is an [*Error].
func CheckBundle(result wire.Value, owner *keys.Document, now time.Time) (*Bundle, error) {
	object := result.Get("prekey_bundle")
	signed := object.Get("signed_prekey")
	expires, err := wire.ParseTime(signed.Get("expires_at").Text())
	switch {
	case !object.Get("owner_did").Is(owner.ID):
		return nil, fail(CodeBundleInvalid, "its owner_did is %s", quote(object.Get("owner_did").Text()))
	case !object.Get("suite").Is(Suite):
		return nil, fail(CodeBundleInvalid, "its suite %s is not supported", quote(object.Get("suite").Text()))
	case err != nil:
		return nil, fail(CodeBundleInvalid, "its expires_at is not an RFC 3339 time")
	case !now.Before(expires):
		return nil, fail(CodeBundleExpired, "it expired at %s", expires.UTC().Format(time.RFC3339))
	}
	static, err := staticKeyOf(owner, object.Get("static_key_agreement_id").Text(), now)
	if err != nil {
		return nil, err
	}
	verifier := inspect.NewVerifier(inspect.Options{Resolver: keys.NewDocuments(owner), Signer: owner.ID})
	if report := verifier.VerifyAt(context.Background(), object.Raw(), now); report.FirstError() != nil {
		return nil, fail(CodeBundleInvalid, "its proof is invalid: %s", safetext.Clip(report.FirstError().Message, 300))
	} else if !report.OK || report.Verdict != inspect.Verified {
		return nil, fail(CodeBundleInvalid, "it has no proof of its owner")
	}
	r := fieldReader{code: CodeBundleInvalid}
	prekey := func(v wire.Value) Prekey { return Prekey{v.Get("key_id").Text(), r.publicKey(v, "public_key_b64u")} }
	b := &Bundle{ID: object.Get("bundle_id").Text(), StaticKey: static, SignedPrekey: prekey(signed)}
	if oneTime := result.Get("one_time_prekey"); oneTime.Exists() && oneTime.Kind() != wire.Null {
		b.OneTime = new(prekey(oneTime))
	}
	if b.ID == "" || b.SignedPrekey.ID == "" || b.OneTime != nil && b.OneTime.ID == "" {
		return nil, fail(CodeBundleInvalid, "it or one of its prekeys has no id")
	}
	return b, r.err
}

// staticKeyOf returns the X25519 key that a document lists under keyAgreement with an id.
func staticKeyOf(document *keys.Document, id string, at time.Time) (*ecdh.PublicKey, error) {
	method := document.Method(id)
	if did, _ := keys.SplitKeyID(id); method == nil || did != document.ID {
		return nil, fail(CodeNoKeyAgreement, "its static key %s is not in the DID document of its owner", safetext.Clip(id, 300))
	}
	if err := document.CheckKey(method, "keyAgreement", at); err != nil {
		return nil, fail(CodeNoKeyAgreement, "its static key cannot be used: %s", safetext.Clip(err.Error(), 300))
	}
	key, err := method.Key.ECDH()
	if err != nil {
		return nil, fail(CodeNoKeyAgreement, "its static key is %s, not X25519", method.Key.Type())
	}
	return key, nil
}

// staticKeys returns the X25519 keys that a document allows for key agreement at some time.
func staticKeys(document *keys.Document, at time.Time) (found [][]byte) {
	for _, method := range document.Methods {
		if key, err := staticKeyOf(document, method.ID, at); err == nil {
			found = append(found, key.Bytes())
		}
	}
	return found
}

func listsKey(document *keys.Document, key []byte, at time.Time) bool {
	return slices.ContainsFunc(staticKeys(document, at), func(listed []byte) bool { return bytes.Equal(listed, key) })
}

// CheckRecipient returns an error for an agent that has no static key.
func CheckRecipient(document *keys.Document) error {
	if len(staticKeys(document, time.Now())) == 0 {
		return fail(CodeNoKeyAgreement, "its DID document has no X25519 key under keyAgreement; "+
			`its owner adds one with "anpctl keys edit NAME --add-key-agreement"`)
	}
	return nil
}

// OwnKey returns an identity's static key: the last that it has added.
func OwnKey(identity *keys.Identity) (StaticKey, error) {
	held := identity.AgreementKeys()
	switch {
	case len(held) > 0:
		key, err := held[len(held)-1].Key.ECDH()
		return StaticKey{held[len(held)-1].Method.ID, key}, err
	case identity.Document.DID().Host() == "":
		return StaticKey{}, errors.New("encryption needs a did:wba or did:web identity, and this one is a did:key")
	}
	return StaticKey{}, fmt.Errorf(`%s has no X25519 key for encryption; add one with "anpctl keys edit %[1]s --add-key-agreement"`,
		identity.Name)
}

// SignBundle makes a prekey_bundle (P5 §6.2). It has no further member, since the Go SDK would drop that
// and then find the signature wrong.
func SignBundle(owner *keys.Identity, id, staticKeyID string, signed Prekey, now, expires time.Time) ([]byte, error) {
	keyID, key, err := owner.AssertionKey()
	if err != nil {
		return nil, err
	} else if kind := key.Public().Type(); kind != keys.Ed25519 {
		return nil, fmt.Errorf("a prekey bundle is signed with an Ed25519 key, and %s has a %s key; "+
			"it can start encrypted conversations, but others cannot", owner.Name, kind)
	}
	prekey := wire.NewObject(append(signed.members(), wire.SetText("expires_at", expires.UTC().Format(time.RFC3339)))...)
	return sign.Object(wire.NewObject(
		wire.SetText("bundle_id", id), wire.SetText("owner_did", owner.DID), wire.SetText("suite", Suite),
		wire.SetText("static_key_agreement_id", staticKeyID), wire.Set("signed_prekey", prekey),
	), key, sign.ObjectOptions{VerificationMethod: keyID, Created: now})
}
