package e2ee

import (
	"bytes"
	"crypto/ecdh"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(t *testing.T, name string) wire.Value {
	return must(wire.ParseObject(testenv.Read(t, testenv.Vectors(t, "direct-e2ee/"+name))))
}

func decoded(v wire.Value) []byte { return must(base64.RawURLEncoding.DecodeString(v.Text())) }

func privateKey(v wire.Value) *ecdh.PrivateKey { return must(ecdh.X25519().NewPrivateKey(decoded(v))) }

// given is the key that a vector names, or any key where it names none.
func given(v wire.Value) KeySource {
	if !v.Exists() {
		return NewKey
	}
	return func() *ecdh.PrivateKey { return privateKey(v) }
}

func sdkIdentity(t *testing.T, name string) *keys.Identity {
	v := vector(t, "identities.json").Get(name)
	var held []*keys.PrivateKey
	for key := range v.Get("keys").Children() {
		held = append(held, must(keys.ParsePrivateKeys([]byte(key.Get("private_key_pem").Text())))...)
	}
	return must(keys.ImportIdentity(name, must(keys.ParseDocument(v.Get("did_document").Raw())), held...))
}

func sameJSON(a, b []byte) bool { return bytes.Equal(must(wire.Canonical(a)), must(wire.Canonical(b))) }

func codeOf(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return 0
}

// replay plays a recorded conversation.
type replay struct {
	wire.Value
	t          *testing.T
	identities map[string]*keys.Identity
	sessions   map[string]*Session
	requests   map[string]wire.Value
	plaintexts map[string]string
}

func TestConversationsOfTheGoSDK(t *testing.T) {
	for _, name := range []string{"v1-opk.json", "v1-no-opk.json", "v1-refusals.json"} {
		t.Run(name, func(t *testing.T) {
			r := &replay{
				vector(t, name), t, map[string]*keys.Identity{"alice": sdkIdentity(t, "alice"), "bob": sdkIdentity(t, "bob")},
				map[string]*Session{}, map[string]wire.Value{}, map[string]string{},
			}
			r.checkBundle()
			for step := range r.Get("steps").Children() {
				r.play(step)
				r.checkState(step)
			}
		})
	}
}

func (r *replay) checkBundle() {
	want := r.Get("bundle")
	signed := want.Get("signed_prekey")
	got := must(SignBundle(r.identities[r.Get("responder").Text()], want.Get("bundle_id").Text(),
		want.Get("static_key_agreement_id").Text(),
		Prekey{signed.Get("key_id").Text(), privateKey(r.Find("/prekeys/signed_prekey/private_key_b64u")).PublicKey()},
		must(wire.ParseTime(want.Find("/proof/created").Text())), must(wire.ParseTime(signed.Get("expires_at").Text()))))
	if !sameJSON(got, want.Raw()) {
		r.t.Errorf("the bundle is %s", got)
	}
}

func (r *replay) play(step wire.Value) {
	actor, id := step.Get("actor").Text(), step.Get("message_id").Text()
	switch step.Get("op").Text() {
	case "send":
		plaintext := must(wire.Canonical(step.Get("plaintext").Raw()))
		m := r.send(actor, id, plaintext)
		r.requests[id], r.plaintexts[id] = step.Get("request"), step.Get("plaintext_jcs").Text()
		if !sameJSON(m.Body(), step.Find("/request/params/body").Raw()) || !step.Get("aad").Is(string(m.associatedData())) {
			r.t.Fatalf("%s is %s over %s", id, m.Body(), m.associatedData())
		}
	case "lose":
		for count, _ := step.Get("count").Int(); count > 0; count-- {
			must(r.sessions[actor].Seal("lost", nil))
		}
	case "receive":
		if got, err := r.receive(step); err != nil || string(got) != r.plaintexts[id] {
			r.t.Fatalf("%s opens as %q, %v", id, got, err)
		}
	case "refuse":
		_, err := r.receive(step)
		if want, _ := step.Get("code").Int(); codeOf(err) != int(want) {
			r.t.Fatalf("%s: got %v, want %d", step.Get("note").Text(), err, want)
		}
	}
}

func (r *replay) send(actor, id string, plaintext []byte) (m *Message) {
	if s := r.sessions[actor]; s != nil {
		return must(s.Seal(id, plaintext))
	}
	var result wire.Value
	for exchange := range r.Get("key_service").Children() {
		result = exchange.Find("/response/result")
	}
	self, peer := r.identities[actor], r.identities[r.Get("responder").Text()]
	bundle := must(CheckBundle(result, peer.Document, must(wire.ParseTime(r.Get("now").Text()))))
	meta := Meta{r.Get("profile").Text(), id, self.DID, peer.DID}
	r.sessions[actor], m, _ = Initiate(meta, must(OwnKey(self)), bundle, plaintext, given(r.Find("/x3dh/ephemeral_private")))
	return m
}

func (r *replay) receive(step wire.Value) ([]byte, error) {
	actor, request := step.Get("actor").Text(), step.Get("request")
	if !request.Exists() {
		request = r.requests[step.Get("message_id").Text()]
	}
	m, err := Parse(new(wire.EnvelopeOf(request)))
	s, newKey := r.sessions[actor], given(step.Find("/ratchet/new_private"))
	switch known := s != nil && err == nil && s.ID == m.SessionID; {
	case err != nil:
		return nil, err
	case m.Init == nil && known:
		return s.Open(m, newKey)
	case m.Init == nil: // these two are for the store to say
		return nil, fail(CodeNoSession, "")
	case known:
		return nil, fail(CodeReplay, "")
	}
	own := Prekeys{Static: must(OwnKey(r.identities[actor])).Key, Signed: privateKey(r.Find("/prekeys/signed_prekey/private_key_b64u"))}
	for key := range r.Find("/prekeys/one_time_prekeys").Children() {
		if key.Get("key_id").Is(m.Init.OneTimePrekeyID) {
			own.OneTime = privateKey(key.Get("private_key_b64u"))
		}
	}
	sender := must(OwnKey(r.identities[r.Get("initiator").Text()])).Key.PublicKey()
	s, plaintext, err := Accept(m, own, sender, newKey)
	r.sessions[actor] = s
	return plaintext, err
}

func (r *replay) checkState(step wire.Value) {
	s, want := r.sessions[step.Get("actor").Text()], step.Get("state")
	if s == nil {
		if want.Exists() {
			r.t.Fatalf("%s: there is no session", step.Pointer())
		}
		return
	}
	status := map[bool]string{true: "pending-confirmation", false: "established"}[s.Pending()]
	for name, got := range map[string]string{
		"root_key_b64u": encode(s.Root), "send_chain_key_b64u": encode(s.SendChain), "recv_chain_key_b64u": encode(s.ReceiveChain),
		"ratchet_private_key_b64u": encode(s.Ratchet), "peer_ratchet_public_key_b64u": encode(s.PeerRatchet), "status": status,
		"send_n": decimal(s.Sent), "recv_n": decimal(s.Received), "previous_send_chain_length": decimal(s.Previous),
		"skipped_count": fmt.Sprint(len(s.Skipped)),
	} {
		if strings.Trim(string(want.Get(name).Raw()), `"`) != got {
			r.t.Fatalf("%s: %s is %s, want %s", step.Pointer(), name, got, want.Get(name).Raw())
		}
	}
}

func TestPythonDialectIsNamed(t *testing.T) {
	_, err := Parse(new(wire.EnvelopeOf(vector(t, "python-dialect.json").Get("request"))))
	if codeOf(err) != CodeBadInit || !strings.Contains(err.Error(), "Python SDK") {
		t.Errorf("got %v", err)
	}
}

func TestObjectVectors(t *testing.T) {
	for v := range vector(t, "attachment-objects.json").Get("objects").Children() {
		info := v.Find("/manifest/encryption_info")
		key, object, file := must(ParseObjectKey(info)), decoded(v.Get("object_b64u")), decoded(v.Get("plaintext_b64u"))
		if !bytes.Equal(key.seal(bytes.Clone(file)), object) || !sameJSON(key.Info(), info.Raw()) ||
			!bytes.Equal(must(key.Open(object)), file) {
			t.Errorf("%s differs", v.Pointer())
		}
	}
}
