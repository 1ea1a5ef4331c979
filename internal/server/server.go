// Package server is the local endpoint: a strict implementation of P1, direct messages, groups and
// attachments, over POST and WSS. Messages are judged by package inspect; this package adds what needs state.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/server/attachment"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/keys"
)

const (
	// DefaultListen is where the DIDs of new identities point.
	DefaultListen = "127.0.0.1:7443"
	// Path takes both POST and WSS.
	Path = "/anp"

	defaultTimeout = 30 * time.Second
	// shutdownGrace is how long requests under way get to finish.
	shutdownGrace = 2 * time.Second
)

// Config describes an endpoint. Only Home is required.
type Config struct {
	Home   string // holds the identities, the local CA and the store
	Listen string
	// Documents are of agents that have their keys elsewhere. They get mailboxes like the home's own.
	Documents []*keys.Document
	// DocumentPaths are the files and folders that Documents were read from. Changes to them take effect at once.
	DocumentPaths []string
	// Resolver finds senders that are not hosted here. Without it, only did:key is known.
	Resolver keys.Resolver
	// Certificate replaces the local CA's, and is needed to listen beyond loopback.
	Certificate *tls.Certificate
	// Profiles are offered after the built-in ones.
	Profiles []profile.Profile

	RequireHopAuth bool
	AcceptDIDWba   bool // the older header, which covers no body, counts as a signature
	Faults         []Fault
	FaultSeed      uint64 // 0 for a random one
	Store          store.Options
	Objects        attachment.Limits
	// Timeout is how long a peer may take to send one request, or to take one answer or push.
	Timeout time.Duration
	Now     func() time.Time
	// Log is called from many goroutines, and holds up the request until it returns.
	Log func(Event)
}

// Server is a running endpoint.
type Server struct {
	URL, WSURL, ServiceDID string
	CAFile                 string // "" with a certificate of the user's

	config    Config
	site      *site
	directory *directory
	verifier  *inspect.Verifier
	store     *store.Store
	objects   *attachment.Host
	hops      *hopAuth
	faults    *faults
	offer     *offer
	host      *profile.Host
	large     *semaphore.Weighted // the bytes of large messages that are being judged
	http      *http.Server

	// stopping ends when Close is called, and stopped when its grace is over.
	stopping, stopped context.Context
	stop, abort       context.CancelFunc
	handlers          sync.RWMutex // read-locked by each request and socket
	close             func() error
}

// Start returns once the endpoint listens.
func Start(config Config) (_ *Server, err error) {
	config.Listen = cmp.Or(config.Listen, DefaultListen)
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Log == nil {
		config.Log = func(Event) {}
	}
	config.Store.Now = config.Now
	address, err := listenAddress(config.Listen, config.Certificate != nil)
	if err != nil {
		return nil, err
	}
	// The store comes before the port: a second serve usually clashes on both, and this names the cause.
	s := &Server{config: config, faults: newFaults(config.Faults, config.FaultSeed)}
	s.large = semaphore.NewWeighted(maxLargeBytes)
	if s.store, err = openStore(config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.store.Close()
		}
	}()
	if s.site, err = openSite(address, config); err != nil {
		return nil, err
	}
	if err = s.openObjects(); err != nil {
		s.site.listener.Close()
		return nil, err
	}
	s.offer = newOffer(s.profiles())
	if s.directory, err = newDirectory(config, s.site, s.offer.profiles); err != nil {
		s.site.listener.Close()
		return nil, err
	}
	s.URL, s.WSURL = "https://"+s.site.authority+Path, "wss://"+s.site.authority+Path
	s.ServiceDID, s.CAFile = s.directory.service.ID, s.site.caFile
	s.host = &profile.Host{Store: s.store, Service: s.directory.service, Hosted: s.directory.hosted, Now: config.Now}
	s.host.OnMessage = s.objects.Grant
	s.verifier = inspect.NewVerifier(inspect.Options{Resolver: s.directory, Now: config.Now, Lint: true})
	s.hops = &hopAuth{config.Home, config.AcceptDIDWba, s.verifier, s.large, s.directory, s.store,
		newTickets(config.Now), config.Now}
	s.serve()
	return s, nil
}

// StoreFile returns where a home keeps the endpoint's mailboxes and records.
func StoreFile(dir string) string { return home.Dir(dir).EndpointStore() }

func openStore(config Config) (*store.Store, error) {
	path := StoreFile(config.Home)
	opened, err := store.Open(path, config.Store)
	switch {
	case errors.Is(err, store.ErrLocked):
		return nil, fmt.Errorf("another \"anpctl serve\" is running on the home %s\n"+
			"Stop it, or set ANPCTL_HOME to another folder for this one", config.Home)
	case errors.Is(err, store.ErrDamaged):
		return nil, fmt.Errorf("%s: %w\nIt was left as it is. "+
			"Move it away to start with empty mailboxes; identities are kept elsewhere", path, err)
	case err != nil:
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return opened, nil
}

func (s *Server) serve() {
	s.stopped, s.abort = context.WithCancel(context.Background())
	s.stopping, s.stop = context.WithCancel(s.stopped)
	s.close = sync.OnceValue(s.shutdown)
	s.http = &http.Server{
		Handler:     http.HandlerFunc(s.serveHTTP),
		BaseContext: func(net.Listener) context.Context { return s.stopped },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, tcpKey{}, conn.(*tls.Conn).NetConn())
		},
		ErrorLog: log.New(connectionLog{s}, "", 0),
		// WriteTimeout would also count the time taken here, so each answer sets its own deadline.
		ReadTimeout:    s.config.Timeout,
		IdleTimeout:    4 * s.config.Timeout,
		MaxHeaderBytes: 64 << 10,
	}
	go s.sweepObjects()
	go s.http.Serve(s.site.listener) //nolint:errcheck // it retries a failed accept, and so ends only with Close
}

// tcpKey finds the connection beneath TLS in a request's context.
type tcpKey struct{}

// Close lets requests under way finish, sends a close frame on each socket and releases port and store.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutdown() error {
	s.stop()
	s.site.listener.Close()
	abortAll := func() {
		s.abort()
		s.http.Close()
	}
	timer := time.AfterFunc(shutdownGrace, abortAll)
	defer timer.Stop()
	// http.Server.Shutdown would not wait for sockets, and would for connections that never sent anything.
	s.handlers.Lock()
	abortAll()
	return s.store.Close()
}

// connectionLog takes net/http's log lines, which are mostly about failed TLS handshakes.
type connectionLog struct{ server *Server }

func (l connectionLog) Write(line []byte) (int, error) {
	event := Event{Transport: "TLS", Outcome: Failed, Detail: strings.TrimSpace(string(line))}
	if rest, handshake := strings.CutPrefix(event.Detail, "http: TLS handshake error from "); handshake {
		event.Peer, event.Detail, _ = strings.Cut(rest, ": ")
		untrusted := strings.Contains(event.Detail, "certificate") || strings.Contains(event.Detail, "bad record MAC")
		switch {
		case event.Detail == "EOF" || l.server.stopping.Err() != nil:
			return len(line), nil // somebody checked whether the port is open
		case l.server.CAFile != "" && untrusted:
			event.Detail += "; have the client trust " + l.server.CAFile
		}
	}
	l.server.log(event)
	return len(line), nil
}
