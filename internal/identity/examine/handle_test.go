package examine

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/keys"
)

func TestHandles(t *testing.T) {
	const (
		own   = "https://example.com/.well-known/handle/alice"
		byDID = "https://example.com/.well-known/handle/by-did?did=x"
		good  = `{"handle":"alice.example.com","did":"DID","status":"active","binding_generation":"3"}`
	)
	for name, c := range map[string]struct {
		spec           keys.Spec
		service        string // the endpoint of the document's handle service
		status         int
		reply, reverse string
		binding        string
		kind           error
		want           string
	}{
		"exact":               {service: own, binding: "exact-handle"},
		"DID with a port":     {spec: keys.Spec{Domain: "example.com:8443"}, service: own, binding: "exact-handle"},
		"did:web":             {spec: keys.Spec{Method: keys.MethodWeb}, service: byDID, binding: "same-domain"},
		"did:web, other host": {spec: keys.Spec{Method: keys.MethodWeb}, service: "https://other.example/", binding: "unverified", kind: keys.ErrHandleBinding, want: "not an https URL on example.com"},
		"no service":          {binding: "unverified", kind: keys.ErrHandleBinding, want: "no ANPHandleService"},
		"plain service":       {service: strings.Replace(own, "https", "http", 1), binding: "unverified", kind: keys.ErrHandleBinding, want: "not an https URL"},
		"look-alike host":     {service: strings.Replace(own, ".com", ".com.other.example", 1), binding: "unverified", kind: keys.ErrHandleBinding, want: "not an https URL"},
		"another handle's":    {service: own + "2", binding: "unverified", kind: keys.ErrHandleBinding, want: "404"},
		"provider only":       {service: byDID, reverse: `{"confirmed":true,"did":"DID"}`, binding: "provider-confirmed", kind: keys.ErrHandleBinding, want: "not that this handle"},
		"by-did with handle":  {service: byDID, reverse: good, binding: "unverified", kind: keys.ErrHandleBinding, want: "use the DID"},
		"unknown":             {status: 404, kind: keys.ErrNotFound, want: "there is no handle"},
		"revoked":             {status: 410, kind: keys.ErrNotFound, want: "is revoked"},
		"moved":               {status: 308, want: "has moved"},
		"throttled":           {status: 429, want: "Too Many Requests"},
		"not JSON":            {reply: "<html>", kind: keys.ErrBadDocument, want: "HTML"},
		"suspended":           {service: own, reply: strings.Replace(good, "active", "suspended", 1), kind: keys.ErrHandleBinding, want: `"suspended"`},
		"somebody else's":     {service: own, reply: strings.Replace(good, "alice", "bob", 1), kind: keys.ErrHandleBinding, want: "bob.example.com"},
		"DID on another host": {spec: keys.Spec{Domain: "other.example"}, service: own, kind: keys.ErrHandleBinding, want: "not on example.com"},
		"no DID":              {reply: strings.Replace(good, "DID", "x", 1), kind: keys.ErrHandleBinding, want: "is not a DID"},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.Name, c.spec.Domain = "alice", cmp.Or(c.spec.Domain, "example.com")
			s, alice := newSite(t), must(keys.NewIdentity(c.spec))
			document := alice.Document
			if c.service != "" {
				service := fmt.Sprintf(`[{"id":"#handle","type":"ANPHandleService","serviceEndpoint":%q}]`, c.service)
				document = signedBy(edited(document, set("service", service)), "#key-1", alice.Key)
			}
			s.host(document)
			s.answer("/.well-known/handle/alice", cmp.Or(c.status, http.StatusOK), strings.Replace(cmp.Or(c.reply, good), "DID", alice.DID, 1))
			s.answer("/.well-known/handle/by-did?did=x", http.StatusOK, strings.Replace(c.reverse, "DID", alice.DID, 1))

			found, err := s.ResolveHandle(t.Context(), "Alice.Example.com")
			if c.want != "" {
				wantError(t, err, c.kind, c.want)
			} else if err != nil || found.ID != alice.DID {
				t.Errorf("got %v, %v", found, err)
			}
			if e := Handle(t.Context(), s.WebResolver, must(keys.ParseHandle("alice.example.com"))); e.Binding != c.binding || fmt.Sprint(e.Err) != fmt.Sprint(err) {
				t.Errorf("examined as %q with %v, want %q with %v", e.Binding, e.Err, c.binding, err)
			}
		})
	}
}
