package netguard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestIsPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "203.0.113.7 198.51.100.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107 2002:cb00:7107::1",
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.8 192.168.1.1 198.18.0.1
			224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1
			2001::1 2002:7f00:1::1 fc00::1 fd00::1%eth0 fe80::1 fec0::1 fec0::1%eth0 ff02::1`,
	} {
		for text := range strings.FieldsSeq(list) {
			if got := IsPublic(netip.MustParseAddr(text)); got != want {
				t.Errorf("IsPublic(%s) = %t", text, got)
			}
		}
	}
	if IsPublic(netip.Addr{}) {
		t.Error("the zero address is public")
	}
}

func TestIsLoopbackHost(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost.:80": true, "peer.localhost": true, "127.0.0.2:1": true, "[::1]:443": true, "::1": true, "[::1]": true,
		"": false, "notlocalhost": false, "localhost.example.com": false, "127.0.0.1.example.com": false, "0.0.0.0": false,
	} {
		if got := IsLoopbackHost(host); got != want {
			t.Errorf("IsLoopbackHost(%q) = %t", host, got)
		}
	}
}

func TestDialerDialsOnlyWhatItChecked(t *testing.T) {
	zone := map[string][]string{
		"public.test": {"203.0.113.7", "2001:db8::7"}, "private.test": {"10.0.0.1"}, "mixed.test": {"203.0.113.7", "127.0.0.1"},
		"named.test": {"10.0.0.1"}, "named.localhost": {"203.0.113.7"},
	}
	for target, want := range map[string][]string{
		"public.test:443":     {"203.0.113.7:443", "[2001:db8::7]:443"},
		"203.0.113.7:1":       {"203.0.113.7:1"},
		"named.test:443":      {"named.test:443"},
		"named.localhost:443": {"127.0.0.1:443", "[::1]:443"},
		"named.test:444":      nil,
		"private.test:443":    nil,
		"mixed.test:443":      nil,
		"localhost:443":       nil,
		"[::ffff:10.0.0.1]:1": nil,
	} {
		var dialled []string
		d := Dialer{
			Allow: func(hostPort string) bool {
				return strings.HasPrefix(hostPort, "named.") && strings.HasSuffix(hostPort, ":443")
			},
			Dial: func(_ context.Context, _, addr string) (net.Conn, error) {
				dialled = append(dialled, addr)
				return nil, errors.New("no network in this test")
			},
			Lookup: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
				for _, text := range zone[host] {
					addrs = append(addrs, netip.MustParseAddr(text))
				}
				return addrs, nil
			},
		}
		_, err := d.DialContext(t.Context(), "tcp", target)
		if !slices.Equal(dialled, want) || errors.Is(err, ErrPrivate) != (want == nil) {
			t.Errorf("%s: dialled %v (%v), want %v", target, dialled, err, want)
		}
	}
}
