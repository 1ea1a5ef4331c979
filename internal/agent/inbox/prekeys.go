package inbox

import (
	"errors"
	"time"
)

// Bundle is a prekey bundle of the identity's own. The zero Bundle is none.
type Bundle struct {
	ID             string
	Signed, Secret []byte // Secret is nil once it has been erased
	Expires        time.Time
	PublishedTo    string
	Published      time.Time
}

// Bundle returns the bundle with an id.
func (t *Tx) Bundle(id string) (Bundle, error) { return t.bundle("WHERE id = ?", id) }

// NewestBundle returns the bundle that was added last.
func (t *Tx) NewestBundle() (Bundle, error) { return t.bundle("ORDER BY rowid DESC LIMIT 1") }

func (t *Tx) bundle(which string, args ...any) (b Bundle, err error) {
	var expires, published int64
	err = t.tx.QueryRow("SELECT id, bundle, secret, expires, published_to, published FROM bundles "+which, args...).
		Scan(&b.ID, &b.Signed, &b.Secret, &expires, &b.PublishedTo, &published)
	b.Expires, b.Published = time.UnixMilli(expires), time.UnixMilli(published)
	return b, ignoreNoRows(err)
}

// AddBundle stores a bundle that is not published yet.
func (t *Tx) AddBundle(b Bundle) error {
	return t.run("INSERT INTO bundles (id, bundle, secret, expires) VALUES (?, ?, ?, ?)", b.ID, b.Signed, b.Secret, b.Expires.UnixMilli())
}

// The status of a one-time prekey. The numbers are stored.
const (
	prekeyUnpublished = 0
	prekeyPublished   = 1
	prekeyTaken       = 2 // its service has run out, so somebody has it
	prekeySpent       = 3
)

// OneTimePrekey is one of the identity's own. The zero OneTimePrekey is none.
type OneTimePrekey struct {
	ID     string
	Secret []byte // nil once it is spent
}

// OneTimePrekey returns the one-time prekey with an id.
func (t *Tx) OneTimePrekey(id string) (k OneTimePrekey, err error) {
	err = t.tx.QueryRow("SELECT id, secret FROM one_time_prekeys WHERE id = ?", id).Scan(&k.ID, &k.Secret)
	return k, ignoreNoRows(err)
}

// AddOneTimePrekey stores a key that is to be published at one service, and at no other.
func (t *Tx) AddOneTimePrekey(k OneTimePrekey, service string) error {
	return t.run("INSERT INTO one_time_prekeys VALUES (?, ?, ?, ?)", k.ID, k.Secret, service, prekeyUnpublished)
}

// SpendOneTimePrekey erases a key's secret.
func (t *Tx) SpendOneTimePrekey(id string) error {
	t.erased = true
	return t.run("UPDATE one_time_prekeys SET secret = NULL, status = ? WHERE id = ?", prekeySpent, id)
}

// MarkPrekeysTaken records that the key service has no one-time prekey left. The secrets stay.
func (t *Tx) MarkPrekeysTaken() error {
	return t.run("UPDATE one_time_prekeys SET status = ? WHERE status = ?", prekeyTaken, prekeyPublished)
}

// PrekeyStock returns how many one-time prekeys a service may still have, and those that it is yet to get.
func (t *Tx) PrekeyStock(service string) (published int, unpublished []OneTimePrekey, err error) {
	const among = " FROM one_time_prekeys WHERE status = ? AND service = ?"
	if err := t.tx.QueryRow("SELECT count(*)"+among, prekeyPublished, service).Scan(&published); err != nil {
		return 0, nil, err
	}
	rows, err := t.tx.Query("SELECT id, secret"+among+" ORDER BY rowid", prekeyUnpublished, service)
	if err != nil {
		return 0, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var k OneTimePrekey
		if err := rows.Scan(&k.ID, &k.Secret); err != nil {
			return 0, nil, err
		}
		unpublished = append(unpublished, k)
	}
	return published, unpublished, rows.Err()
}

// MarkPublished records that a service has taken a bundle and some one-time prekeys.
func (t *Tx) MarkPublished(service, bundleID string, prekeys []OneTimePrekey, at time.Time) error {
	for _, k := range prekeys {
		const update = "UPDATE one_time_prekeys SET status = ? WHERE id = ? AND status = ?"
		if err := t.run(update, prekeyPublished, k.ID, prekeyUnpublished); err != nil {
			return err
		}
	}
	return t.run("UPDATE bundles SET published_to = ?, published = ? WHERE id = ?", service, at.UnixMilli(), bundleID)
}

// EraseOldPrekeys erases the secrets of the bundles that expired before some time, and all one-time
// prekeys but the newest.
func (t *Tx) EraseOldPrekeys(expired time.Time, keep int) error {
	bundles, _, bundlesErr := t.exec("UPDATE bundles SET secret = NULL WHERE secret IS NOT NULL AND expires < ?", expired.UnixMilli())
	prekeys, _, prekeysErr := t.exec("DELETE FROM one_time_prekeys WHERE rowid <= (SELECT max(rowid) FROM one_time_prekeys) - ?", keep)
	t.erased = t.erased || bundles+prekeys > 0
	return errors.Join(bundlesErr, prekeysErr)
}
