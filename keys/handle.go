package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// ErrHandleBinding means that a handle and a DID do not point to each other.
var ErrHandleBinding = errors.New("the handle is not bound to the DID")

// Handle is a name such as alice.example.com, which its domain maps to a DID.
type Handle struct {
	local, domain string
	host          string // if not "", where it is looked up
}

// ParseHandle reads a handle in any letter case, with or without "wba://".
func ParseHandle(text string) (Handle, error) {
	local, domain, dotted := strings.Cut(strings.TrimPrefix(strings.ToLower(text), "wba://"), ".")
	err := checkCharacters(local, "-")
	switch {
	case !dotted:
		err = errors.New("it must have the form NAME.DOMAIN, such as alice.example.com")
	case err != nil:
	case local == "" || len(local) > 63 || strings.Contains("-"+local+"-", "--"):
		err = errors.New("its first part must have 1 to 63 characters, with no hyphen at either end or beside another")
	case strings.Contains(domain, ":"):
		err = errors.New("a handle has no port")
	default:
		err = checkHost(domain)
	}
	if err != nil {
		return Handle{}, fmt.Errorf("%s is not a handle: %w", safetext.Quote(text), err)
	}
	return Handle{local: local, domain: domain}, nil
}

// String returns the handle in lower case.
func (h Handle) String() string { return h.local + "." + h.domain }

// Domain returns the host that answers for the handle.
func (h Handle) Domain() string { return h.domain }

// URL returns where the handle is looked up.
func (h Handle) URL() string { return "https://" + h.domain + HandlePath + h.local }

// At returns the handle, to be looked up at a HOST:PORT. A handle cannot name a port, and a local endpoint has one.
func (h Handle) At(host string) Handle {
	h.host = host
	return h
}

const handleService = "ANPHandleService"

// HandleRecord is a domain's statement that an active handle stands for a DID.
type HandleRecord struct {
	Handle     Handle
	DID        DID
	Generation string // binding_generation; "" from a provider that gives none
	Source     string // the URL that gave the answer, or "" for a local identity's handle
}

// ResolveHandle returns the [ActiveDocument] that a handle stands for, once the reverse check has passed.
func (r *WebResolver) ResolveHandle(ctx context.Context, handle string) (*Document, error) {
	parsed, err := ParseHandle(handle)
	if err != nil {
		return nil, err
	}
	record, err := r.LookUpHandle(ctx, parsed)
	if err != nil {
		return nil, err
	}
	document, err := ActiveDocument(ctx, r, record.DID.text)
	if err != nil {
		return nil, err
	}
	if _, err := r.ConfirmHandle(ctx, record, document); err != nil {
		return nil, err
	}
	return document, nil
}

// LookUpHandle asks the local identities, and then a handle's domain, for its DID.
// The answer must not be relied on before [WebResolver.ConfirmHandle].
func (r *WebResolver) LookUpHandle(ctx context.Context, handle Handle) (HandleRecord, error) {
	if r.options.Store != nil {
		if own, err := r.options.Store.HandleAt(handle.domain, HandlePath+handle.local); err == nil && own.Revoked {
			return HandleRecord{}, errkind.Errorf(ErrNotFound, "the handle %s is revoked", handle)
		} else if err == nil {
			did, err := ParseDID(own.DID)
			return HandleRecord{Handle: handle, DID: did, Generation: strconv.Itoa(own.Generation)}, err
		}
	}
	if r.options.Offline {
		return HandleRecord{}, errkind.Errorf(ErrOffline, "the handle %s cannot be looked up when offline; give its DID",
			handle)
	}
	address := "https://" + cmp.Or(handle.host, handle.domain) + HandlePath + handle.local
	reply, err := r.getObject(ctx, address)
	if status, ok := errors.AsType[statusError](err); ok {
		return HandleRecord{}, explainHandleStatus(handle, status)
	} else if err != nil {
		return HandleRecord{}, err
	}
	did, err := ParseDID(reply.Get("did").Text())
	host, _, _ := strings.Cut(did.host, ":")
	switch named, status := reply.Get("handle").Text(), reply.Get("status").Text(); {
	case !strings.EqualFold(named, handle.String()):
		err = fmt.Errorf("the answer is for the handle %s", safetext.Quote(named))
	case status != "active":
		err = fmt.Errorf(`its status is %s, not "active"`, safetext.Quote(status))
	case err == nil && !strings.EqualFold(host, handle.domain):
		err = fmt.Errorf("it stands for %s, which is not on %s", did, handle.domain)
	}
	if err != nil {
		return HandleRecord{}, errkind.Errorf(ErrHandleBinding, "the handle %s cannot be used: %w", handle, err)
	}
	return HandleRecord{handle, did, reply.Get("binding_generation").Text(), address}, nil
}

