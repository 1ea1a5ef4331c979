package recorded

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

type user struct {
	did, handle     string
	access, refresh string
	sockets         map[*websocket.Conn]bool
	events          []jsontext.Value
	expires         time.Time // of the access token
}

// NewUser makes an identity that suits this server, registers it, and returns its access token.
func (s *Server) NewUser(handle string) (*keys.Identity, string, error) {
	identity, err := keys.NewIdentity(keys.Spec{
		Name: handle, Domain: s.Domain, Path: "users:" + handle, Endpoint: s.config.PublicURL + PublicPath, ServiceDID: s.ServiceDID,
	})
	if err != nil {
		return nil, "", err
	}
	token, err := s.Register(handle, identity.Document.Raw)
	return identity, token, err
}

// Register does what the method register does, and returns the access token.
func (s *Server) Register(handle string, document []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	params := parse(object("handle", handle, "did_document", parse(document)))
	result, refused := s.register(&call{Envelope: wire.Envelope{Params: params}})
	if refused != nil {
		return "", fmt.Errorf("register: %s", refused)
	}
	return parse(result).Get("access_token").Text(), nil
}

func (s *Server) register(c *call) (jsontext.Value, refusal) {
	handle, text := c.Params.Get("handle").Text(), c.Params.Get("did_document")
	document, err := keys.ParseDocument(text.Raw())
	if err != nil || handle == "" {
		return nil, refuse(invalidParams, "handle_and_did_document_required")
	}
	isBase64URL := len(text.Find("/proof/proofValue").Text()) == 86
	switch services := document.MessageServices(); {
	case domainOf(document.ID) != s.Domain:
		return nil, refuse(invalidParams, "did_domain_mismatch", "expected", s.Domain, "actual", domainOf(document.ID))
	case len(services) != 1 || services[0].Endpoint != s.config.PublicURL+PublicPath || services[0].ServiceDID != s.ServiceDID:
		return nil, refuse(invalidParams, "signed_did_document_requires_anp_message_service")
	case !isBase64URL || !strings.Contains(document.ID, ":e1_") || document.CheckProof() != nil:
		return nil, refuse(invalidParams, "did_document_proof_value_invalid")
	}
	taken := s.findUser(func(u *user) bool { return u.handle == handle || u.did == document.ID })
	if taken != nil {
		return nil, refuse(conflict, "handle_already_registered", "handle", taken.handle+"@"+s.Domain, "did", taken.did)
	}
	u := &user{did: document.ID, handle: handle, sockets: map[*websocket.Conn]bool{}}
	s.users[u.did] = u
	s.documents.Store(u.did, document)
	return extend(s.issueTokens(u), "message", "Registration successful", "handle", handle, "domain", s.Domain,
		"full_handle", handle+"."+s.Domain, "document", text), nil
}

// issueTokens revokes the user's old tokens at once.
func (s *Server) issueTokens(u *user) jsontext.Value {
	s.changes++
	u.access, u.refresh = newID("access"), newID("refresh")
	u.expires = s.config.Now().Add(s.config.TokenLifetime)
	return object("did", u.did, "user_id", u.did, "token", u.access, "access_token", u.access, "refresh_token", u.refresh,
		"token_type", "Bearer", "expires_in", int(s.config.TokenLifetime.Seconds()), "expires_at", s.timestamp(s.config.TokenLifetime),
		"refresh_expires_at", s.timestamp(30*24*time.Hour))
}

func (s *Server) findUser(match func(*user) bool) *user {
	for _, u := range s.users {
		if match(u) {
			return u
		}
	}
	return nil
}

func (s *Server) bearer(r *http.Request) (*user, refusal) {
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found {
		return nil, refuse(unauthorized, "missing_bearer_token")
	}
	if u := s.findUser(func(u *user) bool { return s.accepts(u, token) }); u != nil {
		return u, nil
	}
	return nil, refuse(unauthorized, "invalid_bearer_token")
}

func (s *Server) refresh(_ *http.Request, body []byte) (int, []byte) {
	u := s.findUser(func(u *user) bool { return parse(body).Get("refresh_token").Is(u.refresh) })
	if u == nil {
		return http.StatusUnauthorized, object("detail", "invalid_refresh_token")
	}
	return http.StatusOK, extend(s.issueTokens(u), "ok", true, "refreshed", true)
}

