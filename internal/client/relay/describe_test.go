package relay

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

func TestTheURLThatTheAgentCalledIsRecorded(t *testing.T) {
	const called = "https://localhost:8443/rpc?a=1"
	for host, forwardedTo := range map[string]string{"localhost:7443": "", "b.example": "https://b.example/rpc?a=1"} {
		in := httptest.NewRequestWithContext(t.Context(), http.MethodPost, called, nil)
		in.Header.Set("Signature-Input", "sig1=()")
		r := &Relay{upstream: &url.URL{Scheme: "https", Host: host, Path: "/anp"}}
		if x := r.describe(in, false); x.URL != called || x.ForwardedTo != forwardedTo {
			t.Errorf("for a server at %s: got %+v", host, x)
		}
	}
}
