package e2ee

import (
	"bytes"
	"crypto/ecdh"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const (
	day = 24 * time.Hour

	// A bundle outlasts its replacement by far, since an init is lost if it is received after its bundle has expired.
	bundleLifetime  = 90 * day
	bundleRotation  = 7 * day
	eraseDelay      = 7 * day // for an init that came in time, and waits for its sender's document
	republishPeriod = day     // in case the service has lost it

	// Stock is how many one-time prekeys are kept at the key service. They are refilled at half of that.
	Stock = 100
	// maxOneTimePrekeys bounds what is stored, however often somebody drains the service.
	maxOneTimePrekeys = 10_000
)

// Publication is what a key service is to get. Its secrets are on disk already.
type Publication struct {
	BundleID string
	Expires  time.Time
	OneTime  int
	// Body is that of direct.e2ee.publish_prekey_bundle.
	Body []byte

	service string
	prekeys []inbox.OneTimePrekey
}

// Restock rotates the identity's bundle if that is due, makes the one-time prekeys that an endpoint lacks,
// and erases old secrets. It returns nil if there is nothing to publish. With force, or after a restore, it starts
// over with a new bundle and a full stock, since the endpoint may have none, or keys that this inbox lacks.
func Restock(box *inbox.Inbox, self *keys.Identity, endpoint string, force bool, now time.Time) (*Publication, error) {
	own, err := OwnKey(self)
	if err != nil {
		return nil, err
	}
	fresh := NewKey()
	id, expires := catalog.NewID("bundle"), now.Add(bundleLifetime).Truncate(time.Second)
	signed, err := SignBundle(self, id, own.ID, Prekey{catalog.NewID("spk"), fresh.PublicKey()}, now, expires)
	if err != nil {
		return nil, err
	}
	// The static key is kept with it, so that an init still opens after the identity has changed its keys.
	next := inbox.Bundle{ID: id, Signed: signed, Secret: slices.Concat(fresh.Bytes(), own.Key.Bytes()), Expires: expires}

	p := &Publication{service: self.DID + " " + endpoint}
	var bundle inbox.Bundle
	err = box.Update(func(tx *inbox.Tx) error {
		if bundle, err = tx.NewestBundle(); err != nil {
			return err
		}
		restored, err := tx.CheckStamp()
		if err != nil {
			return err
		}
		startOver := force || bundle.PublishedTo != "" && bundle.Published.Before(restored)
		if startOver {
			if err := tx.MarkPrekeysTaken(); err != nil {
				return err
			}
		}
		if startOver || !isCurrent(bundle, self, own, now) {
			bundle = next
			if err := tx.AddBundle(bundle); err != nil {
				return err
			}
		}
		if err := p.refill(tx); err != nil {
			return err
		}
		return tx.EraseOldPrekeys(now.Add(-eraseDelay), maxOneTimePrekeys)
	})
	published := bundle.PublishedTo == p.service && now.Sub(bundle.Published) < republishPeriod
	if err != nil || published && len(p.prekeys) == 0 {
		return nil, err
	}
	p.BundleID, p.Expires, p.OneTime = bundle.ID, bundle.Expires, len(p.prekeys)
	list, err := publicList(p.prekeys)
	p.Body = wire.NewObject(wire.Set("prekey_bundle", bundle.Signed), wire.Set("one_time_prekeys", list))
	return p, err
}

func isCurrent(b inbox.Bundle, self *keys.Identity, own StaticKey, now time.Time) bool {
	result, _ := wire.Parse(wire.NewObject(wire.Set("prekey_bundle", b.Signed))) // it was made here
	_, err := CheckBundle(result, self.Document, now)
	return err == nil && bytes.HasSuffix(b.Secret, own.Key.Bytes()) && b.Expires.Sub(now) > bundleLifetime-bundleRotation
}

// refill never offers a key that a service has confirmed: one that has lost its records would hand it out again.
func (p *Publication) refill(tx *inbox.Tx) error {
	published, unpublished, err := tx.PrekeyStock(p.service)
	if p.prekeys = unpublished; err != nil || published > 0 && published+len(unpublished) > Stock/2 {
		return err
	}
	for published+len(p.prekeys) < Stock {
		k := inbox.OneTimePrekey{ID: catalog.NewID("opk"), Secret: NewKey().Bytes()}
		if err := tx.AddOneTimePrekey(k, p.service); err != nil {
			return err
		}
		p.prekeys = append(p.prekeys, k)
	}
	return nil
}

// publicList returns nil for no keys, since the list may not be empty.
func publicList(prekeys []inbox.OneTimePrekey) (list []byte, err error) {
	for _, k := range prekeys {
		key, err := ecdh.X25519().NewPrivateKey(k.Secret)
		if err != nil {
			return nil, err
		}
		list = append(append(list, ','), wire.NewObject(Prekey{k.ID, key.PublicKey()}.members()...)...)
	}
	if list == nil {
		return nil, nil
	}
	list[0] = '['
	return append(list, ']'), nil
}

// Confirm records that the service has taken the publication.
func (p *Publication) Confirm(box *inbox.Inbox, now time.Time) error {
	return box.Update(func(tx *inbox.Tx) error { return tx.MarkPublished(p.service, p.BundleID, p.prekeys, now) })
}
