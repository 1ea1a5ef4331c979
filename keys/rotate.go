package keys

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/wire"
)

// Rotate returns the identity with a fresh key in place of each that it holds, in memory. [Store.Update] stores it.
//
// An e1_ or k1_ DID gets a successor, and moves to [Identity.Earlier] with its hand-over signed by the old
// key. Any other DID stays: its old keys are revoked, and listed under no relationship.
func (i *Identity) Rotate() (*Identity, error) {
	if err := i.checkChangeable(); err != nil {
		return nil, err
	}
	var fresh []HeldKey
	for _, held := range i.held {
		if i.Document.IsRevoked(held.Method, time.Now()) {
			continue
		}
		key, err := GenerateKey(held.Key.public.kind)
		if err != nil {
			return nil, err
		}
		// A key that has two ids gets one replacement.
		if at := slices.IndexFunc(fresh, func(f HeldKey) bool { return f.Method.Key.Equal(held.Method.Key) }); at >= 0 {
			key = fresh[at].Key
		}
		fresh = append(fresh, HeldKey{held.Method, key})
	}
	if kind, _ := i.Document.did.Binding(); kind != "" {
		return i.succeed(fresh)
	} else if len(fresh) == 0 {
		return nil, fmt.Errorf("every key of %s is revoked, so it has none to replace", i.Name)
	}
	return i.replaceKeys(fresh)
}

// succeed makes the successor of a DID that is bound to its key (did:wba §2.5.3).
func (i *Identity) succeed(fresh []HeldKey) (*Identity, error) {
	old := i.Document
	at := slices.IndexFunc(fresh, func(f HeldKey) bool { return old.did.binds(f.Method.Key) })
	if at < 0 {
		return nil, fmt.Errorf("%s cannot sign the hand-over: it does not have the key in its DID, or that is revoked", i.Name)
	}
	_, fingerprint := old.did.Binding()
	did := strings.TrimSuffix(old.ID, fingerprint) + fresh[at].Key.public.Fingerprint()
	retired, err := i.retire(did)
	if err != nil {
		return nil, err
	}
	text := old.Raw
	var keys []*PrivateKey
	for _, f := range fresh {
		text, keys = old.replaceMethod(text, f), append(keys, f.Key)
	}
	root, _ := wire.ParseObject(replaceTexts(text, strings.NewReplacer(old.ID, did, url.QueryEscape(old.ID), url.QueryEscape(did)).Replace))
	// Of the DIDs under this path, the SDKs want to see only the direct predecessor.
	names := [][]byte{wire.Quote(old.ID)}
	for _, name := range texts(root.Get("alsoKnownAs")) {
		if other, _ := parseDID(name); other.Subject() != old.did.Subject() {
			names = append(names, wire.Quote(name))
		}
	}
	next, err := i.withDocument(root.Edit(wire.Set("alsoKnownAs", array(names...))), keys)
	if err != nil {
		return nil, err
	}
	next.Earlier = append(slices.Clone(i.Earlier), retired)
	return next, nil
}

// retire returns the identity as it goes into [Identity.Earlier].
func (i *Identity) retire(successor string) (*Identity, error) {
	root, _ := wire.ParseObject(i.Document.Raw)
	text := root.Edit(wire.Set("deactivated", []byte("true")), wire.SetText("successorDid", successor))
	document, err := i.SignDocument(text, time.Time{})
	if err != nil {
		return nil, err
	}
	return assemble(i.Name, document, i.privateKeys())
}

