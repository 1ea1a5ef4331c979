package demo

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// step is a frame to send, and how many the endpoint sends because of it.
type step struct {
	from    *agent
	kind    websocket.MessageType
	data    []byte
	replies int
}

const (
	answered  = 1
	delivered = 2 // answered, and pushed to the recipient
)

// writer makes the script's messages, and keeps the errors for the end.
type writer struct {
	count int
	err   error
}

func (w *writer) check(message []byte, err error) []byte {
	w.err = errors.Join(w.err, err)
	return message
}

func (w *writer) build(d catalog.Draft) []byte {
	w.count++
	d.ID = fmt.Sprintf("req-%d", w.count)
	if d.MessageID == "" && d.Row().HasMessage {
		d.MessageID = fmt.Sprintf("msg-%d", w.count)
	}
	return w.check(catalog.Build(d))
}

func send(from, to *agent, body ...wire.Member) catalog.Draft {
	return catalog.Draft{Method: "direct.send", Sender: from.DID, Target: to.DID, Body: wire.NewObject(body...)}
}

func (w *writer) text(from, to *agent, text string) []byte {
	return w.build(send(from, to, wire.SetText("text", text)))
}

func (w *writer) sign(by *agent, message []byte, p sign.Params) []byte {
	p.KeyID = by.KeyID
	return w.check(sign.Request(message, by.Key, p))
}

// signWithSpaces makes a well-known mistake: it hashes what Python's json.dumps(sort_keys=True) writes.
func (w *writer) signWithSpaces(by *agent, message []byte) []byte {
	e, err := wire.ParseEnvelope(w.sign(by, message, sign.Params{}))
	proof := e.Auth.Get("origin_proof")
	input, inputErr := sign.ParseInput(proof.Get("signatureInput").Text())
	spaced := jsontext.Value(w.check(sign.RequestObject(e.Method.Raw(), e.Meta.Raw(), e.Body.Raw())))
	w.err = errors.Join(w.err, err, inputErr,
		spaced.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)))

	digest := sign.ContentDigest(spaced)
	components := sign.OriginComponents(e.Method.Text(), sign.TargetURI(e.Target()), digest)
	signature := w.check(by.Key.Sign(sign.Base(components, input.Params)))
	return e.WithParams(wire.Set("auth", e.Auth.Edit(wire.Set("origin_proof", proof.Edit(
		wire.SetText("contentDigest", digest),
		wire.SetText("signature", sign.Label+"=:"+base64.StdEncoding.EncodeToString(signature)+":"),
	)))))
}

func replace(message []byte, old, with string) []byte {
	return bytes.Replace(message, []byte(old), []byte(with), 1)
}

func (d *Demo) script() ([]step, error) {
	var (
		w          writer
		steps      []step
		alice, bob = d.alice, d.bob
		fresh      sign.Params
	)
	add := func(from *agent, replies int, message []byte) {
		steps = append(steps, step{from, websocket.MessageText, message, replies})
	}
	capabilities := catalog.Draft{Method: "anp.get_capabilities"}

	add(alice, answered, w.build(capabilities))
	firstNonce := sign.Params{Nonce: catalog.NewID("n")}
	add(alice, delivered, w.sign(alice, w.text(alice, bob, "Hello Bob, is the order ready?"), firstNonce))
	add(alice, answered, replace(w.sign(alice, w.text(alice, bob, "Please pay 10 euros"), fresh), "pay 10", "pay 99"))
	encoded := send(alice, bob,
		wire.SetText("payload_b64u", base64.RawURLEncoding.EncodeToString([]byte("order 1042: 3 crates of tea"))))
	encoded.ContentType = "application/octet-stream"
	add(alice, delivered, w.sign(alice, w.build(encoded), fresh))
	add(bob, answered, []byte(`{'jsonrpc': '2.0', 'id': 'req-py', 'method': 'anp.get_capabilities'}`))
	add(bob, answered, replace(w.build(capabilities), fmt.Sprintf(`"req-%d"`, w.count), "7"))
	add(bob, answered, w.sign(bob, w.text(bob, alice, "My clock is on local time"),
		sign.Params{Created: time.Now().Add(-8 * time.Hour)}))
	add(bob, delivered, w.sign(bob, w.text(bob, alice, "Yes, it leaves the warehouse today."), fresh))
	add(alice, answered, w.sign(alice, w.text(alice, bob, "A new message with an old nonce"), firstNonce))
	conflict := send(alice, bob, wire.SetText("text", "Other words under an old operation_id"))
	conflict.MessageID = "msg-2"
	add(alice, answered, w.sign(alice, w.build(conflict), fresh))
	add(bob, answered, w.sign(bob,
		replace(w.text(bob, alice, "With a member of my own"), `"meta":{`, `"meta":{"priority":"high",`), fresh))
	add(bob, delivered, w.sign(bob, w.text(bob, alice, "你好，Alice！已经发货了 📦"), fresh))
	add(alice, answered, w.signWithSpaces(alice, w.text(alice, bob, "Signed by a Python script")))
	add(alice, delivered, w.sign(alice, w.text(alice, bob, "Thank you!"), fresh))
	steps = append(steps, d.groupScript(&w)...)
	return steps, w.err
}
