package transport

import (
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Request is the head of a request that is about to be sent.
type Request struct {
	Method, URL string
	Header      http.Header
}

// Response is the head of an answer. Its times count from the start of the request; Connected and
// Secured are 0 on a connection that was there already.
type Response struct {
	Proto                        string
	Status                       int
	Header                       http.Header
	Connected, Secured, Answered time.Duration
}

// observe sends a request, and learns the secrets of the exchange before anything can show them.
func (t *Transport) observe(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	secret.LearnRequest(r.URL.String(), r.Header)
	if t.config.OnRequest != nil {
		t.config.OnRequest(Request{r.Method, secret.MaskURL(r.URL.String()), secret.MaskHeader(r.Header)})
	}
	start := time.Now()
	var connected, secured atomic.Int64 // a dial may outlive its request
	if t.config.OnResponse != nil {
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			ConnectDone:      func(string, string, error) { connected.Store(int64(time.Since(start))) },
			TLSHandshakeDone: func(tls.ConnectionState, error) { secured.Store(int64(time.Since(start))) },
		}))
	}
	response, err := next.RoundTrip(r)
	if err != nil {
		return response, err
	}
	secret.LearnResponse(response.Header)
	if t.config.OnResponse != nil {
		t.config.OnResponse(Response{
			Proto: response.Proto, Status: response.StatusCode, Header: secret.MaskHeader(response.Header),
			Connected: time.Duration(connected.Load()), Secured: time.Duration(secured.Load()),
			Answered: time.Since(start),
		})
	}
	return response, nil
}
