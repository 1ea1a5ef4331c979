package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const tokenLifetime = time.Hour

// hopAuth finds out who makes one HTTP hop, by an RFC 9421 signature or a token that one earned
// (ANP-02 §3). It never stands in for an origin proof (P1 A.8).
type hopAuth struct {
	directory *directory
	store     *store.Store
	tickets   *tickets
	now       func() time.Time
}

func newHopAuth(directory *directory, nonces *store.Store, now func() time.Time) *hopAuth {
	return &hopAuth{directory, nonces, newTickets(now), now}
}

// hopFailure is why a hop is not authenticated. Its name is an error of ANP-02 §3.2.4.1.
type hopFailure struct {
	name, description string
	base              []byte // what the signature was checked against
}

func hopFailed(name, format string, args ...any) *hopFailure {
	return &hopFailure{name: name, description: fmt.Sprintf(format, args...)}
}

func (f *hopFailure) finding() *inspect.Finding {
	finding := problem(codeUnauthorized, "hop-auth", "", "ANP-02 §3.2.4.1",
		"sign the HTTP request as Accept-Signature asks, with the nonce in WWW-Authenticate", "%s: %s", f.name, f.description)
	if f.base != nil {
		finding.Fix, finding.Expected = "sign exactly the expected signature base, with no final line feed", safetext.Escape(string(f.base))
	}
	return finding
}

// isSigned reports whether a request has a signature, good or bad.
func isSigned(r *http.Request) bool {
	return r.Header.Get("Signature-Input") != "" || r.Header.Get("Signature") != ""
}

// identify returns the caller's DID. A signature goes before a token, so that a stale token cannot hide it.
func (h *hopAuth) identify(r *http.Request, body []byte) (did string, signed bool, failure *hopFailure) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !isSigned(r) && strings.EqualFold(scheme, "Bearer") {
		did, ok := h.tickets.read(tokenPrefix, strings.TrimSpace(token))
		if !ok {
			return "", false, hopFailed("invalid_access_token", "the token has expired, or is not from this run of the endpoint")
		}
		return did, false, nil
	}
	signature, err := sign.ParseHTTPRequest(r, body)
	switch {
	case errors.Is(err, sign.ErrDigest):
		return "", false, hopFailed("invalid_content_digest", "Content-Digest is not the SHA-256 of the body as sent, which is %s", sign.ContentDigest(body))
	case err != nil:
		return "", false, hopFailed("invalid_request", "%s", err)
	}
	did, _ = keys.SplitKeyID(signature.Input.KeyID)
	if failure = h.checkSignature(r, did, signature); failure != nil && h.directory.Doubt(did) {
		failure = h.checkSignature(r, did, signature)
	}
	if failure != nil {
		return "", false, failure
	}
	return did, true, h.checkFreshness(signature)
}

func (h *hopAuth) checkSignature(r *http.Request, did string, signature *sign.HTTPSignature) *hopFailure {
	if _, err := keys.ActiveDocument(r.Context(), h.directory, did); err != nil {
		return hopFailed("invalid_did", "%s", err)
	}
	key, err := keys.AuthenticationKey(r.Context(), h.directory, signature.Input.KeyID)
	if err != nil {
		return hopFailed("invalid_verification_method", "%s", err)
	}
	if signature.Verify(key) == nil || r.Method == http.MethodGet && asSocketURL(*signature).Verify(key) == nil {
		return nil
	}
	return &hopFailure{"invalid_signature", "the key did not sign this request's signature base", signature.Base()}
}

// asSocketURL reads an upgrade's URL as wss://. No specification says which of the two is signed.
func asSocketURL(signature sign.HTTPSignature) *sign.HTTPSignature {
	signature.Covered = slices.Clone(signature.Covered)
	for i, c := range signature.Covered {
		if c.Name == "@target-uri" || c.Name == "@scheme" {
			signature.Covered[i].Value = "wss" + strings.TrimPrefix(c.Value, "https")
		}
	}
	return &signature
}

func (h *hopAuth) checkFreshness(signature *sign.HTTPSignature) *hopFailure {
	input := &signature.Input
	from, until := input.Window()
	until = from.Add(min(until.Sub(from), sign.Lifetime))
	if now := h.now(); from.After(now.Add(sign.ClockSkew)) || now.After(until.Add(sign.ClockSkew)) {
		return hopFailed("invalid_timestamp", "the signature holds from %d to %d, and it is now %d (Unix seconds)", from.Unix(), until.Unix(), now.Unix())
	}
	if strings.HasPrefix(input.Nonce, noncePrefix) {
		if !h.tickets.redeem(input.Nonce) {
			return hopFailed("invalid_nonce", "the challenge's nonce is used up, too old, or from another run of the endpoint")
		}
		return nil
	}
	nonce := store.Nonce{KeyID: "hop " + input.KeyID, Value: cmp.Or(input.Nonce, string(signature.Base())), Until: afterSkew(until)}
	switch fresh, err := h.store.Spend(nonce); {
	case err != nil:
		// A challenge's nonce needs no disk, so a listener can still come and empty a full one.
		return hopFailed("invalid_nonce", "the endpoint cannot record a nonce now; sign with the one in this challenge")
	case !fresh:
		return hopFailed("invalid_nonce", "this signature's nonce was used before")
	}
	return nil
}

// challenge sets the headers of a 401 (ANP-02 §3.2.4.1).
func (h *hopAuth) challenge(header http.Header, realm string, failure *hopFailure, withBody bool) {
	header.Set("WWW-Authenticate", fmt.Sprintf(`DIDWba realm="%s", error="%s", error_description="%s", nonce="%s"`,
		realm, failure.name, headerText(failure.description), h.tickets.issue(noncePrefix, "", sign.Lifetime)))
	components := `"@method" "@target-uri" "@authority"`
	if withBody {
		components += ` "content-digest"`
	}
	header.Set("Accept-Signature", sign.Label+"=("+components+");created;expires;nonce;keyid")
}

// headerText leaves nothing in a description that even a naive parser would take for its end.
func headerText(text string) string {
	return strings.Map(func(char rune) rune {
		switch {
		case char == '"':
			return '\''
		case char < ' ' || char > '~' || char == '\\' || char == ',':
			return -1
		}
		return char
	}, safetext.Clip(text, 300))
}

func (h *hopAuth) grantToken(header http.Header, did string) {
	header.Set("Authentication-Info", fmt.Sprintf(`access_token="%s", token_type="Bearer", expires_in=%.0f`,
		h.tickets.issue(tokenPrefix, did, tokenLifetime), tokenLifetime.Seconds()))
}
