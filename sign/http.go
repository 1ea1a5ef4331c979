package sign

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// ErrUnsigned means that an HTTP request carries no signature.
var ErrUnsigned = errors.New("the request has no Signature-Input header")

// HTTPRequest signs one hop of a request (RFC 9421), in the form that the official SDKs accept. It
// sets Signature-Input, Signature and, with a body, Content-Digest. A WebSocket upgrade is signed
// as a GET of its https URL, even if r names the wss one.
func HTTPRequest(r *http.Request, body []byte, key Signer, p Params) error {
	// The server rebuilds the URL from the Host header, so that must be spelt as it is signed.
	r.Host = authority(r)
	target := *r.URL
	target.Scheme, target.Host = scheme(r), r.Host
	_, err := HTTPRequestAs(r, &target, body, key, p)
	return err
}

// HTTPRequestAs is [HTTPRequest] for a server that rebuilds another URL than the one that is called,
// as it may behind a proxy. target is signed exactly as it is spelt. It returns the signature base.
func HTTPRequestAs(r *http.Request, target *url.URL, body []byte, key Signer, p Params) ([]byte, error) {
	components := []Component{
		{"@method", cmp.Or(r.Method, http.MethodGet)},
		{"@target-uri", target.Scheme + "://" + target.Host + target.RequestURI()},
		{"@authority", target.Host},
	}
	if len(body) > 0 {
		r.Header.Set("Content-Digest", ContentDigest(body))
		components = append(components, Component{"content-digest", r.Header.Get("Content-Digest")})
	}
	input, signature, err := signComponents(components, key, p)
	if err != nil {
		return nil, err
	}
	r.Header.Set("Signature-Input", input)
	r.Header.Set("Signature", signature)
	return Base(components, strings.TrimPrefix(input, Label+"=")), nil
}

// HTTPSignature is the signature on one hop of a request.
type HTTPSignature struct {
	Input Input // Created and KeyID are present
	// Covered has the lines of the signature base, with the values that the request gives them.
	Covered   []Component
	Signature []byte
}

// ParseHTTPRequest reads the one signature on a request. It must have created and keyid, and cover
// @method, @target-uri and, with a body, content-digest. A request without one is [ErrUnsigned],
// and a body that Content-Digest does not describe is [ErrDigest].
func ParseHTTPRequest(r *http.Request, body []byte) (*HTTPSignature, error) {
	field, signed := headerValue(r, "Signature-Input")
	if !signed {
		return nil, ErrUnsigned
	}
	input, err := ParseInput(field)
	if err != nil {
		return nil, fmt.Errorf("in Signature-Input, %w", err)
	}
	field, _ = headerValue(r, "Signature")
	label, signature, err := ParseBytes(field)
	switch {
	case err != nil:
		return nil, fmt.Errorf("in Signature, %w", err)
	case label != input.Label:
		return nil, fmt.Errorf("the label is %s in Signature-Input, but %s in Signature", input.Label, label)
	case input.Created == nil || input.KeyID == "":
		return nil, errors.New("in Signature-Input, the parameters created and keyid are required")
	}
	required := []string{"@method", "@target-uri"}
	if len(body) > 0 {
		required = append(required, "content-digest")
	}
	for _, name := range required {
		if !slices.Contains(input.Components, name) {
			return nil, fmt.Errorf("the signature does not cover %s", name)
		}
	}
	covered, err := httpComponents(r, input.Components)
	if err != nil {
		return nil, err
	}
	digests, _ := headerValue(r, "Content-Digest")
	if slices.Contains(input.Components, "content-digest") && !describes(digests, body) {
		return nil, ErrDigest
	}
	return &HTTPSignature{Input: input, Covered: covered, Signature: signature}, nil
}

// Base returns the bytes that were signed, if the signature is good.
func (s *HTTPSignature) Base() []byte { return Base(s.Covered, s.Input.Params) }

// Verify checks that key made the signature. It does not look at the time, the nonce or whose key
// it is. A mismatch is [ErrAlgorithm] or [ErrSignature].
func (s *HTTPSignature) Verify(key Verifier) error {
	if err := s.Input.CheckAlgorithm(key); err != nil {
		return err
	}
	if !key.Verify(s.Base(), s.Signature) {
		return ErrSignature
	}
	return nil
}

// describes reports whether a Content-Digest field has the SHA-256 of body, among any others. Where
// sha-256 is given twice both must match, since parsers disagree on which one counts.
func describes(field string, body []byte) (found bool) {
	if len(field) > maxField {
		return false
	}
	sum := sha256.Sum256(body)
	for member := range wire.SplitField(field, ',') {
		label, digest, _ := ParseBytes(strings.Trim(member, " \t"))
		if label == "" || label == "sha-256" && !bytes.Equal(digest, sum[:]) {
			return false
		}
		found = found || label == "sha-256"
	}
	return found
}

func httpComponents(r *http.Request, names []string) ([]Component, error) {
	components := make([]Component, len(names))
	for i, name := range names {
		value, present := httpComponent(r, name)
		switch {
		case slices.Contains(names[:i], name):
			return nil, fmt.Errorf("the signature covers %s twice", safetext.Quote(name))
		case name != strings.ToLower(name):
			return nil, fmt.Errorf("the signature covers %s, and a component's name must be in lower case",
				safetext.Quote(name))
		case !present:
			return nil, fmt.Errorf("the signature covers %s, which the request does not have", safetext.Quote(name))
		}
		components[i] = Component{name, value}
	}
	return components, nil
}

// httpComponent derives a component's value (RFC 9421 §2.1, §2.2), from a client's or a server's view of r.
func httpComponent(r *http.Request, name string) (value string, present bool) {
	switch name {
	case "@method":
		return cmp.Or(r.Method, http.MethodGet), true
	case "@target-uri":
		return scheme(r) + "://" + cmp.Or(r.Host, r.URL.Host) + r.URL.RequestURI(), true
	case "@authority":
		return authority(r), true
	case "@scheme":
		return scheme(r), true
	case "@request-target":
		return r.URL.RequestURI(), true
	case "@path":
		return cmp.Or(r.URL.EscapedPath(), "/"), true
	case "@query":
		return "?" + r.URL.RawQuery, true
	case "host": // net/http keeps this header and the next outside r.Header
		return cmp.Or(r.Host, r.URL.Host), true
	case "content-length":
		return strconv.FormatInt(r.ContentLength, 10), r.ContentLength >= 0
	}
	return headerValue(r, name)
}

// headerValue joins the lines of a field as RFC 9421 §2.1 does.
func headerValue(r *http.Request, name string) (string, bool) {
	values := slices.Clone(r.Header.Values(name))
	for i, value := range values {
		values[i] = strings.Trim(value, " \t")
	}
	return strings.Join(values, ", "), len(values) > 0
}

func scheme(r *http.Request) string {
	if r.TLS != nil || r.URL.Scheme == "https" || r.URL.Scheme == "wss" {
		return "https"
	}
	return "http"
}

// authority returns the host in lower case and without a default port, on which the SDKs agree.
func authority(r *http.Request) string {
	defaultPort := ":80"
	if scheme(r) == "https" {
		defaultPort = ":443"
	}
	return strings.TrimSuffix(strings.ToLower(cmp.Or(r.Host, r.URL.Host)), defaultPort)
}
