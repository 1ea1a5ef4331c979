package traffic

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func identityAt(name, domain string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Domain: domain}))
}

// signedBy returns a request that was signed, and seen, long ago.
func signedBy(who *keys.Identity, id int, nonce string) capture.Frame {
	name := strconv.Itoa(id)
	message := must(catalog.Build(catalog.Draft{
		Method: "direct.send", ID: name, MessageID: name, Sender: who.DID, Target: "did:example:b", Body: []byte(`{"text":"hello"}`),
	}))
	signed := must(sign.Request(message, who.Key, sign.Params{KeyID: who.KeyID, Created: testenv.VectorTime, Nonce: nonce}))
	return capture.Frame{Kind: capture.Message, Time: testenv.VectorTime, Data: signed}
}

func textFrame(direction capture.Direction, text string) capture.Frame {
	return capture.Frame{Kind: capture.Message, Direction: direction, Data: []byte(text)}
}

func framesSource(frames ...capture.Frame) Source {
	return func(_ context.Context, feed Feed) error {
		for _, f := range frames {
			feed.Frame(f)
		}
		return nil
	}
}

// slowHosts is a resolver whose hosts answer at once, but for those that are held until release.
type slowHosts struct {
	*keys.Documents
	isHeld  func(host string) bool
	release chan struct{}

	mu            sync.Mutex
	waiting, most int
}

func newSlowHosts(isHeld func(host string) bool, identities ...*keys.Identity) *slowHosts {
	var documents []*keys.Document
	for _, identity := range identities {
		documents = append(documents, identity.Document)
	}
	return &slowHosts{Documents: keys.NewDocuments(documents...), isHeld: isHeld, release: make(chan struct{})}
}

func (*slowHosts) Invalidate(string) bool { return false }

func (s *slowHosts) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	if s.isHeld != nil && s.isHeld(hostOf(did)) {
		s.count(+1)
		defer s.count(-1)
		select {
		case <-s.release:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.Documents.Resolve(ctx, did)
}

func (s *slowHosts) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting += change
	s.most = max(s.most, s.waiting)
}

// start runs a judge beside the test. wait returns its error.
func start(ctx context.Context, config Config, source Source) (log *Log, wait func() error) {
	log, done := NewLog(MaxFrames, MaxBytes), make(chan error, 1)
	go func() { done <- NewJudge(config, log).Run(ctx, source) }()
	return log, sync.OnceValue(func() error { return <-done })
}

func judged(t testing.TB, config Config, source Source) []*Entry {
	t.Helper()
	if config.Resolver == nil {
		config.Resolver = keys.NewDocuments()
	}
	log, wait := start(t.Context(), config, source)
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	return shown(log)
}

func shown(log *Log) (entries []*Entry) {
	log.Read(func(v View) {
		for i := range v.Len() {
			entries = append(entries, v.At(i))
		}
	})
	return entries
}

func await(log *Log, holds func(View) bool) {
	for done := false; ; <-log.Changed() {
		if log.Read(func(v View) { done = holds(v) }); done {
			return
		}
	}
}

// outline gives what must be the same when a capture is opened again.
func outline(entries []*Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprint(e.Number, e.Kind, e.Partner, e.Report.OK, e.Report.Verdict, e.Report.Findings))
	}
	return lines
}
