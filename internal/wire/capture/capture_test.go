package capture

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
)

var noon = time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)

// version1 is what testdata/version1.jsonl holds. Neither may ever change.
func version1() []Frame {
	at := noon.Add(time.Second)
	return []Frame{
		{Time: noon.Add(1), Connection: "ws-1", Kind: Handshake, Direction: ToServer, HTTP: &Exchange{
			Method: "GET", URL: "wss://example.com/anp?token=REDACTED", RequestHeader: http.Header{"Authorization": {"Bearer REDACTED"}},
			Status: 101, ResponseHeader: http.Header{"Upgrade": {"websocket"}},
		}},
		{Time: at, Connection: "ws-1", Kind: Message, Direction: ToClient, Data: []byte("{\"text\": \"你好\",\n\"n\": 1.0}")},
		{Time: at, Connection: "ws-1", Kind: Message, Direction: ToServer, Data: []byte("\"\xff\"")},
		{Time: at, Connection: "ws-1", Kind: Binary, Direction: ToServer, Data: []byte{0, 1}},
		{Time: at, Connection: "ws-1", Kind: Ping, Direction: ToClient, Data: []byte("1")},
		{Time: at, Connection: "ws-1", Kind: Pong, Direction: ToServer, Data: []byte("1")},
		{Time: at, Connection: "ws-1", Kind: Close, Direction: ToServer, CloseCode: 1000, Data: []byte("consumed=1")},
		{Time: at, Connection: "http-2", Kind: HTTP, Direction: ToClient, HTTP: &Exchange{Method: "POST", URL: "https://example.com/anp", Status: 204}},
		{Time: at, Kind: Gap, Note: "reconnecting"},
		{Kind: Document, Data: []byte(`{"id":"did:wba:example.com"}`)},
	}
}

func write(t testing.TB, frames ...Frame) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "capture.jsonl")
	w, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, f := range frames {
		if err := w.Write(f); err != nil {
			t.Fatal(err)
		}
	}
	return testenv.Read(t, path) // before Close, as after a kill
}

// readAll leaves positions out, so that frames compare equal to those written.
func readAll(text []byte) (frames []Frame, err error) {
	for r := NewReader(bytes.NewReader(text)); ; {
		f, err := r.Next()
		if err == io.EOF {
			return frames, nil
		} else if err != nil {
			return frames, err
		}
		f.Line, f.Column = 0, 0
		frames = append(frames, f)
	}
}

func TestVersion1OpensHoweverItWasSaved(t *testing.T) {
	frozen := testenv.Read(t, "testdata/version1.jsonl")
	var indented, utf16 []byte
	for line := range bytes.Lines(frozen) {
		indented = append(append(indented, wire.Indent(line)...), '\n')
	}
	for _, c := range "\uFEFF" + string(frozen) {
		utf16 = append(utf16, byte(c), byte(c>>8))
	}
	for name, text := range map[string][]byte{
		"frozen": frozen, "written now": write(t, version1()...), "indented": indented, "UTF-16": utf16,
		"CRLF and blank lines": bytes.ReplaceAll(frozen, []byte("\n"), []byte("\r\n\r\n")),
		"byte-order mark":      append([]byte("\uFEFF"), frozen...),
	} {
		if got, err := readAll(text); err != nil || !reflect.DeepEqual(got, version1()) {
			t.Errorf("%s: read %+v, %v", name, got, err)
		}
		if got := Documents(bytes.NewReader(text)); len(got) != 1 || !bytes.Equal(got[0], version1()[9].Data) {
			t.Errorf("%s: the documents are %q", name, got)
		}
	}
}

func TestTruncationLosesOnlyTheLastLine(t *testing.T) {
	whole := write(t, version1()...)
	for size := 2; size < len(whole); size++ { // a lone "{" could begin anything
		cut := whole[:size]
		want := version1()[:bytes.Count(whole[:size+1], []byte("\n"))]
		got, err := readAll(cut)
		if whole[size] != '\n' && whole[size-1] != '\n' {
			if last := len(got) - 1; last < 0 || got[last].Kind != Gap || !strings.Contains(got[last].Note, "cut short") {
				t.Fatalf("cut after %q: no gap in %+v", cut[max(0, size-20):], got)
			}
			got = got[:len(got)-1]
		}
		if err != nil || len(got) != len(want) || len(got) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("cut at %d: %d frames, want %d: %v", size, len(got), len(want), err)
		}
	}
}

