package keys

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

// The DID methods that can be resolved.
const (
	MethodWBA = "wba"
	MethodWeb = "web"
	MethodKey = "key"
)

// maxDID bounds what a document's relative ids can expand to.
const maxDID = 512

// DID is a decentralised identifier whose syntax is right for its method.
type DID struct {
	text, method string
	host, path   string // of a did:wba or did:web; the path is "" or like "/user/alice"
}

// ParseDID reads a DID, without a fragment. A method that is not known here is only checked for the general syntax.
func ParseDID(text string) (DID, error) {
	if key, ok := strings.CutPrefix(text, didKeyPrefix); ok {
		if err := unsupportedMultikey(key); err != nil {
			return DID{}, fmt.Errorf("%s is a did:key that cannot be used: %w", safetext.Quote(text), err)
		}
	}
	did, err := parseDID(text)
	if err != nil {
		return DID{}, fmt.Errorf("%s is not a DID: %w", safetext.Quote(text), err)
	}
	return did, nil
}

func parseDID(text string) (DID, error) {
	rest, hasScheme := strings.CutPrefix(text, "did:")
	method, id, _ := strings.Cut(rest, ":")
	switch {
	case !hasScheme || method == "" || id == "":
		return DID{}, errors.New("it must have the form did:METHOD:ID, such as did:wba:example.com")
	case len(text) > maxDID:
		return DID{}, fmt.Errorf("it is over the limit of %d characters", maxDID)
	case strings.Contains(id, "#"):
		return DID{}, errors.New(`it names a key or a service; leave out "#" and what follows`)
	case method != strings.ToLower(method) || checkCharacters(method, "") != nil:
		return DID{}, errors.New("its method must be lower-case letters and digits")
	case strings.HasSuffix(id, ":"):
		return DID{}, errors.New("it ends with a colon")
	}
	if err := checkCharacters(id, "-_.:%"); err != nil {
		return DID{}, err
	}
	if _, err := url.PathUnescape(id); err != nil {
		return DID{}, errors.New(`each "%" must have two hex digits after it`)
	}
	did := DID{text: text, method: method}
	switch method {
	case MethodKey:
		_, err := ParsePublicKey(id)
		return did, err
	case MethodWBA, MethodWeb:
		return did, did.locate(id)
	}
	return did, nil
}

// checkCharacters allows ASCII letters and digits, and those in others.
func checkCharacters(text, others string) error {
	for _, char := range text {
		alphanumeric := 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9'
		if !alphanumeric && !strings.ContainsRune(others, char) {
			return fmt.Errorf("the character %+q is not allowed", char)
		}
	}
	return nil
}

// locate fills in where the document is. Colons are split first and the port's is decoded afterwards.
func (d *DID) locate(id string) error {
	segments := strings.Split(id, ":")
	d.host = strings.Replace(strings.Replace(segments[0], "%3A", ":", 1), "%3a", ":", 1)
	if strings.Contains(strings.ToUpper(d.host), "%253A") {
		return errors.New(`the colon before its port is encoded twice; write "%3A", not "%253A"`)
	}
	if err := checkHost(d.host); err != nil {
		if len(segments) > 1 && isPort(segments[1]) {
			return fmt.Errorf(`%w; a port follows "%%3A", not ":"`, err)
		}
		return err
	}
	for _, segment := range segments[1:] {
		plain, _ := url.PathUnescape(segment)
		switch {
		case d.method == MethodWBA && plain != segment:
			return errors.New(`a did:wba has no "%" in its path`)
		case plain == "", plain == ".", plain == "..", strings.ContainsAny(plain, "/\\\x00"):
			return fmt.Errorf("the path segment %q is not allowed", segment)
		}
		d.path += "/" + segment
	}
	return nil
}

func isPort(text string) bool {
	number, err := strconv.ParseUint(text, 10, 16)
	return err == nil && number > 0
}

// checkHost accepts a DNS name with an optional port.
func checkHost(host string) error {
	name, port, hasPort := strings.Cut(host, ":")
	if err := checkCharacters(name, "-._"); err != nil {
		return fmt.Errorf("in the host name, %w", err)
	}
	if hasPort && !isPort(port) {
		return fmt.Errorf("the port %s is not a number from 1 to 65535", safetext.Quote(port))
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > 63 || last[0] == '-' || last[len(last)-1] == '-' {
			return fmt.Errorf("%s is not a host name", safetext.Quote(name))
		}
	}
	// Resolvers also read 127.1 and 0x7f000001 as addresses.
	if _, err := strconv.ParseUint(last, 0, 64); err == nil || strings.Trim(last, "0123456789") == "" {
		return errors.New("the host must be a name, not an IP address; for this machine, write localhost")
	}
	return nil
}

