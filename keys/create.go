package keys

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/sign"
)

const (
	// DefaultDomain is where anpctl's local endpoint listens.
	DefaultDomain = "localhost:7443"
	// RootPath is the [Spec.Path] of a domain's own DID, which has no path and no fingerprint.
	RootPath = "/"
)

// Spec describes a new identity. Only Name is required.
type Spec struct {
	Name   string
	Method string      // [MethodWBA] by default. A did:key uses none of the fields below except Type and Key.
	Type   KeyType     // [Ed25519] by default, or [Secp256k1]
	Key    *PrivateKey // a fresh one by default

	// KeyAgreement adds a fresh X25519 key, which end-to-end encryption needs, to a did:wba or did:web.
	KeyAgreement bool

	Domain string // HOST[:PORT]; [DefaultDomain] by default
	Path   string // segments joined by ":" or "/", or [RootPath]; "user:NAME" by default

	Endpoint   string   // of the message service; https://DOMAIN/anp by default
	ServiceDID string   // the domain's own did:wba by default
	Profiles   []string // the core binding and direct messages by default
	NoService  bool     // leave the message service out

	ProofForm ProofForm // [FormSDK] by default
	Created   time.Time // of the document's proof; now by default

	agreement *PublicKey
}

const (
	contextDID           = "https://www.w3.org/ns/did/v1"
	contextDataIntegrity = "https://w3id.org/security/data-integrity/v2"
	contextMultikey      = "https://w3id.org/security/multikey/v1"
	contextJWS           = "https://w3id.org/security/suites/jws-2020/v1"
	contextSecp256k1     = "https://w3id.org/security/suites/secp256k1-2019/v1"
)

type documentJSON struct {
	Context        []string     `json:"@context"`
	ID             string       `json:"id"`
	Methods        []methodJSON `json:"verificationMethod"`
	Authentication []string     `json:"authentication,omitempty"`
	Assertion      []string     `json:"assertionMethod,omitempty"`
	Invocation     []string     `json:"capabilityInvocation,omitempty"`
	Delegation     []string     `json:"capabilityDelegation,omitempty"`
	KeyAgreement   []string     `json:"keyAgreement,omitempty"`
	Services       []Service    `json:"service,omitempty"`
}

type methodJSON struct {
	ID         string         `json:"id"`
	Type       string         `json:"type"`
	Controller string         `json:"controller"`
	Multibase  string         `json:"publicKeyMultibase,omitempty"`
	JWK        jsontext.Value `json:"publicKeyJwk,omitzero"`
}

func (d documentJSON) text() []byte {
	text, _ := json.Marshal(d, jsontext.AllowInvalidUTF8(true)) // nothing else can fail
	return text
}

// NewIdentity makes a key, a DID and a signed document, in memory. [Store.Add] stores them.
func NewIdentity(spec Spec) (*Identity, error) {
	if err := CheckName(spec.Name); err != nil {
		return nil, err
	}
	key := spec.Key
	if key == nil {
		var err error
		if key, err = GenerateKey(cmp.Or(spec.Type, Ed25519)); err != nil {
			return nil, err
		}
	}
	held := []*PrivateKey{key}
	if spec.KeyAgreement && spec.Method != MethodKey {
		agreement, err := GenerateKey(X25519)
		if err != nil {
			return nil, err
		}
		held, spec.agreement = append(held, agreement), agreement.public
	}
	document, err := spec.document(key)
	if err != nil {
		return nil, err
	}
	return ImportIdentity(spec.Name, document, held...)
}

func (s Spec) document(key *PrivateKey) (*Document, error) {
	s.Method = cmp.Or(s.Method, MethodWBA)
	switch kind := key.public.kind; {
	case s.Method == MethodKey && s.Domain+s.Path+s.Endpoint+s.ServiceDID+string(s.ProofForm) != "":
		return nil, errors.New("a did:key is only a key: it has no domain, path, endpoint, service DID or proof")
	case s.Method == MethodKey:
		return keyDocument(key.public)
	case s.Method != MethodWBA && s.Method != MethodWeb:
		return nil, fmt.Errorf("the DID method %s is not wba, web or key", safetext.Quote(s.Method))
	case kind != Ed25519 && kind != Secp256k1:
		return nil, fmt.Errorf("a new did:%s takes an Ed25519 or secp256k1 key, not %s", s.Method, kind)
	case s.ProofForm != "" && s.ProofForm != FormSDK && s.ProofForm != FormW3C:
		return nil, fmt.Errorf("the proof form %s is not sdk or w3c", safetext.Quote(string(s.ProofForm)))
	case s.ProofForm == FormW3C && kind != Ed25519:
		return nil, errors.New("the w3c proof form is defined for Ed25519 keys only")
	}
	var err error
	if s.Domain, err = normalizeDomain(cmp.Or(s.Domain, DefaultDomain)); err != nil {
		return nil, err
	}
	did, err := s.did(key.public)
	if err != nil {
		return nil, err
	}
	services, err := s.services(did)
	if err != nil {
		return nil, err
	}
	return s.signedDocument(did, key, services)
}

