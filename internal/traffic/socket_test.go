package traffic

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func TestSocketOutlivesAFrameOverTheLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket := must(websocket.Accept(w, r, nil))
		defer socket.CloseNow()
		_ = socket.Write(t.Context(), websocket.MessageText, []byte(`"`+strings.Repeat("x", 17<<20)+`"`))
		_ = socket.Write(t.Context(), websocket.MessageText, []byte("{}"))
		_, _, _ = socket.Read(t.Context())
	}))
	defer server.Close()
	c := client.New(client.Config{Transport: must(transport.New(transport.Config{}))})
	ctx, leave := context.WithCancel(t.Context())
	log, wait := start(ctx, Config{Live: true}, (&Socket{Client: c, Endpoint: must(c.Endpoint(server.URL))}).Run)
	await(log, func(v View) bool { return v.Len() >= 3 })
	leave()
	if err, got := wait(), shown(log); err != nil || !strings.Contains(got[1].Remark(), "over the limit of 16 MiB") || string(got[2].Data) != "{}" {
		t.Errorf("got %v, with %v", err, outline(got))
	}
}

func TestSocketSendsPeeksAndReconnects(t *testing.T) {
	endpoint := servertest.Start(t)
	bob := endpoint.NewIdentity("bob")
	c := client.New(client.Config{Transport: must(transport.New(transport.Config{CAFiles: []string{endpoint.CAFile}})), Identity: bob})
	composer := &Composer{
		Socket:    &Socket{Client: c, Endpoint: must(c.Endpoint(endpoint.WSURL)), Name: "ws"},
		Recipient: func(_ context.Context, did string) (string, error) { return did, nil },
	}
	if composer.Send(t.Context(), []byte("{}")) == nil {
		t.Error("a frame was sent with no connection")
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	log, wait := start(ctx, Config{Resolver: endpoint.Store, Live: true}, composer.Run)
	awaitPushOn := func(connection string) {
		await(log, func(v View) bool {
			return slices.ContainsFunc(v.log.entries, func(e *Entry) bool {
				return e.Connection == connection && e.Method() == "direct.incoming" && e.Report.Verdict == inspect.Verified
			})
		})
	}

	await(log, func(v View) bool { return v.Stats().State.Phase == Connected })
	template := must(composer.Template(ctx, catalog.Default("direct.send"), bob.DID))
	if err := composer.Send(ctx, must(composer.Sign(must(Renew(template))))); err != nil {
		t.Fatal(err)
	}
	awaitPushOn("ws-1")
	await(log, func(v View) bool { return v.Get(2).Partner != 0 })
	endpoint.Restart()
	awaitPushOn("ws-2") // so the first look took nothing
	leave()
	if err := wait(); err != nil {
		t.Fatal(err)
	}

	var events []capture.Kind
	for _, e := range shown(log) {
		if !e.IsMessage() {
			events = append(events, e.Kind)
		} else if e.Level() != Fine {
			t.Errorf("#%d: %s", e.Number, e.Remark())
		}
	}
	if want := []capture.Kind{capture.Handshake, capture.Close, capture.Handshake, capture.Gap, capture.Close}; !slices.Equal(events, want) {
		t.Errorf("got the events %v, want %v", events, want)
	}

	composer.Endpoint = must(c.Endpoint(endpoint.WSURL + "/elsewhere"))
	log, wait = start(t.Context(), Config{Resolver: endpoint.Store}, composer.Run)
	if _, refused := errors.AsType[*client.StatusError](wait()); !refused || shown(log)[0].Outcome() != "HTTP 404" {
		t.Errorf("a refused upgrade gave %v", wait())
	}
}
