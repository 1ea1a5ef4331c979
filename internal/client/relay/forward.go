package relay

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

const cutNote = "only the first 16 MiB are kept here; all of it was passed on"

// exchange is one request on its way through the relay.
type exchange struct {
	relay      *Relay
	connection string
	upgrade    bool
	asked      capture.Exchange
	connected  atomic.Bool // the server was reached, so a failure is its doing
}

func (r *Relay) serve(w http.ResponseWriter, in *http.Request) {
	x := &exchange{relay: r, upgrade: strings.EqualFold(in.Header.Get("Upgrade"), "websocket")}
	x.asked = r.describe(in, x.upgrade)
	if x.upgrade {
		x.connection = r.nameConnection("ws")
	} else {
		x.connection = r.nameConnection("http")
	}
	if err := (netguard.Listener{AnyLoopbackOrigin: true}).Check(in); err != nil {
		x.refuse(w, http.StatusForbidden, err.Error())
		return
	}
	if !x.upgrade {
		body, err := io.ReadAll(io.LimitReader(in.Body, capture.MaxData))
		if err != nil {
			x.dropped(capture.ToServer, "the agent dropped the connection inside its request")
			panic(http.ErrAbortHandler)
		}
		x.emitBody(capture.ToServer, &x.asked, body, "")
		in.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), in.Body))
	}
	// Left alone, net/http would add these where the server sent none.
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	proxy := httputil.ReverseProxy{
		Rewrite: r.rewrite, Transport: r.transport, ModifyResponse: x.answered, ErrorHandler: x.failed,
		BufferPool: copyBuffers{}, ErrorLog: log.New(io.Discard, "", 0),
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}
	proxy.ServeHTTP(w, in.WithContext(httptrace.WithClientTrace(in.Context(), trace)))
}

// describe records the URL that the agent called, which is the one that it signs, and the one that the server sees.
func (r *Relay) describe(in *http.Request, upgrade bool) capture.Exchange {
	called, seen := *in.URL, r.target(in)
	if called.Scheme, called.Host = "http", in.Host; in.TLS != nil {
		called.Scheme = "https"
	}
	if r.keepsHost(in) {
		seen.Host = in.Host
	}
	x := capture.Exchange{Method: in.Method, URL: transport.WithScheme(&called, upgrade).String(), RequestHeader: in.Header}
	if to := transport.WithScheme(seen, upgrade).String(); to != x.URL {
		x.ForwardedTo = to
	}
	return x
}

// keepsHost reports whether the server is shown the Host that the agent called, which a hop signature covers.
// A server on this machine is, as through a forwarded port, and decides for itself. Any other needs its own name.
func (r *Relay) keepsHost(in *http.Request) bool {
	request := capture.Frame{Direction: capture.ToServer, HTTP: &capture.Exchange{RequestHeader: in.Header}}
	return request.IsSigned() && netguard.IsLoopbackHost(r.upstream.Hostname())
}

// target returns the caller's path and query at the server. A bare "/" stands for the server's URL.
func (r *Relay) target(in *http.Request) *url.URL {
	u := *r.upstream
	if in.URL.Path != "/" {
		u.Path, u.RawPath = in.URL.Path, in.URL.RawPath
	}
	u.RawQuery = in.URL.RawQuery
	return &u
}

func (r *Relay) rewrite(p *httputil.ProxyRequest) {
	p.Out.URL = r.target(p.In)
	if !r.keepsHost(p.In) {
		p.Out.Host = r.upstream.Host
		if origin, err := url.Parse(p.In.Header.Get("Origin")); err == nil && origin.Host == p.In.Host {
			p.Out.Header.Set("Origin", r.upstream.Scheme+"://"+r.upstream.Host)
		}
	}
	// Compressed traffic could not be inspected.
	p.Out.Header.Del("Sec-WebSocket-Extensions")
	p.Out.Header.Set("Accept-Encoding", "identity")
}

func (x *exchange) answered(answer *http.Response) error {
	seen := x.asked
	seen.Status, seen.ResponseHeader = answer.StatusCode, answer.Header.Clone()
	socket, switched := answer.Body.(io.ReadWriteCloser)
	if switched && answer.StatusCode == http.StatusSwitchingProtocols {
		x.emitBody(capture.ToClient, &seen, nil, "")
		if x.upgrade {
			answer.Body = newTunnel(socket, x)
		}
		return nil
	}
	answer.Body = &watchedBody{ReadCloser: answer.Body, ended: func(body []byte, whole bool) {
		x.emitBody(capture.ToClient, &seen, body, "")
		if !whole {
			x.dropped(capture.Unknown, "the connection was dropped inside the answer")
		}
	}}
	return nil
}

