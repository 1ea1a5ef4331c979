package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/wire"
)

// callAll returns what each call gave, in order.
func callAll(t *testing.T, client *Client, url string, concurrency int, envelopes ...string) (answers []string) {
	endpoint := must(client.Endpoint(url))
	pool := pipeline.Pool[string, string]{
		Workers: concurrency, Backlog: 16,
		Work: func(envelopes []string) string {
			result, err := client.Call(t.Context(), endpoint, []byte(envelopes[0]))
			if err != nil {
				return err.Error()
			}
			return string(must(wire.ParseEnvelope(result.Response)).Result.Raw())
		},
		Emit: func(_ []string, answer string) error { answers = append(answers, answer); return nil },
	}
	if err := pool.Run(t.Context(), func(_ context.Context, add pipeline.Add[string]) error {
		for _, envelope := range envelopes {
			add(len(envelope), envelope)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	return answers
}

func echo(request wire.Envelope) []byte {
	return mock.Response(request.ID.Raw(), `"result":`+string(request.Params.Raw()))
}

func TestSocketMatchesAnswersByID(t *testing.T) {
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		a, b, c := s.Next(), s.Next(), s.Next()
		s.Send([]byte(`{"method":"direct.incoming","id":"1"}`), echo(c), []byte("noise"), echo(a), echo(b))
	}))
	var unsolicited atomic.Int32
	client := newClient(t, Config{OnEvent: func(e Event) {
		if e.Kind == Unsolicited {
			unsolicited.Add(1)
		}
	}})
	got := callAll(t, client, server.SocketURL(), 3,
		`{"id":"1","method":"x","params":1}`, `{"id":1,"method":"x","params":2}`, `{"id":"3","method":"x","params":3}`)
	if !slices.Equal(got, []string{"1", "2", "3"}) || unsolicited.Load() != 2 {
		t.Errorf("got %q and %d other frames", got, unsolicited.Load())
	}
	if upgrades := server.Requests(); len(upgrades) != 1 || upgrades[0].Header.Get("Anpctl-Mailbox") != "none" {
		t.Errorf("want one socket that takes nothing from the mailbox, got %d", len(upgrades))
	}
}

func TestCallsWithOneIDTakeTurns(t *testing.T) {
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		for request := s.Next(); request.Root.Exists(); request = s.Next() {
			go s.Send(echo(request))
		}
	}))
	var envelopes, want []string
	for i := range 200 {
		envelopes, want = append(envelopes, fmt.Sprintf(`{"id":"same","method":"x","params":%d}`, i)), append(want, fmt.Sprint(i))
	}
	if got := callAll(t, newClient(t, Config{}), server.SocketURL(), 16, envelopes...); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSocketAnswerWithTheWrongID(t *testing.T) {
	t.Parallel()
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		s.Next()
		s.Send(mock.Response([]byte(`"other"`), `"result":0`))
	}))
	if got := callAll(t, newClient(t, Config{}), server.SocketURL(), 1, keyed); !strings.Contains(got[0], `the id "other"`) {
		t.Errorf("got %q", got)
	}
}

func TestLostSocketIsOpenedAgain(t *testing.T) {
	server := mock.Start(t,
		mock.OnSocket(func(s *mock.Socket) { s.Next(); s.CloseNow() }),
		mock.Status(503, ""),
		mock.OnSocket(func(s *mock.Socket) { s.Send(mock.Response(s.Next().ID.Raw(), `"result":7`)) }))
	if got := callAll(t, newClient(t, Config{}), server.SocketURL(), 1, keyed); got[0] != "7" {
		t.Errorf("got %q", got)
	}
}

func TestRefusedUpgrade(t *testing.T) {
	client := newClient(t, Config{Bearer: "s3cret"})
	_, err := client.Dial(t.Context(), must(client.Endpoint(mock.Start(t, mock.Status(403, "")).SocketURL())), Consume, nil)
	wantError(t, err, "refused the WebSocket upgrade with HTTP 403 Forbidden and an empty body", "?token={token}")
}

