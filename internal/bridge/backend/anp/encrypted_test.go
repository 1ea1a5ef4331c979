package anp

import (
	"bytes"
	"testing"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

func TestAnEncryptedConversationStaysEncrypted(t *testing.T) {
	node, e := newNode(t, "")
	as := func(name string) *agent.Agent {
		identity := must(keys.NewIdentity(keys.Spec{Name: name, Domain: e.Host, KeyAgreement: true}))
		must(0, e.Store.Add(identity))
		self := agent.New(client.Config{Transport: node.Agent.Transport(), Identity: identity}, node.Agent.Directory, home.Dir(e.Home))
		t.Cleanup(self.Close)
		return self
	}
	carol, dave := as("carol"), as("dave")
	node.Agent, carol.Encryption = carol, agent.AlwaysEncrypt
	_, err := node.Invoke(t.Context(), action("direct.send", `{"to":"dave","text":"private words"}`))
	if err == nil || !bytes.Contains(nps.AsError(err).JSON(), []byte(`"anp_code":"anp.direct.e2ee.bundle_not_found"`)) {
		t.Errorf("without prekeys: %v", err)
	}
	must(dave.PublishPrekeys(t.Context(), node.Endpoint, true))
	for _, carol.Encryption = range []agent.Encryption{agent.AlwaysEncrypt, agent.KeepEncrypting} {
		must(node.Invoke(t.Context(), action("direct.send", `{"to":"dave","text":"private words"}`)))
	}
	encrypted := 0
	for m := range must(carol.Inbox()).List(inbox.Query{Peer: dave.Identity().DID}) {
		if private := []byte("private words"); !bytes.Contains(m.Frame, private) && bytes.Contains(m.Plaintext, private) {
			encrypted++
		}
	}
	if encrypted != 2 {
		t.Errorf("%d of 2 messages were encrypted", encrypted)
	}
}
