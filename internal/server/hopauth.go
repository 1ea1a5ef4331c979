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

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const tokenLifetime = time.Hour

// hopAuth finds out who makes one HTTP hop, by an RFC 9421 signature or a token issued for one
// (ANP-02 §3). It never stands in for an origin proof (P1 A.8).
type hopAuth struct {
	home         string
	acceptDIDWba bool
	verifier     *inspect.Verifier
	large        *semaphore.Weighted
	directory    *directory
	store        *store.Store
	tickets      *tickets
	now          func() time.Time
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
	findings          []inspect.Finding // the judge's; the first is the reason
	transient         bool              // the caller's document could not be fetched, and may be later
}

func hopFailed(name, format string, args ...any) *hopFailure {
	return &hopFailure{name: name, description: fmt.Sprintf(format, args...)}
}

func (f *hopFailure) refusal() *profile.Refusal {
	if f.transient {
		return profile.Refuse(profile.CodeUnavailable, "hop-auth", "", "P1 §10.3", "send it again later",
			"could not fetch the caller's DID document: %s", safetext.Clip(f.description, 600))
	}
	if f.findings != nil {
		reason := f.findings[0]
		reason.Message, reason.Severity = f.name+": "+reason.Message, inspect.Error
		known, _ := catalog.ErrorByCode(profile.CodeUnauthorized)
		reason.Code, reason.ANPCode, reason.HTTPError = known.Code, known.ANPCode(), f.name
		return &profile.Refusal{Finding: &reason}
	}
	return profile.Refuse(profile.CodeUnauthorized, "hop-auth", "", "ANP-02 §3.2.4.1",
		"sign the HTTP request as Accept-Signature asks, with the nonce in WWW-Authenticate",
		"%s: %s", f.name, f.description)
}

// reply refuses a request with all that the judge found in its headers.
func (f *hopFailure) reply(body []byte) *reply {
	r := refuseUnread(body, f.refusal())
	if f.findings != nil {
		r.findings = append(r.findings, f.findings[1:]...)
	}
	return r
}

// failedBy returns the failure for one of a report's findings.
func failedBy(report *inspect.Report, reason int) *hopFailure {
	f := report.Findings[reason]
	failure := &hopFailure{name: cmp.Or(f.HTTPError, "invalid_request"), description: f.Message,
		findings: slices.Concat([]inspect.Finding{f}, report.Findings[:reason], report.Findings[reason+1:])}
	var causes []inspect.Cause
	for _, f := range failure.findings {
		causes = append(causes, f.Causes...)
	}
	if causes != nil { // many clients show nothing else
		failure.description = fmt.Sprint(safetext.Clip(f.Message, 200), " ", causes)
	}
	return failure
}

func hasSignature(r *http.Request) bool {
	return r.Header.Get("Signature-Input") != "" || r.Header.Get("Signature") != ""
}

func authorization(r *http.Request, scheme string) (rest string, has bool) {
	given, rest, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(rest), strings.EqualFold(given, scheme)
}

// isSigned reports whether a request has a signature, good or bad, of a kind that is accepted.
func (h *hopAuth) isSigned(r *http.Request) bool {
	_, older := authorization(r, "DIDWba")
	return hasSignature(r) || older && h.acceptDIDWba
}

// identify returns who calls, and the judge's warnings. A signature goes before a token, so that a stale
// token cannot hide it.
func (h *hopAuth) identify(r *http.Request, body []byte) (c credential, _ []inspect.Finding, failure *hopFailure) {
	token, isBearer := authorization(r, "Bearer")
	switch _, older := authorization(r, "DIDWba"); {
	case !hasSignature(r) && isBearer:
		c, failure = h.checkToken(r.Context(), token)
		return c, nil, failure
	case !hasSignature(r) && !older:
		return c, nil, hopFailed("invalid_request", "the request has no Signature-Input header")
	case netguard.IsLoopbackHost(r.Host) && !localca.NamesListener(r, r.Host) && !localca.IsRelayed(r, h.home):
		// The program at that address could be passing on a signature that was made for it.
		return c, nil, hopFailed("invalid_request", "the signature is for %s and not for this endpoint; "+
			"sign the endpoint's own URL or go through a relay of the same anpctl home", safetext.Clip(r.Host, 80))
	}
	report := h.verify(r, body)
	if failure = cmp.Or(h.refuseOlderHeader(&report), h.firstFailure(r.Context(), &report)); failure == nil {
		failure = h.spendNonces(&report)
	}
	if failure != nil {
		return credential{keyID: report.Signer}, nil, failure // only a claim
	}
	main := &report.Proofs[0]
	return credential{main.KeyID, main.Key.Fingerprint()}, report.Findings, nil
}

