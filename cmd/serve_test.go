package cmd

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// servedHome is a home with the binary serving it, and one identity that writes to itself.
type servedHome struct {
	*serveProcess
	t        *testing.T
	dir      string
	identity *keys.Identity
	client   *http.Client
}

func newServedHome(t *testing.T, prefix ...string) *servedHome {
	h := &servedHome{t: t, dir: t.TempDir()}
	var err error
	h.identity, err = keys.NewIdentity(keys.Spec{Name: "alice"})
	h.check(err)
	h.check(keys.OpenStore(h.dir).Add(h.identity))
	h.start(prefix...)
	return h
}

func (h *servedHome) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *servedHome) start(prefix ...string) {
	process, err := startServe(h.dir, h.dir, append(prefix, "anpctl", "serve", "--listen", "127.0.0.1:0")...)
	h.check(err)
	h.t.Cleanup(process.kill)
	reach, err := transport.New(transport.Config{CAFiles: []string{process.CAFile}})
	h.check(err)
	reach.Trust(process.host)
	h.serveProcess, h.client = process, reach.Client()
}

func (h *servedHome) request(id string, size int) []byte {
	draft := catalog.Draft{Method: "direct.send", Target: h.identity.DID, MessageID: id, Body: wire.NewObject(wire.SetText("text", strings.Repeat("x", size)))}
	envelope, _ := catalog.Build(draft)
	signed, _ := sign.Request(envelope, h.identity.Key, sign.Params{KeyID: h.identity.KeyID})
	return signed
}

// post returns the answer, or "" if none came.
func (h *servedHome) post(request []byte) string {
	response, err := h.client.Post(h.URL, "application/json", bytes.NewReader(request))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, err := wire.ReadText(response.Body, wire.MaxBytes)
	if err != nil {
		return ""
	}
	return string(answer)
}

// listen returns the ids of the next messages in the mailbox.
func (h *servedHome) listen(count int) (ids []string) {
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	home := func(name string) string { return map[string]string{"ANPCTL_HOME": h.dir}[name] }
	if code := run(ctx, []string{"listen", h.WSURL, "--count", fmt.Sprint(count)}, newApp(nil, &stdout, &stderr, home)); code != exitOK {
		h.t.Fatalf("listen exited with %d: %s", code, &stderr)
	}
	for line := range bytes.Lines(stdout.Bytes()) {
		push, err := wire.Parse(line)
		h.check(err)
		ids = append(ids, push.Find("/params/meta/message_id").Text())
	}
	return ids
}

func TestServeKilledUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const senders, beforeKill = 16, 20
	h := newServedHome(t)
	type attempt struct {
		request []byte
		answer  string
	}
	attempts := make([][]attempt, senders)
	var busy, done sync.WaitGroup
	busy.Add(senders)
	for i := range attempts {
		done.Go(func() {
			underWay := sync.OnceFunc(busy.Done)
			defer underWay()
			for answer := "none yet"; answer != ""; {
				request := h.request(fmt.Sprint(i, "-", len(attempts[i])), 100)
				answer = h.post(request)
				if attempts[i] = append(attempts[i], attempt{request, answer}); len(attempts[i]) == beforeKill {
					underWay()
				}
			}
		})
	}
	busy.Wait()
	h.kill()
	done.Wait()

	h.start()
	all := slices.Concat(attempts...)
	for _, a := range all {
		if again := h.post(a.request); !strings.Contains(again, `"accepted":true`) || a.answer != "" && again != a.answer {
			t.Fatalf("first %s, and then %s", a.answer, again)
		}
	}
	// listen would hide a repeat, so the log's count of pushes is checked too.
	h.post(h.request("last", 1))
	ids := h.listen(len(all) + 1)
	h.check(h.stop())
	if pushes := strings.Count(h.log(), "delivered"); len(ids) != len(all)+1 || ids[len(all)] != "last" || pushes != len(ids) {
		t.Errorf("%d were sent; %d were pushed, and %d arrived", len(all)+1, pushes, len(ids))
	}
}

func TestServeWithAFileThatCannotGrow(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no shell to set the limit with")
	}
	h := newServedHome(t, "sh", "-c", `ulimit -f 4096 && exec "$@"`, "sh")
	accepted := 0
	answer := ""
	for ; accepted < 1000; accepted++ {
		if answer = h.post(h.request(fmt.Sprint(accepted), 50_000)); !strings.Contains(answer, `"accepted":true`) {
			break
		}
	}
	if accepted == 0 || !strings.Contains(answer, `"code":1012`) || !strings.Contains(answer, `"retryable":true`) {
		t.Fatalf("after %d messages came %q", accepted, answer)
	}
	h.listen(accepted)
	if answer := h.post(h.request("after", 50_000)); !strings.Contains(answer, `"accepted":true`) {
		t.Errorf("with the mailbox read, a message got %s", answer)
	}
	h.check(h.stop())
	if !strings.Contains(h.log(), "file too large") {
		t.Errorf("the log does not give the reason:\n%s", h.log())
	}
}

func TestServeLogEscapesWhatPeersSay(t *testing.T) {
	const hostile = "a\x1b[2J\nb\u202e"
	event := &server.Event{
		Transport: hostile, Method: hostile, Sender: hostile, Target: hostile, MessageID: hostile, Detail: hostile, Outcome: server.Accepted,
		Findings: []inspect.Finding{{Pointer: hostile}},
	}
	format := newEventFormat(render.Style{}, t.TempDir())
	for text, lines := range map[string]int{format.text(event): 3, format.text(&server.Event{Path: hostile}): 1, formatEventJSON(event): 1} {
		if strings.ContainsAny(text, "\x1b\u202e") || strings.Count(text, "\n") != lines {
			t.Errorf("got %q", text)
		}
	}
}
