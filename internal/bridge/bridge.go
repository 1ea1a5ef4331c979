// Package bridge is a two-way NPS Bridge Node (NPS-CR-0010). It hosts, on one port, the inbound
// servers over a set of backends, the outbound dispatcher, and the node's manifest and Announce.
//
// The packages below it have one job each: nps (errors), nwp (frames), ndp (the Announce), backend
// (the nodes), rpc, mcpserver, a2aserver and grpcserver (inbound), and outbound.
package bridge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/ndp"
	"github.com/anpctl/anpctl/internal/bridge/outbound"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// The defaults of the command line.
const (
	DefaultListen  = "127.0.0.1:17433"
	DefaultNID     = "urn:nps:node:localhost:anpctl-bridge"
	DefaultMaxBody = 1 << 20
)

// Config describes a bridge. Every field down to Signer must be set.
type Config struct {
	Listen   string
	NID      string
	Declared nps.Declaration
	Version  string
	MaxBody  int
	// Timeout bounds a call, and also the reading of its request and the writing of its answer.
	Timeout time.Duration
	Nodes   *backend.Set
	Signer  *ndp.Signer

	// Token and Certificate are both needed anywhere but on loopback.
	Token       string
	Certificate *tls.Certificate

	// Allow, Roots and Dialer are those of outbound.Config.
	Allow  []string
	Roots  *x509.CertPool
	Dialer netguard.Dialer

	Record nps.Recorder
}

// Announcement checks the configuration and returns the bridge's Announce.
func (c Config) Announcement() (ndp.Announce, error) {
	host, portText, err := net.SplitHostPort(c.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return ndp.Announce{}, fmt.Errorf("the address %q is not of the form HOST:PORT, such as %s",
			c.Listen, DefaultListen)
	}
	if !netguard.IsLoopbackHost(host) && (c.Token == "" || c.Certificate == nil) {
		return ndp.Announce{}, fmt.Errorf("%s is not a loopback address, so it needs a token and TLS: --token-file, --tls-cert and --tls-key", c.Listen)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if host = nameIn(c.Certificate.Leaf); host == "" {
			return ndp.Announce{}, errors.New("the certificate names no host that callers could use; listen on one address")
		}
	}
	announce := ndp.Announce{NID: c.NID, Addresses: []ndp.Address{{Host: host, Port: int(port), Protocol: "nwp"}},
		Declaration: c.Declared}
	return announce, announce.Check()
}

func nameIn(certificate *x509.Certificate) string {
	for _, name := range certificate.DNSNames {
		if !strings.Contains(name, "*") {
			return name
		}
	}
	if len(certificate.IPAddresses) > 0 {
		return certificate.IPAddresses[0].String()
	}
	return ""
}

// Addresses are where a bridge is called. Those of undeclared protocols answer with a refusal.
type Addresses struct {
	NWP  string `json:"nwp_url"`
	MCP  string `json:"mcp_url"`
	A2A  string `json:"a2a_url"`
	GRPC string `json:"grpc_addr"`
}

// Bridge is a Bridge Node that listens.
type Bridge struct {
	Addresses
	config     Config
	announce   ndp.Announce
	listener   net.Listener
	dispatcher *outbound.Dispatcher
	started    time.Time
}

// Listen checks the configuration and opens the port.
func Listen(config Config) (*Bridge, error) {
	announce, err := config.Announcement()
	if err != nil {
		return nil, err
	}
	dispatcher, err := outbound.New(outbound.Config{
		Declared: config.Declared, Allow: config.Allow, Timeout: config.Timeout,
		Version: config.Version, Roots: config.Roots, Dialer: config.Dialer,
	})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, err
	}
	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() && (config.Token == "" || config.Certificate == nil) {
		listener.Close()
		return nil, fmt.Errorf("%s resolves to %s, which is not a loopback address", config.Listen, bound.IP)
	}
	announce.Addresses[0].Port = bound.Port
	b := &Bridge{config: config, announce: announce, listener: listener, dispatcher: dispatcher, started: time.Now()}
	b.GRPC = net.JoinHostPort(announce.Addresses[0].Host, strconv.Itoa(bound.Port))
	b.NWP = b.scheme() + "://" + b.GRPC
	b.MCP, b.A2A = b.NWP+"/mcp", b.NWP+"/a2a"
	return b, nil
}

func (b *Bridge) scheme() string {
	if b.config.Certificate != nil {
		return "https"
	}
	return "http"
}

// Serve answers requests until ctx is done, and then lets the calls in flight finish.
func (b *Bridge) Serve(ctx context.Context) error {
	defer b.dispatcher.Close()
	timeout := b.config.Timeout
	ioTimeout := max(timeout, 2*time.Second) // for a peer to send or take a message
	server := &http.Server{
		Handler:           b.handler(ctx),
		ReadHeaderTimeout: min(ioTimeout, 10*time.Second),
		ReadTimeout:       ioTimeout,
		WriteTimeout:      ioTimeout + timeout + ioTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: ioTimeout, SendPingTimeout: time.Minute},
		ErrorLog:          log.New(io.Discard, "", 0), // the caller sees a failed handshake itself
	}
	closeUnusedOnShutdown(server)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	served := make(chan error, 1)
	go func() {
		if b.config.Certificate == nil {
			served <- server.Serve(b.listener)
			return
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*b.config.Certificate}}
		served <- server.ServeTLS(b.listener, "", "")
	}()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// Every call has ended by then. What is still open is a peer that has stalled.
	grace, cancel := context.WithTimeout(context.Background(), timeout+time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// closeUnusedOnShutdown avoids the 5 seconds that net/http's shutdown waits for a connection
// with no request yet. Clients with a pool open such connections in advance.
func closeUnusedOnShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			conn.(net.Conn).Close()
		}
	})
}
