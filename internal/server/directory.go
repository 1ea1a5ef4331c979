package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/keys"
)

// directory knows the DIDs that are hosted here, and is the resolver for those and all others.
type directory struct {
	service    *keys.Document
	identities *keys.Store
	files      documentFiles // of the identities
	given      *givenDocuments
	elsewhere  keys.Resolver
	readings   *lru.Cache[string, reading]
}

func newDirectory(config Config, site *site, profiles []string) (*directory, error) {
	key, err := serviceKey(home.Dir(config.Home).EndpointKey())
	if err != nil {
		return nil, err
	}
	service, err := keys.NewIdentity(keys.Spec{
		Name: "service", Key: key, Domain: site.domain, Path: keys.RootPath,
		Endpoint: "https://" + site.authority + Path, Profiles: profiles,
	})
	var document *keys.Document
	if err == nil {
		document, err = withDescription(service, key, "https://"+site.authority+DescriptionPath)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the service's DID: %w", err)
	}
	readings, _ := lru.New[string, reading](256) // it fails only for a size below 1
	return &directory{
		readings: readings,
		service:  document, identities: keys.OpenStore(config.Home), files: newDocumentFiles(),
		given:     newGivenDocuments(config.Documents, config.DocumentPaths),
		elsewhere: cmp.Or[keys.Resolver](config.Resolver, keys.NewDocuments()),
	}, nil
}

// serviceKey reads the service's key, or makes it. The store's lock keeps a second endpoint out.
func serviceKey(path string) (*keys.PrivateKey, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key, err := keys.GenerateKey(keys.Ed25519)
		if err != nil {
			return nil, err
		}
		return key, atomicfile.Create(path, key.PEM(), 0o600)
	}
	found, parseErr := keys.ParsePrivateKeys(text)
	if err = cmp.Or(err, parseErr); err != nil {
		return nil, fmt.Errorf("cannot use the service's key %s: %w\nMove it away to have a new one made", path, err)
	}
	return found[0], nil
}

// arrivalKey gives the time at which a request had been read.
type arrivalKey struct{}

// reading is a document as it was at some time.
type reading struct {
	document *keys.Document
	at       time.Time
}

// hosted returns the document of a DID that has a mailbox here, or keys.ErrNotFound. What was read
// after a request arrived is current for it, so requests that arrive together share one look at the disk.
func (d *directory) hosted(ctx context.Context, did string) (*keys.Document, error) {
	arrived, known := ctx.Value(arrivalKey{}).(time.Time)
	if last, _ := d.readings.Get(did); known && last.at.After(arrived) {
		return last.document, nil
	}
	start := time.Now()
	document, err := d.readHosted(ctx, did)
	if err == nil {
		d.readings.Add(did, reading{document, start})
	}
	return document, err
}

func (d *directory) readHosted(ctx context.Context, did string) (*keys.Document, error) {
	if document, err := d.given.find(did); !errors.Is(err, keys.ErrNotFound) {
		return document, err
	}
	cached, err := d.identities.Resolve(ctx, did)
	if err != nil {
		return nil, err
	}
	// The identity store does not notice an edit to a file.
	document, err := d.files.read(cached.Source)
	if err != nil {
		if latest, _ := d.identities.Resolve(ctx, did); latest == nil || latest.Source != cached.Source {
			return d.readHosted(ctx, did) // it was updated or removed just now
		}
	} else if document.ID != did {
		return nil, fmt.Errorf("%s is not the document of %s", cached.Source, did)
	}
	return document, err
}

// errUnreadable replaces a cause that names a local path, because a peer will read it (P1 §10.4).
var errUnreadable error = unreadableError{}

type unreadableError struct{}

func (unreadableError) Is(target error) bool { return target == keys.ErrTemporary }

func (unreadableError) Error() string {
	return `the endpoint cannot read its copy of this document; check "anpctl keys list" and the --did-doc files there`
}

// resolveHosted is hosted with errors that a peer may read.
func (d *directory) resolveHosted(ctx context.Context, did string) (*keys.Document, error) {
	document, err := d.hosted(ctx, did)
	if err != nil && !errors.Is(err, keys.ErrNotFound) {
		return nil, errUnreadable
	}
	return document, err
}

// Resolve implements keys.Resolver.
func (d *directory) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	document, err := d.resolveHosted(ctx, did)
	if errors.Is(err, keys.ErrNotFound) {
		return d.elsewhere.Resolve(ctx, did)
	}
	return document, err
}

func (d *directory) Invalidate(did string) bool {
	return d.elsewhere != nil && d.elsewhere.Invalidate(did)
}

// published returns the document at a URL, or keys.ErrNotFound. The path alone will do where the host does
// not match, so that an endpoint on another port still serves the identities that name the usual one.
func (d *directory) published(ctx context.Context, host, path string) (*keys.Document, error) {
	if document, err := d.identities.DocumentAt(host, path); err == nil {
		return d.hosted(ctx, document.ID)
	}
	if path == d.service.DID().DocumentPath() {
		return d.service, nil
	}
	dids := d.given.all()
	for _, other := range []string{keys.DefaultDomain, ""} {
		if document, err := d.identities.DocumentAt(other, path); err == nil {
			dids = append(dids, document.ID)
			break
		}
	}
	slices.Sort(dids)
	match := ""
	for _, text := range dids {
		did, _ := keys.ParseDID(text)
		if did.Host() != "" && did.DocumentPath() == path && (match == "" || did.Host() == host) {
			match = text
		}
	}
	return d.hosted(ctx, match)
}
