package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Mailbox says what a socket takes from the identity's mailbox on anpctl's local endpoint. Other
// servers ignore it, and may push to any socket.
type Mailbox struct {
	mode   string
	window int
}

// The ways to use a mailbox.
var (
	Consume     = Mailbox{}             // pushes, one at a time, which then leave the mailbox
	NoMailbox   = Mailbox{mode: "none"} // no pushes
	PeekMailbox = Mailbox{mode: "peek"} // copies of pushes, which stay
)

const (
	mailboxHeader = "Anpctl-Mailbox"
	windowHeader  = "Anpctl-Window"

	// maxFrameBytes leaves room for what a server adds to the largest message when it pushes it.
	maxFrameBytes = wire.MaxBytes + 64<<10
)

// Socket is an open WebSocket with its handshake, whose tokens are not masked.
type Socket struct {
	*websocket.Conn
	Request  *http.Request
	Response *http.Response

	client  *Client
	mailbox Mailbox
	link    *link
	writing sync.Mutex // keeps Leave's close frame out of the middle of a message

	toAccount bool // its server lists again whatever it pushes
}

// Dial opens an authenticated WebSocket, in one attempt. options may be nil; its HTTPClient and
// HTTPHeader are replaced. A refused upgrade is a *StatusError, and no answer a *transport.Error.
// A socket that waits for pushes is pinged when it is idle, and cut if nothing comes back.
func (c *Client) Dial(ctx context.Context, e Endpoint, mailbox Mailbox, options *websocket.DialOptions) (*Socket, error) {
	e = e.WithSocket(true)
	h, err := c.newHop(e, nil, true)
	if err != nil {
		return nil, err
	}
	socket, err := c.dial(ctx, h, mailbox, options)
	refusal, refused := errors.AsType[*StatusError](err)
	if !refused || h.accountToken == "" || h.url.RawQuery == "" ||
		refusal.Status != http.StatusUnauthorized && refusal.Status != http.StatusForbidden {
		return socket, err
	}
	if h, err = h.renewToken(true); err != nil {
		return nil, err
	}
	return c.dial(ctx, h, mailbox, options)
}

func (c *Client) dial(ctx context.Context, h *hop, mailbox Mailbox, options *websocket.DialOptions) (*Socket, error) {
	o, u := *cmp.Or(options, new(websocket.DialOptions)), &upgrade{hop: h}
	o.HTTPClient, o.HTTPHeader = c.transport.Client(), http.Header{}
	o.HTTPClient.Transport = u
	o.Subprotocols = slices.Concat(o.Subprotocols, h.subprotocols())
	if mailbox.mode != "" {
		o.HTTPHeader.Set(mailboxHeader, mailbox.mode)
	} else if mailbox.window > 1 {
		o.HTTPHeader.Set(windowHeader, strconv.Itoa(mailbox.window))
	}
	conn, response, err := websocket.Dial(ctx, h.url.String(), &o) //nolint:bodyclose // the library has closed it
	switch {
	case errors.Is(err, websocket.ErrBadStatus):
		return nil, h.statusError(Answer{response.StatusCode, response.Header, u.refusal}, true)
	case err != nil && response != nil:
		return nil, &AnswerError{fmt.Errorf("%s made an invalid WebSocket handshake: %w", h.endpoint, err)}
	case err != nil:
		failure := *c.transport.Explain(h.url, err)
		failure.Unsent = true
		return nil, &failure
	}
	conn.SetReadLimit(maxFrameBytes)
	if mailbox != NoMailbox {
		u.link.keepAlive(conn, cmp.Or(c.config.PingInterval, pingInterval))
	}
	return &Socket{
		Conn: conn, Request: response.Request, Response: response,
		client: c, mailbox: mailbox, link: u.link, toAccount: h.accountToken != "",
	}, nil
}

// upgrade takes from the answer to an upgrade what the library hides: the connection, or a refusal's whole body.
type upgrade struct {
	*hop
	link    *link
	refusal []byte
}

func (u *upgrade) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := u.hop.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		u.link = newLink(conn)
		response.Body = u.link
		return response, nil
	}
	defer response.Body.Close()
	u.refusal, _ = io.ReadAll(io.LimitReader(response.Body, wire.MaxBytes)) // the status says enough
	response.Body = io.NopCloser(bytes.NewReader(u.refusal))
	return response, nil
}

// KeepsMail reports whether the server keeps each push until it is confirmed, as anpctl's local endpoint does.
func (s *Socket) KeepsMail() bool { return s.Response.Header.Get(mailboxHeader) != "" }

// Read returns the next frame, after [Socket.Keep].
func (s *Socket) Read(ctx context.Context) (websocket.MessageType, []byte, error) {
	kind, frame, err := s.Conn.Read(ctx)
	if err == nil {
		if err := s.Keep(frame); err != nil {
			s.client.emit(Event{Kind: Unstored, Data: frame, Err: err})
		}
	}
	return kind, frame, err
}

// Keep gives [Config.Store] a frame that a server has pushed although the socket asked for none, or
// only for a copy. The server may not send it again.
func (s *Socket) Keep(frame []byte) error {
	if s.mailbox.mode == "" || s.KeepsMail() || s.toAccount || s.client.config.Store == nil {
		return nil
	}
	e, _ := wire.ParseEnvelope(frame)
	if e.IsResponse() || s.mailbox == NoMailbox && !catalog.IsPush(e.Method.Text()) {
		return nil
	}
	return s.client.config.Store(frame)
}

// Write sends a frame.
func (s *Socket) Write(ctx context.Context, kind websocket.MessageType, frame []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Conn.Write(ctx, kind, frame)
}

// writeAll sends text frames together. Only closing the socket interrupts it.
func (s *Socket) writeAll(frames [][]byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.link.out.Batch(func() error {
		for _, frame := range frames {
			if err := s.Conn.Write(context.Background(), websocket.MessageText, frame); err != nil {
				return err
			}
		}
		return nil
	})
}

// Leave sends a close frame. Unlike Close, it discards nothing: the socket's reader gets what was
// already on its way, and then an error. Leave returns when the reader has closed the socket.
func (s *Socket) Leave(reason string) {
	s.link.leave(reason, &s.writing)
}
