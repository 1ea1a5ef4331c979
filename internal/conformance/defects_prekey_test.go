package conformance

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func bundleOf(owner *keys.Identity, lifetime time.Duration) []byte {
	signed := e2ee.Prekey{ID: "spk", Key: e2ee.NewKey().PublicKey()}
	return ok(e2ee.SignBundle(owner, "bundle", owner.DID+"#key-3", signed, time.Now(), time.Now().Add(lifetime)))
}

func freshPrekey() []byte {
	key := base64.RawURLEncoding.EncodeToString(e2ee.NewKey().PublicKey().Bytes())
	return wire.NewObject(wire.SetText("key_id", key), wire.SetText("public_key_b64u", key))
}

// keyService is broken in the way that one probe looks for.
func keyService(broken string) defect {
	return defect{broken, func(t *testing.T, f *front) {
		lifetime, constant := time.Hour, freshPrekey()
		if broken == "prekey.bundle" {
			lifetime = -time.Hour
		}
		bundle := bundleOf(f.alice, lifetime)
		when(func(c *call) bool { return c.Method.Is(getPrekeys) }, func(c *call) []byte {
			prekey := freshPrekey()
			switch first := c.recall(c.Meta.Get("operation_id").Text(), prekey); {
			case c.header.Get("Signature") == "" && broken != "prekey.anonymous":
				return c.refuse(unauthorized)
			case c.Sender() != f.alice.DID && broken != "prekey.other-sender":
				return c.refuse(forbidden)
			case !c.Body.Get("target_did").Is(f.alice.DID) && broken != "prekey.unknown-owner":
				return c.refuse(noBundle)
			case broken == "prekey.required":
				prekey = nil
			case broken == "prekey.once":
				prekey = constant
			case first != nil && broken != "prekey.retry":
				prekey = first
			}
			return c.respond("result", wire.NewObject(wire.SetText("target_did", f.alice.DID),
				wire.Set("prekey_bundle", bundle), wire.Set("one_time_prekey", prekey)))
		})(t, f)
	}}
}

func prekeyDefects() (list []defect) {
	for _, p := range Probes("prekey") {
		list = append(list, keyService(p.ID))
	}
	return list
}

func TestTheLocalKeyServiceConforms(t *testing.T) {
	t.Parallel()
	for prekeys, skipped := range map[int]string{20: "prekey.required", 0: "prekey.once prekey.retry"} {
		b := newBackend(t)
		config := configFor(t, b.URL, client.Config{Identity: b.alice}, transport.Config{CAFiles: []string{b.CAFile}})
		body := []wire.Member{wire.Set("prekey_bundle", bundleOf(b.alice, time.Hour))}
		if prekeys > 0 {
			list := string(freshPrekey())
			for range prekeys - 1 {
				list += "," + string(freshPrekey())
			}
			body = append(body, wire.Set("one_time_prekeys", []byte("["+list+"]")))
		}
		ok(config.Client.Call(t.Context(), config.Endpoint, build(catalog.Draft{
			Method: "direct.e2ee.publish_prekey_bundle", Sender: b.alice.DID, Target: b.ServiceDID, Body: wire.NewObject(body...),
		})))
		config.Only = []string{"prekey"}
		results := ok(Run(t.Context(), config))
		expectNoFailure(t, results)
		expectIDs(t, results, HTTPS, Skip, strings.Fields(skipped)...)
		expectIDs(t, results, WSS, Skip, strings.Fields(skipped)...)
	}
}
