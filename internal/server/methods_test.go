package server_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func withGroupMethod(method profile.Method) func(*server.Config) {
	return func(c *server.Config) {
		c.Profiles = []profile.Profile{
			{Name: catalog.GroupBase, Security: catalog.TransportProtected, Methods: []profile.Method{method}},
		}
	}
}

func (w *world) groupCall(method, operation string) []byte {
	return w.signAs(w.alice, must(catalog.Build(catalog.Draft{
		Method: method, Profile: catalog.GroupBase, Target: "did:web:group.example", OperationID: operation,
	})), "")
}

func TestAddedProfileIsOfferedAndGetsTheCaller(t *testing.T) {
	t.Parallel()
	whoCalls := func(_ context.Context, c *profile.Call) ([]byte, error) { return wire.Quote(c.Caller), nil }
	w := newWorld(t, requireHopAuth, withGroupMethod(profile.Method{Name: "group.leave", Handle: whoCalls}))
	offered := `"supported_profiles":["anp.core.binding.v1","anp.direct.base.v1","anp.group.base.v1",` +
		`"anp.group.base.v2","anp.attachment.v1","anp.direct.e2ee.v1"],` +
		`"supported_security_profiles":["transport-protected","direct-e2ee"],`
	if a := w.do(w.signedPost(w.bob, capabilitiesRequest(), "")); !strings.Contains(string(a.Result), offered) {
		t.Errorf("got %s", a.raw)
	}
	request := w.groupCall("group.leave", "1")
	for _, a := range []*answer{w.do(w.signedPost(w.bob, request, "")), w.listen().call(request)} {
		if string(a.Result) != `"`+w.bob.DID+`"` {
			t.Errorf("got %s", a.raw)
		}
	}
}

func TestHandlerRunsOnceAndItsFailuresStayPrivate(t *testing.T) {
	t.Parallel()
	join := func(_ context.Context, c *profile.Call) ([]byte, error) {
		id := c.Report.Summary.OperationID
		if id == "handler panics" {
			panic("private")
		}
		return c.Once(nil, func(tx *store.Tx) ([]byte, error) {
			joined := append(tx.Get("group", "joined"), id...)
			err := tx.Put("group", "joined", joined)
			switch id {
			case "transaction panics":
				panic("private")
			case "fails":
				err = errors.New("private")
			case "refused":
				err = profile.Refuse(profile.CodeForbidden, "member", "", "", "", "not invited")
			}
			return wire.Quote(string(joined)), err
		})
	}
	w := newWorld(t, withGroupMethod(profile.Method{Name: "group.join", Once: true, Handle: join}))
	first, s := w.expect(0, w.groupCall("group.join", "a")), w.dial(nil)
	for id, code := range map[string]int{"handler panics": -32603, "transaction panics": -32603, "fails": 1012, "refused": 1006} {
		if a := s.call(w.groupCall("group.join", id)); a.Error.Code != code || strings.Contains(string(a.raw), "private") {
			t.Errorf("%s: got %s", id, a.raw)
		}
	}
	if a := w.expect(0, w.groupCall("group.join", "b")); string(a.Result) != `"ab"` {
		t.Errorf("got %s", a.raw)
	}
	w.Restart()
	w.expectResult(first, w.groupCall("group.join", "a"))
}
