// Package client makes exchanges with ANP endpoints over HTTPS and WSS: discovery and capabilities
// (P1 §8), hop authentication, retries (P1 §9) and sockets. It builds no message of the user's and
// stores none; package agent does. It reports events and prints nothing.
//
// [Client.Post] and [Client.Dial] make one authenticated attempt, and [Client.Do] retries an
// envelope and matches its answer.
package client

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// Config is what a Client works with. Only Transport is required.
type Config struct {
	Transport *transport.Transport
	// Resolver finds the documents of recipients.
	Resolver keys.Resolver
	// Identity signs proofs and hops. Without one the client is anonymous.
	Identity *keys.Identity
	// Local has the user's own documents, whose endpoints they chose themselves.
	Local keys.Resolver

	// Bearer and Header go only to a URL that the user typed or saved, and to the identity's own
	// service. BearerFile replaces Bearer, and is read again for each new socket. Without either,
	// the token that is saved with the identity goes to that identity's home server.
	Bearer, BearerFile string
	Header             http.Header
	Auth               Auth
	// Account, if not nil, has the token to use when the user has given none.
	Account Account
	// Diagnose looks for the URL that a server rebuilds, once it has refused a signature.
	Diagnose bool

	// Retries is how often a call is repeated. If nil, that depends on how it failed.
	Retries *int
	// PingInterval is how long a socket for pushes may be idle before it is pinged. The default is 25 s.
	PingInterval time.Duration
	// Store takes the pushes that a server sends to a socket that did not ask for them.
	Store func(frame []byte) error
	// CacheFile keeps capabilities between runs.
	CacheFile string
	// OnEvent may be called from several goroutines at once.
	OnEvent func(Event)
}

// maxOrigins bounds what is remembered of servers, in a stream that reaches ever more of them.
const maxOrigins = 1024

// Client is safe for concurrent use.
type Client struct {
	config       Config
	identity     atomic.Pointer[keys.Identity]
	transport    *transport.Transport
	credentials  credentials
	capabilities capabilityCache

	sockets     sync.Map                      // by socketKey, of *socketSlot
	spellings   *lru.Cache[string, *spelling] // by URL: what a diagnosis found, or nil
	unreachable *lru.Cache[string, struct{}]  // the origins that the last call could not connect to
}

// New returns a client. It touches neither the network nor the disk.
func New(config Config) *Client {
	c := &Client{config: config, transport: config.Transport}
	c.unreachable, _ = lru.New[string, struct{}](maxOrigins) // the size is positive
	c.spellings, _ = lru.New[string, *spelling](maxOrigins)
	c.identity.Store(config.Identity)
	c.credentials.init(config)
	c.capabilities.file = config.CacheFile
	return c
}

// Identity returns the identity that the client acts as, or nil.
func (c *Client) Identity() *keys.Identity { return c.identity.Load() }

// SetIdentity has the client act as its identity after a change, such as a rotation. Open sockets stay as they are.
func (c *Client) SetIdentity(self *keys.Identity) {
	c.identity.Store(self)
	c.credentials.issued.Purge()
}

// Resolver returns what finds DID documents, or nil.
func (c *Client) Resolver() keys.Resolver { return c.config.Resolver }

// Account returns the identity's account with a server, or nil.
func (c *Client) Account() Account { return c.config.Account }

// BearerFile returns the file that the user's token comes from, or "".
func (c *Client) BearerFile() string { return c.credentials.file }

// Transport returns the transport that the client uses.
func (c *Client) Transport() *transport.Transport { return c.transport }

// Close ends the client's sockets and idle connections.
func (c *Client) Close() {
	c.sockets.Range(func(_, slot any) bool {
		slot.(*socketSlot).close()
		return true
	})
	if c.config.Account != nil {
		c.config.Account.Close()
	}
	c.transport.CloseIdleConnections()
}

// EventKind says which fields of an Event are set.
type EventKind int

// The kinds of event.
const (
	Sent             EventKind = iota // Data is about to be sent
	Received                          // Data answered a call, after Duration
	Unsolicited                       // Data arrived on a socket for calls, and answers none of them
	Unstored                          // Data was pushed, and could not be stored because of Err
	Retrying                          // an attempt failed with Err, and the next comes after Duration
	Notice                            // Text is worth telling the user
	SignatureRefused                  // the server answered 401 to a signature over Data
	Diagnosed                         // Text says which URL the server wants signed
	Connected                         // a listener's socket is open, after a gap of Duration if it is not the first
	Disconnected                      // a listener's socket was lost with Err
)

// Event is something that happened on the way. Data is as on the wire: show it through secret.MaskJSON.
type Event struct {
	Kind     EventKind
	Endpoint Endpoint
	Data     []byte
	Text     string
	Err      error
	Duration time.Duration
}

func (c *Client) emit(event Event) {
	secret.LearnMessage(event.Data)
	if c.config.OnEvent != nil {
		c.config.OnEvent(event)
	}
}

// Noticef reports a [Notice].
func (c *Client) Noticef(e Endpoint, format string, args ...any) {
	c.emit(Event{Kind: Notice, Endpoint: e, Text: fmt.Sprintf(format, args...)})
}

// Anonymous returns a client that reaches what c reaches now, with no identity, token, header or
// client certificate. A token in an Endpoint's own URL is the caller's to take out.
func (c *Client) Anonymous() *Client {
	return New(Config{Transport: c.transport.Anonymous(), Resolver: c.config.Resolver})
}
