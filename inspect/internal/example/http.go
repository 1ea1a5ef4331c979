package example

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

const (
	host = "example.com:8443"
	url  = "https://" + host + "/rpc?room=7"
	body = `{"jsonrpc":"2.0","id":1,"method":"book","params":{"seats":2}}`
	// zeroNonce makes the ECDSA key's signature begin with a zero byte.
	zeroNonce = 190
)

// post returns a signed request as raw HTTP or, if it was relayed, as a capture.
func (m *maker) post(nonce int) string {
	if m.Signer == rules.ECDSA {
		nonce = zeroNonce
	}
	var headers [][2]string
	if m.Scene == rules.DIDWba || m.mistake == "http.didwba" {
		headers = [][2]string{{"Authorization", m.didwba()}}
	} else {
		headers = m.signHeaders(nonce)
	}
	var lines string
	var members []wire.Member
	for _, h := range headers {
		lines += h[0] + ": " + h[1] + "\n"
		members = append(members, wire.Set(h[0], fmt.Appendf(nil, "[%s]", wire.Quote(h[1]))))
	}
	if m.Scene == rules.Relayed {
		return frame("message", "to-server", body, wire.Set("http", wire.NewObject(wire.SetText("method", "POST"),
			wire.SetText("url", strings.Replace(url, "example.com", "localhost", 1)), wire.SetText("forwarded_to", url),
			wire.Set("request_headers", wire.NewObject(members...)))))
	}
	return fmt.Sprintf("POST %s HTTP/1.1\nHost: %s\nContent-Type: application/json\nContent-Length: %d\n%s\n%s",
		url, host, len(body), lines, body)
}

func (m *maker) signHeaders(nonce int) [][2]string {
	digest, labels := m.digest(body), []string{sign.Label}
	if m.Scene == rules.TwoSignatures {
		labels = append(labels, "proxy")
	}
	var inputs, signatures []string
	for _, label := range labels {
		field, input := m.input(label, `"@method" "@target-uri" "content-digest"`, nonce)
		components, _ := input.Select(sign.OriginComponents("POST", url, digest))
		inputs = append(inputs, field)
		signatures = append(signatures, m.signature(label, sign.Base(components, input.Params)))
	}
	return [][2]string{{"Signature-Input", strings.Join(inputs, ", ")}, {"Signature", strings.Join(signatures, ", ")},
		{"Content-Digest", digest}}
}

func (m *maker) didwba() string {
	h := sign.DIDWba{Version: "1.1", DID: m.did, Nonce: "n-1", Timestamp: now().Format(time.RFC3339),
		VerificationMethod: multibase(m.key)}
	message := []byte(m.step(rules.Hashed, string(h.Content(h.AudienceName(), "example.com"))))
	if sum := sha256.Sum256(message); m.mistake != "didwba-unhashed" {
		message = sum[:]
	}
	h.Signature = m.sign(message)
	return h.String()
}