// replaceKeys gives each fresh key a new id. An old key stays in the document as revoked, so that its id
// is never used again. It is under no relationship, because the official SDKs do not read that date.
func (i *Identity) replaceKeys(fresh []HeldKey) (*Identity, error) {
	d, now := i.Document, time.Now().UTC().Format(time.RFC3339)
	text, keys, number := d.Raw, i.privateKeys(), 0
	for _, f := range fresh {
		id := f.Method.ID
		for d.Method(id) != nil {
			number++
			id = d.ID + "#key-" + strconv.Itoa(number)
		}
		before, _ := wire.ParseObject(text)
		revoked := d.definitions(before, f.Method)[0].Edit(wire.SetText("revoked", now))
		root, _ := wire.ParseObject(replaceTexts(d.replaceMethod(text, f), func(text string) string {
			if d.absolute(text) == f.Method.ID {
				return id
			}
			return text
		}))
		text, keys = root.Edit(withItem(root, "verificationMethod", revoked)), append(keys, f.Key)
	}
	return i.withDocument(text, keys)
}

// definitions finds the objects that define a method, which may be embedded in a relationship.
func (d *Document) definitions(root wire.Value, method *VerificationMethod) (found []wire.Value) {
	for list := range root.Children() {
		for entry := range list.Children() {
			if list.Name() != "service" && entry.Kind() == wire.Object && d.absolute(entry.Get("id").Text()) == method.ID {
				found = append(found, entry)
			}
		}
	}
	return found
}

// replaceMethod puts a fresh key into a method, in the encoding that the old one has.
func (d *Document) replaceMethod(text []byte, f HeldKey) []byte {
	root, _ := wire.ParseObject(text)
	key := f.Key.public
	encodings := map[string][]byte{
		"publicKeyMultibase": wire.Quote(key.String()), "publicKeyJwk": key.JWK(),
		"publicKeyBase58": wire.Quote(base58.Encode(key.raw)),
	}
	for _, method := range slices.Backward(d.definitions(root, f.Method)) {
		edits := []wire.Member{wire.Drop("expires"), wire.Drop("revoked")}
		for name, value := range encodings {
			if method.Get(name).Exists() {
				edits = append(edits, wire.Set(name, value))
			}
		}
		start, end := method.Span()
		text = slices.Concat(text[:start], method.Edit(edits...), text[end:])
	}
	return text
}

// replaceTexts passes each string value of a JSON object through replace.
func replaceTexts(text []byte, replace func(string) string) []byte {
	root, _ := wire.ParseObject(text)
	var out bytes.Buffer
	done := 0
	for value := range root.Descendants() {
		if replaced := replace(value.Text()); value.Kind() == wire.String && replaced != value.Text() {
			start, end := value.Span()
			out.Write(text[done:start])
			out.Write(wire.Quote(replaced))
			done = end
		}
	}
	return append(out.Bytes(), text[done:]...)
}

// Deactivate returns the identity with its DID ended and no successor, in memory. It can sign nothing more.
func (i *Identity) Deactivate() (*Identity, error) {
	if err := i.checkChangeable(); err != nil {
		return nil, err
	}
	root, _ := wire.ParseObject(i.Document.Raw)
	return i.withDocument(root.Edit(wire.Set("deactivated", []byte("true")), wire.Drop("successorDid")), i.privateKeys())
}

// AddEarlier puts a DID before all that the identity has had. Its document must hand over to the first of those.
func (i *Identity) AddEarlier(document *Document, keys ...*PrivateKey) error {
	if document.VerifiedSuccessor() != i.FirstDID() || i.HasDID(document.ID) {
		return fmt.Errorf("the document of %s is not a signed hand-over to %s", document.ID, i.FirstDID())
	}
	earlier, err := assemble(i.Name, document, keys)
	if err == nil {
		i.Earlier = append([]*Identity{earlier}, i.Earlier...)
	}
	return err
}

// DIDs returns every DID that the identity has had, oldest first. The last is its current one.
func (i *Identity) DIDs() (dids []string) {
	for _, earlier := range i.Earlier {
		dids = append(dids, earlier.DID)
	}
	return append(dids, i.DID)
}

// FirstDID returns the DID that the identity had at first. It names what must outlast a rotation, such as the inbox.
func (i *Identity) FirstDID() string { return i.DIDs()[0] }

// HasDID reports whether a DID is the identity's, or was before a rotation.
func (i *Identity) HasDID(did string) bool { return did == i.DID || slices.Contains(i.DIDs(), did) }
