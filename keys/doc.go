// Package keys holds the identities of ANP: keys, DIDs, DID documents and handles, a store for one's
// own identities, and resolvers for everybody else's.
//
// Trust in a signer takes three steps. A [Resolver] finds the [Document] of a DID. [Document.Check]
// shows that the document is bound to that DID. [Document.Method] gives the key that a proof names,
// and [Document.CheckKey] says whether it may sign. [AuthenticationKey] takes all three.
//
// The DID methods are did:wba (ANP specification 03, with its k1 extension), did:web and did:key.
// Handles follow ANP specification 04.
package keys
