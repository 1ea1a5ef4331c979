package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// encryptedPush is a direct message to this identity, as far as it can be judged without the sessions.
type encryptedPush struct {
	message *e2ee.Message
	sender  *keys.Document
	created time.Time
	// accepted is when the local endpoint had the message from its sender, as far as that is known.
	accepted time.Time
	err      error
}

func (j *judge) isEncrypted(s inspect.Summary) bool {
	return s.Method == "direct.incoming" && j.isMine(s) && e2ee.IsEncrypted(s.ContentType)
}

// prepareEncrypted reads a batch's encrypted pushes and looks up their senders, which must not happen
// inside a transaction. Such a push needs no proof, so its report gets the errors of lint.
func (j *judge) prepareEncrypted(ctx context.Context, r *batchResolver, batch []inbox.Message, reports []inspect.Report) {
	r.encrypted = map[int64]*encryptedPush{}
	bySender := map[string][]*encryptedPush{}
	for i, m := range batch {
		if report := &reports[i]; j.isEncrypted(report.Summary) {
			push := readEncrypted(m.Frame, report)
			if push.created = createdAt(m); m.Local {
				push.accepted = push.created
			}
			if r.encrypted[m.ID] = push; push.err == nil {
				bySender[push.message.Sender] = append(bySender[push.message.Sender], push)
			}
		}
	}
	var lookups sync.WaitGroup
	for did, pushes := range bySender {
		lookups.Go(func() {
			for _, push := range pushes {
				var resolver keys.Resolver = r
				if !push.accepted.IsZero() { // see verifyAsAccepted
					resolver = asOf{r, did, push.accepted}
				}
				push.sender, push.err = keys.ActiveDocument(ctx, resolver, did)
			}
		})
	}
	lookups.Wait()
}

func createdAt(m inbox.Message) time.Time {
	e, _ := wire.ParseEnvelope(m.Frame) // it has a summary
	if created, err := wire.ParseTime(e.Meta.Get("created_at").Text()); err == nil {
		return created
	}
	return m.Stored
}

func readEncrypted(frame []byte, report *inspect.Report) *encryptedPush {
	e, _ := wire.ParseEnvelope(frame) // it has a summary
	m, err := e2ee.Parse(&e)
	if report.Findings = nil; err != nil {
		return &encryptedPush{err: err}
	}
	for _, f := range inspect.Lint(frame, inspect.LintOptions{}).Findings {
		if f.Severity != inspect.Error {
			continue
		} else if f.Rule == "auth.forbidden" {
			f.Severity = inspect.Warning // some clients sign what they encrypt, and that proof is ignored
		}
		report.Findings = append(report.Findings, f)
	}
	if f := report.FirstError(); f != nil {
		return &encryptedPush{err: errors.New(safetext.Clip(f.Message, 300))}
	}
	return &encryptedPush{message: m}
}

// judgeOne is [inbox.Tx.Judge] with the verdict on a message. For an encrypted one, the verdict, the
// plaintext and the session's new state go into the one transaction.
func (j *judge) judgeOne(tx *inbox.Tx, m *inbox.Message, report *inspect.Report, r *batchResolver) (bool, error) {
	push, s := r.encrypted[m.ID], report.Summary
	if push == nil {
		verdict, key := j.verdictOn(m, report, r)
		return tx.Judge(m, verdict, key)
	}
	v := inbox.Verdict{State: inbox.Verified, Peer: label(s.Sender), MessageID: label(s.MessageID)}
	key := inbox.KeyOf(s.Sender, "", s.MessageID)
	if seen, err := tx.Seen(key); err != nil {
		return false, err
	} else if seen { // a repeat, which must not reach the ratchet
		return tx.Judge(m, v, key)
	}
	if push.err != nil {
		return tx.Judge(m, j.notOpened(v, push, push.err, r), inbox.Key{})
	}
	opened, err := e2ee.Open(tx, push.message, push.sender, m.Stored)
	if _, refused := errors.AsType[*e2ee.Error](err); refused {
		return tx.Judge(m, j.notOpened(v, push, err, r), inbox.Key{})
	} else if err != nil {
		return false, err
	}
	if recorded, err := tx.Judge(m, v, key); err != nil || !recorded {
		return false, err
	}
	return true, errors.Join(opened.Commit(tx, push.created), tx.SetPlaintext(m, opened.Plaintext, opened.IsAcknowledgement()))
}

// retryOverdue gives up waiting for the first replies that other messages have overtaken.
func (j *judge) retryOverdue() error {
	return j.inbox.RetryPending(time.Now().Add(-e2ee.FirstReplyTimeout))
}

// notOpened is the verdict on an encrypted push that did not open, with what could change that.
func (j *judge) notOpened(v inbox.Verdict, push *encryptedPush, err error, r *batchResolver) inbox.Verdict {
	const lead, kept = "it is encrypted, and did not open: ", "; it is kept, and will be printed if it opens later"
	v.State, v.Reason = inbox.Held, lead+err.Error()
	if push.message == nil {
		return v
	}
	if l := r.results[push.message.Sender]; l != nil && len(l.did) <= maxLabelBytes {
		v.Signer, v.Document = l.did, l.fingerprint()
	}
	switch failure, _ := errors.AsType[*e2ee.Error](err); {
	case errors.Is(err, errSlowHost) && j.willWait:
		v.State, v.Document, v.Reason = inbox.Waiting, "", "its sender's host has not answered yet"
	case failure == nil:
		v.Reason = lead + "could not get its sender's DID document: " + safetext.Clip(err.Error(), 300) + kept
	case failure.Early:
		v.Awaits, v.Reason = push.message.SessionID, v.Reason+kept
	}
	return v
}
