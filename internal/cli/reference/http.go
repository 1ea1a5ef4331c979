package reference

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/cli/render"
)

// httpError is an HTTP status of DID authentication, or an error in its challenge.
type httpError struct {
	Error   string `json:"error,omitzero"`
	Status  int    `json:"http_status"`
	Meaning string `json:"meaning"`
	Fix     string `json:"fix"`
	Spec    string `json:"spec"`
}

const (
	challengeSpec = "ANP-02 §3.2.4.1"
	useVerify     = "give the request to `anpctl verify`, as raw HTTP, `curl -v` output, a curl command or a HAR"
)

var httpErrors = []httpError{
	{"", 401, "The server did not accept the request's HTTP signature or token, or there was none. " +
		"The error in WWW-Authenticate says which check failed. " +
		"The official SDKs leave that header out for a missing or bad token.",
		useVerify + "; if it verifies, `anpctl http --diagnose` finds the URL that the server rebuilds", challengeSpec},
	{"", 403, "The server knows who calls, and does not allow this. " +
		"The official SDKs also answer 403 to a bad signature in the older DIDWba header.",
		"ask the server's operator for access; with a DIDWba header, " + useVerify, "ANP-02 §3.2.4.2"},
	{"invalid_request", 401, "The credentials are missing or malformed, cover too little, or are of a scheme that is turned off.",
		"cover what Accept-Signature lists; if there is no such header, try `anpctl http --auth didwba`", challengeSpec},
	{"invalid_nonce", 401, "The nonce was used before, or is not the one that the server issued.",
		"sign again, with the nonce in WWW-Authenticate if it has one; never resend signed headers", challengeSpec},
	{"invalid_timestamp", 401, "The signature is too old, has expired, or is dated in the future. " +
		"The official SDKs allow 5 minutes after created, and 1 minute before it.",
		"sign just before sending, in whole Unix seconds, and check both clocks", challengeSpec},
	{"invalid_did", 401, "The server could not fetch the caller's DID document, or does not trust it.",
		"run `anpctl resolve DID` from the server's network; a DID on localhost resolves only on that machine", challengeSpec},
	{"invalid_signature", 401, "The signature does not verify over the request as the server sees it. " +
		"The official SDKs say this, often with only \"Verification error: \", " +
		"for a wrong method, URL, digest, key or parameter order alike.",
		useVerify + "; if it verifies, `anpctl http --diagnose` finds the URL that the server rebuilds", challengeSpec},
	{"invalid_verification_method", 401, "The key that keyid names is not in the caller's document, or not under authentication.",
		"name a key by its full DID URL; `anpctl resolve DID` lists them", challengeSpec},
	{"invalid_content_digest", 401, "Content-Digest is not the hash of the body that arrived.",
		"serialize the body once, and hash and send those same bytes", challengeSpec},
	{"invalid_access_token", 401, "The bearer token has expired, or is another server's. " +
		"The Python SDK keeps tokens by host without port, so two local servers get each other's.",
		"drop the token and sign the request; the official SDKs try a token first, even beside a signature", challengeSpec},
	{"forbidden_did", 403, "The signature is good, and this DID is not allowed in.",
		"ask the server's operator to allow the DID, or call as another identity", "ANP-02 §3.2.4.2"},
}

func (e httpError) name() string {
	if e.Error == "" {
		return strconv.Itoa(e.Status)
	}
	return e.Error
}

func lookupHTTP(term string, style render.Style) []Topic {
	term = strings.TrimSpace(strings.TrimPrefix(strings.ToLower(term), "http"))
	for _, e := range httpErrors {
		if e.name() != term {
			continue
		}
		heading, status, errors := e.Error, strconv.Itoa(e.Status)+" "+http.StatusText(e.Status), []string(nil)
		if heading == "" {
			heading, status = "HTTP "+status, ""
			for _, other := range httpErrors {
				if other.Status == e.Status && other.Error != "" {
					errors = append(errors, other.Error)
				}
			}
		}
		return []Topic{{e, style.Heading(heading, e.Meaning) +
			style.Facts("status", status, "errors", strings.Join(errors, ", "), "fix", e.Fix, "spec", e.Spec)}}
	}
	return nil
}

// HTTPError says what an error in a challenge means and what to do, or nothing if it is not known.
func HTTPError(name string) (meaning, fix string) {
	for _, e := range httpErrors {
		if e.name() == name {
			return e.Meaning, e.Fix
		}
	}
	return "", ""
}
