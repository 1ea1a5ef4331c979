package client

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

// callAll returns what each call gave, in order.
func callAll(t *testing.T, client *Client, url string, concurrency int, envelopes ...string) (answers []string) {
	endpoint := must(client.Endpoint(url))
	window := NewWindow(concurrency, func(answer string) { answers = append(answers, answer) }, func() {})
	for _, envelope := range envelopes {
		window.Add(len(envelope), func() string {
			result, err := client.Call(t.Context(), endpoint, []byte(envelope))
			if err != nil {
				return err.Error()
			}
			return string(must(wire.ParseEnvelope(result.Response)).Result.Raw())
		})
	}
	window.Close()
	return answers
}

func echo(request wire.Envelope) []byte {
	return response(request.ID.Raw(), `"result":`+string(request.Params.Raw()))
}

func TestSocketMatchesAnswersByID(t *testing.T) {
	server := startMock(t, onSocket(func(s *testSocket) {
		a, b, c := s.read(), s.read(), s.read()
		s.write([]byte(`{"method":"direct.incoming","id":"1"}`), echo(c), []byte("noise"), echo(a), echo(b))
	}))
	var unasked atomic.Int32
	client := newClient(t, Config{OnEvent: func(e Event) {
		if e.Kind == Unasked {
			unasked.Add(1)
		}
	}})
	got := callAll(t, client, server.socketURL(), 3,
		`{"id":"1","method":"x","params":1}`, `{"id":1,"method":"x","params":2}`, `{"id":"3","method":"x","params":3}`)
	if !slices.Equal(got, []string{"1", "2", "3"}) || unasked.Load() != 2 {
		t.Errorf("got %q and %d other frames", got, unasked.Load())
	}
	if upgrades := server.seen(); len(upgrades) != 1 || upgrades[0].Header.Get("Anpctl-Mailbox") != "none" {
		t.Errorf("want one socket that takes nothing from the mailbox, got %d", len(upgrades))
	}
}

func TestCallsWithOneIDTakeTurns(t *testing.T) {
	server := startMock(t, onSocket(func(s *testSocket) {
		for request := s.read(); request.Root.Exists(); request = s.read() {
			go s.write(echo(request))
		}
	}))
	var envelopes, want []string
	for i := range 200 {
		envelopes, want = append(envelopes, fmt.Sprintf(`{"id":"same","method":"x","params":%d}`, i)), append(want, fmt.Sprint(i))
	}
	if got := callAll(t, newClient(t, Config{}), server.socketURL(), 16, envelopes...); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSocketAnswerWithTheWrongID(t *testing.T) {
	t.Parallel()
	server := startMock(t, onSocket(func(s *testSocket) {
		s.read()
		s.write(response([]byte(`"other"`), `"result":0`))
	}))
	if got := callAll(t, newClient(t, Config{}), server.socketURL(), 1, keyed); !strings.Contains(got[0], `the id "other"`) {
		t.Errorf("got %q", got)
	}
}

func TestLostSocketIsOpenedAgain(t *testing.T) {
	server := startMock(t,
		onSocket(func(s *testSocket) { s.read(); s.CloseNow() }),
		status(503, ""),
		onSocket(func(s *testSocket) { s.write(response(s.read().ID.Raw(), `"result":7`)) }))
	if got := callAll(t, newClient(t, Config{}), server.socketURL(), 1, keyed); got[0] != "7" {
		t.Errorf("got %q", got)
	}
}

func TestRefusedUpgrade(t *testing.T) {
	client := newClient(t, Config{Bearer: "s3cret"})
	_, err := client.Dial(t.Context(), must(client.Endpoint(startMock(t, status(403, "")).socketURL())), Consume, nil)
	wantError(t, err, "refused the WebSocket upgrade with HTTP 403 Forbidden and an empty body", "?token={token}")
}

func TestListenerThatIsClosedOutGivesUp(t *testing.T) {
	server := startMock(t, onSocket(func(s *testSocket) { s.Close(4401, "bad token s3cret-token") }))
	client := newClient(t, Config{Bearer: "s3cret-token"})
	err := client.Listen(t.Context(), must(client.Endpoint(server.socketURL())), func([]byte) error { return nil })
	if wantError(t, err, `4401 "bad token REDACTED"`, "refuses this caller"); len(server.seen()) != maxRebuffs {
		t.Errorf("dialled %d times", len(server.seen()))
	}
}