func TestAnyBytesComeBack(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		texts := rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })
		data := rapid.OneOf(rapid.SliceOf(rapid.Byte()), texts).Draw(t, "data")
		line, err := encode(Frame{Kind: Message, Data: data})
		if err != nil || bytes.Count(line, []byte("\n")) != 1 {
			t.Fatalf("wrote %q, %v", line, err)
		}
		if got, err := readAll(line); err != nil || len(got) != 1 || !bytes.Equal(got[0].Data, data) {
			t.Fatalf("read %+v, %v", got, err)
		}
	})
}

func TestTheLargestFramesComeBack(t *testing.T) {
	for _, filler := range []string{"a", "\x01"} {
		data := bytes.Repeat([]byte(filler), wire.MaxBytes+1)
		got, err := readAll(write(t, Frame{Kind: Binary, Data: data}, Frame{Kind: Ping}))
		if err != nil || len(got) != 2 || !bytes.Equal(got[0].Data, data) {
			t.Errorf("16 MiB of %q: %d frames, %v", filler, len(got), err)
		}
	}
}

func TestTokensAreMaskedAndSignedBytesAreNot(t *testing.T) {
	signed := `{"params": {"auth": {"origin_proof": {}}, "body": {"token": "part of the message"}}}`
	answer := Frame{Kind: Message, Data: []byte(`{"result":{"access_token":"s3cret"}}`), HTTP: &Exchange{
		URL:            "https://user:s3cret@example.com/ws?token=s3cret",
		RequestHeader:  http.Header{"Authorization": {"Bearer s3cret"}, "Cookie": {"s3cret"}, "User-Agent": {"not UTF-8: \xff"}},
		ResponseHeader: http.Header{"Authentication-Info": {`access_token="s3cret"`}},
	}}
	text := write(t, answer, Frame{Kind: Message, Data: []byte(signed)})
	if bytes.Contains(text, []byte("s3cret")) {
		t.Errorf("a token is in %s", text)
	}
	if got, err := readAll(text); err != nil || string(got[1].Data) != signed || !got[0].DataChanged || got[1].DataChanged {
		t.Errorf("read %+v, %v", got, err)
	}
	if answer.HTTP.RequestHeader.Get("Cookie") != "s3cret" || !bytes.Contains(answer.Data, []byte("s3cret")) {
		t.Error("masking changed the caller's frame")
	}
}

func TestCreateIsPrivateAndNeverOverwrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "capture.jsonl")
	w, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(Frame{Kind: Ping}), w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := Create(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Create: %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	if w.Write(Frame{Kind: Ping}) == nil {
		t.Error("a write after Close was silently lost")
	}
}

