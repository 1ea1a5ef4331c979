package traffic

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func TestASecretInSignedBytesIsJudgedAndThenMasked(t *testing.T) {
	const token = "Vb4Kp9Wd2Hs6Jn1Q"
	alice := identityAt("alice", "a.example")
	signed := func(id, text string) capture.Frame {
		message := must(catalog.Build(catalog.Draft{
			Method: "direct.send", MessageID: id, Sender: alice.DID, Target: "did:example:b", Body: []byte(`{"text":"` + text + `"}`),
		}))
		message = must(sign.Request(message, alice.Key, sign.Params{KeyID: alice.KeyID, Created: testenv.VectorTime}))
		return capture.Frame{Kind: capture.Message, Time: testenv.VectorTime, Data: message}
	}
	beside, forged := signed("beside", "hello"), signed("forged", "pay 10 with "+token)
	beside.Data = bytes.Replace(beside.Data, []byte(`"id":"`), []byte(`"id":"`+token), 1)
	forged.Data = bytes.Replace(forged.Data, []byte("pay 10"), []byte("pay 99"), 1)
	handshake := capture.Frame{Kind: capture.Handshake, HTTP: &capture.Exchange{
		URL: "/?t=" + token, RequestHeader: http.Header{"Sec-Websocket-Protocol": {"bearer, " + token}},
	}}
	quoted := textFrame(capture.ToClient, `{"id":"`+token+`","jsonrpc":"`+token+`","method":"`+token+`"}`)

	path := filepath.Join(t.TempDir(), "capture")
	config := Config{Resolver: keys.NewDocuments(alice.Document), InOrder: true, Record: must(capture.Create(path))}
	live := judged(t, config, framesSource(handshake, signed("inside", "use "+token), beside, forged, quoted))
	if err := config.Record.Close(); err != nil {
		t.Fatal(err)
	}
	saved := must(os.ReadFile(path))
	reopened := judged(t, Config{InOrder: true}, Reader(bytes.NewReader(saved)))
	verdicts := func(entries []*Entry) string {
		return fmt.Sprint([]inspect.Verdict{entries[1].Report.Verdict, entries[2].Report.Verdict, entries[3].Report.Verdict})
	}
	if verdicts(live) != "[verified verified invalid]" || verdicts(reopened) != "[unproven verified unproven]" {
		t.Errorf("live %s, reopened %s", verdicts(live), verdicts(reopened))
	}
	if e := reopened[1]; e.Report.OK || e.Report.FirstError() != nil || !strings.Contains(e.Remark(), "cannot be checked again") {
		t.Errorf("reopened with %+v, %q", e.Report, e.Remark())
	}

	config.Record = nil
	everything := string(saved)
	for _, e := range live {
		everything += fmt.Sprintf("%s %+v %+v %+v", e.Data, e.HTTP, e.Report, NewJudge(config, NewLog(1, 1)).Explain(t.Context(), e))
	}
	if at := strings.Index(everything, token); at >= 0 {
		t.Errorf("the token shows after %s", everything[max(at-100, 0):at])
	}
	if e, f := live[4], live[4].Report.FirstError(); string(e.Data[f.Start:f.End]) != `"REDACTED"` {
		t.Errorf("%s points at %s", f.Rule, e.Data[f.Start:f.End])
	}
}

// BenchmarkJudgeWithSecrets is BenchmarkJudge at its worst: each frame brings a new token, and is recorded.
func BenchmarkJudgeWithSecrets(b *testing.B) {
	alice := identityAt("alice", "a.example")
	frames := make([]capture.Frame, 10_000)
	for i := range frames {
		frames[i] = signedBy(alice, i, "")
		frames[i].Data = fmt.Appendf(nil, `{"ticket":"%s",%s`, rand.Text(), frames[i].Data[1:])
	}
	for b.Loop() {
		record := must(capture.Create(filepath.Join(b.TempDir(), "capture")))
		judged(b, Config{Resolver: keys.NewDocuments(alice.Document), Live: true, Record: record}, framesSource(frames...))
		_ = record.Close()
	}
	b.ReportMetric(float64(b.N*len(frames))/b.Elapsed().Seconds(), "frames/s")
}

func TestSaveMasksWhatWasLearnedLater(t *testing.T) {
	token, path := rand.Text(), filepath.Join(t.TempDir(), "capture")
	entries := judged(t, Config{}, framesSource(
		textFrame(capture.ToClient, `{"text":"`+token+`"}`), textFrame(capture.ToServer, `{"jwt":"`+token+`"}`)))
	if err := NewJudge(Config{}, NewLog(1, 1)).Save(path, entries[:1]); err != nil {
		t.Fatal(err)
	}
	if saved := string(must(os.ReadFile(path))); !strings.Contains(saved, `\"text\":\"REDACTED\"`) {
		t.Errorf("saved %s", saved)
	}
}
