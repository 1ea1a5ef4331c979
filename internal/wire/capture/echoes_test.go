package capture

import (
	"net/http"
	"testing"
)

func TestARepeatedTokenIsMasked(t *testing.T) {
	var echoes Echoes
	upgrade := &Exchange{URL: "wss://a.example/ws?token=query%2Bsecret", RequestHeader: http.Header{"Authorization": {"Bearer header-secret"}}, Status: 101}
	echoes.Mask(Frame{Connection: "ws-1", Kind: Handshake, HTTP: upgrade})
	for _, tc := range []struct {
		frame Frame
		want  string
	}{
		{Frame{Connection: "ws-1", Kind: Message, Data: []byte(`{"message":"bad header-secret"}`)}, `{"message":"bad REDACTED"}`},
		{Frame{Connection: "ws-1", Kind: Message, Data: []byte(`{"text":"header-secret","proof":{}}`)}, `{"text":"header-secret","proof":{}}`},
		{Frame{Connection: "ws-1", Kind: Close, Direction: ToClient, Data: []byte("query+secret (query%2Bsecret) has expired")}, "REDACTED (REDACTED) has expired"},
		{Frame{Connection: "http-1", Kind: HTTP, HTTP: upgrade, Data: []byte("<p>header-secret</p>")}, "<p>REDACTED</p>"},
	} {
		if got := echoes.Mask(tc.frame).Data; string(got) != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
	if len(echoes.tokens) != 0 {
		t.Errorf("tokens outlive their connections: %v", echoes.tokens)
	}
}
