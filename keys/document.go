package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/wire"
)

// MaxDocumentBytes is the limit on a DID document.
const MaxDocumentBytes = 1 << 20

// MessageService is the type of the service that receives a DID's messages.
const MessageService = "ANPMessageService"

// Document is a DID document, as [ParseDocument] read it. It is safe for concurrent use, and must not be changed.
type Document struct {
	ID          string
	Raw         []byte
	Methods     []VerificationMethod
	Services    []Service
	Devices     []Device
	Deactivated bool
	Successor   string // successorDid: an unchecked hint
	Source      string // the URL or file that it was read from, if any

	did     DID
	methods map[string]int // by id, less the document's own DID
	invalid error          // what checkMembers found
	bound   func() *VerificationMethod
	proof   func() checkedProof
	check   func() error
}

// VerificationMethod is a key of a document, with the relationships that list it.
type VerificationMethod struct {
	ID     string // absolute, also where the document has it relative
	Type   string
	Key    *PublicKey // nil if it cannot be used
	KeyErr error      // why Key is nil
	// Warning is set if Key was read from an encoding that others may refuse.
	Warning string

	Authentication bool // may sign origin proofs and HTTP requests
	Assertion      bool // may sign object proofs
	KeyAgreement   bool

	revoked, expires keyExpiry
}

// Service is an entry of a document's service list. Its profiles are only hints.
type Service struct {
	ID               string   `json:"id"`
	Type             string   `json:"type"`
	Endpoint         string   `json:"serviceEndpoint"`
	ServiceDID       string   `json:"serviceDid,omitempty"`
	Profiles         []string `json:"profiles,omitempty"`
	SecurityProfiles []string `json:"securityProfiles,omitempty"`
}

// Device is an entry of a document's deviceManifest.
type Device struct {
	ID, SigningKeyID, E2EEKeyID string
	Profiles                    []string
}

// ParseDocument reads a DID document and keeps text, which the caller must not change afterwards.
// It checks nothing beyond the JSON and the id: that is for [Document.Check]. Given a DID resolution
// result, it reads the document under didDocument, which the result's metadata can deactivate.
func ParseDocument(text []byte) (*Document, error) {
	root, err := parseRoot(text)
	if err != nil {
		return nil, err
	}
	inner, metadata := root.Get("didDocument"), root.Get("didDocumentMetadata")
	if !inner.Exists() || strings.HasPrefix(root.Get("id").Text(), "did:") {
		return newDocument(text, root)
	}
	if inner.Kind() != wire.Object {
		return nil, fmt.Errorf("%w, but a resolution result whose didDocument is %s", errNotDocument, inner.Kind())
	}
	document, err := parseBareDocument(inner.Raw())
	if err != nil {
		return nil, err
	}
	document.Deactivated = document.Deactivated || metadata.Get("deactivated").True()
	document.invalid = cmp.Or(document.invalid, checkCase(root, []string{"didDocument", "didDocumentMetadata"}),
		checkCase(metadata, []string{"deactivated"}), checkDeactivated(metadata))
	return document, nil
}

// parseBareDocument reads a document as its host must serve it, with nothing around it.
func parseBareDocument(text []byte) (*Document, error) {
	root, err := parseRoot(text)
	if err != nil {
		return nil, err
	}
	return newDocument(text, root)
}

func parseRoot(text []byte) (wire.Value, error) {
	if len(text) > MaxDocumentBytes {
		return wire.Value{}, fmt.Errorf("the DID document is over the limit of %s", wire.Size(MaxDocumentBytes))
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("-----BEGIN ")) {
		return wire.Value{}, fmt.Errorf("%w, but a key or certificate in PEM", errNotDocument)
	}
	return wire.ParseObject(text)
}

func newDocument(text []byte, root wire.Value) (*Document, error) {
	did, err := documentID(root)
	if err != nil {
		return nil, err
	}
	d := &Document{
		ID: did.text, Raw: text, did: did, methods: map[string]int{}, invalid: checkMembers(root),
		Deactivated: root.Get("deactivated").True(), Successor: root.Get("successorDid").Text(),
	}
	d.proof, d.check = sync.OnceValue(d.verifyProof), sync.OnceValue(d.verifyBinding)
	d.bound = sync.OnceValue(d.boundMethod)
	d.readMethods(root)
	d.spreadRevocations()
	for service := range root.Get("service").Children() {
		if service.Kind() == wire.Object && service.Parent().Kind() == wire.Array {
			d.Services = append(d.Services, d.readService(service))
		}
	}
	for device := range root.Get("deviceManifest").Get("devices").Children() {
		if id := device.Get("device_id").Text(); id != "" && device.Parent().Kind() == wire.Array {
			d.Devices = append(d.Devices, Device{
				ID: id, Profiles: texts(device.Get("profiles")),
				SigningKeyID: d.absolute(device.Get("signing_key_id").Text()),
				E2EEKeyID:    d.absolute(device.Get("e2ee_key_id").Text()),
			})
		}
	}
	return d, nil
}

