package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"

	"github.com/anpctl/anpctl/internal/net/netguard"
)

// Error is an exchange that got no answer, with what to try. Its text holds no token.
type Error struct {
	Problem, Advice string
	Unsent          bool // the server cannot have seen the request
	Permanent       bool // trying again will not help
	Err             error
}

func (e *Error) Error() string {
	if e.Advice == "" {
		return e.Problem
	}
	return e.Problem + "; " + e.Advice
}

func (e *Error) Unwrap() error { return e.Err }

// dialError marks a failure from before there was a connection.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// Explain says why an exchange with u failed, in RoundTrip or while reading the answer.
func (t *Transport) Explain(u *url.URL, err error) *Error {
	if explained, ok := errors.AsType[*Error](err); ok {
		return explained
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the wrapper's text has the whole URL
	}
	e := explainRefusal(u, err)
	if e != nil {
		e.Unsent, e.Permanent = true, true
	} else if dial, ok := errors.AsType[dialError](err); ok {
		e = t.explainDial(u, dial.error)
		e.Unsent = true
	} else {
		e = t.explainDisconnect(u.Host, err)
		if (u.Scheme == "http" || u.Scheme == "ws") && errors.Is(err, syscall.ECONNRESET) {
			e.Advice = "if that port speaks TLS, type https:// or wss://"
		}
	}
	e.Err = err
	return e
}

// explainRefusal covers the failures that no retry can fix.
func explainRefusal(u *url.URL, err error) *Error {
	certificate, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, ErrPlain):
		return &Error{Problem: fmt.Sprintf("refused %s: %v", Origin(u), ErrPlain),
			Advice: "if you trust it, name it with --endpoint or --map-host"}
	case errors.Is(err, netguard.ErrPrivate):
		return &Error{
			Problem: fmt.Sprintf("refused to connect to %s, which a message or document named: %v", u.Host, err),
			Advice:  fmt.Sprintf("if you trust it, add --map-host %s=https://%[1]s", u.Host),
		}
	case unknownCA:
		return &Error{
			Problem: fmt.Sprintf("the TLS certificate of %s is signed by an unknown authority", u.Host),
			Advice:  "give that CA's certificate with --cacert FILE",
		}
	case badCertificate:
		return &Error{Problem: fmt.Sprintf("the TLS certificate of %s is not valid: %v", u.Host, certificate.Err),
			Advice: "check the host name and this machine's clock"}
	case notTLS:
		return &Error{Problem: u.Host + " does not speak TLS",
			Advice: "check the port, or type an http:// or ws:// URL for a server on this machine"}
	case op != nil && op.Op == "remote error" &&
		(strings.Contains(op.Err.Error(), "certificate") || strings.Contains(op.Err.Error(), "handshake")):
		return &Error{Problem: fmt.Sprintf("%s refused the TLS handshake (%v)", u.Host, op.Err),
			Advice: "if it wants a client certificate, give one that it accepts with --cert and --key"}
	}
	return nil
}

func (t *Transport) explainDial(u *url.URL, err error) *Error {
	if _, ok := errors.AsType[proxyError](err); ok {
		return &Error{Problem: fmt.Sprintf("cannot reach %s through %v", u.Host, err),
			Advice: "check HTTPS_PROXY and NO_PROXY"}
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		e := &Error{Problem: fmt.Sprintf("cannot find the host %s: %s", dns.Name, dns.Err),
			Advice: "check the name, or say where it is with --map-host", Permanent: dns.IsNotFound}
		if via, _ := t.proxyFor(HostPort(u)); via != nil {
			e.Advice = "a host that you did not name goes to the proxy only once its address is seen to be public, so name it with --endpoint or --map-host"
		}
		return e
	}
	e := &Error{Problem: fmt.Sprintf("cannot connect to %s: %v", u.Host, innermost(err)),
		Advice: "check the address and that the server is running"}
	if netguard.IsLoopbackHost(u.Host) {
		e.Advice = `is the server running? "anpctl serve" starts the local endpoint`
	}
	return e
}

func (t *Transport) explainDisconnect(host string, err error) *Error {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return &Error{Problem: "interrupted while waiting for " + host}
	case timeout != nil && timeout.Timeout():
		return &Error{Problem: fmt.Sprintf("%s gave no answer within %v", host, t.config.Timeout),
			Advice: "check the URL, or wait longer with --timeout"}
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Problem: host + " closed the connection"}
	}
	return &Error{Problem: fmt.Sprintf("lost the connection to %s: %v", host, innermost(err))}
}

// innermost leaves out the operations and addresses that the network packages wrap around a cause.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
