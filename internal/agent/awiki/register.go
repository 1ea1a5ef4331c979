package awiki

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

const (
	serviceDocumentPath = "/.well-known/did.json"
	notAWiki            = "check that this is the base URL of an AWiki Open Server"
)

// errNotRegistered is wrapped by the error for a registration that the server has certainly not made.
var errNotRegistered = errors.New("nothing was registered")

// Registration asks for an identity called Name at the server at URL. Handle is the part before the domain.
type Registration struct{ Name, Handle, URL string }

// Register makes an identity, and registers it. The key is on disk before the server hears of it, and
// is deleted only if the server has certainly not taken it. After any other failure, a second call
// finishes the registration, as does the first use of the account.
func Register(ctx context.Context, dir home.Dir, store *keys.Store, t *transport.Transport, r Registration) (*keys.Identity, *Account, error) {
	base, err := baseURL(t, r.URL)
	if err = cmp.Or(keys.CheckName(r.Name), err); err != nil {
		return nil, nil, err
	}
	identity, err := store.Get(r.Name)
	if errors.Is(err, keys.ErrNoIdentity) {
		identity, err = prepare(ctx, dir, store, t, base, r)
	} else if err == nil {
		err = checkUnfinished(dir, identity, base)
	}
	if err != nil {
		return nil, nil, err
	}
	account, err := Open(dir, identity, t)
	if err == nil {
		_, err = account.Token("")
	}
	if errors.Is(err, errNotRegistered) {
		return nil, nil, errors.Join(err, store.Remove(identity.Name), Remove(dir, identity.DID))
	} else if err != nil && !errors.Is(err, errLockedOut) {
		return nil, nil, fmt.Errorf("%w; the key is kept, and the same command finishes the registration", err)
	}
	return identity, account, err
}

// baseURL also takes the URL of one of the server's endpoints.
func baseURL(t *transport.Transport, typed string) (*url.URL, error) {
	u, err := t.TrustURL(typed)
	if err != nil {
		return nil, err
	} else if u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the server's URL cannot have a user name, a password or a query")
	}
	u = transport.WithScheme(u, false)
	u.Path, u.RawPath, u.ForceQuery = strings.TrimRight(u.Path, "/"), "", false
	for _, path := range []string{"/anp-im/rpc", authPath, userPath, socketPath, serviceDocumentPath} {
		u.Path = strings.TrimSuffix(u.Path, path)
	}
	return u, nil
}

func checkUnfinished(dir home.Dir, identity *keys.Identity, base *url.URL) error {
	switch r, err := readRecord(dir.Account(identity.DID)); {
	case err != nil:
		return errkind.Errorf(keys.ErrExists, "an identity named %s exists already, and a key is never replaced; "+
			"choose another name, and keep the handle with --handle", identity.Name)
	case r.Access != "":
		return errkind.Errorf(keys.ErrExists, "%s is already registered at %s, as %s", identity.Name, r.URL, r.Handle)
	case r.URL != base.String():
		return errkind.Errorf(keys.ErrExists, "%s has an unfinished registration at %s; give that URL, or another name",
			identity.Name, r.URL)
	}
	return nil
}

// prepare stores an identity that suits the server, and its account without tokens.
func prepare(ctx context.Context, dir home.Dir, store *keys.Store, t *transport.Transport, base *url.URL, r Registration) (*keys.Identity, error) {
	domain, service, err := discover(ctx, t, base)
	if err != nil {
		return nil, err
	}
	local := strings.TrimSuffix(strings.ToLower(cmp.Or(r.Handle, r.Name)), "."+domain)
	handle, err := keys.ParseHandle(local + "." + domain)
	if err == nil && handle.Domain() != domain {
		err = fmt.Errorf("%s cannot be a handle on %s, since it has a dot", safetext.Quote(local), domain)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose one with --handle", err)
	}
	mapping, err := mappingFor(t, domain, base)
	if err != nil {
		return nil, err
	}
	identity, err := keys.NewIdentity(keys.Spec{
		Name: r.Name, Domain: domain, Path: "users:" + local,
		Endpoint: service.Endpoint, ServiceDID: service.ServiceDID, Profiles: service.Profiles,
	})
	if err == nil {
		identity, err = identity.Edit(keys.Edit{Handle: handle.String()})
	}
	if err != nil {
		return nil, err
	}
	identity.Settings = keys.Settings{
		SendURL:   base.String() + userPath,
		ListenURL: transport.WithScheme(base, true).String() + socketPath + "?token=" + secret.Placeholder,
	}
	text, err := json.Marshal(record{
		Version: formatVersion, DID: identity.DID, URL: base.String(), Handle: handle.String(), MapHost: mapping,
	})
	if err = cmp.Or(err, os.MkdirAll(dir.Accounts(), 0o700)); err != nil {
		return nil, err
	}
	// The account goes first, since one without an identity is ignored.
	if err := atomicfile.Create(dir.Account(identity.DID), text, 0o600); err != nil {
		return nil, err
	}
	if err := store.Add(identity); err != nil {
		return nil, errors.Join(err, Remove(dir, identity.DID))
	}
	return identity, nil
}

