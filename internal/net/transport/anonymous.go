package transport

import "net/http"

// Anonymous returns a transport that reaches what t reaches now, and does not identify the
// user: it has no client certificate, and shares no connection with t.
func (t *Transport) Anonymous() *Transport {
	other := &Transport{config: t.config, authorities: t.authorities, mapped: t.mapped,
		pools: map[string]*http.Transport{}}
	other.config.Dialer.Allow, other.config.UserAgent = other.Trusts, ""
	t.trusted.Range(func(host, value any) bool { other.trusted.Store(host, value); return true })
	t.plain.Range(func(origin, once any) bool { other.plain.Store(origin, once); return true })
	return other
}
