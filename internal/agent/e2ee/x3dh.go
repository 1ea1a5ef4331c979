package e2ee

import "crypto/ecdh"

// StaticKey is a party's own X25519 key, with its id under keyAgreement.
type StaticKey struct {
	ID  string
	Key *ecdh.PrivateKey
}

// Initiate starts a session from the recipient's checked bundle, and seals its first message (P5 §9.4).
func Initiate(meta Meta, own StaticKey, b *Bundle, plaintext []byte, newKey KeySource) (*Session, *Message, error) {
	ephemeral := newKey()
	pairs := []keyPair{{own.Key, b.SignedPrekey.Key}, {ephemeral, b.StaticKey}, {ephemeral, b.SignedPrekey.Key}}
	init := &Init{
		StaticKeyID: own.ID, BundleID: b.ID, SignedPrekeyID: b.SignedPrekey.ID, Ephemeral: ephemeral.PublicKey().Bytes(),
	}
	if b.OneTime != nil {
		pairs, init.OneTimePrekeyID = append(pairs, keyPair{ephemeral, b.OneTime.Key}), b.OneTime.ID
	}
	s := &Session{
		Profile: meta.Profile, Self: meta.Sender, Peer: meta.Recipient, Initiator: true,
		SelfKey: own.Key.PublicKey().Bytes(), PeerKey: b.StaticKey.Bytes(), Ratchet: ephemeral.Bytes(),
	}
	var ok bool
	if s.SendChain, ok = s.agree(pairs); !ok {
		return nil, nil, fail(CodeBundleInvalid, "a key of the bundle is not a usable X25519 key")
	}
	m := &Message{Meta: meta, SessionID: s.ID, Suite: Suite, Init: init}
	s.sealNext(m, plaintext)
	return s, m, nil
}

// Prekeys are the private keys that an init was made for. OneTime is nil if it names none.
type Prekeys struct{ Static, Signed, OneTime *ecdh.PrivateKey }

// Accept opens an init, and returns the session that it starts. The error is an [*Error].
func Accept(m *Message, own Prekeys, sender *ecdh.PublicKey, newKey KeySource) (*Session, []byte, error) {
	if m.Suite != Suite {
		return nil, nil, fail(CodeBadInit, "its suite %s is not the bundle's", quote(m.Suite))
	}
	ephemeral, err := ecdh.X25519().NewPublicKey(m.Init.Ephemeral)
	if err != nil {
		return nil, nil, fail(CodeBadInit, "its ephemeral key is not an X25519 key")
	}
	pairs := []keyPair{{own.Signed, sender}, {own.Static, ephemeral}, {own.Signed, ephemeral}}
	if own.OneTime != nil {
		pairs = append(pairs, keyPair{own.OneTime, ephemeral})
	}
	s := &Session{
		Profile: m.Profile, Self: m.Recipient, Peer: m.Sender,
		SelfKey: own.Static.PublicKey().Bytes(), PeerKey: sender.Bytes(), PeerRatchet: m.Init.Ephemeral,
	}
	var ok bool
	if s.ReceiveChain, ok = s.agree(pairs); !ok {
		return nil, nil, fail(CodeBadInit, "a key of the sender is not a usable X25519 key")
	} else if s.ID != m.SessionID {
		return nil, nil, fail(CodeBadInit, "its session_id does not follow from the keys that it names: "+
			"the sender has another static key than its document lists, or derives the session in another way")
	}
	plaintext, err := s.openNext(m)
	if err != nil {
		return nil, nil, err
	}
	s.Ratchet = newKey().Bytes()
	s.SendChain, err = s.rootStep()
	return s, plaintext, err
}

type keyPair struct {
	own  *ecdh.PrivateKey
	peer *ecdh.PublicKey
}

// agree sets the session's id and root key, and returns its first chain key. It fails for a key of low order.
func (s *Session) agree(pairs []keyPair) (chain []byte, ok bool) {
	var secrets []byte
	for _, pair := range pairs {
		secret, err := pair.own.ECDH(pair.peer)
		if err != nil {
			return nil, false
		}
		secrets = append(secrets, secret...)
	}
	secret := expand(extract(nil, secrets), "Initial Secret", keySize)
	s.ID, s.Root = encode(expand(secret, "Session ID", sessionIDSize)), expand(secret, "Root Key", keySize)
	return expand(secret, "Chain Key", keySize), true
}
