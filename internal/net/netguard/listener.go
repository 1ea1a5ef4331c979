package netguard

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Listener keeps web pages away from a server on this machine. A page on another site sends its
// Origin, and one that points its own name at this machine (DNS rebinding) sends that as the Host.
// The zero value accepts loopback names only.
type Listener struct {
	// Name and the names in Certificate are accepted as the Host too.
	Name        string
	Certificate *x509.Certificate
	// AnyLoopbackOrigin accepts a page from any port of this machine, not only from the one called.
	AnyLoopbackOrigin bool
	// RefuseEmptyOrigin treats an Origin header without a value as foreign, not as absent.
	RefuseEmptyOrigin bool
}

// Check returns the reason to refuse a request, or nil.
func (l Listener) Check(r *http.Request) error {
	called := &url.URL{Host: r.Host}
	if !l.isOwnName(called.Hostname()) { // on any port, since a tunnel or a container changes it
		return fmt.Errorf("the Host %.80q is not a name of this server", r.Host)
	}
	for _, origin := range r.Header["Origin"] {
		if origin == "" && !l.RefuseEmptyOrigin {
			continue
		}
		if page, err := url.Parse(origin); err != nil || !l.allowsPage(page, called) {
			return fmt.Errorf("a web page with the Origin %.80q may not call this server", origin)
		}
	}
	// A browser sends no Origin for an image or a link.
	if r.Header.Get("Origin") == "" && r.Header.Get("Sec-Fetch-Site") == "cross-site" {
		return errors.New("a web page on another site may not call this server")
	}
	return nil
}

func (l Listener) isOwnName(name string) bool {
	return IsLoopbackHost(name) || l.Name != "" && strings.EqualFold(name, l.Name) ||
		l.Certificate != nil && l.Certificate.VerifyHostname(name) == nil
}

func (l Listener) allowsPage(page, called *url.URL) bool {
	if IsLoopbackHost(page.Host) && IsLoopbackHost(called.Host) {
		return l.AnyLoopbackOrigin || page.Port() == called.Port()
	}
	return strings.EqualFold(page.Host, called.Host)
}
