package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Edit is a change to an identity's document. What is zero stays as it is.
type Edit struct {
	Handle               string    // NAME, or NAME.DOMAIN with the DID's domain; it replaces any other
	Endpoint, ServiceDID string    // of the message service, which is added if there is none
	AddServices          []Service // only Type and Endpoint count
	RemoveServices       []string  // by type; they go before any is added
	AddKeyAgreement      bool      // a fresh X25519 key, unless the identity has one
}

// Edit returns the identity with its document changed and signed again, in memory. Members that are not
// known here are kept. If nothing would change, it returns the identity itself. [Store.Update] stores it.
func (i *Identity) Edit(e Edit) (*Identity, error) {
	if err := i.checkChangeable(); err != nil {
		return nil, err
	}
	text, keys := i.Document.Raw, i.privateKeys()
	var steps []serviceEdit
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(e.RemoveServices))) {
		steps = append(steps, func(l *serviceList) error { return l.remove(kind) })
	}
	if e.Endpoint != "" || e.ServiceDID != "" {
		steps = append(steps, func(l *serviceList) error { return l.setEndpoint(e.Endpoint, e.ServiceDID) })
	}
	if e.Handle != "" {
		steps = append(steps, func(l *serviceList) error { return l.setHandle(e.Handle) })
	}
	for _, service := range e.AddServices {
		steps = append(steps, func(l *serviceList) error { return l.addOther(service) })
	}
	var err error
	for _, step := range steps {
		if text, err = step.apply(text); err != nil {
			return nil, err
		}
	}
	if e.AddKeyAgreement && len(i.AgreementKeys()) == 0 {
		key, err := GenerateKey(X25519)
		if err != nil {
			return nil, err
		}
		added, err := AddKeyAgreement(text, key.public)
		if err != nil {
			return nil, err
		}
		text, keys = withProofOf(i.Document, added), append(keys, key)
	}
	if edited, err := parseBareDocument(text); err == nil && edited.Equal(i.Document) && edited.Check() == nil {
		return i, nil
	}
	return i.withDocument(text, keys)
}

func withProofOf(d *Document, text []byte) []byte {
	from, _ := wire.ParseObject(d.Raw)
	to, _ := wire.ParseObject(text)
	return to.Edit(wire.Set("proof", from.Get("proof").Raw()))
}

func (i *Identity) checkChangeable() error {
	switch {
	case i.Document.did.host == "":
		return fmt.Errorf("%s is a did:%s, whose document follows from the DID and can never change; "+
			`make another identity with "anpctl keys new NAME"`, i.Name, i.Document.did.method)
	case i.Document.Deactivated:
		return fmt.Errorf("%s cannot be changed: %w", i.Name, i.Document.deactivation())
	}
	return nil
}

// serviceList is a document's service member while it is edited.
type serviceList struct {
	document *Document
	entries  []wire.Value
}

type serviceEdit func(*serviceList) error

func (edit serviceEdit) apply(text []byte) ([]byte, error) {
	document, err := parseBareDocument(text)
	if err != nil {
		return nil, err
	}
	root, _ := wire.ParseObject(text) // it has just been parsed
	list := &serviceList{document: document}
	if service := root.Get("service"); service.Kind() == wire.Array {
		list.entries = slices.Collect(service.Children())
	} else if service.Exists() && service.Kind() != wire.Null {
		return nil, fmt.Errorf("the document's service is %s, not an array", service.Kind())
	}
	if err := edit(list); err != nil {
		return nil, err
	} else if len(list.entries) == 0 {
		return root.Edit(wire.Drop("service")), nil
	}
	var entries [][]byte
	for _, entry := range list.entries {
		entries = append(entries, entry.Raw())
	}
	return root.Edit(wire.Set("service", array(entries...))), nil
}

