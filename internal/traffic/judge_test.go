package traffic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

func TestSlowHostDelaysOnlyItsOwnVerdicts(t *testing.T) {
	slow, quick := identityAt("slow", "slow.example"), identityAt("quick", "quick.example")
	hosts := newSlowHosts(func(host string) bool { return host == "slow.example" }, slow, quick)
	var frames []capture.Frame
	for i := range 200 {
		frames = append(frames, signedBy(slow, 2*i, ""), signedBy(quick, 2*i+1, ""))
	}
	frames = append(frames, signedBy(slow, 400, "twice"), signedBy(slow, 401, "twice"))
	log, wait := start(t.Context(), Config{Resolver: hosts, Live: true}, framesSource(frames...))

	await(log, func(v View) bool { return v.Len() == len(frames) && v.Stats().Pending == 202 })
	for _, e := range shown(log) {
		if isSlow := e.Report.Summary.Sender == slow.DID; e.Pending != isSlow || (e.Report.Verdict == inspect.Verified) == isSlow || e.Level() != Fine {
			t.Fatalf("#%d: pending %v, verdict %q, findings %v", e.Number, e.Pending, e.Report.Verdict, e.Report.Findings)
		}
	}
	close(hosts.release)
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	late := shown(log)
	if replay := late[len(late)-1].Report.FirstError(); replay == nil || replay.Rule != inspect.RuleProofReplay {
		t.Errorf("the later of two uses of a nonce is the replay, but it has %v", replay)
	}
	if inOrder := judged(t, Config{Resolver: hosts, InOrder: true}, framesSource(frames...)); !slices.Equal(outline(late), outline(inOrder)) {
		t.Error("waiting for a host changed the findings")
	}
}

// stalledDID is a resolver that never answers for one DID.
type stalledDID struct {
	*keys.Documents
	did string
}

func (s stalledDID) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	if did == s.did {
		<-ctx.Done()
	}
	return s.Documents.Resolve(ctx, did)
}

func TestAKnownSignerDoesNotWaitForAnotherOnItsHost(t *testing.T) {
	known, stalled := identityAt("known", "one.example"), identityAt("stalled", "one.example")
	ctx, leave := context.WithCancel(t.Context())
	settled := make(chan struct{})
	log, wait := start(ctx, Config{Resolver: stalledDID{keys.NewDocuments(known.Document), stalled.DID}, Live: true},
		func(_ context.Context, feed Feed) error {
			feed.Frame(signedBy(known, 1, ""))
			<-settled
			feed.Frame(signedBy(stalled, 2, ""))
			feed.Frame(signedBy(known, 3, ""))
			return nil
		})
	await(log, func(v View) bool { return v.Len() == 1 && v.Stats().Pending == 0 })
	close(settled)
	await(log, func(v View) bool { return v.Len() == 3 })
	if e := shown(log)[2]; e.Pending || e.Report.Verdict != inspect.Verified {
		t.Errorf("pending %v, verdict %q", e.Pending, e.Report.Verdict)
	}
	leave()
	if err := wait(); err != nil {
		t.Error(err)
	}
}

func TestLookupsAreBounded(t *testing.T) {
	signer := identityAt("a", "signer.example")
	frame := signedBy(signer, 1, "")
	for name, c := range map[string]struct {
		host func(i int) string
		most int
	}{
		"one host":   {func(int) string { return "slow.example" }, maxLookupsPerHost},
		"many hosts": {func(i int) string { return fmt.Sprintf("slow%d.example", i) }, maxLookups},
	} {
		t.Run(name, func(t *testing.T) {
			frames := make([]capture.Frame, 600)
			for i := range frames {
				frames[i] = frame
				frames[i].Data = bytes.ReplaceAll(frame.Data, []byte(signer.DID), fmt.Appendf(nil, "did:wba:%s:u%d", c.host(i), i))
			}
			hosts := newSlowHosts(func(string) bool { return true })
			log, wait := start(t.Context(), Config{Resolver: hosts, Live: true}, framesSource(frames...))
			await(log, func(v View) bool { return v.Stats().Pending == len(frames) })
			close(hosts.release)
			if err := wait(); err != nil {
				t.Fatal(err)
			}
			if pending := slices.ContainsFunc(shown(log), func(e *Entry) bool { return e.Pending }); pending || hosts.most > c.most {
				t.Errorf("%d look-ups at once, of at most %d; a frame still pending: %v", hosts.most, c.most, pending)
			}
		})
	}
}

