package recorded

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const sourceHeader = "X-Anp-Source-Service-Did"

func (s *Server) newService() (*keys.Identity, error) {
	key, err := keys.GenerateKey(keys.Ed25519)
	if err != nil {
		return nil, err
	}
	service := &keys.Identity{DID: s.ServiceDID, KeyID: s.ServiceDID + "#key-1", Key: key}
	return service, s.publish(service, "anp.core.binding.v1 anp.direct.base.v1 anp.group.base.v1 anp.attachment.v1", "bearer didwba")
}

// publish writes and serves the document of the service or of a group.
func (s *Server) publish(owner *keys.Identity, profiles, authSchemes string) error {
	text, err := sign.Object(object(
		"@context", strings.Fields("https://www.w3.org/ns/did/v1 https://w3id.org/security/data-integrity/v2 https://w3id.org/security/multikey/v1"),
		"id", owner.DID,
		"verificationMethod", []any{object("id", owner.KeyID, "type", "Multikey", "controller", owner.DID, "publicKeyMultibase", owner.Key.Public().String())},
		"authentication", []string{owner.KeyID}, "assertionMethod", []string{owner.KeyID},
		"service", []any{object("id", owner.DID+"#anp-message", "type", "ANPMessageService", "serviceEndpoint", s.config.PublicURL+PublicPath,
			"serviceDid", s.ServiceDID, "profiles", strings.Fields(profiles), "securityProfiles", []string{"transport-protected"},
			"authSchemes", strings.Fields(authSchemes))},
	), owner.Key, sign.ObjectOptions{VerificationMethod: owner.KeyID, Created: s.config.Now(), Base64URL: true})
	if err != nil {
		return err
	}
	if owner.Document, err = keys.ParseDocument(text); err == nil {
		s.documents.Store(owner.DID, owner.Document)
	}
	return err
}

// checkPeer accepts the hop signature of a service, and not that of an agent.
func (s *Server) checkPeer(c *call) refusal {
	source := c.http.Header.Get(sourceHeader)
	signature, err := sign.ParseHTTPRequest(c.http, c.body)
	switch {
	case c.http.Header.Get("Signature-Input") == "":
		return refuse(unauthorized, "missing_peer_http_signature")
	case source == "":
		return refuse(unauthorized, "missing_source_service_did")
	case err == nil && source == "did:wba:"+domainOf(c.Sender()):
		key := s.key(source, signature.Input.KeyID)
		if key != nil && signature.Verify(key) == nil && s.fresh(signature.Input) {
			return nil
		}
	}
	return refuse(unauthorized, "invalid_peer_http_signature")
}

// forward calls a peer as this service. The caller holds the lock, which is released meanwhile.
func (s *Server) forward(peer *Server, envelope jsontext.Value) wire.Value {
	s.mu.Unlock()
	defer s.mu.Lock()
	answer, err := s.postAsService(peer.URL+PublicPath, envelope)
	if err != nil {
		answer = object("error", jsontext.Value(refuse(serverError, "server_error", "detail", err.Error())))
	}
	return parse(answer)
}

func (s *Server) postAsService(url string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(sourceHeader, s.ServiceDID)
	params := sign.Params{KeyID: s.service.KeyID, Created: s.config.Now()}
	if err := sign.HTTPRequest(request, body, s.service.Key, params); err != nil {
		return nil, err
	}
	response, err := s.http.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
