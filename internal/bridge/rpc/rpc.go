// Package rpc is the JSON-RPC edge in front of the MCP and A2A libraries. It gives the answers that
// NWP §16.3 asks for and they cannot, and it keeps the bytes of ids and parameters.
package rpc

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Message is a JSON-RPC message from a client. Only a call gets a response.
type Message struct {
	Root, ID, Params wire.Value
	Method           string
}

// IsCall reports whether the message is a request with an id.
func (m Message) IsCall() bool { return m.Method != "" && m.ID.Exists() }

// IsBatch reports whether the message is an array, of which nothing else was read.
func (m Message) IsBatch() bool { return m.Root.Kind() == wire.Array }

// Parse reads a message. If it is invalid, refusal is the response to send.
func Parse(text []byte) (m Message, refusal []byte) {
	root, err := wire.Parse(text)
	switch {
	case err == nil:
		return messageOf(root)
	case nwp.IsJSON(text): // so its sender waits for an answer with its id
		return m, RecoverID(text, text).Invalid("the request is not I-JSON: " + nwp.Problem(err))
	}
	return m, m.Fail(nps.RPCParseError,
		nps.Errorf(nps.CodeBodyMalformed, "the request cannot be parsed: %s", nwp.Problem(err)))
}

func messageOf(root wire.Value) (m Message, refusal []byte) {
	m = Message{Root: root, ID: root.Get("id"), Params: root.Get("params"), Method: root.Get("method").Text()}
	if kind := m.ID.Kind(); kind != wire.Missing && kind != wire.String && kind != wire.Number {
		m.ID = wire.Value{}
		return m, m.Invalid("the id must be a string or a number")
	}
	isResponse := root.Get("result").Exists() || root.Get("error").Exists()
	if !m.IsBatch() && (!root.Get("jsonrpc").Is("2.0") || m.Method == "" && !isResponse) {
		return m, m.Invalid(`a request is an object with "jsonrpc": "2.0" and a method`)
	}
	return m, nil
}

// RecoverID finds the id of a message that cannot be read whole, so that its sender is not left
// waiting. Clients write the id before the parameters, or last of all.
func RecoverID(start, end []byte) Message {
	if last := bytes.LastIndex(end, []byte(`"id"`)); last >= 0 {
		if rest, err := wire.ParseObject(append([]byte("{"), end[last:]...)); err == nil {
			return withID(rest.Get("id"))
		}
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(start), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
	for _, err := decoder.ReadToken(); err == nil; err = decoder.SkipValue() {
		if name, err := decoder.ReadToken(); err == nil && name.String() == "id" {
			text, _ := decoder.ReadValue()
			id, _ := wire.Parse(text)
			return withID(id)
		}
	}
	return Message{}
}

func withID(id wire.Value) Message {
	if id.Kind() != wire.String && id.Kind() != wire.Number {
		return Message{}
	}
	return Message{ID: id}
}

// maxBatch bounds the work and the answers that one request can ask for.
const maxBatch = 32

// Batch answers the calls of a batch concurrently. It returns nil if there is nothing to send.
func (m Message) Batch(answer func(Message) []byte) []byte {
	if count := m.Root.Len(); count == 0 || count > maxBatch {
		return m.Invalid(fmt.Sprintf("a batch holds from 1 to %d messages", maxBatch))
	}
	responses := make([][]byte, m.Root.Len())
	var calls sync.WaitGroup
	for i, element := range slices.Collect(m.Root.Children()) {
		switch inner, refusal := messageOf(element); {
		case inner.IsBatch():
			responses[i] = inner.Invalid("a batch cannot hold a batch")
		case refusal != nil:
			responses[i] = refusal
		case inner.IsCall():
			calls.Go(func() { responses[i] = answer(inner) })
		}
	}
	calls.Wait()
	responses = slices.DeleteFunc(responses, func(response []byte) bool { return response == nil })
	if len(responses) == 0 {
		return nil
	}
	return nwp.Array(responses...)
}

// Result returns the response that carries a result.
func (m Message) Result(result []byte) []byte { return wire.NewResult(m.ID.Raw(), result) }

// Fail returns the response that carries an error, with its NPS form as data.
func (m Message) Fail(code int, err *nps.Error) []byte {
	return m.failure(code, err.Error(), err.JSON())
}

// Invalid returns the response to an invalid request.
func (m Message) Invalid(problem string) []byte {
	return m.Fail(nps.RPCInvalidRequest, nps.Errorf(nps.CodeBodyMalformed, "%s", problem))
}

// UnknownMethod returns the response to a method that the protocol's server lacks.
func (m Message) UnknownMethod() []byte {
	return m.failure(nps.RPCMethodNotFound, fmt.Sprintf("method not found: %.80q", m.Method), nil)
}

func (m Message) failure(code int, message string, data []byte) []byte {
	object := wire.NewObject(nwp.Number("code", code), wire.SetText("message", message), wire.Set("data", data))
	return wire.NewError(m.ID.Raw(), object)
}

// Edge reads JSON-RPC over HTTP for one protocol.
type Edge struct {
	Code    func(nps.Status) int // the protocol's error table
	MaxBody int
}

// Read returns the message of a POST. Otherwise it answers the request itself.
func (e Edge) Read(w http.ResponseWriter, r *http.Request) (Message, bool) {
	if !nwp.Allow(w, r, http.MethodPost) {
		return Message{}, false
	}
	body, err := nwp.ReadBody(r, e.MaxBody)
	if err != nil {
		e.Refuse(w, err)
		return Message{}, false
	}
	m, refusal := Parse(body)
	if refusal != nil {
		nwp.Write(w, http.StatusBadRequest, "application/json", refusal)
	}
	return m, refusal == nil
}

// Refuse answers a request whose message was not read, with the error's own HTTP status.
func (e Edge) Refuse(w http.ResponseWriter, err error) {
	failure := nps.AsError(err)
	nwp.Write(w, failure.Status.HTTP(), "application/json", Message{}.Fail(e.Code(failure.Status), failure))
}

// Failing returns a handler that answers every call with err.
func (e Edge) Failing(err error) http.Handler {
	failure := nps.AsError(err)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m, ok := e.Read(w, r); ok {
			Answer(w, m, m.Fail(e.Code(failure.Status), failure))
		}
	})
}

// Answer sends a response in HTTP 200, unless the message needs none.
func Answer(w http.ResponseWriter, m Message, response []byte) {
	if response != nil && (m.IsCall() || m.IsBatch()) {
		nwp.Write(w, http.StatusOK, "application/json", response)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
}
