package localca

import (
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func ensure(t *testing.T, home string) *CA {
	t.Helper()
	ca, err := Ensure(home)
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

func TestServerCertificateNamesLoopbackOnly(t *testing.T) {
	ca := ensure(t, t.TempDir())
	config, err := ca.ServerConfig(net.IPv4(127, 0, 0, 2), net.IPv4zero)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"localhost": true, "127.0.0.1": true, "::1": true, "127.0.0.2": true, "0.0.0.0": false, "example.com": false} {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), DNSName: name}); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: ensure(t, t.TempDir()).Pool()}); err == nil {
		t.Error("another home's CA verifies it")
	}
}

func TestStolenKeySpeaksForNoOtherHost(t *testing.T) {
	ca := ensure(t, t.TempDir())
	for _, template := range []*x509.Certificate{
		{DNSNames: []string{"example.com"}}, {DNSNames: []string{"notlocalhost"}},
		{IPAddresses: []net.IP{{192, 0, 2, 1}}}, {IPAddresses: []net.IP{net.ParseIP("2001:db8::1")}},
	} {
		template.NotAfter = time.Now().Add(time.Hour)
		_, der, err := issue(template, &ca.pair)
		if err != nil {
			t.Fatal(err)
		}
		leaf, _ := x509.ParseCertificate(der)
		_, err = leaf.Verify(x509.VerifyOptions{Roots: ca.Pool()})
		if invalid, _ := errors.AsType[x509.CertificateInvalidError](err); invalid.Reason != x509.CANotAuthorizedForThisName {
			t.Errorf("%v %v: %v", template.DNSNames, template.IPAddresses, err)
		}
	}
}

func TestRacersGetOneCA(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new")
	cas := make([]*CA, 16)
	var racers sync.WaitGroup
	for i := range cas {
		racers.Go(func() { cas[i], _ = Ensure(home) })
	}
	racers.Wait()
	kept := ensure(t, home)
	for _, ca := range cas {
		if ca == nil || !ca.pair.Leaf.Equal(kept.pair.Leaf) {
			t.Fatal("a racer got no CA, or another one")
		}
	}
	if entries, _ := os.ReadDir(home); len(entries) != 1 {
		t.Errorf("the home holds %v", entries)
	}
	if info, err := os.Stat(filepath.Join(home, "ca", keyName)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key file: %v, %v", info, err)
	}
}

func TestDamagedCAIsNotReplaced(t *testing.T) {
	home := t.TempDir()
	ensure(t, home)
	if err := os.Truncate(CertFile(home), 100); err != nil {
		t.Fatal(err)
	}
	if _, err := Ensure(home); err == nil || !strings.Contains(err.Error(), "remove the folder") {
		t.Errorf("got %v", err)
	}
}
