// Package prekey is the local endpoint's profile for direct encryption (P5): the key service, which holds
// public keys only, and the delivery of messages that it cannot read.
package prekey

import (
	"context"
	"encoding/base64"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/direct"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// V1 is the profile's part of the method table.
var V1 = profile.Profile{Name: catalog.DirectE2EE, Security: catalog.DirectEncrypted, Methods: []profile.Method{
	{Name: "direct.e2ee.publish_prekey_bundle", ForService: true, NeedsCaller: true, Handle: publish},
	{Name: "direct.e2ee.get_prekey_bundle", ForService: true, NeedsCaller: true, Handle: get},
	{Name: "direct.send", NeedsCaller: true, Handle: send, ContentTypes: []string{catalog.DirectInit, catalog.DirectCipher}},
}}

const (
	codeNoBundle       = 4000
	codeBundleInvalid  = 4001
	codeBundleExpired  = 4002
	codeNoPrekey       = 4003
	codeNoKeyAgreement = 4004
	codeReplay         = 4008
)

func publish(ctx context.Context, c *profile.Call) ([]byte, error) {
	owner, bundle := c.Caller, c.Envelope.Body.Get("prekey_bundle")
	offered := c.Envelope.Body.Get("one_time_prekeys")
	precondition := c.CheckRecipient(ctx, owner, "/params/meta/sender_did")
	if precondition == nil {
		precondition = checkPublication(c.Report, bundle, offered)
	}
	return c.Once(precondition, func(tx *store.Tx) ([]byte, error) {
		p, err := loadPool(tx, owner)
		if err == nil {
			err = p.addBundle(bundle, offered)
		}
		if err == nil {
			err = p.addPrekeys(offered)
		}
		if err != nil {
			return nil, err
		}
		return wire.NewObject(wire.Set("published", []byte("true")), wire.SetText("owner_did", owner),
			wire.Set("bundle_id", bundle.Get("bundle_id").Raw()),
			wire.SetText("published_at", c.Now().UTC().Format(time.RFC3339))), p.save()
	})
}

// checkPublication adds to what the verifier has checked: the bundle's proof, owner, static key and expiry.
func checkPublication(report *inspect.Report, bundle, offered wire.Value) error {
	if len(report.Proofs) != 1 || report.Proofs[0].Verdict != inspect.Verified {
		return invalid(bundle, "sign the bundle with a key under assertionMethod", "the bundle's proof does not verify")
	} else if len(bundle.Raw()) > maxBundleBytes {
		return invalid(bundle, "", "the bundle is over the limit of %s", wire.Size(maxBundleBytes))
	}
	for _, prekey := range append(slices.Collect(offered.Children()), bundle.Get("signed_prekey")) {
		public := prekey.Get("public_key_b64u")
		if key, err := base64.RawURLEncoding.Strict().DecodeString(public.Text()); err != nil || len(key) != 32 {
			return invalid(public, "write the key's 32 bytes in base64url, with no prefix", "this is not an X25519 public key")
		} else if id := prekey.Get("key_id"); len(id.Text()) > maxIDBytes {
			return invalid(id, "", "the key_id is over the limit of %d bytes", maxIDBytes)
		}
	}
	return nil
}

func invalid(at wire.Value, fix, format string, args ...any) error {
	return profile.Refuse(codeBundleInvalid, "bundle", at.Pointer(), "P5 §7.1", fix, format, args...)
}

const targetPointer = "/params/body/target_did"

// get takes the one-time prekey in the transaction that records the operation, and answers only once that
// is on disk. So a retry gets the same key, and nobody else ever does.
func get(ctx context.Context, c *profile.Call) ([]byte, error) {
	owner := c.Envelope.Body.Get("target_did").Text()
	var document *keys.Document
	precondition := c.CheckRecipient(ctx, owner, targetPointer)
	if precondition == nil {
		document, precondition = c.Hosted(ctx, owner)
	}
	return c.Once(precondition, func(tx *store.Tx) ([]byte, error) {
		p, err := loadPool(tx, owner)
		if err != nil {
			return nil, err
		}
		bundle, err := p.newestBundle(document, c.Now())
		if err != nil {
			return nil, err
		}
		result := []wire.Member{wire.SetText("target_did", owner), wire.Set("prekey_bundle", bundle)}
		if oneTime := p.take(c.Caller, c.Now()); oneTime != nil {
			result = append(result, wire.Set("one_time_prekey", oneTime))
			return wire.NewObject(result...), p.save()
		} else if c.Envelope.Body.Get("require_opk").True() {
			// The Go SDK looks for the code's name in the message.
			return nil, profile.Refuse(codeNoPrekey, "prekey", "/params/body/require_opk", "P5 §7.2",
				"ask again without require_opk, under a new operation_id",
				"anp.direct.e2ee.opk_unavailable: the agent has no one-time prekey left for this caller")
		}
		return wire.NewObject(result...), nil
	})
}

// initTable has each session that an init has started, by sender and recipient.
const initTable = "prekey-inits"

func send(ctx context.Context, c *profile.Call) ([]byte, error) {
	m, body := &c.Report.Summary, c.Envelope.Body
	return direct.Deliver(ctx, c, func(tx *store.Tx) error {
		if m.ContentType != catalog.DirectInit {
			return nil
		}
		session := key(m.Sender, m.Target, body.Get("session_id").Text())
		if first := tx.Get(initTable, session); first != nil && string(first) != key(m.MessageID) {
			return profile.Refuse(codeReplay, "init", "/params/meta/message_id", "P5 §11.5",
				"repeat an init under its own message_id, or start a new session",
				"the init of the session %s was accepted under another message_id", safetext.Quote(body.Get("session_id").Text()))
		}
		p, err := loadPool(tx, m.Target)
		if err == nil && p.drop(body.Get("recipient_one_time_prekey_id").Text()) {
			err = p.save()
		}
		if err != nil {
			return err
		}
		return tx.Put(initTable, session, []byte(key(m.MessageID)))
	})
}
