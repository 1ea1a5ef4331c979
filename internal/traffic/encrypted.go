package traffic

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Encrypted is what can be told of an encrypted direct message. It is no part of the frame, so its
// plaintext is never recorded or saved.
type Encrypted struct {
	// Message has no ciphertext, and is nil for a frame that cannot be read.
	Message *e2ee.Message

	record atomic.Pointer[e2ee.Record]
	find   func() e2ee.Record // nil if there are no inboxes
}

// readEncrypted returns nil for any other frame.
func (j *Judge) readEncrypted(e *Entry) *Encrypted {
	data := e.judged()
	if !e.IsMessage() || !bytes.Contains(data, []byte("anp-direct-")) {
		return nil
	}
	envelope, _ := wire.ParseEnvelope(data) // what is not JSON has no content type
	if !e2ee.IsEncrypted(envelope.Meta.Get("content_type").Text()) {
		return nil
	}
	x := new(Encrypted)
	m, err := e2ee.Parse(&envelope)
	if err != nil {
		x.record.Store(&e2ee.Record{Problem: err.Error()})
		return x
	}
	m.Ciphertext, x.Message = nil, m
	x.record.Store(new(e2ee.Record))
	if inboxes := j.config.Inboxes; inboxes != nil {
		x.find = func() e2ee.Record {
			envelope, _ := wire.ParseEnvelope(data) // both have succeeded before
			whole, _ := e2ee.Parse(&envelope)
			return inboxes.Find(whole)
		}
	}
	// A live frame is seen before its sender has recorded it, or its recipient has opened it.
	if x.Refresh(); j.config.Live && x.MayChange() {
		time.AfterFunc(time.Second, x.Refresh)
	}
	return x
}

// excuseMissingProof makes a note of the warning that every encrypted message would get, since none may have a proof.
func (x *Encrypted) excuseMissingProof(report *inspect.Report) {
	for i := range report.Findings {
		if f := &report.Findings[i]; x != nil && f.Rule == "proof.absent" {
			f.Severity = inspect.Note
		}
	}
}

// Record returns the plaintext, with its tokens masked, or why the message does not open, if either is known.
func (x *Encrypted) Record() *e2ee.Record { return x.record.Load() }

// MayChange reports whether [Encrypted.Refresh] could find more.
func (x *Encrypted) MayChange() bool {
	return x != nil && x.find != nil && (x.Record().Plaintext == nil || x.Record().Problem != "")
}

// Refresh looks in the inboxes again.
func (x *Encrypted) Refresh() {
	if !x.MayChange() {
		return
	}
	record := x.find()
	if record.Plaintext != nil {
		record.Plaintext = secret.MaskJSON(record.Plaintext)
	}
	x.record.Store(&record)
}

// Position names the session, and the message's place in it. It is safe to show.
func (x *Encrypted) Position() string {
	const shown = 6
	switch m := x.Message; {
	case m == nil:
		return ""
	case m.Init != nil:
		return "session " + m.SessionID[:shown] + " init"
	default:
		return fmt.Sprintf("session %s pn=%d n=%d", m.SessionID[:shown], m.Header.Previous, m.Header.Number)
	}
}

// remark is the position, and the beginning of the plaintext or the problem.
func (x *Encrypted) remark() string {
	const largestRead = 8 << 10
	record := x.Record()
	content := string(record.Plaintext[:min(len(record.Plaintext), largestRead)])
	if plaintext, _ := wire.Parse([]byte(content)); plaintext.Get("text").Kind() == wire.String {
		content = `"` + plaintext.Get("text").Text() + `"`
	} else if plaintext.Get("payload").Exists() {
		content = string(plaintext.Get("payload").Raw())
	}
	return strings.TrimSpace(x.Position() + " " + cmp.Or(record.Problem, content))
}