func explainHandleStatus(handle Handle, err statusError) error {
	switch err.status {
	case http.StatusNotFound:
		return fmt.Errorf("there is no handle %s: %w", handle, err)
	case http.StatusGone:
		return fmt.Errorf("the handle %s is revoked: %w", handle, err)
	case http.StatusMovedPermanently, http.StatusPermanentRedirect:
		return fmt.Errorf("the handle %s has moved, and must be verified again where it is now: %w", handle, err)
	}
	return err
}

// ConfirmHandle is the reverse check: whether the document of a handle's DID, which the caller has
// checked, points back at that handle. Unless it does, the error is [ErrHandleBinding], or says
// why the handle service could not be reached. The binding is "exact-handle" or "same-domain"
// (for a did:web), or with an error "provider-confirmed" or "unverified".
func (r *WebResolver) ConfirmHandle(ctx context.Context, record HandleRecord, document *Document) (binding string, err error) {
	const unverified = "unverified"
	refuse := func(binding, reason string) (string, error) {
		return binding, errkind.Errorf(ErrHandleBinding, "the handle %s fails the reverse check: %s; if you trust it anyway, use the DID %s",
			record.Handle, reason, record.DID)
	}
	services := document.servicesOfType(handleService)
	if document.ID != record.DID.text || len(services) == 0 {
		return refuse(unverified, "the DID's document has no "+handleService)
	}
	var other *url.URL // the first service on the handle's domain that is not the handle's own URL
	for _, service := range services {
		address, err := url.Parse(service.Endpoint)
		switch {
		case err != nil || address.Scheme != "https" || address.User != nil:
		case !strings.EqualFold(address.Hostname(), record.Handle.domain):
		case "https://"+strings.TrimSuffix(strings.ToLower(address.Host), ":443")+address.RequestURI() == record.Handle.URL():
			return "exact-handle", nil // the record is what that URL has just answered
		case other == nil:
			other = address
		}
	}
	switch {
	case other == nil:
		return refuse(unverified,
			fmt.Sprintf("the document's %s is not an https URL on %s", handleService, record.Handle.domain))
	case document.did.method == MethodWeb:
		return "same-domain", nil
	}
	reply, err := r.getObject(ctx, other.String())
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrBadDocument):
		return refuse(unverified, safetext.Clip(err.Error(), 400))
	case err != nil:
		return unverified, fmt.Errorf("the reverse check of the handle %s got no answer: %w", record.Handle, err)
	case reply.Get("confirmed").True() && reply.Get("did").Is(document.ID) && !reply.Get("handle").Exists():
		return refuse("provider-confirmed", "the provider confirms the DID, but not that this handle is the DID's")
	}
	return refuse(unverified,
		fmt.Sprintf("the document's %s is %s, not %s", handleService, safetext.Clip(other.String(), 200), record.Handle.URL()))
}

func (r *WebResolver) getObject(ctx context.Context, address string) (wire.Value, error) {
	answer, err := r.get(ctx, address)
	if err != nil {
		return wire.Value{}, err
	}
	object, err := wire.ParseObject(answer.body)
	if err != nil {
		return wire.Value{}, errkind.Wrap(ErrBadDocument, answer.notJSON(err))
	}
	return object, nil
}
