// Package netguard keeps a URL that somebody else chose from reaching this machine or its private
// network. The check is made on the address that is dialled, so no DNS answer can get around it.
// It also keeps web pages away from the servers that anpctl runs.
package netguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// ErrPrivate is wrapped by the error for a host that the guard refuses.
var ErrPrivate = errors.New("not a public address")

// reserved lists what is not public although netip calls it global unicast and not private.
// The documentation ranges are left out on purpose: test vectors use them as public addresses.
var reserved = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48", "100::/64", "2001::/32", "fec0::/10",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

// IsPublic reports whether addr is a unicast address on the public Internet.
func IsPublic(addr netip.Addr) bool {
	addr = carriedIPv4(addr.WithZone("").Unmap())
	if !addr.IsGlobalUnicast() || addr.IsPrivate() {
		return false
	}
	for _, prefix := range reserved() {
		if prefix.Contains(addr) {
			return false
		}
	}
	return true
}

// carriedIPv4 returns the IPv4 address at which a NAT64 or 6to4 address ends up, or else addr.
func carriedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{1: 0x64, 2: 0xff, 3: 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// IsLoopbackHost reports whether a host, with or without a port, is a loopback address, localhost
// or a name under localhost (RFC 6761).
func IsLoopbackHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return addr.IsLoopback()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Dialer connects to public addresses only. The zero value is ready to use.
type Dialer struct {
	// Allow exempts a host:port from the guard.
	Allow func(hostPort string) bool
	// Dial and Lookup replace the system's. Dial is given a name only if Allow exempts it.
	Dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
}

// DialContext is net.Dialer's, with the guard.
func (d *Dialer) DialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	allowed := d.Allow != nil && d.Allow(hostPort)
	if allowed && !IsLoopbackHost(host) {
		return d.dial(ctx, network, hostPort)
	}
	addrs, err := d.addresses(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		if !allowed && !IsPublic(addr) {
			if addr.String() == host {
				return nil, fmt.Errorf("%s is %w", host, ErrPrivate)
			}
			return nil, fmt.Errorf("%s is at %s, which is %w", host, addr, ErrPrivate)
		}
	}
	return d.dialAny(ctx, network, addrs, port)
}

// addresses never asks DNS about a loopback name, so that such a name cannot lead off this machine.
func (d *Dialer) addresses(ctx context.Context, host string) (addrs []netip.Addr, err error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	switch {
	case IsLoopbackHost(host):
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	case d.Lookup != nil:
		addrs, err = d.Lookup(ctx, host)
	default:
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addrs, err
}

// dialTimeout is how long an address may stay silent while there is another one to try.
const dialTimeout = 3 * time.Second

func (d *Dialer) dialAny(ctx context.Context, network string, addrs []netip.Addr, port string) (net.Conn, error) {
	var first error
	for i, addr := range addrs {
		attempt, cancel := ctx, func() {}
		if i < len(addrs)-1 {
			attempt, cancel = context.WithTimeout(ctx, dialTimeout)
		}
		conn, err := d.dial(attempt, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

func (d *Dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.Dial != nil {
		return d.Dial(ctx, network, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}
