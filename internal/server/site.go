package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// site is where the endpoint listens, and the names that it goes by.
type site struct {
	listener net.Listener
	// authority is the host and port in the endpoint's URL. domain is that in its DID, which takes no IP address.
	authority, domain string
	leaf              *x509.Certificate // the user's, if any
	caFile            string
}

// listenAddress reads HOST:PORT. A port alone means loopback.
func listenAddress(text string, ownCertificate bool) (*net.TCPAddr, error) {
	hostPort := strings.TrimSpace(text)
	if !strings.Contains(hostPort, ":") {
		hostPort = ":" + hostPort
	}
	host, port, err := net.SplitHostPort(hostPort)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, fmt.Errorf("cannot listen on %s: write HOST:PORT, such as %s", safetext.Quote(text), DefaultListen)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	if !ownCertificate && !netguard.IsLoopbackHost(host) {
		return nil, fmt.Errorf("%s is not a loopback address, and the local CA vouches for no other\n"+
			"Give your own certificate with --tls-cert and --tls-key", host)
	}
	return net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
}

func openSite(address *net.TCPAddr, config Config) (*site, error) {
	s := new(site)
	host, name := "localhost", "localhost"
	if address.IP.IsLoopback() && !address.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		host = address.IP.String()
	}
	var tlsConfig *tls.Config
	if own := config.Certificate; own != nil {
		tlsConfig, s.leaf = &tls.Config{Certificates: []tls.Certificate{*own}, MinVersion: tls.VersionTLS12}, own.Leaf
		if i := slices.IndexFunc(s.leaf.DNSNames, func(n string) bool { return !strings.Contains(n, "*") }); i >= 0 {
			host, name = s.leaf.DNSNames[i], s.leaf.DNSNames[i]
		} else if len(s.leaf.IPAddresses) > 0 {
			host = s.leaf.IPAddresses[0].String()
		}
	} else {
		ca, err := localca.Ensure(config.Home)
		if err != nil {
			return nil, err
		}
		if tlsConfig, err = ca.ServerConfig(address.IP); err != nil {
			return nil, err
		}
		s.caFile = localca.CertFile(config.Home)
	}
	listener, err := net.ListenTCP("tcp", address)
	const windowsAddressInUse = syscall.Errno(10048)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddressInUse) {
		return nil, fmt.Errorf("another program listens on %s\n"+
			"Stop it, or choose a port with --listen; 127.0.0.1:0 takes a free one", address)
	} else if err != nil {
		return nil, err
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	s.authority = strings.TrimSuffix(net.JoinHostPort(host, port), ":443")
	s.domain = strings.TrimSuffix(net.JoinHostPort(name, port), ":443")
	s.listener = tls.NewListener(listener, tlsConfig)
	return s, nil
}
