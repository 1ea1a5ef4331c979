package keys

import (
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// HandlePath is where a domain answers for its handles, each under its first part.
const HandlePath = "/.well-known/handle/"

const reservedHandle = "by-did"

// OwnHandle is a handle that an identity has or had. One that was given up stays with it as revoked,
// since a name is never used again (ANP-04 §4.4).
type OwnHandle struct {
	Handle     string `json:"handle"`
	DID        string `json:"did"`
	Revoked    bool   `json:"revoked,omitzero"`
	Generation int    `json:"generation"` // rises with each change of DID or status
}

// Reply returns what the handle's domain answers (ANP-04 §4.3).
func (h OwnHandle) Reply() []byte {
	status := "active"
	if h.Revoked {
		status = "revoked"
	}
	return wire.NewObject(wire.SetText("handle", h.Handle), wire.SetText("did", h.DID), wire.SetText("status", status),
		wire.SetText("binding_generation", strconv.Itoa(h.Generation)))
}

// Path returns the path of the handle's URL.
func (h OwnHandle) Path() string {
	local, _, _ := strings.Cut(h.Handle, ".")
	return HandlePath + local
}

func (h OwnHandle) domain() string {
	_, domain, _ := strings.Cut(h.Handle, ".")
	return domain
}

// Handles returns the handles of a stored identity, those that it has given up too.
func (i *Identity) Handles() []OwnHandle { return bindHandles(i.handles, i.Document) }

// bindHandles brings handles up to date with a document.
func bindHandles(handles []OwnHandle, d *Document) []OwnHandle {
	handles = slices.Clone(handles)
	var claimed []string
	for _, service := range d.servicesOfType(handleService) {
		local, found := strings.CutPrefix(service.Endpoint, "https://"+d.did.hostname()+HandlePath)
		handle, err := ParseHandle(local + "." + d.did.hostname())
		if !found || err != nil || handle.URL() != service.Endpoint || local == reservedHandle || d.Deactivated {
			continue
		}
		claimed = append(claimed, handle.String())
		if !slices.ContainsFunc(handles, func(h OwnHandle) bool { return h.Handle == handle.String() }) {
			handles = append(handles, OwnHandle{Handle: handle.String(), Revoked: true}) // until the loop below
		}
	}
	for n, h := range handles {
		if active := slices.Contains(claimed, h.Handle); active == h.Revoked || active && h.DID != d.ID {
			handles[n] = OwnHandle{h.Handle, d.ID, !active, h.Generation + 1}
		}
	}
	return handles
}

// HandleAt returns the handle that belongs at a domain and a URL's path, or [ErrNotFound]. An empty domain matches any.
func (s *Store) HandleAt(domain, path string) (OwnHandle, error) {
	match := func(h OwnHandle) bool { return h.Path() == path && (domain == "" || h.domain() == domain) }
	for _, r := range s.withHandle(s.current(), path, match) {
		return r.Handles[slices.IndexFunc(r.Handles, match)], nil
	}
	return OwnHandle{}, ErrNotFound
}

func (s *Store) withHandle(x *storeIndex, path string, match func(OwnHandle) bool) []record {
	return s.records(x, indexKey(path), func(r record) bool { return slices.ContainsFunc(r.Handles, match) })
}