func TestLinesThatAreNotFrames(t *testing.T) {
	const ping = `{"anpctl_capture":1,"kind":"ping"}` + "\n"
	for _, newer := range []string{`{"anpctl_capture":2,"kind":"ping"}`, `{"anpctl_capture":2,"time":7}`} {
		got, err := readAll([]byte(ping + newer))
		if len(got) != 1 || !errors.Is(err, ErrNewer) || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%s: %d frames, %v", newer, len(got), err)
		}
	}
	const damaged = `{"anpctl_capture":1,"kind":"binary","base64":"?"}`
	want := []Frame{{Kind: Ping}, {Kind: Message, Data: []byte(damaged), Note: "this line of the capture is damaged"}, {Kind: "later", Foreign: true}}
	got, err := readAll([]byte(ping + damaged + "\n" + `{"anpctl_capture":1,"kind":"later","more":true}`))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestPlainEnvelopesStayAsTheyAre(t *testing.T) {
	// The second could pass for a line of a recording, but for its jsonrpc. The last is cut off.
	texts := []string{"{\n  \"id\": 1.0\n}", `{"jsonrpc":"2.0","type":"frame","time":1,"direction":"client-to-server"}`, "not JSON\n", "{"}
	r := NewReader(strings.NewReader(texts[0] + "\n" + texts[1] + "\n" + texts[2] + texts[3]))
	for i, line := range []int{1, 4, 5, 6} {
		want := Frame{Kind: Message, Data: []byte(texts[i]), Line: line, Column: 1}
		if got, err := r.Next(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestAShortLineInAPipeDoesNotBlock(t *testing.T) {
	source, sink := io.Pipe()
	defer sink.Close()
	go io.WriteString(sink, "{}\n") //nolint:errcheck // the read below fails with it
	if got, err := NewReader(source).Next(); err != nil || string(got.Data) != "{}" {
		t.Errorf("read %+v, %v", got, err)
	}
}

const sampleRecording = `{"connection":"a","type":"handshake","time":1774785600.25,"path":"/ws","request_headers":{"host":"h"},"status":101}
{"connection":"a","type":"frame","time":1774785600,"direction":"server-to-client","text":"{}"}
{"name":"b","time":1774785600,"method":"POST","path":"/rpc","request_headers":{},"request_body":"[]","status":204}`

func TestRecordings(t *testing.T) {
	none := http.Header{}
	want := []Frame{
		{Time: noon.Add(time.Second / 4), Connection: "a", Kind: Handshake, Direction: ToServer, Data: []byte{},
			HTTP: &Exchange{Method: "GET", URL: "/ws", RequestHeader: http.Header{"Host": {"h"}}, Status: 101, ResponseHeader: none}},
		{Time: noon, Connection: "a", Kind: Message, Direction: ToClient, Data: []byte("{}")},
		{Time: noon, Connection: "b", Kind: Message, Direction: ToServer, Data: []byte("[]"), HTTP: &Exchange{Method: "POST", URL: "/rpc", RequestHeader: none}},
		{Time: noon, Connection: "b", Kind: HTTP, Direction: ToClient, Data: []byte{},
			HTTP: &Exchange{Method: "POST", URL: "/rpc", RequestHeader: none, Status: 204, ResponseHeader: none}},
	}
	for i := range want {
		want[i].Foreign = true
	}
	if got, err := readAll([]byte(sampleRecording)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestRecordingOfARealServer(t *testing.T) {
	for file, want := range map[string]int{"ws.jsonl": 4 + 19, "http.jsonl": 2 * 91} {
		got, err := readAll(testenv.Read(t, testenv.Vectors(t, "real-server/"+file)))
		if err != nil || len(got) != want {
			t.Errorf("%s: %d frames, want %d: %v", file, len(got), want, err)
		}
		for _, f := range got {
			if f.Time.Year() != 2027 || f.Connection == "" || f.Direction == Unknown {
				t.Errorf("%s: %+v", file, f)
			}
		}
	}
}

// Whatever is read can be written, and is then read with the same content.
func FuzzReader(f *testing.F) {
	f.Add(testenv.Read(f, "testdata/version1.jsonl"))
	f.Add([]byte(sampleRecording))
	f.Fuzz(func(t *testing.T, text []byte) {
		frames, _ := readAll(text)
		for _, frame := range frames {
			line, err := encode(frame)
			if year := frame.Time.UTC().Year(); err != nil && (year < 0 || year > 9999) {
				continue
			}
			again, _ := readAll(line)
			if err != nil || len(again) != 1 || !bytes.Equal(again[0].Data, frame.Data) || !again[0].Time.Equal(frame.Time) {
				t.Fatalf("%+v came back as %+v, %v", frame, again, err)
			}
		}
	})
}

func BenchmarkCapture(b *testing.B) {
	data := []byte(`{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{"meta":{` + strings.Repeat(`"x":{`, 20) + strings.Repeat("}", 20) +
		`},"body":{"text":"` + strings.Repeat("hello ", 130) + `"}}}`)
	frames := make([]Frame, 100_000)
	for i := range frames {
		frames[i] = Frame{Time: noon, Connection: "ws-1", Kind: Message, Direction: ToClient, Data: data}
	}
	text := write(b, frames...)
	b.Run("write 100000", func(b *testing.B) {
		for b.Loop() {
			write(b, frames...)
		}
	})
	b.Run("read 100000", func(b *testing.B) {
		for b.Loop() {
			if got, err := readAll(text); err != nil || len(got) != len(frames) {
				b.Fatal(len(got), err)
			}
		}
	})
}
