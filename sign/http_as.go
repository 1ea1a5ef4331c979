package sign

import (
	"net/http"
	"net/url"
	"strings"
)

// HTTPRequestAs is [HTTPRequest] for a server that rebuilds another URL than the one that is called,
// as it may behind a proxy. target is signed exactly as it is spelt. It returns the signature base.
func HTTPRequestAs(r *http.Request, target *url.URL, body []byte, key Signer, p Params) ([]byte, error) {
	components := []Component{
		{"@method", r.Method},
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
