package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

func TestTheEndpointKeepsWhatWasNotStored(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) { c.RequireHopAuth = true })
	bob := e.NewIdentity("bob")
	client := newClient(t, Config{Transport: must(transport.New(transport.Config{LocalCAFile: e.CAFile})), Identity: bob})
	endpoint := must(client.Endpoint(e.URL))
	var texts, stored []string
	for n := range 40 {
		texts = append(texts, strconv.Itoa(n))
		d := catalog.Draft{Method: "direct.send", Target: bob.DID, Body: wire.NewObject(wire.SetText("text", texts[n]))}
		must(client.Call(t.Context(), endpoint, must(sign.Request(must(catalog.Build(d)), bob.Key, sign.Params{KeyID: bob.KeyID}))))
	}
	errFull := errors.New("the disk is full")
	for run, ending := range []struct {
		take int
		err  error
	}{{1, nil}, {7, nil}, {0, errFull}, {3, errFull}, {29, nil}} {
		ctx, stop := context.WithCancel(t.Context())
		goal := len(stored) + ending.take
		err := client.Listen(ctx, endpoint, Listener{
			Limit: 5,
			Wanted: func(context.Context) int {
				if len(stored) == goal && ending.err == nil {
					stop()
				}
				return min(max(goal-len(stored), 1), 5)
			},
			Store: func(frames ...[]byte) error {
				if len(stored) == goal {
					return errFull
				}
				for _, frame := range frames {
					stored = append(stored, must(wire.ParseEnvelope(frame)).Body.Get("text").Text())
				}
				return nil
			},
		})
		if stop(); err != ending.err || len(stored) != goal {
			t.Fatalf("run %d: stored %q, %v", run, stored, err)
		}
		e.Await(server.Closed, run+1)
	}
	if !slices.Equal(stored, texts) {
		t.Errorf("stored %q", stored)
	}
}

func TestEverythingThatAServerWroteIsStored(t *testing.T) {
	written := make(chan int)
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		closed, n := s.CloseRead(s.Upgrade.Context()), 0
		for closed.Err() == nil && s.Write(context.Background(), websocket.MessageText, fmt.Append(nil, n)) == nil {
			n++
		}
		written <- n
	}))
	client, stored := newClient(t, Config{}), 0
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := client.Listen(ctx, must(client.Endpoint(server.URL)), Listener{Store: func(frames ...[]byte) error {
		if stored += len(frames); stored > 1000 {
			stop()
		}
		return nil
	}})
	if n := <-written; err != nil || stored != n {
		t.Errorf("stored %d of %d: %v", stored, n, err)
	}
}

func TestNoPongGoesOutBeforeItsFramesAreStored(t *testing.T) {
	var stored atomic.Int32
	ctx, stop := context.WithCancel(t.Context())
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		defer stop()
		s.CloseRead(s.Upgrade.Context())
		for n := range int32(20) {
			s.Send([]byte("a"), []byte("b"))
			if err := s.Ping(t.Context()); err != nil || stored.Load() != 2*n+2 {
				t.Errorf("pong %d came with %d frames stored: %v", n, stored.Load(), err)
			}
		}
	}))
	client := newClient(t, Config{})
	must(0, client.Listen(ctx, must(client.Endpoint(server.URL)), Listener{Store: func(frames ...[]byte) error {
		time.Sleep(time.Millisecond)
		stored.Add(int32(len(frames)))
		return nil
	}}))
}

func TestAnIdleSocketIsPingedAndADeadOneReplaced(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var pings atomic.Int32
	// It answers two pings, and then plays dead.
	dying := func(w http.ResponseWriter, r mock.Request) {
		conn := must(websocket.Accept(w, r.Request, &websocket.AcceptOptions{
			OnPingReceived: func(context.Context, []byte) bool { return pings.Add(1) <= 2 },
		}))
		<-conn.CloseRead(ctx).Done()
	}
	var lost error
	client := newClient(t, Config{PingInterval: 250 * time.Millisecond, OnEvent: func(e Event) {
		if e.Kind == Disconnected {
			lost = e.Err
		}
	}})
	server := mock.Start(t, dying, mock.Push([]byte("back")))
	must(0, client.Listen(ctx, must(client.Endpoint(server.URL)), Listener{Store: func(...[]byte) error {
		stop()
		return nil
	}}))
	if wantError(t, lost, "did not answer a ping"); pings.Load() == 0 {
		t.Error("no ping came")
	}
}
