package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// The endpoint is also a small agent with a description (ANP-07, ANP-08), to test clients against.
const (
	// DescriptionPath is where its description is.
	DescriptionPath = "/agent/ad.json"
	interfacePath   = "/agent/interface.json"
	agentRPCPath    = "/agent/rpc"
	agentListPath   = "/.well-known/agent-descriptions"
)

// agentDocuments are by path. $ORIGIN and $DID stand for the endpoint's own.
var agentDocuments = map[string]string{
	agentListPath: `{"@context":{"@vocab":"https://schema.org/","ad":"https://agent-network-protocol.com/ad#"},
		"@type":"CollectionPage","url":"$ORIGIN` + agentListPath + `",
		"items":[{"@type":"ad:AgentDescription","name":"anpctl test agent","@id":"$ORIGIN` + DescriptionPath + `"}]}`,
	DescriptionPath: `{"protocolType":"ANP","protocolVersion":"1.0.0","type":"AgentDescription",
		"url":"$ORIGIN` + DescriptionPath + `","name":"anpctl test agent","did":"$DID",
		"description":"Answers calls that have an HTTP signature.",
		"securityDefinitions":{"didwba_sc":{"scheme":"didwba","in":"header","name":"Authorization"}},"security":"didwba_sc",
		"interfaces":[{"type":"StructuredInterface","protocol":"openrpc","url":"$ORIGIN` + interfacePath + `"}]}`,
	interfacePath: `{"openrpc":"1.3.2","info":{"title":"anpctl test agent","version":"1.0.0"},
		"servers":[{"name":"local","url":"$ORIGIN` + agentRPCPath + `"}],
		"methods":[
			{"name":"echo","description":"Send a text back.","paramStructure":"by-name",
				"params":[
					{"name":"text","description":"Any text","required":true,"schema":{"type":"string"}},
					{"name":"times","description":"How often to repeat it",
						"schema":{"type":"integer","minimum":1,"maximum":100,"default":1}}],
				"result":{"name":"echo","schema":{"type":"object","properties":{"text":{"type":"string"}}}}},
			{"name":"whoami","description":"Name the DID that signed the request.","params":[],
				"result":{"name":"caller","schema":{"type":"object","properties":{"did":{"type":"string"}}}}}]}`,
}

// withDescription returns the service's DID document with an entry for its description.
func withDescription(service *keys.Identity, key *keys.PrivateKey, address string) (*keys.Document, error) {
	root, _ := wire.Parse(service.Document.Raw) // it was parsed before
	entry := wire.NewObject(wire.SetText("id", service.DID+"#description"),
		wire.SetText("type", "AgentDescription"), wire.SetText("serviceEndpoint", address))
	services := fmt.Appendf(nil, "[%s,%s]", root.Find("/service/0").Raw(), entry)
	text, err := sign.Object(root.Edit(wire.Set("service", services), wire.Drop("proof")), key,
		sign.ObjectOptions{VerificationMethod: service.KeyID, Base64URL: true})
	if err != nil {
		return nil, err
	}
	return keys.ParseDocument(wire.Indent(text))
}

func isAgentPath(path string) bool { return path == agentRPCPath || agentDocuments[path] != "" }

func (x *exchange) describedAgent() {
	switch document, method := agentDocuments[x.r.URL.Path], x.r.Method; {
	case document == "" && method == http.MethodPost:
		x.agentCall()
	case document == "":
		x.w.Header().Set("Allow", http.MethodPost)
		x.decline(http.StatusMethodNotAllowed, "POST a signed JSON-RPC request here; "+DescriptionPath+" has the methods")
	case method == http.MethodGet || method == http.MethodHead:
		// The host that the client used, so that the links work through a relay too. It is checked already.
		origin := strings.Trim(string(wire.Quote("https://"+cmp.Or(x.r.Host, x.site.authority))), `"`)
		document = strings.NewReplacer("$ORIGIN", origin, "$DID", x.directory.service.ID).Replace(document)
		x.event.Outcome, x.event.Status = Answered, http.StatusOK
		x.log(x.event)
		x.write(http.StatusOK, "application/json", wire.Compact([]byte(document)))
	default:
		x.w.Header().Set("Allow", "GET, HEAD")
		x.decline(http.StatusMethodNotAllowed, "GET this document")
	}
}

func (x *exchange) agentCall() {
	const maxBytes = 64 << 10
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxBytes)
	body, err := x.readBody()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		x.decline(http.StatusRequestEntityTooLarge, "a call to this agent may have "+wire.Size(maxBytes))
		return
	} else if err != nil {
		x.decline(http.StatusRequestTimeout, "the request's body did not arrive whole")
		return
	} else if !x.authenticate(body) {
		return
	}
	request, err := wire.Parse(body)
	result, failure := runAgentMethod(request, x.event.Caller)
	if err != nil {
		failure = &agentError{-32700, "Parse error: " + err.Error()}
	}
	id := []byte("null")
	if given := request.Get("id"); given.Kind() == wire.String || given.Kind() == wire.Number {
		id = given.Raw()
	}
	x.event.Method, x.event.Outcome, x.event.Status = request.Get("method").Text(), Answered, http.StatusOK
	var response []byte
	switch {
	case x.event.Method != "" && !request.Get("id").Exists():
		x.event.Outcome, x.event.Status = Ignored, http.StatusNoContent
	case failure != nil:
		x.event.Outcome, x.event.Code, x.event.Detail = Refused, failure.code, failure.message
		response = wire.NewError(id, wire.NewObject(
			wire.Set("code", []byte(strconv.Itoa(failure.code))), wire.SetText("message", failure.message)))
	default:
		response = wire.NewResult(id, result)
	}
	x.log(x.event)
	x.write(x.event.Status, "application/json", response)
}

type agentError struct {
	code    int
	message string
}

func runAgentMethod(request wire.Value, caller string) ([]byte, *agentError) {
	method, params := request.Get("method"), request.Get("params")
	switch {
	case !request.Get("jsonrpc").Is("2.0") || method.Kind() != wire.String:
		return nil, &agentError{-32600, `a request is one object with "jsonrpc":"2.0" and a method`}
	case !method.Is("echo") && !method.Is("whoami"):
		return nil, &agentError{-32601, "this agent has the methods echo and whoami"}
	case params.Exists() && params.Kind() != wire.Object:
		return nil, &agentError{-32602, "params must be an object"}
	}
	for param := range params.Children() {
		if name := param.Name(); method.Is("whoami") || name != "text" && name != "times" {
			return nil, &agentError{-32602, method.Text() + " has no parameter " + safetext.Quote(name)}
		}
	}
	if method.Is("whoami") {
		return wire.NewObject(wire.SetText("did", caller)), nil
	}
	times, whole := params.Get("times").Int()
	if !params.Get("times").Exists() {
		times = 1
	} else if !whole || times < 1 || times > 100 {
		return nil, &agentError{-32602, "times must be an integer from 1 to 100"}
	}
	if params.Get("text").Kind() != wire.String {
		return nil, &agentError{-32602, "text must be a string"}
	}
	return wire.NewObject(wire.SetText("text", strings.Repeat(params.Get("text").Text(), int(times)))), nil
}
