package awiki

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
)

// pollInterval is how soon a message arrives that the server does not push.
const pollInterval = time.Second

// IsSocket reports whether an endpoint is the socket of the account's server.
func (a *Account) IsSocket(e client.Endpoint) bool {
	return transport.Origin(e.URL) == transport.Origin(a.base) && e.URL.Path == a.base.Path+socketPath
}

// listener keeps an inbox level with the server.
type listener struct {
	self     *agent.Agent
	box      *inbox.Inbox
	endpoint client.Endpoint // for calls
	server   string          // its DID
	onStored func()

	mu      sync.Mutex
	failing bool // the last fetch has failed, and the user has been told
}

// Listen is [agent.Receiver.Source] for the account's socket. It fetches what is new at the start, after
// each frame and at intervals, so messages are stored in the server's order, pushed or not.
func (a *Account) Listen(ctx context.Context, self *agent.Agent, socket client.Endpoint, onStored func()) error {
	l := &listener{self: self, onStored: onStored, server: a.base.String()}
	if services := a.identity.Document.MessageServices(); len(services) > 0 {
		l.server = services[0].ServiceDID
	}
	var err, pollErr error
	if l.box, err = self.Inbox(); err != nil {
		return err
	}
	if l.endpoint, err = self.Endpoint(a.base.String() + userPath); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var polling sync.WaitGroup
	// The server greets each new socket, so that is when the first fetch is due at the latest.
	polling.Go(func() {
		defer stop()
		for ticks := time.Tick(pollInterval); pollErr == nil; {
			select {
			case <-ticks:
				pollErr = l.update(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	err = self.Listen(ctx, socket, client.Listener{Store: func(frames ...[]byte) error { return l.update(ctx, frames...) }})
	stop()
	polling.Wait()
	return cmp.Or(err, pollErr)
}

// update stores what is new on the server, and the frames. Their messages are normally among what
// it has just fetched. It returns only the errors that a later attempt would not get past.
func (l *listener) update(ctx context.Context, frames ...[]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var unchanged, converted []inbox.Arrival
	for _, frame := range frames {
		e, _ := wire.ParseEnvelope(frame)
		if m, ok := readPush(&e); ok {
			converted = append(converted, m.standard(l.self.Identity().DID, l.server))
		} else if method := e.Method.Text(); method != "sync" && !strings.HasPrefix(method, "sync.") {
			unchanged = append(unchanged, inbox.Arrival{Frame: frame, Key: standardKey(&e)})
		}
	}
	// A push in the standard format may have a proof, which a fetched copy would lack.
	if err := l.store(unchanged, 0); err != nil {
		return err
	}
	err := l.fetch(ctx)
	if errors.Is(err, inbox.ErrWrite) || errors.Is(err, errLockedOut) {
		return err
	}
	if err != nil && !l.failing && ctx.Err() == nil {
		l.self.Noticef(l.endpoint, "could not fetch new messages, and will keep trying: %s", client.ProblemOf(err))
	}
	l.failing = err != nil
	return l.store(converted, 0)
}

func (l *listener) store(arrivals []inbox.Arrival, cursor int64) error {
	if len(arrivals) == 0 && cursor == 0 {
		return nil
	}
	defer l.onStored()
	return l.box.AddFromServer(arrivals, cursor)
}

// standardKey returns the key of a push in the standard format, or the zero key for any other frame.
func standardKey(e *wire.Envelope) inbox.Key {
	m := message{
		method: e.Method.Text(), sender: e.Sender(), id: e.Meta.Get("message_id"),
		group: e.Body.Get("group_did").Text(), seq: e.Body.Get("group_event_seq").Text(),
	}
	if m.id.Text() == "" && m.seq == "" {
		return inbox.Key{}
	}
	return m.key()
}
