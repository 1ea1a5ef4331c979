package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/agent/groupnames"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// Directory turns the names that users give into DIDs and documents. It also decides which hosts may
// be at a private address: the identity's own, and those that the user names.
type Directory struct {
	*keys.WebResolver
	store  *keys.Store
	home   home.Dir // has the group names; "" for none
	labels groupnames.Labels
}

// NewDirectory returns a directory that fetches through t, and takes local names from store, which
// may be nil. self is asked for the identity only when something is fetched.
func NewDirectory(t *transport.Transport, o keys.ResolverOptions, store *keys.Store, self func() (*keys.Identity, error)) *Directory {
	o.Client, o.Trust = t.Client(), t.Trust
	o.Client.Transport = beforeFirstRequest{t, sync.OnceFunc(func() {
		if own, err := self(); err == nil && own.Document.DID().Host() != "" {
			t.Trust(own.Document.DID().Host())
		}
	})}
	return &Directory{WebResolver: keys.NewWebResolver(o), store: store}
}

// beforeFirstRequest puts work off until a request is made, which most runs never do.
type beforeFirstRequest struct {
	next http.RoundTripper
	once func()
}

func (b beforeFirstRequest) RoundTrip(request *http.Request) (*http.Response, error) {
	b.once()
	return b.next.RoundTrip(request)
}

// Name is a DID or, if Handle is not nil, a handle that is yet to be looked up.
type Name struct {
	DID    keys.DID
	Handle *keys.Handle

	isGroup bool // so its host chose the DID, and not the user
}

// Parse reads a DID, a handle, or the name of a local identity or a saved group. It takes no network
// and trusts no host.
func (d *Directory) Parse(text string) (Name, error) {
	text = strings.TrimSpace(text)
	if LooksLikeDID(text) {
		did, err := keys.ParseDID(text)
		return Name{DID: did}, err
	}
	if d.store == nil {
		handle, err := keys.ParseHandle(text)
		return Name{Handle: &handle}, err
	}
	local, err := d.store.Get(text)
	group, groupErr := d.savedGroup(text, err == nil)
	switch {
	case groupErr != nil:
		return Name{}, groupErr
	case group != "":
		did, err := keys.ParseDID(group)
		return Name{DID: did, isGroup: true}, err
	case err == nil:
		return Name{DID: local.Document.DID()}, nil
	case !errors.Is(err, keys.ErrNoIdentity):
		return Name{}, err
	case strings.HasPrefix(text, "https://"), strings.HasPrefix(text, "http://"):
		return Name{}, errors.New("a URL stands where a DID, a handle or the name of a local identity belongs")
	case !strings.Contains(text, "."):
		err = fmt.Errorf("%w, and that is not a saved group, a DID or a handle such as alice.example.com", err)
		return Name{}, ExplainUnknownName(d.store, err)
	}
	handle, err := keys.ParseHandle(text)
	return Name{Handle: &handle}, err
}

// LooksLikeDID reports whether text is meant as a DID, valid or not.
func LooksLikeDID(text string) bool { return strings.HasPrefix(strings.ToLower(text), "did:") }

// ParseTyped is Parse for a name that the user gave, whose host is therefore trusted.
func (d *Directory) ParseTyped(text string) (Name, error) {
	name, err := d.Parse(text)
	if err == nil && name.Handle != nil {
		d.Trust(name.Handle.Domain())
	} else if err == nil && !name.isGroup {
		d.Trust(name.DID.Host())
	}
	return name, err
}

// DID returns the DID of a name. Only a handle takes the network; its error is a *client.LookupError.
func (d *Directory) DID(ctx context.Context, name Name) (string, error) {
	if name.Handle == nil {
		return name.DID.String(), nil
	}
	document, err := d.ResolveHandle(ctx, name.Handle.String())
	if err != nil {
		return "", &client.LookupError{Err: err}
	}
	return document.ID, nil
}

// Recipient returns the DID for a name that the user gave.
func (d *Directory) Recipient(ctx context.Context, typed string) (string, error) {
	name, err := d.ParseTyped(typed)
	if err != nil {
		return "", err
	}
	return d.DID(ctx, name)
}

// LocalName returns the name that this home has for a DID, or "".
func (d *Directory) LocalName(did string) string {
	if d.store != nil {
		if identity, err := d.store.ByDID(did); err == nil {
			return identity.Name
		}
	}
	return safetext.Escape(d.labels.Name(d.home, did))
}

// ShortName returns a DID's local name, or else its [ShortDID].
func (d *Directory) ShortName(did string) string {
	if name := d.LocalName(did); name != "" {
		return name
	}
	return ShortDID(did)
}

// ShortDID leaves out most of a DID's fingerprint. The result is safe to show.
func ShortDID(did string) string {
	const shown = len(":e1_") + 6
	if last := strings.LastIndexByte(did, ':'); last >= 0 && len(did)-last > 40 {
		did = did[:last+shown] + "…"
	}
	return safetext.Clip(did, 100)
}

// ExplainUnknownName adds the names that there are to the error for one that is not there.
func ExplainUnknownName(store *keys.Store, err error) error {
	if !errors.Is(err, keys.ErrNoIdentity) {
		return err
	}
	const most = 8
	hint := `make one with "anpctl keys new NAME"`
	if names := store.Names(); len(names) > most {
		hint = `"anpctl keys list" shows them all`
	} else if len(names) > 0 {
		hint = "this home has " + strings.Join(names, ", ")
	}
	return errors.New(err.Error() + "; " + hint)
}
