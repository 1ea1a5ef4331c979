package outbound

import (
	"testing"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Preflight opens no connection, so the examples' own hosts can be used.
func TestTheTargetExamplesPassPreflightUnchanged(t *testing.T) {
	examples, err := wire.Parse(testenv.Read(t, testenv.Vectors(t, "nps/bridge_target_examples.json")))
	if err != nil {
		t.Fatal(err)
	}
	d, _ := New(Config{Declared: nps.Declaration{Outbound: []string{nps.GRPC, nps.HTTP, nps.MCP}}})
	for example := range examples.Children() {
		params, _ := wire.Parse(wire.NewObject(wire.Set("bridge_target", example.Raw())))
		frame, _ := nwp.DecodeFrame(nwp.Action{ID: ActionID, Params: params}.JSON(), nwp.ActionFrame)
		action, _ := nwp.ActionOf(frame)
		c, err := d.preflight(action)
		if err != nil {
			t.Fatalf("%s: %v", example.Raw(), err)
		}
		endpoint := example.Get("endpoint").Text()
		if got := c.url.String(); !example.Get("protocol").Is(c.protocol) || got != endpoint && got != "https://"+endpoint ||
			c.header.Get("X-Tenant") != example.Find("/extras/headers/X-Tenant").Text() || c.extra("tool").Text() != example.Find("/extras/tool").Text() {
			t.Errorf("%s became %+v", example.Raw(), c)
		}
	}
}

func TestPrefixesThatCannotBeUsed(t *testing.T) {
	for _, prefix := range []string{"", "example.com", "ftp://example.com", "https://*.example.com", "https://example.com/?a=1", "https://u:p@example.com"} {
		if _, err := New(Config{Allow: []string{prefix}}); err == nil {
			t.Errorf("%q was taken", prefix)
		}
	}
}