func (h *hopAuth) verify(r *http.Request, body []byte) inspect.Report {
	// A diagnosis takes many times the body's size. Once the caller has left, the verifier does nothing.
	if size := int64(len(body)); size > largeMessage && h.large.Acquire(r.Context(), size) == nil {
		defer h.large.Release(size)
	}
	request := &inspect.HTTPRequest{Method: r.Method, URL: "https://" + r.Host + r.URL.RequestURI(), Header: r.Header}
	return h.verifier.VerifyHTTP(r.Context(), request, body)
}

func (h *hopAuth) refuseOlderHeader(report *inspect.Report) *hopFailure {
	i := slices.IndexFunc(report.Findings, func(f inspect.Finding) bool { return f.Rule == inspect.RuleDIDWba })
	if i < 0 || h.acceptDIDWba {
		return nil
	}
	failure := failedBy(report, i)
	failure.findings[0].Fix = "sign the request as Accept-Signature asks, or start the endpoint with --accept-didwba"
	return failure
}

func (h *hopAuth) firstFailure(ctx context.Context, report *inspect.Report) *hopFailure {
	i := slices.IndexFunc(report.Findings, func(f inspect.Finding) bool { return f.Severity == inspect.Error })
	if i < 0 {
		i = slices.IndexFunc(report.Findings, func(f inspect.Finding) bool { return f.HTTPError != "" })
	}
	if i < 0 && slices.ContainsFunc(report.Proofs, func(p inspect.Proof) bool { return !p.Authentic }) {
		return hopFailed("invalid_signature", "the signature could not be checked")
	} else if i < 0 {
		return nil
	}
	failure := failedBy(report, i)
	if report.Findings[i].Rule == inspect.RuleUnresolved {
		_, err := h.directory.Resolve(ctx, report.Signer) // the resolver remembers the failure
		if failure.transient = errors.Is(err, keys.ErrTemporary); failure.transient {
			failure.description = err.Error()
		}
	}
	return failure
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

// spendNonces uses up the nonce of every signature, so that none can be sent again without the others.
func (h *hopAuth) spendNonces(report *inspect.Report) *hopFailure {
	spent := map[string]bool{}
	for i, proof := range report.Proofs {
		nonce := cmp.Or(proof.Nonce, string(proof.Digest[:]))
		if strings.HasPrefix(nonce, noncePrefix) {
			if !spent[nonce] && !h.tickets.redeem(nonce) {
				return hopFailed("invalid_nonce",
					"the challenge's nonce is used up, too old, or from another run of the endpoint")
			}
			spent[nonce] = true
			continue
		} else if spent[proof.KeyID+" "+nonce] {
			continue
		}
		spent[proof.KeyID+" "+nonce] = true
		until := proof.Created.Add(min(proof.Expires.Sub(proof.Created), sign.Lifetime))
		switch fresh, err := h.store.Spend(profile.NonceOf("hop "+proof.KeyID, nonce, until)); {
		case err != nil:
			// A challenge's nonce needs no disk, so a listener can still come and empty a full one.
			return hopFailed("invalid_nonce", "the endpoint cannot record a nonce now; sign with the one in this challenge")
		case !fresh:
			report.MarkHeaderReplayed(i)
			return failedBy(report, len(report.Findings)-1)
		}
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
