package keys_test

import (
	"context"
	"fmt"
	"log"

	"github.com/anpctl/anpctl/keys"
)

func Example() {
	alice, err := keys.NewIdentity(keys.Spec{Name: "alice", Domain: "example.com"})
	if err != nil {
		log.Fatal(err)
	}
	message := []byte("hello")
	signature, err := alice.Key.Sign(message)
	if err != nil {
		log.Fatal(err)
	}

	// A verifier knows only the key's id. With no document given, this resolver would fetch it.
	resolver := keys.NewWebResolver(keys.ResolverOptions{Given: keys.NewDocuments(alice.Document)})
	key, err := keys.AuthenticationKey(context.Background(), resolver, alice.KeyID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(key.Type(), key.Verify(message, signature))
	// Output: Ed25519 true
}

func ExampleParseDID() {
	did, err := keys.ParseDID("did:wba:example.com%3A3000:user:alice")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(did.DocumentURL())
	// Output: https://example.com:3000/user/alice/did.json
}

func ExampleStore_Default() {
	identity, err := keys.OpenStore("testdata/store-v1").Default()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(identity.Name, identity.Document.MessageServices()[0].Endpoint)
	// Output: shop https://example.com/anp
}
