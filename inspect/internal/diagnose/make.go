package diagnose

import "github.com/anpctl/anpctl/internal/wire"

// These functions make a mistake on purpose, for examples. A cause that is not theirs gives the right bytes.

// mistakeOf returns the first variant of a cause.
func mistakeOf(cause string) mistakes {
	for _, c := range causeNames {
		if c.name == cause {
			return c.of & -c.of
		}
	}
	return 0
}

// Hashed returns the bytes that a signer with a mistake takes a request's digest over.
func Hashed(request *wire.Envelope, cause string) []byte {
	s := &digestSearch{request: request,
		method: newNode(request.Method), meta: newNode(request.Meta), body: newNode(request.Body)}
	m := mistakeOf(cause)
	return s.write(s.scope(m), m)
}

// Message returns what a signer with a mistake hands to its key.
func (o *Origin) Message(cause string) []byte { return o.message(mistakeOf(cause) &^ targetHTTPS) }

// ObjectMessage is [Origin.Message] for an object that has its proof's options.
func ObjectMessage(object wire.Value, cause string) []byte {
	s := &objectSearch{document: without(object, "proof"), options: without(object.Get("proof"), "proofValue")}
	message, _ := s.message(mistakeOf(cause))
	return message
}
