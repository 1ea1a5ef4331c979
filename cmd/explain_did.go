package cmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// didLine is what explain says about a DID, all of it without the network.
type didLine struct {
	Kind        string       `json:"kind"`
	DID         string       `json:"did"`
	OK          bool         `json:"ok"`
	Method      string       `json:"method,omitempty"`
	Host        string       `json:"host,omitempty"`
	Port        string       `json:"port,omitempty"`
	Path        []string     `json:"path,omitempty"`
	Fragment    string       `json:"fragment,omitempty"`
	DocumentURL string       `json:"document_url,omitempty"`
	KeyType     keys.KeyType `json:"key_type,omitempty"`
	Fingerprint string       `json:"fingerprint,omitempty"`
	Binding     string       `json:"binding,omitempty"`
	Warning     string       `json:"warning,omitempty"`
	Error       string       `json:"error,omitempty"`
}

// did explains a DID or a key id.
func (e *explainer) did(text string) error {
	line := describeDID(text)
	if !line.OK {
		e.fail(exitWrong)
	}
	meaning := map[string]string{
		keys.MethodWBA: "A did:wba, ANP's own DID method.",
		keys.MethodWeb: "A did:web.",
		keys.MethodKey: "A did:key. Its document is derived from the DID, and names no endpoint.",
		"":             "This DID cannot be used.",
	}[line.Method]
	facts := []string{
		"Host", line.Host, "Port", line.Port, "Path", strings.Join(line.Path, " / "), "Fragment", line.Fragment,
		"Document", line.DocumentURL, "Key type", string(line.KeyType), "Fingerprint", line.Fingerprint,
		"Binding", line.Binding, "Warning", line.Warning, "Error", line.Error,
	}
	for i := range facts {
		facts[i] = safetext.Escape(facts[i])
	}
	const longest = 1024
	heading := e.stdout.Heading(safetext.Clip(text, longest), cmp.Or(meaning, "A did:"+line.Method+"."))
	return e.show(line, heading+e.stdout.Facts(facts...))
}

func describeDID(text string) didLine {
	line := didLine{Kind: "did"}
	line.DID, line.Fragment = keys.SplitKeyID(text)
	did, err := keys.ParseDID(line.DID)
	if err != nil {
		line.Error = err.Error()
		return line
	}
	line.OK, line.Method, line.DocumentURL, line.Warning = true, did.Method(), did.DocumentURL(), did.Warning()
	line.KeyType, line.Fingerprint = did.Binding()
	segments := strings.Split(line.DID, ":")[2:]
	if did.Host() != "" {
		line.Host, line.Port, _ = strings.Cut(did.Host(), ":")
		line.Path = segments[1:]
	}
	const thumbprint = "the fingerprint is the RFC 7638 thumbprint of the %s key that must %s, so the host cannot replace that key"
	switch {
	case line.KeyType == keys.Ed25519:
		line.Binding = fmt.Sprintf(thumbprint, line.KeyType, "sign the document")
	case line.KeyType == keys.Secp256k1:
		line.Binding = fmt.Sprintf(thumbprint, line.KeyType, "sign every request")
	case did.Host() != "":
		line.Binding = "none: whoever controls the host speaks for the DID"
	case did.Method() == keys.MethodKey:
		key, _ := keys.ParsePublicKey(segments[0]) // ParseDID has read it
		line.KeyType, line.Fingerprint, line.Binding = key.Type(), key.Fingerprint(), "the DID is the public key itself"
	default:
		line.Warning = "only did:wba, did:web and did:key are resolved; give this DID's document with --did-doc"
	}
	return line
}
