package keys

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// ErrCannotSign means that an identity's own document forbids signing, as when its key is revoked.
var ErrCannotSign = errors.New("the identity cannot sign")

// Identity is a DID with its document and its private keys.
type Identity struct {
	Name     string
	DID      string
	Document *Document
	Settings Settings

	// KeyID and Key sign origin proofs and HTTP requests: the key is listed under authentication.
	// It refuses to sign once the document no longer allows it. For object proofs, see [Identity.AssertionKey].
	KeyID string
	Key   *PrivateKey

	// Earlier has the identity as it was under each DID that [Identity.Rotate] has replaced, oldest first.
	// Their documents are deactivated, so they cannot sign.
	Earlier []*Identity

	held    []HeldKey
	handles []OwnHandle // as they were stored
}

// HeldKey is a private key with its verification method.
type HeldKey struct {
	Method *VerificationMethod
	Key    *PrivateKey
}

// Settings say how to reach a home server whose paths cannot be discovered.
type Settings struct {
	SendURL    string `json:"send_url,omitempty"`
	ListenURL  string `json:"listen_url,omitempty"`
	BearerFile string `json:"bearer_file,omitempty"`
}

// ImportIdentity joins a document with its private keys, if they match. The document
// must be active and pass [Document.Check], and one of the keys must be listed under authentication.
func ImportIdentity(name string, document *Document, keys ...*PrivateKey) (*Identity, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	identity, err := assemble(name, document, keys)
	if err != nil {
		return nil, err
	}
	if document.Deactivated {
		return nil, document.deactivation()
	}
	method := document.Method(identity.KeyID)
	if err := cmp.Or(document.Check(), document.CheckKey(method, authentication, time.Now())); err != nil {
		return nil, err
	}
	return identity, nil
}

func assemble(name string, document *Document, keys []*PrivateKey) (*Identity, error) {
	identity := &Identity{Name: name, DID: document.ID, Document: document}
	for i := range document.Methods {
		method := &document.Methods[i]
		at := slices.IndexFunc(keys, func(key *PrivateKey) bool { return key.public.Equal(method.Key) })
		if did, _ := SplitKeyID(method.ID); at >= 0 && did == document.ID {
			identity.held = append(identity.held, HeldKey{method, keys[at]})
		}
	}
	for _, key := range keys {
		if !slices.ContainsFunc(identity.held, func(held HeldKey) bool { return held.Key.public.Equal(key.public) }) {
			return nil, fmt.Errorf("the key does not match the document: its public half is the %s key %s, which %s does not list%s",
				key.public.kind, key.public, document.ID, document.unusableKey())
		}
	}
	held, err := identity.choose(authentication)
	if err != nil {
		return nil, err
	}
	identity.KeyID, identity.Key = held.Method.ID, held.Key
	return identity, nil
}

// Keys returns the identity's private keys, in the document's order.
func (i *Identity) Keys() []HeldKey { return slices.Clone(i.held) }

// AssertionKey returns the key that signs object proofs, which is listed under assertionMethod.
func (i *Identity) AssertionKey() (keyID string, key *PrivateKey, err error) {
	held, err := i.choose(assertionMethod)
	if err == nil {
		err = i.checkSigning(held.Method, assertionMethod)
	}
	if err != nil {
		return "", nil, err
	}
	return held.Method.ID, held.Key, nil
}

// choose picks a key in a relationship: one that may sign now, and of those the one to which the DID
// is bound, or else the first. It falls back to one that may not, so that the identity can be exported.
func (i *Identity) choose(relationship string) (HeldKey, error) {
	var chosen HeldKey
	best := 0
	for _, held := range i.held {
		if !held.Method.listedUnder(relationship) || held.Key.public.kind == X25519 {
			continue
		}
		rank := 1
		if i.checkSigning(held.Method, relationship) == nil {
			rank += 2
		}
		if i.Document.did.binds(held.Key.public) {
			rank++
		}
		if rank > best {
			chosen, best = held, rank
		}
	}
	if chosen.Key != nil {
		return i.guarded(chosen, relationship), nil
	}
	wanted := slices.IndexFunc(i.Document.Methods, func(m VerificationMethod) bool { return m.listedUnder(relationship) })
	if wanted < 0 {
		return HeldKey{}, fmt.Errorf("the document of %s lists no key under %s", i.Name, relationship)
	}
	return HeldKey{}, fmt.Errorf("no private key of %s is listed under %s; import it with the key of %s",
		i.Name, relationship, i.Document.label(&i.Document.Methods[wanted]))
}

// guarded makes a key check its document before each signature, since a date can pass while a command runs.
func (i *Identity) guarded(held HeldKey, relationship string) HeldKey {
	key := *held.Key
	key.sign = func(message []byte) ([]byte, error) {
		if err := i.checkSigning(held.Method, relationship); err != nil {
			return nil, err
		}
		return held.Key.sign(message)
	}
	return HeldKey{held.Method, &key}
}

func (i *Identity) checkSigning(method *VerificationMethod, relationship string) error {
	err := cmp.Or(i.Document.invalid, i.Document.CheckKey(method, relationship, time.Now()))
	if i.Document.Deactivated {
		err = i.Document.deactivation()
	}
	if err != nil {
		return errkind.Errorf(ErrCannotSign, "%s cannot sign: %w", i.Name, err)
	}
	return nil
}

// CheckName accepts a name that is safe as a file name on every system and as a segment of a DID.
// Names that differ only in letter case are one name.
func CheckName(name string) error {
	const maxName = 64
	stem, _, _ := strings.Cut(strings.ToLower(name), ".")
	err := checkCharacters(name, "-_.")
	switch {
	case err != nil:
		err = fmt.Errorf(`%w; use letters, digits, "-", "_" and "."`, err)
	case name == "" || len(name) > maxName:
		err = fmt.Errorf("it must have 1 to %d characters", maxName)
	case name[0] == '.' || name[0] == '-' || name[len(name)-1] == '.':
		err = errors.New(`it must not begin with "." or "-", or end with "."`)
	case slices.Contains([]string{"con", "prn", "aux", "nul"}, stem),
		len(stem) == 4 && (stem[:3] == "com" || stem[:3] == "lpt") && '0' <= stem[3] && stem[3] <= '9':
		err = errors.New("it is the name of a device on Windows")
	default:
		return nil
	}
	return fmt.Errorf("%s cannot name an identity: %w", safetext.Quote(name), err)
}

func (s Settings) check() error {
	if !utf8.ValidString(s.SendURL + " " + s.ListenURL + " " + s.BearerFile) {
		return errors.New("a setting is not valid UTF-8")
	}
	for _, text := range []string{s.SendURL, s.ListenURL} {
		if text == "" {
			continue
		}
		address, err := transport.ParseURL(text)
		if err != nil {
			return err
		}
		if transport.IsPlain(address) && !netguard.IsLoopbackHost(address.Host) {
			return fmt.Errorf("%s: %w; use %ss", transport.Origin(address), transport.ErrPlain, address.Scheme)
		}
	}
	return nil
}
