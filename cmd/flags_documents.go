package cmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/keys"
)

// documentFlags say where DID documents come from.
type documentFlags struct {
	paths     []string
	offline   bool
	skipLocal bool // leave out the local identities
}

func (f *documentFlags) bind(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.paths, "did-doc", nil, "take DID documents from this `FILE|DIR` instead of fetching them (repeatable)")
	command.Flags().BoolVar(&f.offline, "offline", false, "fetch no DID document; use only --did-doc, local identities and did:key")
	_ = command.MarkFlagFilename("did-doc", "json")
}

// resolver returns a resolver that may also reach the identity's own host. Its Trust adds a host that the user named.
func (a *app) resolver(d *documentFlags, t *transportFlags) (*keys.WebResolver, error) {
	given, err := keys.LoadDocuments(d.paths...)
	if err != nil {
		return nil, fmt.Errorf("--did-doc: %w", err)
	}
	transport, err := a.transport(t)
	if err != nil {
		return nil, err
	}
	client := transport.Client()
	client.Transport = prepared{transport, sync.OnceFunc(func() {
		if own, err := a.identity(); err == nil && own.Document.DID().Host() != "" {
			transport.Trust(own.Document.DID().Host())
		}
	})}
	options := keys.ResolverOptions{Given: given, Offline: d.offline, Client: client, Trust: transport.Trust}
	if !d.skipLocal {
		options.Store, _ = a.store() // without a home there are no local identities
	}
	return keys.NewWebResolver(options), nil
}

// prepared puts work off until a request is made, which most runs never do.
type prepared struct {
	next    http.RoundTripper
	prepare func()
}

func (p prepared) RoundTrip(request *http.Request) (*http.Response, error) {
	p.prepare()
	return p.next.RoundTrip(request)
}

// recipientDID returns the DID that the user meant by a DID, a handle or the name of a local
// identity. Only a handle takes the network. The DID's host counts as named by the user.
func (a *app) recipientDID(ctx context.Context, r *keys.WebResolver, text string) (string, error) {
	did, handle, err := a.parseRecipient(r, text)
	if err != nil || handle == nil {
		return did.String(), err
	}
	document, err := r.ResolveHandle(ctx, handle.String())
	if err != nil {
		return "", exitError{lookupExit(err), err}
	}
	return document.ID, nil
}

// parseRecipient returns either a DID or a handle, and trusts its host.
func (a *app) parseRecipient(r *keys.WebResolver, text string) (keys.DID, *keys.Handle, error) {
	text = strings.TrimSpace(text)
	if looksLikeDID(text) {
		did, err := keys.ParseDID(text)
		r.Trust(did.Host())
		return did, nil, err
	}
	store, err := a.store()
	if err != nil {
		return keys.DID{}, nil, err
	}
	local, err := store.Get(text)
	switch {
	case err == nil:
		r.Trust(local.Document.DID().Host())
		return local.Document.DID(), nil, nil
	case !errors.Is(err, keys.ErrNoIdentity):
		return keys.DID{}, nil, err
	case strings.HasPrefix(text, "https://"), strings.HasPrefix(text, "http://"):
		return keys.DID{}, nil, errors.New("a URL stands where a DID, a handle or the name of a local identity belongs")
	case !strings.Contains(text, "."):
		return keys.DID{}, nil, explainUnknownName(store, fmt.Errorf("%w, and that is not a DID or a handle such as alice.example.com", err))
	}
	handle, err := keys.ParseHandle(text)
	r.Trust(handle.Domain())
	return keys.DID{}, &handle, err
}

// lookupExit returns the exit code for an error about somebody's DID or handle.
func lookupExit(err error) int {
	for _, judged := range []error{
		keys.ErrBadDocument, keys.ErrFingerprint, keys.ErrDocumentProof, keys.ErrDeactivated, keys.ErrHandleBinding, keys.ErrTransition,
	} {
		if errors.Is(err, judged) {
			return exitWrong
		}
	}
	return exitNoAnswer
}
