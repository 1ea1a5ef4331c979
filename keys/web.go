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
	"time"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// FailureLifetime is how long a [WebResolver] caches a failure, and the least that it caches a document.
const FailureLifetime = 5 * time.Second

const documentLifetime = 5 * time.Minute

// ErrOffline means that an answer needs the network, which [ResolverOptions.Offline] forbids.
var ErrOffline = errors.New("offline")

// ResolverOptions configure a [WebResolver]. All may be left out.
type ResolverOptions struct {
	Given   *Documents // asked first
	Store   *Store     // asked next
	Offline bool       // fetch nothing

	// Client fetches documents and handles. Redirects are never followed. The default client
	// connects to public addresses only, since a DID in a message is untrusted input.
	Client *http.Client
	// Trust is how [WebResolver.Trust] reaches the address guard of Client.
	Trust func(host string)

	Now func() time.Time
}

// WebResolver is the full [Resolver]: given documents, did:key, local identities, and then HTTPS.
// It caches what it fetches, within a fixed amount of memory, and is safe for concurrent use.
type WebResolver struct {
	options ResolverOptions
	client  http.Client
	fetched cache
}

// NewWebResolver makes a resolver. Keep one for many look-ups.
func NewWebResolver(o ResolverOptions) *WebResolver {
	if o.Given == nil {
		o.Given = NewDocuments()
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Client == nil {
		guarded, _ := transport.New(transport.Config{}) // only files and mappings can fail
		o.Client, o.Trust = guarded.Client(), guarded.Trust
	}
	r := &WebResolver{options: o, client: *o.Client}
	r.client.Timeout = cmp.Or(r.client.Timeout, transport.DefaultTimeout)
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return r
}

// Trust lets a host[:port] that the user has named be at a private address.
func (r *WebResolver) Trust(host string) {
	if r.options.Trust != nil && host != "" {
		r.options.Trust(host)
	}
}

// Resolve implements [Resolver].
func (r *WebResolver) Resolve(ctx context.Context, did string) (*Document, error) {
	if r.options.Given.covers(did) {
		return r.options.Given.Resolve(ctx, did)
	}
	if r.options.Store != nil {
		if document, err := r.options.Store.document(did); document != nil || err != nil {
			return document, err
		}
	}
	return r.fetched.get(ctx, did, r.options.Now(), r.lookUp)
}

// Invalidate implements [Resolver]. A recent answer is kept, so that forged messages cannot cause a fetch each.
func (r *WebResolver) Invalidate(did string) bool {
	return r.fetched.dropBefore(did, r.options.Now().Add(-FailureLifetime))
}

func (r *WebResolver) lookUp(ctx context.Context, did string) (*Document, time.Duration, error) {
	document, lifetime, err := r.fetch(ctx, did)
	if err != nil {
		err = fmt.Errorf("%w%s%s", err, portHint(did), r.Hint(did))
	}
	return document, lifetime, err
}

func (r *WebResolver) fetch(ctx context.Context, text string) (*Document, time.Duration, error) {
	did, err := ParseDID(text)
	switch {
	case err != nil:
		return nil, documentLifetime, errkind.Wrap(ErrNotFound, err)
	case did.host == "":
		return nil, documentLifetime, fmt.Errorf("%s cannot be fetched: only a did:wba or did:web has a URL", did)
	case r.options.Offline:
		return nil, documentLifetime, errkind.Errorf(ErrOffline, "no document was given for %s, and nothing is fetched when offline",
			did)
	}
	address := did.DocumentURL()
	answer, err := r.get(ctx, address)
	if err != nil {
		return nil, FailureLifetime, err
	}
	document, err := parseBareDocument(answer.body)
	switch {
	case err != nil:
		return nil, FailureLifetime, errkind.Wrap(ErrBadDocument, answer.notJSON(err))
	case strings.EqualFold(document.ID, text) && document.ID != text:
		return nil, FailureLifetime, errkind.Errorf(ErrBadDocument, "%s is the document of %s, which differs in letter case; DIDs are compared exactly",
			address, document.ID)
	case document.ID != text:
		return nil, FailureLifetime, errkind.Errorf(ErrBadDocument, "%s is the document of another DID, %s",
			address, document.ID)
	}
	document.Source = address
	return document, document.untilNextExpiry(r.options.Now(), lifetime(answer.header)), nil
}

func lifetime(header http.Header) time.Duration {
	allowed := documentLifetime
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			allowed = 0
		case "max-age":
			if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
				allowed = min(allowed, time.Duration(seconds)*time.Second)
			}
		}
	}
	// Without a floor, a stream would cost a fetch for each message.
	return max(allowed, FailureLifetime)
}

// answer is a 200 response.
type answer struct {
	address string
	header  http.Header
	body    []byte
}

func (a answer) notJSON(err error) error {
	if strings.HasPrefix(strings.TrimSpace(string(a.body)), "<") {
		return fmt.Errorf("%s answered with an HTML page, not JSON", a.address)
	}
	return wire.Locate(err, a.address, a.body)
}

// statusError is a response other than 200.
type statusError struct {
	address, location string
	status            int
}

func (e statusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.address, e.status, http.StatusText(e.status))
	if e.location != "" {
		text += fmt.Sprintf(", to %s; redirects are not followed", safetext.Clip(e.location, 200))
	}
	return text
}

func (e statusError) Is(target error) bool {
	switch e.status {
	case http.StatusNotFound, http.StatusGone:
		return target == ErrNotFound
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return target == ErrTemporary
	}
	return target == ErrTemporary && e.status >= http.StatusInternalServerError
}

// fetchError marks a network error as temporary, unless the transport knows that it is not.
func fetchError(err error) error {
	if failure, ok := errors.AsType[*transport.Error](err); ok && failure.Permanent {
		return err
	}
	return errkind.Wrap(ErrTemporary, err)
}

func (r *WebResolver) get(ctx context.Context, address string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := r.client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok && wrapped.Timeout() {
		return answer{}, errkind.Errorf(ErrTemporary, "%s gave no answer within %v", address, r.client.Timeout)
	} else if ok {
		return answer{}, fetchError(wrapped.Err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		location, _, _ := strings.Cut(response.Header.Get("Location"), "?") // a query may hold a token
		return answer{}, statusError{address, location, response.StatusCode}
	}
	body, err := wire.ReadText(response.Body, MaxDocumentBytes)
	if errors.Is(err, wire.ErrTooLong) {
		return answer{}, errkind.Errorf(ErrBadDocument, "the answer of %s is %w", address, err)
	} else if err != nil {
		return answer{}, fetchError(fmt.Errorf("reading %s: %w", address, err))
	}
	return answer{address, response.Header, body}, nil
}
