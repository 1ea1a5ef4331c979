package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/anpctl/anpctl/keys"
)

// directory knows the DIDs that are hosted here, and is the resolver for those and all others.
type directory struct {
	service    *keys.Document
	identities *keys.Store
	given      map[string]*keys.Document
	elsewhere  keys.Resolver
}

func newDirectory(config Config, site *site) (*directory, error) {
	// The endpoint signs nothing, so its key need not outlive it.
	service, err := keys.NewIdentity(keys.Spec{
		Name: "service", Domain: site.domain, Path: keys.RootPath, Endpoint: "https://" + site.authority + Path, Profiles: profiles,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make the service's DID: %w", err)
	}
	d := &directory{service: service.Document, identities: keys.OpenStore(config.Home), given: map[string]*keys.Document{}, elsewhere: config.Resolver}
	if d.elsewhere == nil {
		d.elsewhere = keys.NewDocuments()
	}
	for _, document := range config.Documents {
		d.given[document.ID] = document
	}
	return d, nil
}

// hosted returns the document of a DID that has a mailbox here, or keys.ErrNotFound.
func (d *directory) hosted(ctx context.Context, did string) (*keys.Document, error) {
	if document := d.given[did]; document != nil {
		return document, nil
	}
	return d.identities.Resolve(ctx, did)
}

// Resolve implements keys.Resolver.
func (d *directory) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	document, err := d.hosted(ctx, did)
	if errors.Is(err, keys.ErrNotFound) {
		return d.elsewhere.Resolve(ctx, did)
	}
	if err != nil { // the cause names a path in the home, and a peer will read this (P1 §10.4)
		return nil, errors.New(`the endpoint cannot read its copy of this document; "anpctl keys list" there says why`)
	}
	return document, nil
}

// Doubt passes [keys.WebResolver.Doubt] on, for the documents that were fetched.
func (d *directory) Doubt(did string) bool {
	cache, caches := d.elsewhere.(interface{ Doubt(did string) bool })
	return caches && cache.Doubt(did)
}

// published returns the document at a URL, or nil. The path alone will do where the host does not
// match, so that an endpoint on another port still serves the identities that name the usual one.
func (d *directory) published(host, path string) *keys.Document {
	if document, err := d.identities.DocumentAt(host, path); err == nil {
		return document
	}
	if path == d.service.DID().DocumentPath() {
		return d.service
	}
	var matches []*keys.Document
	consider := func(document *keys.Document) {
		if did := document.DID(); did.Host() != "" && did.DocumentPath() == path {
			matches = append(matches, document)
		}
	}
	identities, _ := d.identities.List() // one that is damaged must not hide the others
	for _, identity := range identities {
		consider(identity.Document)
	}
	for _, document := range d.given {
		consider(document)
	}
	if i := slices.IndexFunc(matches, func(m *keys.Document) bool { return m.DID().Host() == host }); i >= 0 {
		return matches[i]
	}
	if len(matches) == 0 {
		return nil
	}
	return slices.MinFunc(matches, func(a, b *keys.Document) int { return cmp.Compare(a.ID, b.ID) })
}