func array(items ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

func ofType(kind string) func(wire.Value) bool {
	return func(entry wire.Value) bool {
		return entry.Get("type").Is(kind) || slices.Contains(texts(entry.Get("type")), kind)
	}
}

func (l *serviceList) remove(kind string) error {
	if !slices.ContainsFunc(l.entries, ofType(kind)) {
		var kinds []string
		for _, service := range l.document.Services {
			kinds = append(kinds, service.Type)
		}
		return fmt.Errorf("the document has no service of type %s; it has %s",
			safetext.Quote(kind), safetext.Clip(cmp.Or(strings.Join(kinds, ", "), "none"), 300))
	}
	l.entries = slices.DeleteFunc(l.entries, ofType(kind))
	return nil
}

// add appends a service under the first free id that begins with #fragment.
func (l *serviceList) add(service Service, fragment string) error {
	taken := func(entry wire.Value) bool { return l.document.absolute(entry.Get("id").Text()) == service.ID }
	service.ID = l.document.ID + "#" + fragment
	for n := 2; slices.ContainsFunc(l.entries, taken) || l.document.Method(service.ID) != nil; n++ {
		service.ID = l.document.ID + "#" + fragment + "-" + strconv.Itoa(n)
	}
	text, err := json.Marshal(service)
	if err != nil {
		return errors.New("a service's type and URL must be valid UTF-8")
	}
	entry, err := wire.ParseObject(text)
	l.entries = append(l.entries, entry)
	return err
}

func (l *serviceList) set(at int, name, value string) (err error) {
	if value != "" {
		l.entries[at], err = wire.ParseObject(l.entries[at].Edit(wire.SetText(name, value)))
	}
	return err
}

func (l *serviceList) setEndpoint(endpoint, serviceDID string) error {
	fresh, err := Spec{Domain: l.document.did.host, Endpoint: endpoint, ServiceDID: serviceDID}.services(l.document.ID)
	if err != nil {
		return err
	}
	switch count := len(l.document.MessageServices()); count {
	case 0:
		return l.add(fresh[0], "message")
	case 1:
		at := slices.IndexFunc(l.entries, ofType(MessageService))
		return cmp.Or(l.set(at, "serviceEndpoint", endpoint), l.set(at, "serviceDid", serviceDID))
	default:
		return fmt.Errorf("the document has %d services of type %s; remove them in the same edit to get a single one",
			count, MessageService)
	}
}

func (l *serviceList) setHandle(text string) error {
	domain := l.document.did.hostname()
	if !strings.Contains(text, ".") {
		text += "." + domain
	}
	handle, err := ParseHandle(text)
	switch {
	case err != nil:
		return err
	case handle.domain != domain:
		return fmt.Errorf("the handle %s is not on the DID's domain, so nobody would accept it; use %s.%s",
			handle, handle.local, domain)
	case handle.local == reservedHandle:
		return fmt.Errorf("the handle %s is reserved for the reverse look-up", handle)
	}
	at := slices.IndexFunc(l.entries, ofType(handleService))
	if at < 0 {
		return l.add(Service{Type: handleService, Endpoint: handle.URL()}, "handle")
	}
	l.entries = append(l.entries[:at+1], slices.DeleteFunc(l.entries[at+1:], ofType(handleService))...)
	return l.set(at, "serviceEndpoint", handle.URL())
}

func (l *serviceList) addOther(service Service) error {
	address, err := url.Parse(service.Endpoint)
	switch {
	case service.Type == "" || strings.ContainsFunc(service.Type, func(c rune) bool { return c <= ' ' || c > '~' }):
		return fmt.Errorf("%s cannot be a service's type; give a name such as AgentDescription", safetext.Quote(service.Type))
	case err != nil || address.Scheme == "" || address.Host == "" && address.Opaque == "" || strings.Contains(service.Endpoint, " "):
		return fmt.Errorf("the address of the %s service is not an absolute URL", service.Type)
	case address.User != nil:
		return errors.New("a service's URL must not hold a user name or password, since the document is public")
	case slices.ContainsFunc(l.entries, func(entry wire.Value) bool {
		return ofType(service.Type)(entry) && entry.Get("serviceEndpoint").Is(service.Endpoint)
	}):
		return nil
	case service.Type == MessageService && slices.ContainsFunc(l.entries, ofType(MessageService)):
		return fmt.Errorf("the document has its one %s already; change the endpoint instead", MessageService)
	case service.Type == MessageService:
		return l.setEndpoint(service.Endpoint, "")
	}
	fragment := map[string]string{"AgentDescription": "ad", handleService: "handle"}[service.Type]
	return l.add(Service{Type: service.Type, Endpoint: service.Endpoint}, cmp.Or(fragment, "service"))
}
