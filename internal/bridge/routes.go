package bridge

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/a2aserver"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver"
	"github.com/anpctl/anpctl/internal/bridge/mcpserver"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// route is what serves a path.
type route struct {
	serve  http.Handler
	refuse func(http.ResponseWriter, error) // in the error format of the path's protocol
	method string                           // the only one that an NWP path takes
	public bool                             // it tells a caller without the token that one is needed
}

// handler returns the whole of the port's service. Streams that have no end of their own end with ctx.
func (b *Bridge) handler(ctx context.Context) http.Handler {
	c := b.config
	agent := a2aserver.New(c.Nodes, c.Version, c.MaxBody)
	mcp := b.rpcRoute(nps.MCP, nps.Status.MCP, mcpserver.New(c.Nodes, c.Version, c.MaxBody))
	card := b.nwpRoute(http.MethodGet,
		func(w http.ResponseWriter, r *http.Request) error { return b.serveCard(w, r, agent) })
	manifest := b.nwpRoute(http.MethodGet, b.serveManifest)
	card.public, manifest.public = true, true
	query := b.nwpRoute(http.MethodPost, b.serveQuery)
	routes := map[string]route{
		"/mcp": mcp, "/mcp/sse": mcp,
		"/a2a": b.rpcRoute(nps.A2A, nps.Status.A2A, agent),

		"/.well-known/agent.json": card, "/.well-known/agent-card.json": card,
		"/a2a/.well-known/agent.json": card, "/a2a/.well-known/agent-card.json": card,

		"/.nwm":      manifest,
		"/.announce": b.nwpRoute(http.MethodGet, b.serveAnnounce),
		"/.schema":   b.nwpRoute(http.MethodGet, serveSchema),
		"/actions":   b.nwpRoute(http.MethodGet, b.serveActions),
		"/invoke":    b.nwpRoute(http.MethodPost, b.serveInvoke),
		"/query":     query, "/stream": query, "/subscribe": query,
	}
	grpc := b.grpcRoute(ctx)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to, known := routes[strings.TrimSuffix(r.URL.Path, "/")]
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") && !known {
			to = grpc
		} else if !known {
			to = route{serve: http.HandlerFunc(serveNothing), refuse: nwp.WriteError}
		}
		trace := backend.Trace{RequestID: r.Header.Get(nwp.HeaderRequestID), Parent: r.Header.Get("Traceparent")}
		if trace.RequestID != "" {
			w.Header().Set(nwp.HeaderRequestID, trace.RequestID)
		}
		if to.method != "" && !nwp.Allow(w, r, to.method) {
			c.Record.Record(r.Context(), r.Method+" "+r.URL.Path, time.Now(), errWrongMethod)
			return
		}
		if err := b.admit(w, r, to.public); err != nil {
			c.Record.Record(r.Context(), r.Method+" "+r.URL.Path, time.Now(), err)
			to.refuse(w, err)
			return
		}
		to.serve.ServeHTTP(w, r.WithContext(backend.WithTrace(r.Context(), trace)))
	})
}

var errWrongMethod = errors.New("the path takes another method")

func serveNothing(w http.ResponseWriter, _ *http.Request) {
	nwp.WriteError(w, nps.Errorf(nps.CodeToolNotFound,
		"nothing is at this path; MCP is at /mcp, A2A at /a2a, and the NWP manifest at /.nwm"))
}

func (b *Bridge) rpcRoute(protocol string, code func(nps.Status) int, server http.Handler) route {
	edge := rpc.Edge{Code: code, MaxBody: b.config.MaxBody}
	if err := b.config.Declared.CheckInbound(protocol); err != nil {
		server = edge.Failing(err)
	}
	return route{serve: server, refuse: edge.Refuse}
}

func (b *Bridge) grpcRoute(ctx context.Context) route {
	undeclared := b.config.Declared.CheckInbound(nps.GRPC)
	server := grpcserver.New(b.config.Nodes, b.config.MaxBody)
	return route{refuse: grpcserver.Refuse, serve: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if undeclared != nil {
			grpcserver.Refuse(w, undeclared)
			return
		}
		// The library reads ahead without a limit. The slack lets it refuse a message with its own error.
		r.Body = http.MaxBytesReader(w, r.Body, int64(b.config.MaxBody)+1024)
		if strings.HasPrefix(r.URL.Path, "/grpc.") { // health and reflection, whose streams stay open
			standing, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			r = r.WithContext(standing)
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // HTTP/2 has no other failure
		}
		server.ServeHTTP(w, r)
	})}
}

// admit keeps out web pages, and callers without the token.
func (b *Bridge) admit(w http.ResponseWriter, r *http.Request, public bool) error {
	guard := netguard.Listener{Name: b.announce.Addresses[0].Host, RefuseEmptyOrigin: true}
	if own := b.config.Certificate; own != nil {
		guard.Certificate = own.Leaf
	}
	if err := guard.Check(r); err != nil {
		return nps.Errorf(nps.CodeOriginForbidden, "%v", err)
	}
	if !public && !b.hasToken(r) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="anpctl bridge"`)
		return nps.Errorf(nps.CodeScopeViolation, "this bridge needs its token, as Authorization: Bearer")
	}
	return nil
}

func (b *Bridge) hasToken(r *http.Request) bool {
	if b.config.Token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(b.config.Token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (b *Bridge) serveCard(w http.ResponseWriter, r *http.Request, agent *a2aserver.Server) error {
	if err := b.config.Declared.CheckInbound(nps.A2A); err != nil {
		return err
	}
	options := a2aserver.CardOptions{URL: b.scheme() + "://" + r.Host + "/a2a",
		NeedsToken: b.config.Token != "", Unauthenticated: !b.hasToken(r)}
	card, err := agent.Card(r.Context(), options)
	return write(w, "application/json", card, err)
}
