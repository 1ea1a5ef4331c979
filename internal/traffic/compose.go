package traffic

import (
	"context"
	"errors"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// Composer writes messages as the identity of a socket, and sends them on it.
type Composer struct {
	*Socket
	// Recipient turns what the user typed into a DID.
	Recipient func(ctx context.Context, typed string) (string, error)
}

// Self returns the DID that signs, or "" if there is no identity.
func (c *Composer) Self() string {
	if identity := c.Client.Identity(); identity != nil {
		return identity.DID
	}
	return ""
}

// Template returns an unsigned call of a method, with placeholders. to may be "" if it has no target.
func (c *Composer) Template(ctx context.Context, method *catalog.Method, to string) (message []byte, err error) {
	draft := catalog.Draft{Method: method.Name, Profile: method.Profiles[0], Sender: c.Self()}
	if method.Target != "" {
		if draft.Target, err = c.Recipient(ctx, to); err != nil {
			return nil, err
		}
	}
	return catalog.Template(draft)
}

// Sign returns a message on one line, with a new origin proof if it has one or calls for one.
func (c *Composer) Sign(message []byte) ([]byte, error) {
	e, err := wire.ParseEnvelope(message)
	if err != nil {
		return nil, err
	}
	name := e.Method.Text()
	_, target := e.Target()
	method := catalog.Lookup(name, e.Profile())
	wanted := e.Auth.Get("origin_proof").Exists() || method == nil && target != "" ||
		method != nil && method.Proof == catalog.ProofRequired
	if !wanted || catalog.IsPush(name) {
		return wire.Compact(message), nil
	}
	identity := c.Client.Identity()
	if identity == nil {
		return nil, errors.New(`there is no identity to sign with; "anpctl keys new NAME" makes one`)
	}
	return sign.Request(message, identity.Key, sign.Params{KeyID: identity.KeyID})
}

// Renew gives a call new ids and the present time, so that it is not a retry of what it was copied from.
func Renew(message []byte) ([]byte, error) {
	e, err := wire.ParseEnvelope(message)
	if err != nil {
		return nil, err
	}
	id := catalog.NewID("msg")
	var edits []wire.Member
	for _, edit := range []wire.Member{
		wire.SetText("operation_id", id), wire.SetText("message_id", id),
		wire.SetText("created_at", time.Now().UTC().Format(time.RFC3339)),
	} {
		if e.Meta.Get(edit.Name).Exists() {
			edits = append(edits, edit)
		}
	}
	var top []wire.Member
	if len(edits) > 0 {
		top = append(top, wire.Set("params", e.Params.Edit(wire.Set("meta", e.Meta.Edit(edits...)))))
	}
	if e.ID.Exists() {
		top = append(top, wire.SetText("id", catalog.NewID("req")))
	}
	return e.Root.Edit(top...), nil
}