// decode makes the recorded copy of a body readable, so that its secrets can be masked.
// The note is empty if the body is unchanged.
func decode(header http.Header, body []byte) (plain []byte, note string) {
	const maxCodings = 3
	codings := strings.Fields(strings.ReplaceAll(strings.Join(header.Values("Content-Encoding"), " "), ",", " "))
	plain = body
	for i, coding := range slices.Backward(codings) {
		decoded, err := transport.Decode(coding, plain, capture.MaxData)
		if err != nil && utf8.Valid(plain) {
			break // it is not encoded after all
		}
		if plain = decoded; err != nil || len(codings)-i > maxCodings {
			return nil, "the body was passed on, but is left out here: it could not be decoded to mask its secrets"
		}
	}
	if bytes.Equal(plain, body) {
		return body, ""
	}
	return plain, "decompressed here; it was passed on unchanged"
}

// failed tells the agent what it would have seen itself: a server that hung up hangs up on it too.
func (x *exchange) failed(w http.ResponseWriter, in *http.Request, err error) {
	switch {
	case in.Context().Err() != nil:
		x.dropped(capture.ToServer, "the agent left before the answer came")
	case x.connected.Load():
		x.dropped(capture.ToClient, "the server dropped the connection without an answer")
	default:
		x.refuse(w, http.StatusBadGateway, "the server cannot be reached: "+err.Error())
		return
	}
	panic(http.ErrAbortHandler)
}

// refuse answers in the relay's own name.
func (x *exchange) refuse(w http.ResponseWriter, status int, reason string) {
	seen := x.asked
	seen.Status = status
	x.emitBody(capture.ToClient, &seen, nil, "answered by the relay: "+reason)
	http.Error(w, "anpctl relay: "+reason, status)
}

func (x *exchange) emitBody(direction capture.Direction, seen *capture.Exchange, body []byte, note string) {
	f := capture.Frame{Direction: direction, Data: body, HTTP: seen, Note: note}
	header := seen.RequestHeader
	if direction == capture.ToClient {
		header = seen.ResponseHeader
	}
	if plain, change := decode(header, body); change != "" {
		f.Data, f.Note, f.DataChanged = plain, change, true
	}
	f.Kind = capture.KindOfBody(seen.Method, f.Data)
	if x.upgrade {
		f.Kind, f.Direction = capture.Handshake, capture.ToServer
	}
	x.emit(f)
}

func (x *exchange) dropped(direction capture.Direction, note string) {
	x.emit(capture.Frame{Kind: capture.Close, Direction: direction, CloseCode: capture.Dropped, Note: note})
}

func (x *exchange) emit(f capture.Frame) {
	if len(f.Data) == capture.MaxData {
		f.Note, f.DataChanged = strings.TrimPrefix(f.Note+"; "+cutNote, "; "), true
	}
	if cap(f.Data) > len(f.Data)+len(f.Data)/8 { // whoever keeps the frame counts only its length
		f.Data = bytes.Clone(f.Data)
	}
	f.Connection = x.connection
	x.relay.emit(f)
}

// watchedBody reports a body once, when it has been read or given up.
type watchedBody struct {
	io.ReadCloser
	kept  []byte
	ended func(body []byte, whole bool)
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.kept = keep(b.kept, p[:n]); err == io.EOF {
		b.end(true)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.end(false)
	return b.ReadCloser.Close()
}

func (b *watchedBody) end(whole bool) {
	if ended := b.ended; ended != nil {
		b.ended = nil
		ended(b.kept, whole)
	}
}

// keep appends as much as fits in capture.MaxData.
func keep(kept, more []byte) []byte {
	return append(kept, more[:min(len(more), capture.MaxData-len(kept))]...)
}

// copyBuffers saves the proxy a new 32 KiB buffer for each answer.
type copyBuffers struct{}

const copySize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([copySize]byte) }}

func (copyBuffers) Get() []byte  { return buffers.Get().(*[copySize]byte)[:] }
func (copyBuffers) Put(b []byte) { buffers.Put((*[copySize]byte)(b)) }
