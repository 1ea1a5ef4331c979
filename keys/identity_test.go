package keys

import (
	"regexp"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func TestNewIdentity(t *testing.T) {
	for _, c := range []struct {
		spec         Spec
		did, service string
	}{
		{Spec{}, `did:wba:localhost%3A7443:user:alice:e1_[\w-]{43}`, "https://localhost:7443/anp did:wba:localhost%3A7443"},
		{Spec{Type: Secp256k1, Domain: "Example.COM:443", Path: "/a/b/"}, `did:wba:example.com:a:b:k1_[\w-]{43}`, "https://example.com/anp did:wba:example.com"},
		{Spec{Domain: "example.com%3A8443", Path: RootPath}, `did:wba:example.com%3A8443`, "https://example.com:8443/anp did:wba:example.com%3A8443"},
		{Spec{Method: MethodWeb, Domain: "example.com", Endpoint: "https://a.example/rpc", ServiceDID: "did:web:a.example"}, `did:web:example.com:user:alice`, "https://a.example/rpc did:web:a.example"},
		{Spec{Method: MethodKey}, `did:key:z6Mk\w+`, ""},
		{Spec{Method: MethodKey, Type: Secp256k1}, `did:key:zQ3s\w+`, ""},
	} {
		c.spec.Name = "alice"
		identity, service := must(NewIdentity(c.spec)), ""
		for _, s := range identity.Document.MessageServices() {
			service += s.Endpoint + " " + s.ServiceDID
		}
		if !regexp.MustCompile("^"+c.did+"$").MatchString(identity.DID) || service != c.service {
			t.Errorf("%+v gives %s at %q", c.spec, identity.DID, service)
		}
		if !must(AuthenticationKey(t.Context(), NewDocuments(identity.Document), identity.KeyID)).Verify(nil, must(identity.Key.Sign(nil))) {
			t.Errorf("%s does not sign as itself", identity.DID)
		}
	}
}

func TestBadSpecs(t *testing.T) {
	for want, spec := range map[string]Spec{
		"no scheme or path":     {Domain: "https://example.com"},
		"IP address":            {Domain: "127.0.0.1:7443"},
		"the port":              {Domain: "example.com:http"},
		"cannot be part of":     {Path: "a:..:b"},
		"is not a URL":          {Endpoint: "example.com/anp"},
		"user name or password": {Endpoint: "https://a:b@example.com/anp"},
		"the service DID":       {ServiceDID: "example.com"},
		"not wba, web or key":   {Method: "ion"},
		"only a key":            {Method: MethodKey, Domain: "example.com"},
		"not sdk or w3c":        {ProofForm: formMultibase},
		"Ed25519 keys only":     {ProofForm: FormW3C, Type: Secp256k1},
		"not P-256":             {Type: P256},
		"lists no key under":    {Method: MethodKey, Type: X25519},
	} {
		spec.Name = "alice"
		_, err := NewIdentity(spec)
		wantError(t, err, nil, want)
	}
}

func TestImportPicksAKeyForEachPurpose(t *testing.T) {
	alice, forRequests, forObjects := testIdentity(1), testKey(P256, 2), testKey(Ed25519, 3)
	document := signedBy(edited(alice.Document,
		set("verificationMethod", "["+multikey("#requests", forRequests)+","+multikey("#objects", forObjects)+","+multikey("#key-1", alice.Key)+"]"),
		set("authentication", `["#requests","#key-1"]`), set("assertionMethod", `["#objects","#key-1"]`)), "#key-1", alice.Key)

	for want, keys := range map[string][]*PrivateKey{
		"#requests #objects": {forObjects, forRequests},
		"#key-1 #key-1":      {forObjects, forRequests, alice.Key},
	} {
		store := OpenStore(t.TempDir())
		if err := store.Add(must(ImportIdentity("alice", document, keys...))); err != nil {
			t.Fatal(err)
		}
		identity := must(store.Get("alice"))
		objectID, objectKey, err := identity.AssertionKey()
		if got := strings.ReplaceAll(identity.KeyID+" "+objectID, alice.DID, ""); err != nil || got != want {
			t.Fatalf("got %s, want %s: %v", got, want, err)
		}
		if !document.Method(identity.KeyID).Key.Equal(identity.Key.Public()) || !document.Method(objectID).Key.Equal(objectKey.Public()) {
			t.Errorf("%s: a key is not that of its id", want)
		}
	}
	_, _, err := must(ImportIdentity("alice", document, forRequests)).AssertionKey()
	wantError(t, err, nil, "listed under assertionMethod; import it with the key of #objects")
	_, err = ImportIdentity("alice", document, forObjects)
	wantError(t, err, nil, "listed under authentication")
	_, err = ImportIdentity("alice", document, alice.Key, testKey(Ed25519, 9))
	wantError(t, err, nil, "does not match the document")
	_, err = ImportIdentity("alice", edited(document, set("verificationMethod", `[{"id":"#key-1","type":"multikey"}]`)), alice.Key)
	wantError(t, err, nil, `#key-1 cannot be used: the verification method type "multikey"`)
	_, err = ImportIdentity("alice", edited(document, wire.Drop("service")), alice.Key)
	wantError(t, err, ErrDocumentProof, "")
	_, err = ImportIdentity("alice", edited(document, wire.Drop("proof"), set("deactivated", "true")), alice.Key)
	wantError(t, err, ErrDeactivated, "")
}