func TestLeavingDoesNotWaitForAHost(t *testing.T) {
	slow := identityAt("slow", "slow.example")
	ctx, leave := context.WithCancel(t.Context())
	log, wait := start(ctx, Config{Resolver: newSlowHosts(func(string) bool { return true })}, framesSource(signedBy(slow, 1, "")))
	await(log, func(v View) bool { return v.Stats().Pending == 1 })
	leave()
	if err := wait(); err != nil || shown(log)[0].Report.Verdict != inspect.Unproven {
		t.Errorf("got %v and %+v", err, shown(log)[0].Report)
	}
}

type brokenResolver struct{}

func (brokenResolver) Invalidate(string) bool { return false }

func (brokenResolver) Resolve(context.Context, string) (*keys.Document, error) { panic("boom") }

func TestPanicBecomesAnError(t *testing.T) {
	frame := signedBy(identityAt("a", "a.example"), 1, "")
	for name, source := range map[string]Source{"a look-up": framesSource(frame, frame), "the source": func(context.Context, Feed) error { panic("boom") }} {
		if _, wait := start(t.Context(), Config{Resolver: brokenResolver{}}, source); !errors.Is(wait(), ErrCrashed) || !strings.Contains(wait().Error(), "boom") {
			t.Errorf("a panic in %s: got %v", name, wait())
		}
	}
}

func reopened(t *testing.T, path string, config Config) []*Entry {
	file := must(os.Open(path))
	defer file.Close()
	return judged(t, config, Reader(file))
}

func TestCaptureReopensWithTheSameFindings(t *testing.T) {
	alice := identityAt("alice", "gone.example")
	altered := signedBy(alice, 2, "")
	altered.Data = bytes.Replace(altered.Data, []byte("hello"), []byte("HELLO"), 1)
	frames := []capture.Frame{
		signedBy(alice, 1, "n"), altered, signedBy(alice, 3, "n"),
		textFrame(capture.ToClient, `{"jsonrpc":"2.0","id":"9","result":{"access_token":"s3cret"}}`),
		textFrame(capture.ToServer, `{"jsonrpc":"2.0","id":"10","method":"x.y","params":{"meta":{"token":"s3cret"}}}`),
		textFrame(capture.ToServer, `{"broken`),
		{Kind: capture.Binary, Data: []byte{0, 0xFF}},
	}
	recorded, saved := filepath.Join(t.TempDir(), "recorded"), filepath.Join(t.TempDir(), "saved")
	record, log := must(capture.Create(recorded)), NewLog(MaxFrames, MaxBytes)
	judge := NewJudge(Config{Resolver: keys.NewDocuments(alice.Document), Live: true, Record: record}, log)
	if err := errors.Join(judge.Run(t.Context(), framesSource(frames...)), record.Close(), judge.Save(saved, shown(log))); err != nil {
		t.Fatal(err)
	}
	live := shown(log)
	if live[0].Report.Verdict != inspect.Verified || strings.Contains(fmt.Sprintf("%s %s %v", live[3].Data, live[4].Data, live[4].Report), "s3cret") {
		t.Fatalf("want a verified frame and no token, got %v", outline(live))
	}
	for _, path := range []string{recorded, saved} {
		if again := reopened(t, path, Config{InOrder: true}); !slices.Equal(outline(again), outline(live)) {
			t.Errorf("%s:\n got %v\nwant %v", path, outline(again), outline(live))
		}
		if bytes.Contains(testenv.Read(t, path), []byte("s3cret")) {
			t.Errorf("%s holds a token", path)
		}
	}
	if err := judge.Save(saved, live); !errors.Is(err, os.ErrExist) {
		t.Errorf("saving over a file: got %v", err)
	}

	cut := append(testenv.Read(t, recorded), `{"anpctl_capture":1,"time":"20`...)
	if again := judged(t, Config{}, Reader(bytes.NewReader(cut))); !slices.Equal(outline(again[:len(live)]), outline(live)) || again[len(live)].Kind != capture.Gap {
		t.Errorf("after a cut line: got %v", outline(again))
	}
	if later := reopened(t, recorded, Config{At: time.Now}); later[0].Report.Verdict != inspect.Invalid {
		t.Errorf("judged at another time, the first frame is %s", later[0].Report.Verdict)
	}
}

