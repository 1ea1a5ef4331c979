package prekey

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

const (
	poolTable = "prekey-pools" // a [pool] for each owner
	// knownTable has, for good, the keys of each bundle id, and the id and key of each one-time prekey.
	// The Go SDK publishes again even those that were handed out.
	knownTable = "prekey-known"

	maxBundles     = 8
	maxPrekeys     = 1000
	maxBundleBytes = 16 << 10
	maxIDBytes     = 256

	// A caller may hold maxUnused of an owner's one-time prekeys that no init has named. Each counts for unusedPeriod.
	maxUnused    = 10
	unusedPeriod = time.Hour
)

// pool is what an owner has published and may still be handed out, oldest first. Beyond the limits, the oldest go.
type pool struct {
	Bundles []jsontext.Value `json:"bundles"`
	Prekeys []prekey         `json:"prekeys"`
	Unused  []handout        `json:"unused,omitempty"`

	tx    *store.Tx
	owner string
}

type prekey struct {
	ID  string `json:"id"`
	Key string `json:"key"`
}

func prekeyOf(v wire.Value) prekey {
	return prekey{v.Get("key_id").Text(), v.Get("public_key_b64u").Text()}
}

// handout is a one-time prekey that a caller has got.
type handout struct {
	ID     string    `json:"id"`
	Caller string    `json:"caller"` // its [key]
	At     time.Time `json:"at"`
}

// key joins texts that a peer chose into a short one.
func key(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func loadPool(tx *store.Tx, owner string) (*pool, error) {
	p := &pool{tx: tx, owner: owner}
	if text := tx.Get(poolTable, owner); text != nil {
		return p, json.Unmarshal(text, p)
	}
	return p, nil
}

func (p *pool) save() error {
	p.Bundles, p.Prekeys = p.Bundles[max(len(p.Bundles)-maxBundles, 0):], p.Prekeys[max(len(p.Prekeys)-maxPrekeys, 0):]
	text, err := json.Marshal(p, jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	return p.tx.Put(poolTable, p.owner, text)
}

// addBundle makes a bundle the newest. Its id may have been published before, with the same keys.
// A new one that comes with one-time prekeys withdraws all others: P5 has no other way for an owner
// that has lost their secrets, and every init that used one would be lost.
func (p *pool) addBundle(bundle, offered wire.Value) error {
	id, signed := bundle.Get("bundle_id"), bundle.Get("signed_prekey")
	name := key(p.owner, "bundle", id.Text())
	definition := key(bundle.Get("suite").Text(), bundle.Get("static_key_agreement_id").Text(),
		signed.Get("key_id").Text(), signed.Get("public_key_b64u").Text())
	if first := p.tx.Get(knownTable, name); first != nil && string(first) != definition {
		return invalid(id, "give new keys a new bundle_id", "this bundle_id was published with other keys")
	} else if first == nil && offered.Exists() {
		listed := map[prekey]bool{}
		for v := range offered.Children() {
			listed[prekeyOf(v)] = true
		}
		p.Prekeys = slices.DeleteFunc(p.Prekeys, func(k prekey) bool { return !listed[k] })
	}
	p.Bundles = append(slices.DeleteFunc(p.Bundles, func(old jsontext.Value) bool {
		other, _ := wire.Parse(old) // it was parsed when it was published
		return other.Get("bundle_id").Is(id.Text())
	}), bundle.Raw())
	return p.tx.Put(knownTable, name, []byte(definition))
}

// addPrekeys adds those of which neither the id nor the key has ever been published.
func (p *pool) addPrekeys(offered wire.Value) error {
	all := slices.Collect(offered.Children())
	for _, v := range all[max(len(all)-maxPrekeys, 0):] {
		k := prekeyOf(v)
		byID, byKey := key(p.owner, "id", k.ID), key(p.owner, "key", k.Key)
		if p.tx.Get(knownTable, byID) != nil || p.tx.Get(knownTable, byKey) != nil {
			continue
		}
		if err := errors.Join(p.tx.Put(knownTable, byID, []byte{1}), p.tx.Put(knownTable, byKey, []byte{1})); err != nil {
			return err
		}
		p.Prekeys = append(p.Prekeys, k)
	}
	return nil
}

// newestBundle returns the last bundle that has not expired, and whose static key the owner still lists.
func (p *pool) newestBundle(owner *keys.Document, now time.Time) ([]byte, error) {
	code, problem := codeNoBundle, "the agent has published no prekey bundle"
	for _, text := range slices.Backward(p.Bundles) {
		bundle, _ := wire.Parse(text) // both were checked when it was published
		expires, _ := wire.ParseTime(bundle.Find("/signed_prekey/expires_at").Text())
		switch static := owner.Method(bundle.Get("static_key_agreement_id").Text()); {
		case !now.Before(expires):
			code, problem = codeBundleExpired, "the agent's prekey bundle has expired"
		case static == nil || owner.CheckKey(static, "keyAgreement", now) != nil:
			code, problem = codeNoKeyAgreement, "the agent's DID document no longer lists the static key of its prekey bundle"
		default:
			return text, nil
		}
	}
	return nil, profile.Refuse(code, "bundle", targetPointer, "P5 §7.2", "have the agent publish its prekeys", "%s", problem)
}

// take removes the oldest one-time prekey, and returns it as it is sent. It returns nil if there is none
// for this caller.
func (p *pool) take(caller string, now time.Time) []byte {
	p.Unused = slices.DeleteFunc(p.Unused, func(h handout) bool { return now.Sub(h.At) >= unusedPeriod })
	caller = key(caller)
	held := 0
	for _, h := range p.Unused {
		if h.Caller == caller {
			held++
		}
	}
	if len(p.Prekeys) == 0 || held >= maxUnused {
		return nil
	}
	k := p.Prekeys[0]
	p.Prekeys = p.Prekeys[1:]
	p.Unused = append(p.Unused[max(len(p.Unused)-maxPrekeys, 0):], handout{k.ID, caller, now})
	return wire.NewObject(wire.SetText("key_id", k.ID), wire.SetText("public_key_b64u", k.Key))
}

// drop forgets a one-time prekey that an init has used, and reports whether it was still known.
func (p *pool) drop(id string) bool {
	before := len(p.Prekeys) + len(p.Unused)
	p.Prekeys = slices.DeleteFunc(p.Prekeys, func(k prekey) bool { return k.ID == id })
	p.Unused = slices.DeleteFunc(p.Unused, func(h handout) bool { return h.ID == id })
	return len(p.Prekeys)+len(p.Unused) < before
}