// errNotDocument is for JSON that is something else altogether.
var errNotDocument = errors.New("this is not a DID document")

func documentID(root wire.Value) (DID, error) {
	id := root.Get("id").Text()
	switch {
	case root.Get("jsonrpc").Exists():
		return DID{}, fmt.Errorf("%w, but a JSON-RPC message", errNotDocument)
	case root.Get("kty").Exists():
		return DID{}, fmt.Errorf("%w, but a key (a JWK)", errNotDocument)
	case !strings.HasPrefix(id, "did:"):
		return DID{}, fmt.Errorf(`%w: it has no "id" that is a DID`, errNotDocument)
	}
	did, err := ParseDID(id)
	if err != nil {
		return DID{}, fmt.Errorf("the document's id %w", err)
	}
	return did, nil
}

func (d *Document) readMethods(root wire.Value) {
	for method := range root.Get("verificationMethod").Children() {
		d.addMethod(method)
	}
	relationships := []struct {
		entries wire.Value
		grant   func(*VerificationMethod)
	}{
		{root.Get("authentication"), func(m *VerificationMethod) { m.Authentication = true }},
		{root.Get("assertionMethod"), func(m *VerificationMethod) { m.Assertion = true }},
		{root.Get("keyAgreement"), func(m *VerificationMethod) { m.KeyAgreement = true }},
	}
	// One relationship may refer to a method that is embedded in another, so those come first.
	for _, r := range relationships {
		for entry := range r.entries.Children() {
			d.addMethod(entry)
		}
	}
	for _, r := range relationships {
		for entry := range r.entries.Children() {
			if entry.Kind() == wire.Object {
				entry = entry.Get("id")
			}
			if method := d.Method(entry.Text()); method != nil {
				r.grant(method)
			}
		}
	}
}

var errAmbiguousKey = errors.New("the document gives this id to two different keys")

func (d *Document) addMethod(value wire.Value) {
	if value.Kind() != wire.Object {
		return
	}
	id := value.Get("id").Text()
	if id == "" {
		return
	}
	key, keyErr := methodKey(value)
	revoked, revokedErr := readExpiry(value, "revoked")
	expires, expiresErr := readExpiry(value, "expires")
	method := d.Method(id)
	if method == nil {
		d.methods[d.relative(id)] = len(d.Methods)
		d.Methods = append(d.Methods,
			VerificationMethod{ID: d.absolute(id), Type: value.Get("type").Text(), Key: key, KeyErr: keyErr})
		method = &d.Methods[len(d.Methods)-1]
	} else if !method.Key.Equal(key) {
		method.Key, method.KeyErr = nil, errAmbiguousKey
	}
	if key != nil {
		method.Warning = cmp.Or(method.Warning, jwkWarning(value.Get("publicKeyJwk")))
	}
	method.revoked, method.expires = method.revoked.earlier(revoked), method.expires.earlier(expires)
	if err := cmp.Or(revokedErr, expiresErr); err != nil && d.invalid == nil {
		d.invalid = errkind.Errorf(ErrBadDocument, "the key %s cannot be trusted: %w", d.label(method), err)
	}
}

func (d *Document) readService(value wire.Value) Service {
	service := Service{
		ID: d.absolute(value.Get("id").Text()), Type: value.Get("type").Text(),
		Endpoint: value.Get("serviceEndpoint").Text(), ServiceDID: value.Get("serviceDid").Text(),
		Profiles: texts(value.Get("profiles")), SecurityProfiles: texts(value.Get("securityProfiles")),
	}
	// DID Core allows a set of types.
	for _, name := range texts(value.Get("type")) {
		if service.Type == "" || name == MessageService {
			service.Type = name
		}
	}
	return service
}

func texts(array wire.Value) []string {
	var all []string
	for element := range array.Children() {
		if text := element.Text(); text != "" {
			all = append(all, text)
		}
	}
	return all
}

func (d *Document) absolute(id string) string {
	if strings.HasPrefix(id, "#") {
		return d.ID + id
	}
	return id
}

func (d *Document) relative(id string) string {
	if fragment, own := strings.CutPrefix(id, d.ID); own && strings.HasPrefix(fragment, "#") {
		return fragment
	}
	return id
}

// DID returns the document's id, parsed.
func (d *Document) DID() DID { return d.did }

// Method returns the verification method with an id, which may be relative ("#key-1"), or nil.
func (d *Document) Method(keyID string) *VerificationMethod {
	if at, ok := d.methods[d.relative(keyID)]; ok {
		return &d.Methods[at]
	}
	return nil
}

// MessageServices returns the entries of type [MessageService], in the document's order.
func (d *Document) MessageServices() []Service { return d.servicesOfType(MessageService) }

func (d *Document) servicesOfType(name string) []Service {
	var found []Service
	for _, service := range d.Services {
		if service.Type == name {
			found = append(found, service)
		}
	}
	return found
}
