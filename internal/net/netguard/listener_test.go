package netguard

import (
	"crypto/x509"
	"net/http"
	"strings"
	"testing"
)

func TestListenerKeepsWebPagesOut(t *testing.T) {
	var loopback Listener
	relay := Listener{AnyLoopbackOrigin: true}
	named := Listener{Name: "bridge.test", Certificate: &x509.Certificate{DNSNames: []string{"*.own.example"}}}
	origin := func(values ...string) http.Header { return http.Header{"Origin": values} }
	for _, c := range []struct {
		guard   Listener
		host    string
		header  http.Header
		refusal string // a word of it
	}{
		{loopback, "localhost:7443", nil, ""},
		{loopback, "127.0.0.2", nil, ""},
		{loopback, "[::1]:1", nil, ""},
		{loopback, "a.LOCALHOST.:80", nil, ""},
		{loopback, "", nil, "Host"},
		{loopback, "page.example:7443", nil, "Host"},
		{loopback, "127.0.0.1.page.example", nil, "Host"},
		{loopback, "page.example", origin("https://page.example"), "Host"},
		{named, "Bridge.test:1", nil, ""},
		{named, "a.own.example", nil, ""},
		{named, "own.example", nil, "Host"},

		{loopback, "localhost:7443", origin("https://localhost:7443"), ""},
		{loopback, "localhost:7443", origin("https://127.0.0.1:7443"), ""},
		{loopback, "localhost:7443", origin("http://localhost:3000"), "Origin"},
		{relay, "localhost:7443", origin("http://localhost:3000"), ""},
		{relay, "localhost:7443", origin("https://localhost.page.example:7443"), "Origin"},
		{relay, "localhost:7443", origin("null"), "Origin"},
		{relay, "localhost:7443", origin(""), ""},
		{Listener{RefuseEmptyOrigin: true}, "localhost:7443", origin(""), "Origin"},
		{relay, "localhost:7443", origin("://"), "Origin"},
		{relay, "localhost:7443", origin("https://localhost:7443", "https://page.example"), "Origin"},
		{named, "a.own.example", origin("https://A.own.example"), ""},
		{named, "a.own.example", origin("https://b.own.example"), "Origin"},
		{named, "a.own.example", origin("https://localhost"), "Origin"},

		{loopback, "localhost", http.Header{"Sec-Fetch-Site": {"none"}}, ""},
		{loopback, "localhost", http.Header{"Sec-Fetch-Site": {"cross-site"}}, "another site"},
		{relay, "127.0.0.1", http.Header{"Sec-Fetch-Site": {"cross-site"}, "Origin": {"http://localhost:3000"}}, ""},
	} {
		err := c.guard.Check(&http.Request{Host: c.host, Header: c.header})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v, Host %q, %v: got %v, want %q", c.guard, c.host, c.header, err, c.refusal)
		}
	}
}