func TestCaptureCannotVouchForAnybodyElse(t *testing.T) {
	victim, forger := identityAt("alice", "bank.example"), identityAt("mallory", "bank.example")
	claimed := *forger
	claimed.DID, claimed.KeyID = victim.DID, strings.Replace(forger.KeyID, forger.DID, victim.DID, 1)
	claimed.Document = must(keys.ParseDocument(bytes.ReplaceAll(forger.Document.Raw, []byte(forger.DID), []byte(victim.DID))))
	for name, who := range map[string]*keys.Identity{
		"an e1_ DID with another key": &claimed,
		"a domain's own DID":          must(keys.NewIdentity(keys.Spec{Name: "root", Domain: "bank.example", Path: keys.RootPath})),
		"a did:web":                   must(keys.NewIdentity(keys.Spec{Name: "web", Domain: "bank.example", Method: keys.MethodWeb})),
		"a k1_ DID":                   must(keys.NewIdentity(keys.Spec{Name: "k", Domain: "bank.example", Type: keys.Secp256k1})),
	} {
		if got := judged(t, Config{}, framesSource(documentFrame(who.Document), signedBy(who, 1, "")))[0].Report.Verdict; got != inspect.Unproven {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestRecordedVendorTraffic(t *testing.T) {
	entries := reopened(t, testenv.Vectors(t, "real-server/ws.jsonl"), Config{})
	var unanswered []string
	for _, e := range entries {
		if e.isUnanswered() {
			unanswered = append(unanswered, e.Method())
		}
		if e.IsMessage() && e.Exchange() == nil {
			t.Errorf("#%d has no handshake", e.Number)
		}
	}
	if len(entries) != 23 || !slices.Equal(unanswered, []string{"anp.get_capabilities"}) {
		t.Errorf("got %d frames, and unanswered %q", len(entries), unanswered)
	}
}

func TestLinesWaitForAnswersButNotForASilentPipe(t *testing.T) {
	ask := func(id int) string { return fmt.Sprintf(`{"jsonrpc":"2.0","id":"%d","method":"x.y"}`+"\n", id) }
	const answer2 = `{"jsonrpc":"2.0","id":"2","result":{}}` + "\n"
	run := func(r io.Reader, timeout time.Duration) <-chan string {
		printed := make(chan string, 10)
		lines := &Lines{
			Hold: true, HoldTimeout: timeout, Flush: func() {}, OnState: func(State) {},
			Print: func(e *Entry) { printed <- fmt.Sprint(e.Number, e.isUnanswered()) },
			Late:  func(number int, _ inspect.Finding) { printed <- "late " + strconv.Itoa(number) },
		}
		go func() {
			printed <- fmt.Sprint(NewJudge(Config{Resolver: keys.NewDocuments(), InOrder: true}, lines).Run(t.Context(), Reader(r)))
		}()
		return printed
	}
	expect := func(printed <-chan string, lines ...string) {
		t.Helper()
		for _, want := range lines {
			if got := <-printed; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
	expect(run(strings.NewReader(ask(1)+ask(2)+answer2), 0), "1 true", "2 false", "3 false", "<nil>")

	r, w := io.Pipe()
	printed := run(r, time.Millisecond)
	fmt.Fprint(w, ask(1))
	expect(printed, "1 false")
	fmt.Fprint(w, ask(2)+answer2)
	expect(printed, "2 false", "3 false")
	w.Close()
	expect(printed, "late 1", "<nil>")
}

// BenchmarkJudge takes signed frames of about 1 KB from a source to the screen's log.
func BenchmarkJudge(b *testing.B) {
	alice := identityAt("alice", "a.example")
	frames := make([]capture.Frame, 10_000)
	for i := range frames {
		frames[i] = signedBy(alice, i, "")
	}
	for b.Loop() {
		judged(b, Config{Resolver: keys.NewDocuments(alice.Document), Live: true}, framesSource(frames...))
	}
	b.ReportMetric(float64(b.N*len(frames))/b.Elapsed().Seconds(), "frames/s")
}