func TestListenerThatIsClosedOutGivesUp(t *testing.T) {
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) { s.Close(4401, "bad token s3cret-token") }))
	client := newClient(t, Config{Bearer: "s3cret-token"})
	err := client.Listen(t.Context(), must(client.Endpoint(server.SocketURL())), Listener{})
	if wantError(t, err, `4401 "bad token REDACTED"`, "refuses this caller"); len(server.Requests()) != maxRefusals {
		t.Errorf("dialled %d times", len(server.Requests()))
	}
}

func TestListenerThatIsShutOutGivesUp(t *testing.T) {
	endpoint, client := mock.Start(t, mock.OnSocket(func(s *mock.Socket) { s.CloseNow() }), mock.Status(403, "")), newClient(t, Config{})
	wantError(t, client.Listen(t.Context(), must(client.Endpoint(endpoint.URL)), Listener{}), "HTTP 403")
}

func TestLateAnswerIsNotTakenForThatOfAnotherCall(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan struct{})
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		s.Next()
		s.Next()
		giveUp()
		<-gaveUp
		s.Send(mock.Response([]byte(`"late"`), `"result":0`))
		s.Close(websocket.StatusGoingAway, "")
	}), mock.OnSocket(func(s *mock.Socket) { s.Send(mock.Response(s.Next().ID.Raw(), `"result":7`)) }))
	client := newClient(t, Config{})
	socket, late, err := client.register(ctx, must(client.Endpoint(server.SocketURL())), `"late"`)
	must(0, errors.Join(err, socket.write(ctx, []byte(`{"id":"late","method":"x"}`))))
	context.AfterFunc(ctx, func() {
		socket.leave(`"late"`, late, true)
		close(gaveUp)
	})
	if got := callAll(t, client, server.SocketURL(), 1, keyed); got[0] != "7" {
		t.Errorf("got %q", got)
	}
}

// One large request stands for a batch, whose first calls are answered while the rest is stuck.
func TestAnswerCountsAlthoughItsWriteFailed(t *testing.T) {
	server := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		_, _, _ = s.Reader(t.Context())
		s.Send(mock.Response([]byte("1"), `"result":7`), []byte(`{"method":"after"}`))
		<-t.Context().Done()
	}))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	client := newClient(t, Config{OnEvent: func(e Event) {
		if e.Kind == Unsolicited {
			interrupt()
		}
	}})
	request := fmt.Appendf(nil, `{"id":1,"method":"x","params":"%s"}`, strings.Repeat("x", wire.MaxBytes-100))
	if result, err := client.Call(ctx, must(client.Endpoint(server.SocketURL())), request); err != nil || result.Unknown {
		t.Errorf("got %s, %v", result.Response, err)
	}
}

func TestCallsThatWaitForADialShareItsFailure(t *testing.T) {
	const calls = 16
	server := mock.Start(t, func(w http.ResponseWriter, _ mock.Request) {
		for stacks := make([]byte, 1<<20); t.Context().Err() == nil; runtime.Gosched() {
			if bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("[sync.Mutex.Lock")) >= calls-1 {
				break // the other calls are waiting
			}
		}
		w.WriteHeader(http.StatusForbidden)
	}, mock.Status(http.StatusForbidden, ""))
	for _, got := range callAll(t, newClient(t, Config{}), server.SocketURL(), calls, slices.Repeat([]string{keyed}, calls)...) {
		wantError(t, errors.New(got), "HTTP 403")
	}
	if dials := len(server.Requests()); dials == calls {
		t.Errorf("each of %d calls dialled in its turn", dials)
	}
}

func TestOnlyTheLargestCallIsTooBig(t *testing.T) {
	server := mock.Start(t,
		mock.OnSocket(func(s *mock.Socket) { s.Next(); s.Next(); s.Close(websocket.StatusMessageTooBig, "") }),
		mock.OnSocket(func(s *mock.Socket) { s.Send(mock.Response(s.Next().ID.Raw(), `"result":7`)) }))
	large := strings.Replace(keyed, `\u0061`, strings.Repeat("b", 100), 1)
	if got := callAll(t, newClient(t, Config{}), server.SocketURL(), 2, keyed, large); got[0] != "7" || !strings.Contains(got[1], "1009") {
		t.Errorf("got %q", got)
	}
}
