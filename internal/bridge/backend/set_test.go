package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func TestQualifiedName(t *testing.T) {
	for id, want := range map[string]string{
		"orders.lookup": "n_1__orders_lookup", "_ a b/c-d _": "n_1__a_b_c-d", "größe": "n_1__gr__e", "***": "n_1__node", ".a": "n_1___a",
	} {
		if got := QualifiedName("n.1", id); got != want {
			t.Errorf("%q gave %s, want %s", id, got, want)
		}
	}
}

// actions is a node that answers with the action's id.
type actions []string

func (a actions) Describe(context.Context) (*Description, error) {
	d := &Description{Type: nwp.ActionNode, Actions: map[string]nwp.ActionSpec{}}
	for _, id := range a {
		d.Actions[id] = nwp.ActionSpec{}
	}
	return d, nil
}

func (actions) Query(context.Context, wire.Value) ([]byte, error) { return nil, Lacks("records") }

func (actions) Invoke(_ context.Context, action nwp.Action) ([]byte, error) {
	switch action.ID {
	case "panic":
		panic("oh dear")
	case "fail":
		return nil, errors.New("no reason")
	}
	return []byte(action.ID), nil
}

func TestNodeNames(t *testing.T) {
	set := NewSet(Config{})
	for _, name := range []string{"orders-node", "my_node", "v1.2"} {
		if err := set.Add(name, actions{}); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "Orders", "a b", "a/b", "é", "-a", "a_", "a__b", "orders-node"} {
		if set.Add(name, actions{}) == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

func TestResolution(t *testing.T) {
	var notes []string
	set := NewSet(Config{Timeout: time.Minute, Notef: func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }})
	if err := errors.Join(set.Add("a", actions{"x.y", "x_y", "run", "panic", "fail"}), set.Add("b", actions{"a__run", "a__other"})); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"a__run": "run", "b__a__run": "a__run", "a__other": "a__other", "x.y": "x.y",
		"a__x_y": nps.CodeToolNotFound, "x_y": nps.CodeToolNotFound, "panic": nps.CodeDispatchFailed, "fail": nps.CodeDispatchFailed,
	} {
		got, err := set.Call(t.Context(), nwp.Action{ID: name})
		if err != nil {
			got = []byte(nps.AsError(err).Code)
		}
		if string(got) != want {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
	if tools := set.Tools(t.Context()); len(tools) != 5 || len(notes) != 1 || !strings.Contains(notes[0], "a__x_y") {
		t.Errorf("two actions with one name led to %v and %q", tools, notes)
	}
}

// slow is a node that takes longer to describe itself than a listing waits for one of several.
type slow struct{ actions }

func (n slow) Describe(ctx context.Context) (*Description, error) {
	time.Sleep(listTimeout + 100*time.Millisecond)
	return n.actions.Describe(ctx)
}

func TestASlowNodeAloneIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := NewSet(Config{Timeout: time.Minute})
		if err := set.Add("n", slow{actions{"run"}}); err != nil {
			t.Fatal(err)
		}
		if _, err := set.Call(t.Context(), nwp.Action{ID: "run"}); err != nil {
			t.Error(err)
		}
	})
}

// hanging is a node that leaves its first request unanswered.
type hanging struct {
	actions
	asked atomic.Bool
}

func (n *hanging) Describe(ctx context.Context) (*Description, error) {
	if !n.asked.Swap(true) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return n.actions.Describe(ctx)
}

func TestANodeThatHungComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := NewSet(Config{Timeout: time.Hour})
		if err := errors.Join(set.Add("a", actions{"run"}), set.Add("b", &hanging{actions: actions{"pay"}})); err != nil {
			t.Fatal(err)
		}
		before := len(set.Tools(t.Context()))
		time.Sleep(describeTimeout)
		if after := len(set.Tools(t.Context())); before != 1 || after != 2 {
			t.Errorf("%d tools were listed, and then %d", before, after)
		}
	})
}

// remote returns a node whose paths each have one answer: an HTTP status, a space and the body.
func remote(t *testing.T, answers map[string]string) *Remote {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" || r.Header.Get("X-NWP-Agent") != "urn:nps:agent:localhost:me" {
			t.Errorf("the credentials are %v", r.Header)
		}
		status, body := http.StatusNotFound, ""
		if answer, ok := answers[r.URL.Path]; ok {
			status, _ = strconv.Atoi(answer[:3])
			body = answer[4:]
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	return &Remote{Name: "n", URL: address, Transport: server.Client().Transport, Agent: "urn:nps:agent:localhost:me", Token: "s3cret"}
}

func TestRemoteFailures(t *testing.T) {
	for answer, want := range map[string]string{
		`200 <html>`:                "NPS-DOWNSTREAM-UNAVAILABLE NWP-BRIDGE-UPSTREAM-FAILED",
		`307 `:                      "NPS-DOWNSTREAM-UNAVAILABLE NWP-BRIDGE-UPSTREAM-FAILED",
		`504 <html>`:                "NPS-SERVER-TIMEOUT NWP-BRIDGE-UPSTREAM-FAILED",
		`403 {"error":"Keep out."}`: "NPS-AUTH-FORBIDDEN NWP-BRIDGE-UPSTREAM-FAILED",
		`401 {"status":"NPS-CLIENT-UNAUTHORIZED","error":"NWP-A"}`: "NPS-AUTH-UNAUTHENTICATED NWP-A",
		`429 {"status":"NPS-LIMIT-BUDGET","error":"NWP-B"}`:        "NPS-LIMIT-BUDGET NWP-B",
		`200 {"status":"NPS-AUTH-FORBIDDEN","error":"NWP-C"}`:      "NPS-AUTH-FORBIDDEN NWP-C",
	} {
		_, err := remote(t, map[string]string{"/invoke": answer}).Invoke(t.Context(), nwp.Action{ID: "run"})
		if err == nil || !strings.HasPrefix(err.Error(), want+": ") {
			t.Errorf("%s gave %v, want %s", answer, err, want)
		}
	}
}

func TestRemoteDescriptions(t *testing.T) {
	for _, c := range []struct{ manifest, actions, want string }{
		{`"action"`, `200 {"actions":{"run":{"params_schema":{"type":"object"}}}}`, `run {"type":"object"}`},
		{`"complex"`, `200 [{"action_id":"run"}]`, "run "},
		{`"action","actions":["run"]`, `404 `, "run "},
		{`"action"`, `503 `, "NPS-SERVER-UNAVAILABLE"},
		{`"gateway"`, `200 {}`, "NWP-MANIFEST-NODE-TYPE-REMOVED"},
		{`"teapot"`, `200 {}`, "NWP-MANIFEST-NODE-TYPE-UNKNOWN"},
	} {
		d, err := remote(t, map[string]string{"/.nwm": `200 {"node_type":` + c.manifest + `}`, "/actions": c.actions}).Describe(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			for id, spec := range d.Actions {
				got = id + " " + string(spec.ParamsSchema)
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s and %s gave %s", c.manifest, c.actions, got)
		}
	}
}
