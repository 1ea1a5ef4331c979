package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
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

func (h *hop) signs() bool {
	return h.config.Identity != nil && !h.config.NoHopSignature && h.header.Get("Signature-Input") == ""
}

// RoundTrip sends r. After a 401 it gives up an issued token for a signature, and answers one challenge.
func (h *hop) RoundTrip(r *http.Request) (*http.Response, error) {
	origin, nonce := transport.Origin(h.url), ""
	for {
		attempt, err := h.authenticate(r, nonce)
		if err != nil {
			return nil, err
		}
		response, err := h.transport.Send(attempt)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusUnauthorized {
			if info := response.Header.Values("Authentication-Info"); len(info) > 0 {
				h.credentials.keep(origin, strings.Join(info, ","))
			}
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
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection is kept
		response.Body.Close()
	}
}

func challengeOf(header http.Header) map[string]string {
	return authParams(strings.Join(header.Values("WWW-Authenticate"), ","))
}

func isNonce(text string) bool {
	return text != "" && len(text) <= 512 && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

func (h *hop) authenticate(base *http.Request, nonce string) (*http.Request, error) {
	r := base.Clone(base.Context())
	maps.Copy(r.Header, h.header)
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	if len(h.body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(h.body)), nil }
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(h.body)), int64(len(h.body))
	}
	switch self := h.config.Identity; {
	case h.issued != "":
		r.Header.Set("Authorization", "Bearer "+h.issued)
	case h.signs():
		if err := sign.HTTPRequest(r, h.body, self.Key, sign.Params{KeyID: self.KeyID, Nonce: nonce}); err != nil {
			return nil, &transport.Error{Problem: "cannot sign the request: " + err.Error(), Unsent: true, Permanent: true, Err: err}
		}
	}
	return r, nil
}

// Answer is an HTTP response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Post makes one authenticated exchange with an endpoint's HTTP URL, and does not judge the answer.
// If none comes, the error is a *transport.Error.
func (c *Client) Post(ctx context.Context, e Endpoint, body []byte) (Answer, error) {
	h, err := c.newHop(e, body, false)
	if err != nil {
		return Answer{}, err
	}
	return h.post(ctx)
}

func (h *hop) post(ctx context.Context) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, h.transport.Timeout())
	defer cancel()
	// Asked for here, gzip is not decoded by net/http, which would lose a body that is wrongly labelled.
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Accept-Encoding": {"gzip"}}
	response, err := h.RoundTrip((&http.Request{Method: http.MethodPost, URL: h.url, Header: header}).WithContext(ctx))
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, wire.MaxBytes+1)); err != nil {
		return answer, h.transport.Explain(h.url, err)
	}
	if coding := response.Header.Get("Content-Encoding"); coding != "" && len(answer.Body) > 0 {
		decoded, err := transport.Decode(coding, answer.Body, wire.MaxBytes+1)
		if err != nil {
			return answer, &AnswerError{fmt.Errorf("%s answered with the Content-Encoding %s: %w", h.endpoint, safetext.Quote(coding), err)}
		}
		answer.Body = decoded
	}
	if len(answer.Body) > wire.MaxBytes {
		return Answer{}, &AnswerError{fmt.Errorf("the answer of %s is over the limit of %s", h.endpoint, wire.Size(wire.MaxBytes))}
	}
	return answer, nil
}
