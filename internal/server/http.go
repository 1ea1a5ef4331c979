package server

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/server/attachment"
	"github.com/anpctl/anpctl/internal/server/group"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// exchange is one HTTP request, and what the log will say of it.
type exchange struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	event Event
	start time.Time

	caller credential // zero unless the hop is authenticated
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.handlers.TryRLock() {
		panic(http.ErrAbortHandler) // closing
	}
	defer s.handlers.RUnlock()
	x := &exchange{Server: s, w: w, r: r, start: time.Now()}
	x.event = Event{Transport: r.Method, Peer: r.RemoteAddr, Path: r.URL.Path}
	switch err := (netguard.Listener{Certificate: s.site.leaf}).Check(r); {
	case err != nil:
		refusal := profile.Refuse(profile.CodeForbidden, "origin", "", "", "call "+s.URL+" from a program", "%s", err)
		x.reply(http.StatusForbidden, refuseUnread(nil, refusal))
	case attachment.IsPath(r.URL.Path):
		x.object()
	case r.URL.Path == Path && r.Method == http.MethodPost:
		x.post()
	case r.URL.Path == Path && strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		x.upgrade()
	case r.URL.Path == Path:
		w.Header().Set("Allow", http.MethodPost)
		x.decline(http.StatusMethodNotAllowed, "POST a JSON-RPC request here, or open a WebSocket")
	case isAgentPath(r.URL.Path):
		x.describedAgent()
	case strings.HasSuffix(r.URL.Path, "/did.json") && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		x.document()
	case strings.HasPrefix(r.URL.Path, keys.HandlePath) && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		x.handleLookup()
	default:
		x.decline(http.StatusNotFound, "nothing is here; the ANP endpoint is "+s.URL)
	}
}

func (x *exchange) post() {
	message, err := x.readBody()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		x.reply(http.StatusRequestEntityTooLarge, refuseUnread(nil, errTooLarge))
		return
	} else if err != nil {
		x.decline(http.StatusRequestTimeout, "the request's body did not arrive whole")
		return
	}
	if x.config.RequireHopAuth && !x.authenticate(message) {
		return
	}
	switch r := x.answerPost(message); {
	case r == nil:
	case r.dropped:
		x.logReply(x.event, r, x.start)
		panic(http.ErrAbortHandler) // net/http's way to cut the connection
	case r.status != 0:
		x.event.Status = r.status
		x.logReply(x.event, r, x.start)
		x.write(r.status, plainText, []byte(r.findings[0].Message+"\n"))
	case r.outcome == Ignored:
		x.reply(http.StatusNoContent, r)
	default:
		x.reply(http.StatusOK, r)
	}
}

func (x *exchange) readBody() ([]byte, error) {
	// A client that sent "Expect: 100-continue" is told at once. Any other may not read until it has written.
	if x.r.ContentLength > wire.MaxBytes && x.r.Header.Get("Expect") != "" {
		return nil, &http.MaxBytesError{Limit: wire.MaxBytes}
	}
	// Beyond a small start, memory is allocated for the bytes that arrive, not for the declared length.
	body := bytes.NewBuffer(make([]byte, 0, min(max(x.r.ContentLength, 0), largeMessage)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(x.w, x.r.Body, wire.MaxBytes))
	return body.Bytes(), err
}

// authenticate finds out who makes this hop. If that fails, it has answered.
func (x *exchange) authenticate(body []byte) bool {
	caller, warnings, failure := x.hops.identify(x.r, body)
	switch {
	case failure == nil:
		if x.hops.isSigned(x.r) && x.config.RequireHopAuth {
			x.hops.grantToken(x.w.Header(), caller)
		}
		x.caller, x.event.Caller = caller, caller.did()
		if x.r.Method == http.MethodPost { // a socket's event is logged many times
			x.event.Findings = warnings
		}
	case failure.transient:
		x.reply(http.StatusServiceUnavailable, failure.reply(body))
	case x.declineSuperseded(caller.did(), failure):
	default:
		x.hops.challenge(x.w.Header(), x.site.authority, failure, len(body) > 0)
		x.reply(http.StatusUnauthorized, failure.reply(body))
	}
	return failure == nil
}

func (x *exchange) document() {
	document, err := x.directory.published(x.r.Context(), x.r.Host, x.r.URL.EscapedPath())
	if errors.Is(err, keys.ErrNotFound) {
		document, err = group.Document(x.store, x.r.URL.EscapedPath())
	}
	switch {
	case errors.Is(err, keys.ErrNotFound):
		x.decline(http.StatusNotFound, "no identity or group here has its document at this path")
	case err != nil:
		x.decline(http.StatusServiceUnavailable, errUnreadable.Error())
	case x.directory.isWithdrawn(document):
		x.decline(http.StatusGone, "this DID is deactivated")
	default:
		x.event.Outcome, x.event.Status = Answered, http.StatusOK
		x.log(x.event)
		x.write(http.StatusOK, "application/json", document.Raw)
	}
}

const plainText = "text/plain; charset=utf-8"

// decline answers a request that is no JSON-RPC call.
func (x *exchange) decline(status int, reason string) {
	x.event.Outcome, x.event.Status, x.event.Detail = Refused, status, reason
	x.log(x.event)
	x.write(status, plainText, []byte(reason+"\n"))
}

func (x *exchange) reply(status int, r *reply) {
	x.event.Status = status
	x.logReply(x.event, r, x.start)
	x.write(status, "application/json", r.response())
}

func (x *exchange) write(status int, contentType string, body []byte) {
	header := x.w.Header()
	header.Set("Cache-Control", "no-store")
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	if body != nil {
		header.Set("Content-Type", contentType)
		header.Set("Content-Length", strconv.Itoa(len(body)))
		header.Set("X-Content-Type-Options", "nosniff")
	}
	// Nothing can be done for a peer that has gone, so errors are ignored. Close waits for the flush.
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(x.config.Timeout))
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body)
	_ = control.Flush()
}
