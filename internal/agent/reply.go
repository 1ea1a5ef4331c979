package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// autoReplyPrefix marks the id of an automatic reply, as Auto-Submitted does in mail.
const autoReplyPrefix = "auto-"

// ErrNoReply is wrapped by the error for a reply that another attempt would not get through either.
var ErrNoReply = errors.New("no reply was sent")

// AutoReply answers a verified message with a text, to its sender or in its group. The reply's id
// follows from the message, so however often that is handled, the sender gets one reply.
// Other messages wait for it, and the sender chooses the host, so all its attempts share one timeout.
func (a *Agent) AutoReply(ctx context.Context, m inbox.Message, text string) error {
	timeout := a.Transport().Timeout()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := a.reply(ctx, m, text)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the reply was not accepted within %v; --timeout allows more", timeout)
	}
	return err
}

func (a *Agent) reply(ctx context.Context, m inbox.Message, text string) error {
	push, err := wire.ParseEnvelope(m.Readable())
	if err != nil {
		return err
	}
	if strings.HasPrefix(m.MessageID, autoReplyPrefix) {
		return fmt.Errorf("%w: the message is an automatic reply itself, and two agents would never stop", ErrNoReply)
	}
	body := []wire.Member{wire.SetText("text", text)}
	if m.MessageID != "" {
		body = append(body, wire.SetText("reply_to_message_id", m.MessageID))
	}
	d := catalog.Draft{Method: "direct.send", Target: m.Peer}
	thread := "conversation_id"
	if push.Method.Text() != "direct.incoming" {
		d.Method, d.Profile, thread = "group.send", push.Profile(), "thread_id"
	} else {
		d.Target = a.currentDID(ctx, m.Peer)
	}
	d.Body = wire.NewObject(append(body, wire.Set(thread, push.Body.Get(thread).Raw()))...)
	original := cmp.Or(m.MessageID, string(push.Auth.Raw()))
	d.MessageID = fmt.Sprintf("%s%x", autoReplyPrefix, inbox.KeyOf(a.reload().FirstDID(), push.Sender(), m.Peer, original))

	result, err := a.sendReply(ctx, d)
	if d.Method == "direct.send" && isSuperseded(result, err) { // the cached document is outdated
		a.Resolver().Invalidate(d.Target)
		stale := d.Target
		if d.Target = a.currentDID(ctx, stale); d.Target == stale {
			return fmt.Errorf("%s has been replaced, and its document shows no signed hand-over yet", ShortDID(stale))
		}
		result, err = a.sendReply(ctx, d)
	}
	return replyError(result, err)
}

func (a *Agent) sendReply(ctx context.Context, d catalog.Draft) (result client.Result, err error) {
	// The peer was named by a message, so its host is not trusted.
	e, err := a.Route(ctx, d.Target, d.Row())
	if err == nil {
		result, err = a.Invoke(ctx, e, d)
	}
	if err == nil && d.Method == "group.send" {
		_ = a.RecordPosition(ctx, result) // at worst, a gap is reported that is none
	}
	return result, err
}

// isSuperseded reports whether the endpoint or its key service has answered 1019.
func isSuperseded(result client.Result, err error) bool {
	if failure, ok := errors.AsType[*KeyServiceError](err); ok {
		result = failure.Result
	}
	response, _ := wire.ParseEnvelope(result.Response)
	code, _ := response.Error.Get("code").Int()
	return code == 1019
}

func replyError(result client.Result, err error) error {
	response, _ := wire.ParseEnvelope(result.Response)
	const idempotencyConflict = 1008
	if code, _ := response.Error.Get("code").Int(); code == idempotencyConflict {
		return nil // an earlier run has replied, in other words
	} else if result.Refused() {
		err = fmt.Errorf("%s refused the reply: %s", result.Endpoint, safetext.Clip(string(result.Response), 300))
	}
	if _, lacksKeys := errors.AsType[*e2ee.Error](err); lacksKeys {
		return err // like a key service's refusal, it ends when the peer publishes keys
	}
	_, refused := errors.AsType[*client.RefusedError](err)
	_, invalid := errors.AsType[*LintError](err)
	if refused || invalid || errors.Is(err, keys.ErrDeactivated) || result.Refused() && !result.Transient && !result.Unknown && result.Advice == "" {
		return fmt.Errorf("%w: %w", ErrNoReply, err)
	}
	return err
}
