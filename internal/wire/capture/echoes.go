package capture

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/anpctl/anpctl/internal/secret"
)

// Echoes hides a request's tokens where the server repeats them as free text, as in a close reason
// or an error page. [Frame.Masked] cannot: it goes by names. The zero Echoes is ready.
type Echoes struct {
	tokens map[string][]string // by connection
}

const (
	maxEchoConnections = 10_000
	minEchoedToken     = 8 // a shorter one may be an ordinary word of a message
)

// Mask takes each frame in turn, before any other masking. A frame with a proof stays as it is.
func (e *Echoes) Mask(f Frame) Frame {
	if f.HTTP != nil {
		e.learn(f.Connection, f.HTTP)
	}
	tokens := e.tokens[f.Connection]
	echoed := slices.ContainsFunc(tokens, func(token string) bool {
		return bytes.Contains(f.Data, []byte(token)) || bytes.Contains(f.Data, []byte(url.QueryEscape(token)))
	})
	if echoed && !bytes.Contains(f.Data, []byte(`proof"`)) {
		f.Data = []byte(secret.MaskText(string(f.Data), tokens))
	}
	if answered := f.Kind != Handshake && f.HTTP != nil && f.HTTP.Status != 0; answered || f.Kind == Close && f.Direction == ToClient {
		delete(e.tokens, f.Connection)
	}
	return f
}

func (e *Echoes) learn(connection string, x *Exchange) {
	address, err := url.Parse(x.URL)
	if err != nil {
		address = new(url.URL)
	}
	tokens := slices.DeleteFunc(secret.Values(address, x.RequestHeader), func(token string) bool { return len(token) < minEchoedToken })
	if len(tokens) == 0 {
		return
	}
	if e.tokens == nil || len(e.tokens) >= maxEchoConnections {
		e.tokens = map[string][]string{}
	}
	e.tokens[connection] = tokens
}
