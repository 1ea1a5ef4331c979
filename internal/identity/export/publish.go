package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// Published is a document or a handle in the tree of a static host.
type Published struct {
	DID    string `json:"did"`
	Handle string `json:"handle,omitempty"`
	URL    string `json:"url"`
	File   string `json:"file"`
}

// page is a file that is to be published.
type page struct {
	Published
	path    string // of its URL
	content []byte
	// replaces reports whether a file's content is this page, or an older version of it.
	replaces func(present []byte) bool
}

// Publish writes the identities' documents and handles below a web root. A file that is not an older version
// of the same thing is [fs.ErrExist], unless replace is set. Every such conflict is found before anything is written.
func Publish(root string, replace bool, identities ...*keys.Identity) ([]Published, error) {
	var pages []page
	planned := map[string]page{} // by file, in lower case for the systems that ignore it
	for _, identity := range identities {
		if identity.Document.DID().Host() == "" {
			return nil, fmt.Errorf("%s has no URL at which to publish it", identity.DID)
		}
		for _, p := range pagesOf(identity) {
			path, _ := url.PathUnescape(p.path)
			local, err := filepath.Localize(path[1:])
			if err != nil {
				return nil, fmt.Errorf("the path of %s cannot be a file's on this system", p.DID)
			}
			p.File = filepath.Join(root, local)
			if other, taken := planned[strings.ToLower(p.File)]; taken && other.DID == p.DID {
				continue // the same identity, under another name
			} else if taken {
				return nil, fmt.Errorf("the %ss of %s and %s would both be %s", p.kind(), other.DID, p.DID, p.File)
			}
			present, err := wire.ReadTextFile(p.File, keys.MaxDocumentBytes)
			if !replace && !errors.Is(err, fs.ErrNotExist) && (err != nil || !p.replaces(present)) {
				return nil, errkind.Errorf(fs.ErrExist, "%s exists, and is not this %s of %s", p.File, p.kind(), p.DID)
			}
			planned[strings.ToLower(p.File)], pages = p, append(pages, p)
		}
	}
	var published []Published
	for _, p := range pages {
		if err := os.MkdirAll(filepath.Dir(p.File), 0o755); err != nil {
			return published, err
		}
		if err := atomicfile.Replace(p.File, p.content, 0o644); err != nil {
			return published, err
		}
		published = append(published, p.Published)
	}
	return published, nil
}

func (p page) kind() string {
	if p.Handle != "" {
		return "handle"
	}
	return "document"
}

// pagesOf puts each page after those that it points to, so that a tree which is online stays whole.
func pagesOf(identity *keys.Identity) (pages []page) {
	for _, own := range slices.Backward(append(slices.Clone(identity.Earlier), identity)) {
		did := own.Document.DID()
		pages = append(pages, page{
			Published{DID: own.DID, URL: did.DocumentURL()}, did.DocumentPath(), indented(own.Document),
			func(present []byte) bool { return replacesDocument(own, present) },
		})
	}
	for _, handle := range identity.Handles() {
		parsed, _ := keys.ParseHandle(handle.Handle) // the store has only valid ones
		pages = append(pages, page{
			Published{DID: handle.DID, Handle: handle.Handle, URL: parsed.URL()}, handle.Path(),
			append(wire.Indent(handle.Reply()), '\n'),
			func(present []byte) bool { return replacesHandle(identity, handle, present) },
		})
	}
	return pages
}

// replacesDocument accepts an active document that a key of the identity has signed, no later than its own.
func replacesDocument(own *keys.Identity, text []byte) bool {
	present, err := keys.ParseDocument(text)
	if err != nil || present.ID != own.DID {
		return false
	} else if present.Equal(own.Document) {
		return true
	}
	signer, _ := present.Proof()
	return signer != nil && !present.Deactivated && !signedAt(present).After(signedAt(own.Document)) &&
		slices.ContainsFunc(own.Keys(), func(held keys.HeldKey) bool { return held.Key.Public().Equal(signer.Key) })
}

func signedAt(d *keys.Document) time.Time {
	root, _ := wire.ParseObject(d.Raw)
	at, _ := wire.ParseTime(root.Find("/proof/created").Text())
	return at
}

func replacesHandle(identity *keys.Identity, handle keys.OwnHandle, text []byte) bool {
	present, _ := wire.ParseObject(text)
	generation, err := strconv.Atoi(present.Get("binding_generation").Text())
	return bytes.Equal(wire.Compact(text), handle.Reply()) || err == nil && generation < handle.Generation &&
		present.Get("handle").Is(handle.Handle) && identity.HasDID(present.Get("did").Text())
}
