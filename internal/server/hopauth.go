package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const tokenLifetime = time.Hour

// hopAuth finds out who makes one HTTP hop, by an RFC 9421 signature or a token issued for one
// (ANP-02 §3). It never stands in for an origin proof (P1 A.8).
type hopAuth struct {
	home      string
	directory *directory
	store     *store.Store
	tickets   *tickets
	now       func() time.Time
}

// credential is the key that a hop proved to hold. Its token or socket is valid only while the DID lists that key.
type credential struct{ keyID, fingerprint string }

func (c credential) did() string {
	did, _ := keys.SplitKeyID(c.keyID)
	return did
}

// hopFailure is why a hop is not authenticated. Its name is an error of ANP-02 §3.2.4.1.
type hopFailure struct {
	name, description string
	base              []byte // what the signature was checked against
	transient         bool   // the caller's document could not be fetched, and may be later
}

func hopFailed(name, format string, args ...any) *hopFailure {
	return &hopFailure{name: name, description: fmt.Sprintf(format, args...)}
}

func (f *hopFailure) refusal() *profile.Refusal {
	if f.transient {
		return profile.Refuse(profile.CodeUnavailable, "hop-auth", "", "P1 §10.3", "send it again later",
			"could not fetch the caller's DID document: %s", safetext.Clip(f.description, 600))
	}
	finding := profile.Refuse(profile.CodeUnauthorized, "hop-auth", "", "ANP-02 §3.2.4.1",
		"sign the HTTP request as Accept-Signature asks, with the nonce in WWW-Authenticate",
		"%s: %s", f.name, f.description)
	if f.base != nil {
		finding.Fix = "sign exactly the expected signature base, with no final line feed"
		finding.Expected = safetext.Escape(string(f.base))
	}
	return finding
}

// isSigned reports whether a request has a signature, good or bad.
func isSigned(r *http.Request) bool {
	return r.Header.Get("Signature-Input") != "" || r.Header.Get("Signature") != ""
}

// identify returns who calls. A signature goes before a token, so that a stale token cannot hide it.
func (h *hopAuth) identify(r *http.Request, body []byte) (credential, *hopFailure) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !isSigned(r) && strings.EqualFold(scheme, "Bearer") {
		return h.checkToken(r.Context(), strings.TrimSpace(token))
	}
	signature, err := sign.ParseHTTPRequest(r, body)
	switch {
	case errors.Is(err, sign.ErrDigest):
		return credential{}, hopFailed("invalid_content_digest",
			"Content-Digest is not the SHA-256 of the body as sent, which is %s", sign.ContentDigest(body))
	case err != nil:
		return credential{}, hopFailed("invalid_request", "%s", err)
	case netguard.IsLoopbackHost(r.Host) && !localca.NamesListener(r, r.Host) && !localca.IsRelayed(r, h.home):
		// The program at that address could be passing on a signature that was made for it.
		return credential{}, hopFailed("invalid_request", "the signature is for %s and not for this endpoint; "+
			"sign the endpoint's own URL or go through a relay of the same anpctl home", safetext.Clip(r.Host, 80))
	}
	c, failure := h.checkSignature(r, signature)
	if failure != nil && h.directory.Invalidate(c.did()) {
		c, failure = h.checkSignature(r, signature)
	}
	if failure != nil {
		return c, failure
	}
	return c, h.checkFreshness(signature)
}

func (h *hopAuth) checkToken(ctx context.Context, token string) (c credential, failure *hopFailure) {
	subject, ok := h.tickets.read(tokenPrefix, token)
	if !ok {
		return c, hopFailed("invalid_access_token", "the token has expired, or is not from this run of the endpoint")
	}
	c.fingerprint, c.keyID, _ = strings.Cut(subject, " ")
	if failure = c.recheck(ctx, h.directory.Resolve); failure != nil {
		failure.name = "invalid_access_token"
	}
	return c, failure
}

type resolveFunc func(ctx context.Context, did string) (*keys.Document, error)

// recheck tells why a credential is no longer valid, if it is not.
func (c credential) recheck(ctx context.Context, resolve resolveFunc) *hopFailure {
	key, failure := c.findKey(ctx, resolve)
	if failure == nil && key.Fingerprint() != c.fingerprint {
		return hopFailed("invalid_verification_method", "the key %s was replaced", c.keyID)
	}
	return failure
}

func (c credential) findKey(ctx context.Context, resolve resolveFunc) (*keys.PublicKey, *hopFailure) {
	document, err := resolve(ctx, c.did())
	if err != nil {
		return nil, &hopFailure{name: "invalid_did", description: err.Error(), transient: errors.Is(err, keys.ErrTemporary)}
	}
	key, err := keys.AuthenticationKey(ctx, keys.NewDocuments(document), c.keyID)
	switch {
	case err == nil:
		return key, nil
	case document.Deactivated || document.Check() != nil:
		return nil, hopFailed("invalid_did", "%s", err)
	}
	return nil, hopFailed("invalid_verification_method", "%s", err)
}

func (h *hopAuth) checkSignature(r *http.Request, signature *sign.HTTPSignature) (credential, *hopFailure) {
	c := credential{keyID: signature.Input.KeyID}
	key, failure := c.findKey(r.Context(), h.directory.Resolve)
	if failure != nil {
		return c, failure
	}
	if signature.Verify(key) != nil && (r.Method != http.MethodGet || asSocketURL(*signature).Verify(key) != nil) {
		failure = hopFailed("invalid_signature", "the key did not sign this request's signature base")
		failure.base = signature.Base()
	}
	c.fingerprint = key.Fingerprint()
	return c, failure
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
		return hopFailed("invalid_timestamp", "the signature is valid from %d to %d, and it is now %d (Unix seconds)",
			from.Unix(), until.Unix(), now.Unix())
	}
	if strings.HasPrefix(input.Nonce, noncePrefix) {
		if !h.tickets.redeem(input.Nonce) {
			return hopFailed("invalid_nonce",
				"the challenge's nonce is used up, too old, or from another run of the endpoint")
		}
		return nil
	}
	nonce := profile.NonceOf("hop "+input.KeyID, cmp.Or(input.Nonce, string(signature.Base())), until)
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

func (h *hopAuth) grantToken(header http.Header, c credential) {
	header.Set("Authentication-Info", fmt.Sprintf(`access_token="%s", token_type="Bearer", expires_in=%.0f`,
		h.tickets.issue(tokenPrefix, c.fingerprint+" "+c.keyID, tokenLifetime), tokenLifetime.Seconds()))
}
