// Package recorded is a test server that answers as a deployed third-party server was seen to:
// AWiki Open Server 0.1.0. It has that server's paths, tokens and pushes, and each of its deviations
// from P1. It is written from a recording of traffic and from facts in its source, and shares no code with the original.
//
// Users register at /did-auth/rpc, send to /im/rpc with a bearer token, and listen at
// /im/ws?token=. Other servers call /anp-im/rpc, the only path that DID documents name.
package recorded

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// The server's paths.
const (
	RegisterPath = "/did-auth/rpc"
	UserPath     = "/im/rpc"
	PublicPath   = "/anp-im/rpc"
	SocketPath   = "/im/ws"
)

// Config may be left empty.
type Config struct {
	Domain    string           // of its DIDs, without a port; "localhost" by default
	PublicURL string           // the base URL that it names and expects, if not its own
	GroupDID  string           // what every new group is called, if not a new DID
	Now       func() time.Time // the clock for proofs and tokens

	TokenLifetime time.Duration // an hour by default
	NoLogin       bool          // get_me gives no tokens for a signature
	// Wrap, if not nil, stands between clients and the server, to lose or change requests and answers.
	Wrap func(http.Handler) http.Handler
}

// Server is a running imitation, on loopback and without TLS.
type Server struct {
	URL        string // the base URL; its DIDs have no port, so a client must map Domain to it
	Domain     string
	ServiceDID string

	config  Config
	http    *httptest.Server
	service *keys.Identity

	mu        sync.Mutex
	changed   sync.Cond
	documents sync.Map // of DID to *keys.Document; a peer reads it while this server waits for that peer
	peers     map[string]*Server
	users     map[string]*user // by DID
	groups    map[string]*group
	slots     []*slot
	messages  []message
	changes   int
	arrival   time.Time // of the latest request, so that all times in its answer agree
	requests  []Request
}

// Request is a POST that the server got.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
}

// Start runs a server until Close.
func Start(c Config) (*Server, error) {
	s := &Server{
		Domain: cmp.Or(c.Domain, "localhost"),
		peers:  map[string]*Server{}, users: map[string]*user{}, groups: map[string]*group{},
	}
	s.changed.L = &s.mu
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+RegisterPath, s.post(s.rpc))
	mux.HandleFunc("POST "+UserPath, s.post(s.rpc))
	mux.HandleFunc("POST "+PublicPath, s.post(s.rpc))
	mux.HandleFunc("POST /auth/token-refresh", s.post(s.refresh))
	mux.HandleFunc("POST /ws/tickets", s.post(s.ticket))
	mux.HandleFunc("PUT /objects/upload/{slot}", s.post(s.upload))
	mux.HandleFunc("GET /objects/{object}", s.download)
	mux.HandleFunc("GET "+SocketPath, s.socket)
	mux.HandleFunc("GET /", s.document)
	mux.HandleFunc("GET /.well-known/handle/{name}", s.handle)
	if s.http = httptest.NewUnstartedServer(mux); c.Wrap != nil {
		s.http.Config.Handler = c.Wrap(mux)
	}
	c.TokenLifetime = cmp.Or(c.TokenLifetime, time.Hour)
	s.URL, s.ServiceDID = "http://"+s.http.Listener.Addr().String(), "did:wba:"+s.Domain
	if c.PublicURL = cmp.Or(c.PublicURL, s.URL); c.Now == nil {
		c.Now = time.Now
	}
	s.config = c
	var err error
	if s.service, err = s.newService(); err != nil {
		s.http.Close()
		return nil, err
	}
	s.http.Start()
	return s, nil
}

// Close drops every socket and stops the server.
func (s *Server) Close() {
	s.DropSockets()
	s.http.Close()
}

// Link lets two servers of different domains reach each other. Call it before any request.
func Link(a, b *Server) { a.peers[b.Domain], b.peers[a.Domain] = b, a }

// Changes counts what has changed the server's state: registrations, messages, groups and slots.
func (s *Server) Changes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes
}

// Requests returns every POST so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// post runs one request at a time. An answer that is not JSON is sent as plain text.
func (s *Server) post(handle func(*http.Request, []byte) (status int, answer []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.URL.Path, r.Header, body})
		s.arrival = s.config.Now()
		status, answer := handle(r, body)
		s.mu.Unlock()
		reply(w, status, answer)
	}
}

func reply(w http.ResponseWriter, status int, answer []byte) {
	if bytes.HasPrefix(answer, []byte("{")) {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_, _ = w.Write(answer)
}

func (s *Server) document(w http.ResponseWriter, r *http.Request) {
	path, isDocument := strings.CutSuffix(r.URL.Path, "/did.json")
	did := s.ServiceDID + strings.ReplaceAll(strings.TrimPrefix(path, "/.well-known"), "/", ":")
	if document := s.resolve(did); isDocument && document != nil {
		reply(w, http.StatusOK, document.Raw)
		return
	}
	reply(w, http.StatusNotFound, object("detail", "Not Found"))
}

// resolve also searches linked servers.
func (s *Server) resolve(did string) *keys.Document {
	found, _ := cmp.Or(s.peers[domainOf(did)], s).documents.Load(did)
	document, _ := found.(*keys.Document)
	return document
}

func domainOf(did string) string {
	domain, _, _ := strings.Cut(strings.TrimPrefix(did, "did:wba:"), ":")
	return strings.ToLower(domain)
}

// timestamp is a time as Python writes it.
func (s *Server) timestamp(after time.Duration) string {
	return s.arrival.Add(after).UTC().Format("2006-01-02T15:04:05.000000-07:00")
}

func newID(prefix string) string { return prefix + "_" + rand.Text()[:16] }

// object writes a JSON object from names and values in turn. A missing wire.Value is left out.
func object(pairs ...any) jsontext.Value { return extend(nil, pairs...) }

// extend is [object] on top of the members of base.
func extend(base []byte, pairs ...any) jsontext.Value {
	var members []wire.Member
	for pair := range slices.Chunk(pairs, 2) {
		member := wire.Member{Name: pair[0].(string)}
		if parsed, ok := pair[1].(wire.Value); ok {
			member.Value = parsed.Raw()
		} else {
			member.Value, _ = json.Marshal(pair[1])
		}
		members = append(members, member)
	}
	return parse(base).Edit(members...)
}

// parse gives a missing value for a text that is not JSON.
func parse(text []byte) wire.Value {
	v, _ := wire.Parse(text)
	return v
}