func (s *Server) ticket(r *http.Request, _ []byte) (int, []byte) {
	u, refused := s.bearer(r)
	if refused != nil {
		return http.StatusUnauthorized, object("detail", parse(refused).Get("message"))
	}
	return http.StatusOK, object("ticket", u.access, "token", u.access, "expires_in", 3600, "did", u.did)
}

// socket only pushes. It takes its token from the query alone, and ignores what it is sent.
func (s *Server) socket(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	s.mu.Lock()
	u := s.findUser(func(u *user) bool { return s.accepts(u, cmp.Or(query.Get("token"), query.Get("ticket"))) })
	s.mu.Unlock()
	if u == nil {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer socket.CloseNow()
	socket.SetReadLimit(wire.MaxBytes)
	s.mu.Lock()
	u.sockets[socket] = true
	params := object("owner_did", u.did, "reason", "connected", "source", "awiki-open-server")
	write(socket, object("jsonrpc", "2.0", "method", "sync", "params", params))
	s.changed.Broadcast()
	s.mu.Unlock()
	for err == nil {
		_, _, err = socket.Read(context.Background())
	}
	s.mu.Lock()
	delete(u.sockets, socket)
	s.mu.Unlock()
}

func write(socket *websocket.Conn, frame []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = socket.Write(ctx, websocket.MessageText, frame)
}

// AwaitListener returns once did has a socket open. A message sent before that is not pushed.
func (s *Server) AwaitListener(ctx context.Context, did string) error {
	defer context.AfterFunc(ctx, func() { s.mu.Lock(); s.changed.Broadcast(); s.mu.Unlock() })()
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && (s.users[did] == nil || len(s.users[did].sockets) == 0) {
		s.changed.Wait()
	}
	return ctx.Err()
}

// DropSockets closes every socket, with no close frame.
func (s *Server) DropSockets() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.users {
		for socket := range u.sockets {
			socket.CloseNow()
		}
		clear(u.sockets)
	}
}

// addEvent keeps what sync.delta returns.
func (s *Server) addEvent(u *user, eventType, aggregate string, payload jsontext.Value) {
	kind, _, _ := strings.Cut(eventType, ".")
	u.events = append(u.events, object("event_id", newID("sev"), "owner_did", u.did, "event_seq", strconv.Itoa(len(u.events)+1),
		"event_type", eventType, "payload_json", string(payload), "created_at", s.timestamp(0), "owner_subject_id", u.did,
		"aggregate_kind", kind+"_message", "aggregate_id", aggregate, "payload", payload))
}

// push sends a notification that has neither meta nor auth, and a top-level sync.
func (u *user) push(method, eventType string, params jsontext.Value) {
	sync := object("owner_did", u.did, "event_type", eventType, "event_seq", strconv.Itoa(len(u.events)))
	for socket := range u.sockets {
		write(socket, object("jsonrpc", "2.0", "method", method, "params", params, "sync", sync))
	}
}

func (s *Server) accepts(u *user, token string) bool {
	return u.access == token && s.config.Now().Before(u.expires)
}

// getMe issues new tokens to a user who signs the request and sends no token.
func (s *Server) getMe(c *call) (jsontext.Value, refusal) {
	if c.http.Header.Get("Authorization") != "" || s.config.NoLogin {
		u, refused := s.bearer(c.http)
		if refused != nil {
			return nil, refused
		}
		return object("did", u.did), nil
	}
	signature, err := sign.ParseHTTPRequest(c.http, c.body)
	if err == nil {
		did, _ := keys.SplitKeyID(signature.Input.KeyID)
		if key := s.key(did, signature.Input.KeyID); s.users[did] != nil && key != nil && signature.Verify(key) == nil {
			return s.issueTokens(s.users[did]), nil
		}
	}
	return nil, refuse(unauthorized, "invalid_http_signature")
}

// RevokeTokens ends every token, as a refresh whose answer was lost does.
func (s *Server) RevokeTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.users {
		s.issueTokens(u)
	}
}