// normalizeDomain normalizes a host, since DIDs are compared exactly.
func normalizeDomain(domain string) (string, error) {
	host := strings.TrimSuffix(strings.Replace(strings.ToLower(domain), "%3a", ":", 1), ":443")
	err := checkHost(host)
	if strings.Contains(host, "/") {
		err = errors.New("write HOST or HOST:PORT, with no scheme or path")
	}
	if err != nil {
		return "", fmt.Errorf("the domain %s cannot be used: %w", safetext.Quote(domain), err)
	}
	return host, nil
}

func rootDID(method, host string) string {
	return "did:" + method + ":" + strings.Replace(host, ":", "%3A", 1)
}

func (s Spec) did(key *PublicKey) (string, error) {
	did := rootDID(s.Method, s.Domain)
	path := strings.Trim(strings.ReplaceAll(cmp.Or(s.Path, "user:"+s.Name), "/", ":"), ":")
	if path == "" {
		return did, nil
	}
	did += ":" + path
	switch {
	case s.Method == MethodWeb:
	case key.kind == Ed25519:
		did += ":" + prefixEd25519 + key.Fingerprint()
	default:
		did += ":" + prefixSecp256k1 + key.Fingerprint()
	}
	if _, err := parseDID(did); err != nil {
		return "", fmt.Errorf("the path %s cannot be part of a DID: %w", safetext.Quote(path), err)
	}
	return did, nil
}

func (s Spec) services(did string) ([]Service, error) {
	if s.NoService {
		return nil, nil
	}
	service := Service{
		ID: did + "#message", Type: MessageService,
		Endpoint:   cmp.Or(s.Endpoint, "https://"+s.Domain+"/anp"),
		ServiceDID: cmp.Or(s.ServiceDID, rootDID(MethodWBA, s.Domain)),
		Profiles:   s.Profiles, SecurityProfiles: []string{"transport-protected"},
	}
	if s.Profiles == nil {
		service.Profiles = []string{"anp.core.binding.v1", "anp.direct.base.v1"}
	}
	if _, err := ParseDID(service.ServiceDID); err != nil {
		return nil, fmt.Errorf("the service DID %w", err)
	}
	if address, err := transport.ParseURL(service.Endpoint); err != nil {
		return nil, fmt.Errorf("the endpoint %w", err)
	} else if address.User != nil {
		return nil, errors.New("the endpoint must not hold a user name or password, since the document is public")
	}
	return []Service{service}, nil
}

// signedDocument lays the document out as the official SDKs do.
func (s Spec) signedDocument(did string, key *PrivateKey, services []Service) (*Document, error) {
	method := methodJSON{ID: did + "#key-1", Controller: did}
	draft := documentJSON{ID: did, Authentication: []string{method.ID}, Assertion: []string{method.ID}, Services: services}
	w3c := s.ProofForm == FormW3C
	options := sign.ObjectOptions{VerificationMethod: method.ID, Created: s.Created, CopyContext: w3c, Base64URL: !w3c}
	if key.public.kind == Ed25519 {
		draft.Context = []string{contextDID, contextDataIntegrity, contextMultikey}
		method.Type, method.Multibase = "Multikey", key.public.String()
	} else {
		draft.Context = []string{contextDID, contextJWS, contextSecp256k1, contextDataIntegrity}
		method.Type, method.JWK = "EcdsaSecp256k1VerificationKey2019", key.public.JWK()
		options.Cryptosuite = suiteSecp256k1
	}
	draft.Methods = []methodJSON{method}
	text := draft.text()
	var err error
	if s.agreement != nil {
		if text, err = AddKeyAgreement(text, s.agreement); err != nil {
			return nil, err
		}
	}
	text, err = sign.Object(text, key, options)
	if err != nil {
		return nil, err
	}
	return ParseDocument(text)
}
