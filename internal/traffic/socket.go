package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Socket is the inspector's own connection to an endpoint. It only peeks at the mailbox, and
// has the client store what a server without a peek mode pushes.
type Socket struct {
	Client   *client.Client
	Endpoint client.Endpoint
	// Name begins the name of each connection.
	Name string

	mu   sync.Mutex
	link *link // nil while there is no connection
}

// link is one connection of a Socket.
type link struct {
	*client.Socket
	name string
	feed Feed
	// unstored is why a push could not be stored. To go on would lose more of them.
	unstored error
}

func (l *link) report(f capture.Frame) {
	f.Time, f.Connection = time.Now(), l.name
	l.feed.Frame(f)
}

// Run is a [Source]. It connects again whenever the connection is lost.
func (s *Socket) Run(ctx context.Context, feed Feed) error {
	endpoint := s.Endpoint.WithSocket(true)
	redial := s.Client.NewRedial(endpoint)
	feed.State(State{Connecting, endpoint.String()})
	for connections := 0; ; {
		l := &link{name: s.Name + "-" + strconv.Itoa(connections+1), feed: feed}
		err := l.dial(ctx, s.Client, endpoint)
		if err == nil {
			if connections++; connections > 1 {
				l.report(capture.Frame{Kind: capture.Gap, Note: "reconnected; a server without a mailbox does not repeat what it pushed meanwhile"})
			}
			opened := time.Now()
			s.setLink(l)
			feed.State(State{Connected, endpoint.String()})
			err = redial.Lost(l.read(ctx), time.Since(opened))
			s.setLink(nil)
		}
		if ctx.Err() != nil || l.unstored != nil {
			return l.unstored
		}
		wait, again := redial.After(err)
		if !again {
			return err
		}
		feed.State(State{Reconnecting, err.Error()})
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Socket) setLink(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link = l
}

func (l *link) dial(ctx context.Context, c *client.Client, endpoint client.Endpoint) (err error) {
	ctx, cancel := client.WithGrace(ctx)
	defer cancel()
	l.Socket, err = c.Dial(ctx, endpoint, client.PeekMailbox, &websocket.DialOptions{
		OnPingReceived: func(_ context.Context, payload []byte) bool {
			l.report(capture.Frame{Kind: capture.Ping, Direction: capture.ToClient, Data: append([]byte(nil), payload...)})
			return true
		},
	})
	exchange := &capture.Exchange{Method: http.MethodGet, URL: endpoint.String()}
	handshake := capture.Frame{Kind: capture.Handshake, Direction: capture.ToServer, HTTP: exchange}
	if refusal, refused := errors.AsType[*client.StatusError](err); refused {
		exchange.Status, exchange.ResponseHeader, handshake.Note = refusal.Status, refusal.Header, refusal.Error()
	} else if err == nil {
		exchange.RequestHeader, exchange.Status, exchange.ResponseHeader = l.Request.Header, l.Response.StatusCode, l.Response.Header
		if handshake.IsSigned() { // spelled as it was signed
			exchange.URL = strings.Replace(exchange.URL, "://"+l.Request.URL.Host, "://"+cmp.Or(l.Request.Host, l.Request.URL.Host), 1)
		}
	} else {
		return err
	}
	l.report(handshake)
	return err
}

// read reports frames until the connection ends, and then how it ended.
func (l *link) read(ctx context.Context) error {
	defer l.CloseNow()
	// Cancelling the read itself would drop the connection without a close frame.
	reading := context.WithoutCancel(ctx)
	defer context.AfterFunc(ctx, func() { l.Leave("") })()
	l.SetReadLimit(-1)
	for {
		f, err := l.next(reading)
		if err == nil {
			l.unstored = l.Keep(f.Data)
			if l.report(f); l.unstored != nil {
				return l.unstored
			}
			continue
		}
		end := capture.Frame{Kind: capture.Close, Direction: capture.ToClient, CloseCode: capture.Dropped}
		switch closed, byPeer := errors.AsType[websocket.CloseError](err); {
		case ctx.Err() != nil:
			end.Direction, end.CloseCode = capture.ToServer, int(websocket.StatusNormalClosure)
		case byPeer:
			end.CloseCode, end.Data = int(closed.Code), []byte(closed.Reason)
		}
		l.report(end)
		return err
	}
}

// next reads a frame. Of one that is too large it keeps the beginning, and the connection lives on.
func (l *link) next(ctx context.Context) (capture.Frame, error) {
	kind, r, err := l.Reader(ctx)
	if err != nil {
		return capture.Frame{}, err
	}
	f := capture.Frame{Kind: kindOf(kind), Direction: capture.ToClient}
	if f.Data, err = io.ReadAll(io.LimitReader(r, capture.MaxData)); err == nil && len(f.Data) == capture.MaxData {
		f.Note = "only the first 16 MiB are kept here"
		_, err = io.Copy(io.Discard, r)
	}
	return f, err
}

func kindOf(kind websocket.MessageType) capture.Kind {
	if kind == websocket.MessageBinary {
		return capture.Binary
	}
	return capture.Message
}

// Send writes a text frame, byte for byte.
func (s *Socket) Send(ctx context.Context, message []byte) error {
	return s.Write(ctx, websocket.MessageText, message)
}

// Write writes a frame of either type.
func (s *Socket) Write(ctx context.Context, kind websocket.MessageType, data []byte) error {
	s.mu.Lock()
	l := s.link
	s.mu.Unlock()
	if l == nil {
		return errors.New("there is no connection to send it on")
	}
	// The frame is reported first, or its answer could overtake it.
	l.report(capture.Frame{Kind: kindOf(kind), Direction: capture.ToServer, Data: data})
	ctx, cancel := context.WithTimeout(ctx, s.Client.Transport().Timeout())
	defer cancel()
	if err := l.Write(ctx, kind, data); err != nil {
		return fmt.Errorf("the frame may not have been sent: %w", err)
	}
	return nil
}