// Warning describes what is probably a mistake in a DID whose syntax is right, or returns "".
func (d DID) Warning() string {
	var found []string
	if hint := d.portHint(); hint != "" {
		found = append(found, hint)
	}
	if kind, fingerprint := d.Binding(); kind != "" {
		if raw, err := base64.RawURLEncoding.Strict().DecodeString(fingerprint); err != nil || len(raw) != sha256.Size {
			found = append(found, "no key can have its fingerprint, which must be a SHA-256 hash in 43 characters of base64url")
		}
	}
	if d.host != "" && strings.HasPrefix(d.text[len("did:wba:")+strings.IndexByte(d.host+":", ':'):], "%3a") {
		found = append(found, `it has "%3a" where the SDKs write "%3A", and DIDs are compared exactly`)
	}
	if d.method == MethodKey {
		if err := d.key().Check(); err != nil {
			found = append(found, err.Error())
		}
	}
	return strings.Join(found, "; ")
}

// portHint spots a port written after a plain colon, which makes it the first segment of the path.
func (d DID) portHint() string {
	segment, _, _ := strings.Cut(strings.TrimPrefix(d.path, "/"), "/")
	if !isPort(segment) || strings.Contains(d.host, ":") {
		return ""
	}
	meant := strings.Replace(d.text, d.host+":"+segment, d.host+"%3A"+segment, 1)
	return fmt.Sprintf(`%s is read as part of the path; if it is a port, write "%%3A" before it: %s`, segment, meant)
}

// portHint ends a sentence about a DID whose document was not found.
func portHint(text string) string {
	if did, err := parseDID(text); err == nil && did.portHint() != "" {
		return "; " + did.portHint()
	}
	return ""
}

// String returns the DID as it was written.
func (d DID) String() string { return d.text }

// Method returns the DID method, such as "wba".
func (d DID) Method() string { return d.method }

// Host returns the host of a did:wba or did:web, with ":port" if it has one, and "" for any other DID.
func (d DID) Host() string { return d.host }

func (d DID) hostname() string {
	name, _, _ := strings.Cut(strings.ToLower(d.host), ":")
	return name
}

// DocumentPath returns the path of [DID.DocumentURL], such as "/.well-known/did.json".
func (d DID) DocumentPath() string {
	switch {
	case d.host == "":
		return ""
	case d.path == "":
		return "/.well-known/did.json"
	}
	return d.path + "/did.json"
}

// DocumentURL returns where a did:wba or did:web has its document, and "" for any other DID.
func (d DID) DocumentURL() string {
	if d.host == "" {
		return ""
	}
	return "https://" + d.host + d.DocumentPath()
}

// The prefixes of a did:wba's last segment that bind it to a key.
const (
	prefixEd25519   = "e1_"
	prefixSecp256k1 = "k1_"
)

// Binding returns the type and fingerprint of the key to which an e1_ or k1_ did:wba is bound.
// For any other DID the type is "".
func (d DID) Binding() (kind KeyType, fingerprint string) {
	if d.method != MethodWBA {
		return "", ""
	}
	last := d.path[strings.LastIndexByte(d.path, '/')+1:]
	if fingerprint, ok := strings.CutPrefix(last, prefixEd25519); ok {
		return Ed25519, fingerprint
	}
	if fingerprint, ok := strings.CutPrefix(last, prefixSecp256k1); ok {
		return Secp256k1, fingerprint
	}
	return "", ""
}

// binds reports whether key is the one that an e1_ or k1_ DID names.
func (d DID) binds(key *PublicKey) bool {
	kind, fingerprint := d.Binding()
	return key != nil && key.kind == kind && key.Fingerprint() == fingerprint
}

// SplitKeyID cuts a DID URL such as did:wba:example.com#key-1 into its DID and its fragment.
func SplitKeyID(keyID string) (did, fragment string) {
	did, fragment, _ = strings.Cut(keyID, "#")
	return did, fragment
}
