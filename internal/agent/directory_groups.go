package agent

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/agent/groupnames"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// UseGroups makes the group names of a home known. Call it before the directory is used.
func (d *Directory) UseGroups(dir home.Dir) { d.home = dir }

// Groups returns the saved group names. It reads them anew, since a listener or a bridge outlives a change.
func (d *Directory) Groups() (groupnames.List, error) {
	if d.home == "" {
		return nil, nil
	}
	return groupnames.Load(d.home)
}

// savedGroup returns the DID of the group with a name, or "". A name that an identity has too is
// refused: either guess could send a message to the wrong readers.
func (d *Directory) savedGroup(name string, isIdentity bool) (string, error) {
	groups, err := d.Groups()
	if did := groups.DID(name); did == "" || !isIdentity {
		return did, err
	}
	return "", fmt.Errorf(`%s names both an identity and a group; give the DID, or run "anpctl group forget"`,
		safetext.Quote(name))
}

// IsGroup reports whether a DID is a group's. No member of a document says so, so it goes by the saved
// names, then by the profiles in the document if it may fetch that, and then by the DID's path.
func (d *Directory) IsGroup(ctx context.Context, did string, fetch bool) bool {
	if groups, _ := d.Groups(); groups.Name(did) != "" {
		return true
	}
	var profiles []string
	if fetch || d.LocalName(did) != "" {
		profiles = d.profilesOf(ctx, did)
	}
	byPath := strings.Contains(did, ":groups:") || strings.Contains(did, ":group:")
	if len(profiles) == 0 {
		return byPath
	}
	return newestGroupProfile(profiles) != "" && (byPath || !slices.Contains(profiles, catalog.DirectBase))
}

// GroupProfile returns the version of P4 that a group's document names, or "". A host may offer both,
// and yet take only the one that the group was created under.
func (d *Directory) GroupProfile(ctx context.Context, did string) string {
	return newestGroupProfile(d.profilesOf(ctx, did))
}

func newestGroupProfile(profiles []string) string {
	for _, profile := range []string{catalog.GroupBaseV2, catalog.GroupBase} {
		if slices.Contains(profiles, profile) {
			return profile
		}
	}
	return ""
}

func (d *Directory) profilesOf(ctx context.Context, did string) (profiles []string) {
	if document, err := d.Resolve(ctx, did); err == nil { // whoever needs the document reports that
		for _, service := range document.MessageServices() {
			profiles = append(profiles, service.Profiles...)
		}
	}
	return profiles
}

// ExpandNames returns a body with a DID for each name that stands where its shape wants a DID.
// Other text is left for lint to report.
func (d *Directory) ExpandNames(ctx context.Context, body []byte, shape *catalog.Shape) ([]byte, error) {
	if root, err := wire.Parse(body); err == nil {
		if expanded, err := d.expand(ctx, root, shape); expanded != nil || err != nil {
			return expanded, err
		}
	}
	return body, nil
}

// expand returns nil if nothing changes.
func (d *Directory) expand(ctx context.Context, v wire.Value, shape *catalog.Shape) ([]byte, error) {
	switch {
	case shape == nil:
	case shape.Type == catalog.DID && v.Kind() == wire.String && !LooksLikeDID(v.Text()):
		if name, err := d.ParseTyped(v.Text()); err == nil {
			did, err := d.DID(ctx, name)
			return wire.Quote(did), err
		}
	case v.Kind() == wire.Object:
		var edits []wire.Member
		for _, field := range shape.Fields {
			if value, err := d.expand(ctx, v.Get(field.Name), field.Shape); err != nil {
				return nil, err
			} else if value != nil {
				edits = append(edits, wire.Set(field.Name, value))
			}
		}
		if edits != nil {
			return v.Edit(edits...), nil
		}
	case v.Kind() == wire.Array && shape.Element != nil:
		var elements [][]byte
		changed := false
		for element := range v.Children() {
			value, err := d.expand(ctx, element, shape.Element)
			if err != nil {
				return nil, err
			} else if changed = changed || value != nil; value == nil {
				value = element.Raw()
			}
			elements = append(elements, value)
		}
		if changed {
			return fmt.Appendf(nil, "[%s]", bytes.Join(elements, []byte(","))), nil
		}
	}
	return nil, nil
}