// discover returns the server's domain, and the service that its users' documents must name.
func discover(ctx context.Context, t *transport.Transport, base *url.URL) (string, keys.Service, error) {
	c := client.New(client.Config{Transport: t})
	e, _ := c.Endpoint(base.String() + serviceDocumentPath) // baseURL has checked it
	answer, err := c.Exchange(ctx, e, client.HTTPRequest{Method: http.MethodGet})
	if err != nil {
		return "", keys.Service{}, err
	} else if answer.Status != http.StatusOK {
		return "", keys.Service{}, statusError(e, answer, notAWiki)
	}
	document, err := keys.ParseDocument(answer.Body)
	if err != nil || len(document.MessageServices()) == 0 || document.DID().Host() == "" {
		return "", keys.Service{}, client.Refusef("%s is not a DID document with a message service; %s", e, notAWiki)
	}
	service := document.MessageServices()[0]
	service.ServiceDID = cmp.Or(service.ServiceDID, document.ID)
	domain, _, _ := strings.Cut(strings.ToLower(document.DID().Host()), ":") // its users' DIDs have no port
	return domain, service, nil
}

// mappingFor returns the HOST=URL that makes the server's DIDs resolve, or "" if they do anyway. It will
// apply to every command, so a remote server cannot claim another's domain unless the user agrees.
func mappingFor(t *transport.Transport, domain string, base *url.URL) (string, error) {
	standard := &url.URL{Scheme: "https", Host: domain}
	switch mapped := t.Map(standard); {
	case transport.Origin(base) == transport.Origin(standard) && mapped != standard:
		return domain + "=" + mapped.String(), nil
	case transport.Origin(base) == transport.Origin(standard):
		return "", nil
	case base.Hostname() == domain, netguard.IsLoopbackHost(base.Host), transport.Origin(mapped) == transport.Origin(base):
		return domain + "=" + base.String(), nil
	}
	return "", client.Refusef("%s says that it serves the domain %s; if you trust it to answer for every DID there, add --map-host %[2]s=%[1]s",
		base, domain)
}

func (a *Account) register(r record) (wire.Value, error) {
	local, _, _ := strings.Cut(r.Handle, ".")
	params := wire.NewObject(wire.SetText("handle", local), wire.Set("did_document", a.identity.Document.Raw))
	result, err := a.callAuth(nil, "register", params)
	failure := &client.StatusError{Problem: a.base.String() + " has no method to register with", Advice: notAWiki}
	refused, _ := errors.AsType[*refusal](err)
	status, _ := errors.AsType[*client.StatusError](err)
	switch {
	case err == nil && !result.Exists(), refused != nil && refused.code == methodNotFound:
	case status != nil && (status.Status == http.StatusNotFound || status.Status == http.StatusMethodNotAllowed):
	case status != nil && status.Status < http.StatusInternalServerError && status.Status != http.StatusTooManyRequests:
		failure.Problem = status.Problem
	case refused == nil, refused.code == serverError:
		return result, err
	case strings.HasSuffix(refused.name, "_already_registered") && refused.data.Get("did").Is(r.DID):
		return result, errNeedsLogin
	case refused.name == "handle_already_registered":
		failure.Problem, failure.Advice = "the handle "+r.Handle+" is taken", "choose another with --handle"
	case strings.HasPrefix(refused.name, "handle_"):
		failure.Problem, failure.Advice = refused.Error(), "choose another handle with --handle"
	default:
		failure.Problem = strings.TrimSpace(refused.Error() + " " + safetext.Clip(string(refused.data.Raw()), 300))
	}
	return result, fmt.Errorf("%w: %w", errNotRegistered, failure)
}
