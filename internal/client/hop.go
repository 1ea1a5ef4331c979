package client

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/sign"
)

// hop is an http.RoundTripper that authenticates one request to an endpoint.
type hop struct {
	*Client
	endpoint Endpoint
	url      *url.URL // mapped, and with its token
	body     []byte
	header   http.Header // the user's
	issued   string      // the token that the server gave, in place of a signature
	signed   []byte      // what the last signature was made over

	accountToken string // if the token is the account's
}

func (c *Client) newHop(e Endpoint, body []byte, upgrade bool) (*hop, error) {
	h := &hop{Client: c, endpoint: e, url: transport.WithScheme(c.transport.Map(e.URL), false), body: body, header: http.Header{}}
	if !e.chosen {
		h.url.User = nil
	} else if err := h.addUserCredentials(upgrade); err != nil {
		return nil, err
	}
	// A socket outlives any token, so it proves its identity again.
	if !upgrade && h.header.Get("Authorization") == "" {
		h.issued = c.credentials.issuedBy(transport.Origin(h.url))
	}
	return h, nil
}

func (h *hop) addUserCredentials(reread bool) error {
	token, err := h.credentials.userToken(transport.Origin(h.url), reread)
	if err != nil {
		return err
	}
	if h.credentials.account != nil && h.config.Header.Get("Authorization") == "" {
		h.accountToken = token
	}
	if strings.Contains(h.url.RawQuery, secret.Placeholder) {
		if h.url, err = withQueryToken(h.url, token); err != nil {
			return err
		}
	}
	if user := h.url.User; user != nil {
		password, _ := user.Password()
		(&http.Request{Header: h.header}).SetBasicAuth(user.Username(), password)
		h.url.User = nil
	} else if token != "" {
		h.header.Set("Authorization", "Bearer "+token)
	}
	maps.Copy(h.header, h.config.Header)
	for _, name := range managedHeaders {
		h.header.Del(name)
	}
	if h.header.Get("Accept-Encoding") != "identity" {
		h.header.Del("Accept-Encoding") // it may name what cannot be decoded here
	}
	return nil
}

// managedHeaders describe the connection, so the libraries set them. They come with headers that
// were copied from a browser, and as typed would make a correct answer look wrong.
var managedHeaders = []string{
	"Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version", "Sec-WebSocket-Extensions",
}

// subprotocols moves those that the user named from the headers to where the library checks the server's choice.
func (h *hop) subprotocols() []string {
	listed := strings.Join(h.header.Values("Sec-WebSocket-Protocol"), ",")
	h.header.Del("Sec-WebSocket-Protocol")
	return strings.Fields(strings.ReplaceAll(listed, ",", " "))
}

// Auth is a way to authenticate a hop as the identity.
type Auth string

// The ways. The zero Auth is AuthSignature.
const (
	AuthSignature Auth = "signature" // RFC 9421
	AuthDIDWba    Auth = "didwba"    // the older Authorization header
	AuthNone      Auth = "none"
)

func (h *hop) signs() bool {
	// The user's own header goes out as it is.
	own := h.header.Get("Signature-Input") != "" || h.config.Auth == AuthDIDWba && h.config.Header.Get("Authorization") != ""
	return h.Identity() != nil && h.config.Auth != AuthNone && !own
}

// RoundTrip sends r. If its signature is refused, it says what was signed, or looks for what the server expects.
func (h *hop) RoundTrip(r *http.Request) (*http.Response, error) {
	known, diagnosed := h.spellings.Get(h.url.String())
	response, err := h.send(r, known)
	if err != nil || h.signed == nil || !mayRefuseSignature(response) {
		return response, err
	}
	if response.StatusCode == http.StatusUnauthorized {
		h.emit(Event{Kind: SignatureRefused, Endpoint: h.endpoint, Data: h.signed})
	}
	if h.config.Diagnose && !diagnosed {
		return h.diagnose(r, response)
	}
	return response, nil
}

// mayRefuseSignature leaves out the challenges that name another fault, such as a DID that could not be resolved.
func mayRefuseSignature(response *http.Response) bool {
	others := []string{
		"invalid_request", "invalid_did", "invalid_nonce", "invalid_timestamp", "invalid_verification_method", "forbidden_did",
	}
	return (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) &&
		!slices.Contains(others, challengeOf(response.Header)["error"])
}

// send makes one exchange. After a 401 it gives up an issued token for a signature, and answers one challenge.
func (h *hop) send(r *http.Request, as *spelling) (*http.Response, error) {
	origin, nonce := transport.Origin(h.url), ""
	for {
		attempt, err := h.authenticate(r, nonce, as)
		if err != nil {
			return nil, err
		}
		response, err := h.transport.Send(attempt)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusUnauthorized {
			h.credentials.keep(origin, response.Header)
			return response, nil
		}
		challenge := challengeOf(response.Header)["nonce"]
		answerable := h.signs() && nonce == "" && isNonce(challenge)
		if !answerable && h.issued == "" {
			return response, nil
		}
		if answerable {
			nonce = challenge
		}
		h.issued = ""
		h.credentials.issued.Remove(origin)
		discard(response)
	}
}

func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection is kept
	response.Body.Close()
}

func challengeOf(header http.Header) map[string]string {
	return wire.AuthParams(header.Values("WWW-Authenticate")...)
}

func isNonce(text string) bool {
	return text != "" && len(text) <= 512 && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// authenticate returns a copy of base that is ready to be sent. as may be nil.
func (h *hop) authenticate(base *http.Request, nonce string, as *spelling) (*http.Request, error) {
	r := base.Clone(base.Context())
	maps.Copy(r.Header, h.header)
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	if len(h.body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(h.body)), nil }
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(h.body)), int64(len(h.body))
	}
	h.signed = nil
	switch {
	case h.issued != "":
		r.Header.Set("Authorization", "Bearer "+h.issued)
	case h.signs():
		if err := h.sign(r, nonce, as); err != nil {
			return nil, &transport.Error{Problem: "cannot sign the request: " + err.Error(), Unsent: true, Permanent: true, Err: err}
		}
	}
	return r, nil
}

func (h *hop) sign(r *http.Request, nonce string, as *spelling) error {
	self := h.Identity()
	if as == nil {
		as = h.asCalled()
		r.Host = as.url.Host // the server rebuilds the URL from this header, so it must be spelt as it is signed
	}
	params := sign.Params{KeyID: self.KeyID, Nonce: nonce}
	if h.config.Auth == AuthDIDWba {
		header, err := sign.NewDIDWba(as.version, as.audience, self.Key, params)
		r.Header.Set("Authorization", header.String())
		h.signed = header.Content(header.AudienceName(), as.audience)
		return err
	}
	var err error
	h.signed, err = sign.HTTPRequestAs(r, as.url, h.body, self.Key, params)
	return err
}
