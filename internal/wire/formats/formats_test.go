package formats

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/anpctl/anpctl/internal/wire/capture"
)

const (
	call    = `{"jsonrpc":"2.0","id":"1","method":"m"}`
	refusal = `{"jsonrpc":"2.0","id":"req-1","error":{"code":2005,"message":"direct.invalid_origin_proof"}}`
	signed  = "Signature-Input: s=(\"@target-uri\" \"cookie\")\nSignature: s=:AA==:\n"
)

func readAll(source io.Reader, o Options) (frames []Frame, err error) {
	err = Read(source, o, func(f Frame) bool { frames = append(frames, f); return true })
	return frames, err
}

// describe gives a frame as "METHOD URL data", "STATUS data" or "data", with "!body" or "!head" for what is lost.
func describe(f Frame) string {
	parts := []string{string(f.Data)}
	if f.IsRequest() {
		parts = []string{f.HTTP.Method, f.HTTP.URL, string(f.Data)}
	} else if f.HTTP != nil {
		parts = []string{strconv.Itoa(f.HTTP.Status), string(f.Data)}
	}
	if f.DataChanged {
		parts = append(parts, "!body")
	}
	if f.HeadLost {
		parts = append(parts, "!head")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

type sample struct {
	name, text string
	want       []string // ending with the error, if any
}

func lines(want ...string) []string { return want }

// check reads each sample whole and a byte at a time.
func check(t *testing.T, samples []sample) {
	t.Helper()
	for _, s := range samples {
		for _, source := range []io.Reader{strings.NewReader(s.text), iotest.OneByteReader(strings.NewReader(s.text))} {
			frames, err := readAll(source, Options{Unwrap: true})
			var got []string
			for _, f := range frames {
				got = append(got, describe(f))
			}
			if err != nil {
				got = append(got, err.Error())
			}
			if !slices.Equal(got, s.want) {
				t.Errorf("%s:\n got %q\nwant %q", s.name, got, s.want)
				break
			}
		}
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func post(headers, body string) string {
	return fmt.Sprintf("POST /a HTTP/1.1\nHost: h\n%sContent-Length: %d\n\n%s", headers, len(body), body)
}

func digest(body string) string {
	sum := sha256.Sum256([]byte(body))
	return "Content-Digest: sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":\n"
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func rawSamples() []sample {
	const pretty, chunked = "{\n \"a\": 1\n}", "POST /a HTTP/1.1\nTransfer-Encoding: chunked\n\n"
	const anp, zipped = `{"params":{"meta":{}}}`, "Content-Encoding: gzip\n"
	sent := "POST /a " + call
	return []sample{
		{"CRLF", crlf(post("", call)), lines(sent)},
		{"CR", strings.ReplaceAll("# try 2\n"+post(digest(pretty), pretty), "\n", "\r") + "\n", lines("POST /a " + pretty)},
		{"LF and a final newline", post("", call) + "\n", lines(sent)},
		{"comments and fences", "# try 2\n```http\n" + post("", call) + "\n```\n", lines(sent)},
		{"several", post("", call) + "HTTP/1.1 100 Continue\n\nHTTP/1.1 401 No\n\nno\nGET /b HTTP/2\n",
			lines(sent, "401 no", "GET /b")},
		{"no length", "POST https://h/a HTTP/1.1\n\n" + call + "\n", lines("POST https://h/a " + call)},
		{"no length, and a newline that was sent", "POST /a HTTP/1.1\n" + digest(call+"\n") + "\n" + call + "\n",
			lines(sent + "\n")},
		{"spaces after the body", "POST /a HTTP/1.1\n" + digest(call) + "\n" + call + " \n  \n", lines(sent)},
		{"saved with CRLF", crlf(post(digest(pretty), pretty)), lines("POST /a " + pretty)},
		{"saved with CRLF, ending in a newline", crlf(post("", call+"\n")), lines(sent + "\n")},
		{"a body that quotes HTTP", post("", "x\nGET / HTTP/1.1\n"), lines("POST /a x\nGET / HTTP/1.1\n")},
		{"chunked", crlf(chunked + "2;x\n{\"\n5\na\":1}\n0\nA: b\n\nGET /b HTTP/1.1\n"), lines(`POST /a {"a":1}`, "GET /b")},
		{"gzip", post(zipped, gzipped(call)), lines(sent)},
		{"signed gzip", post(signed+zipped, gzipped(anp)), lines("POST /a "+gzipped(anp), anp)},
		{"damaged gzip", post(zipped, gzipped(call)[:20]), lines("POST /a !body")},
		{"no body", strings.TrimSuffix(post("", call), call), lines("POST /a !body")},
		{"cut", strings.TrimSuffix(post("", call), `"m"}`), lines("POST /a !body")},
		{"laid out again", strings.Replace(post("", `{"a":1}`), `{"a":1}`, pretty, 1), lines("POST /a " + pretty + " !body")},
		{"text after the body", post("", call) + "\n{}", lines(sent, "{}")},
		{"masked", post(signed+"Cookie: REDACTED\n", call), lines(sent + " !head")},
		{"masked, not covered", post(signed+"X-Key: REDACTED\n", call), lines(sent)},
		{"bold names", "HTTP/2 200 \n\x1b[1mdate\x1b[0m: x\n\n" + refusal, lines("200 " + refusal)},
		{"bad header", "GET / HTTP/1.1\nA: b\n{}\n",
			lines(`3:1: invalid raw HTTP: expected "Name: value", or an empty line before the body`)},
		{"cut chunk", chunked + "ff\nab", lines("4:1: invalid raw HTTP: the chunk of 255 bytes is cut off")},
	}
}

func TestRawHTTP(t *testing.T) { check(t, rawSamples()) }

// The files in testdata are from curl 7.88.1, with stderr and stdout in one file.
func curlSamples(t testing.TB) []sample {
	const origin = "POST https://localhost:38471"
	answer, sent := "200 "+refusal, origin+"/anp !body"
	samples := []sample{
		{name: "v-http2", want: lines(sent, answer)},
		{name: "v-redirect", want: lines(origin+"/old !body", "307", sent, answer)},
		{name: "v-include", want: lines(sent, answer)},
		{name: "v-trace-time", want: lines(sent, answer)},
		{name: "i-redirect", want: lines("307", answer)},
		{name: "i-decoded", want: lines(answer, answer, answer)},
		{name: "i-raw", want: lines(answer, answer)},
	}
	for i, s := range samples {
		text, err := os.ReadFile("testdata/curl-" + s.name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		samples[i].text = string(text)
	}
	const heads = "*   Trying 127.0.0.1:80...\n> POST /a HTTP/1.1\n> Host: h\n> Content-Length: 2\n>\n< HTTP/1.1 200 OK\n<\n"
	const meter = "\r100    41    0    40    0     1     33      0 --:--:--  0:00:01 --:--:--    34"
	return append(samples,
		sample{"interleaved", heads + refusal[:30] + "{ [5 bytes data] \n" + refusal[30:60] + meter + " \n" + refusal[60:] +
			"* Connection #0 to host h left intact\n", lines("POST http://h/a !body", answer)},
		sample{"colours", "\x1b[2m" + strings.ReplaceAll(heads+refusal, "\n", "\x1b[0m\n\x1b[1;34m") + "\x1b[0m",
			lines("POST http://h/a !body", answer)},
		sample{"non-breaking spaces", strings.ReplaceAll(heads+`"a b"`, " ", "\u00a0"),
			lines("POST http://h/a !body", "200 \"a\u00a0b\"")},
		sample{"CR", strings.ReplaceAll(heads, "\n", "\r") + refusal, lines("POST http://h/a !body", answer)},
		sample{"under its command", "$ curl -v http://h/a -d {}\n" + heads + refusal, lines("POST http://h/a {}", answer)},
		sample{"bad header", "> GET / HTTP/1.1\n> ?\n",
			lines(`2:1: invalid curl -v output: expected "Name: value", or an empty line before the body`)})
}

func TestCurlOutput(t *testing.T) { check(t, curlSamples(t)) }

func commandSamples() []sample {
	const u, sent = "curl 'https://h/a' ", "POST https://h/a "
	return []sample{
		{"Chrome", crlf(u + "\\\n  -H 'a: b' \\\n  --data-raw $'{\"a\":\"it\\'s\\u0021\\\\n 100%\"}' ;\ncurl 'https://h/b'"),
			lines(sent+`{"a":"it's!\n 100%"}`, "GET https://h/b")},
		{"Firefox", u + `--compressed -X POST --data-raw $'\xe9\u4f60\ud83d\ude00\041'`, lines(sent + "é你😀!")},
		{"UTF-8 bytes", u + `-d $'\xc3\xa9'`, lines(sent + "é")},
		{"Safari", u + "\\\n-X 'PUT' \\\n--data-binary '{\n}'", lines("PUT https://h/a {\n}")},
		{"by hand", `curl -sSXPOST --cacert ca.pem https://h/a -d "{\"a\":\"\$\n\"}" 2>&1 | jq .`, lines(sent + `{"a":"$\n"}`)},
		{"cmd", crlf(`curl ^"https://h/a?b=1^&c=^%^20^" ^` + "\n" + `  --data-raw ^"^{^\^"a^\^":^\^"x^\^\n^\^\^\^"^\^"^` + "\n\n" + `^}^"`),
			lines("POST https://h/a?b=1&c=%20 " + `{"a":"x\n\""` + "\n}")},
		{"older cmd", `curl "https://h/a" ^` + "\n" + ` --data-raw "{""a"":1}"`, lines(sent + `{"a":1}`)},
		{"query", u + "-G -d a=1 --data-urlencode 'b=&'", lines("GET https://h/a?a=1&b=%26")},
		{"more query", u + "--url-query 'a=b c' --url-query +d=%2f", lines("GET https://h/a?a=b+c&d=%2f")},
		{"query from a file", u + "-H 'Signature: s' --url-query a@file", lines("GET https://h/a?a%40file !head")},
		{"another target", u + "--request-target /admin", lines("GET https://h/admin")},
		{"another host", u + "-H 'Host: other:8'", lines("GET https://other:8/a")},
		{"default port", "curl https://h:443/a", lines("GET https://h/a")},
		{"encoded file", u + "--data-urlencode a@file", lines(sent + "!body")},
		{"file", u + "-d @body.json", lines(sent + "!body")},
		{"expanded by curl", u + "--variable a=1 --expand-data '{{a}}'", lines(sent + "!body")},
		{"nothing to expand", u + "--expand-data a=1", lines(sent + "a=1")},
		{"a second URL", u + "-H 'Signature: s' --compressed other.example/b", lines("GET https://h/a !head")},
		{"abbreviated", u + "--data-bin a=1", lines("1:1: invalid curl command: write --data-bin in full")},
		{"not a file", u + "--data-raw @a", lines(sent + "@a")},
		{"substitution", u + `-d "$(cat body.json)"`, lines(sent + "!body")},
		{"variable", u + `-H "Signature: $SIG"`, lines("GET https://h/a !head")},
		{"open quote", u + "\\\n -d '{", lines("2:5: invalid curl command: reached EOF without closing quote `'`")},
		{"no URL", "curl -d a", lines("1:1: invalid curl command: expected one URL, and found 0")},
		{"no value", u + "-H", lines("1:1: invalid curl command: -H has no value")},
		{"deep", u + strings.Repeat("$(", 20_000), lines("1:1: invalid curl command: it is too long")},
	}
}

func TestCurlCommands(t *testing.T) { check(t, commandSamples()) }

func harOf(entries ...string) string {
	return "{\n \"log\": {\"version\":\"1.2\",\"entries\":[\n" + strings.Join(entries, ",\n") + "\n]}}\n"
}

func entry(request, response string) string {
	return `{"startedDateTime":"2026-03-29T14:00:00+02:00","time":250,"request":{"method":"POST","url":"https://h/a"` +
		request + `},"response":{` + response + `}}`
}

var (
	harCall = entry(`,"headers":[{"name":":authority","value":"h"},{"name":":path","value":"/a"}],"postData":{"text":`+
		strconv.Quote(call)+`}`,
		`"status":200,"content":{"encoding":"base64","text":"`+base64.StdEncoding.EncodeToString([]byte(refusal))+`"}`)
	harSocket = `{"_webSocketMessages":[{"type":"send","time":1774785610.5,"opcode":1,"data":"{}"},` +
		`{"type":"receive","opcode":2,"data":"YQ=="}],"request":{"method":"GET","url":"wss://h/a"},"response":{"status":101}}`
)

func harSamples() []sample {
	const sent = "POST https://h/a "
	return []sample{
		{"opcodes", harOf(strings.NewReplacer(`"opcode":1`, `"opcode":0`, `"opcode":2`, `"opcode":9`).Replace(harSocket)),
			lines("GET wss://h/a", "{}")},
		{"HTTP/2 and a socket", harOf(harCall, harSocket), lines(sent+call, "200 "+refusal, "GET wss://h/a", "{}", "a")},
		{"no postData, no answer", harOf(entry(`,"bodySize":9`, `"status":0`)), lines(sent + "!body")},
		{"a form without its text", harOf(entry(`,"postData":{"params":[{"name":"a","value":"1"}]}`, "")), lines(sent + "!body")},
		{"an upgrade with a body", harOf(entry(`,"postData":{"text":"a=1"}`, `"status":101`)), lines(sent+"a=1", "101")},
		{"sanitized", harOf(entry(`,"headers":[{"name":"signature-input","value":"s=(\"cookie\")"}]`, "")), lines(sent + "!head")},
		{"empty", harOf(), nil},
		{"also a message", `{"log":{"entries":[]},"method":"m"}`,
			lines("1:31: invalid HAR: log must be its only member, at /method")},
		{"in a code fence", "```json\n" + harOf(harCall) + "```\n", lines(sent+call, "200 "+refusal)},
		{"cut", harOf(harCall)[:60], lines("3:22: invalid HAR: it is cut off, at /log/entries/0/startedDateTime")},
		{"wrong type", harOf(`{"time":"x"}`), lines("3:9: invalid HAR: the value has the wrong type, at /log/entries/0/time")},
	}
}

func TestHAR(t *testing.T) {
	check(t, harSamples())
	frames, err := readAll(strings.NewReader(harOf(harCall, harSocket)), Options{})
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)
	for i, after := range map[int]time.Duration{0: 0, 1: 250 * time.Millisecond, 3: 10500 * time.Millisecond} {
		if !frames[i].Time.Equal(noon.Add(after)) {
			t.Errorf("frame %d is at %v", i, frames[i].Time)
		}
	}
	if header := frames[0].HTTP.RequestHeader; len(header) != 1 || header.Get("Host") != "h" {
		t.Errorf("the headers are %v", header)
	}
	if f := frames[4]; f.Line != 4 || f.Kind != capture.Binary || f.Direction != capture.ToClient ||
		f.Connection != frames[2].Connection || f.Connection == frames[0].Connection {
		t.Errorf("the last frame is %+v", f)
	}
}

func TestABinaryMessageMayBeginWithSpace(t *testing.T) {
	if f := (Frame{Frame: capture.Frame{Kind: capture.Binary, Data: []byte("\n " + call)}}); !f.HasMessage() {
		t.Error("it is skipped")
	}
}

func TestAHugeStringInAHARIsShortened(t *testing.T) {
	video := entry("", `"status":200,"content":{"text":"`+strings.Repeat(`abcd\u0041\"`, maxText/12)+`"}`)
	text := &harText{source: strings.NewReader(harOf(video, harCall))}
	short, _ := io.ReadAll(text)
	frames, err := readAll(bytes.NewReader(short), Options{})
	if err != nil || len(short) > maxText*4/5 || len(frames) != 4 || len(frames[1].Data) > 0 || string(frames[2].Data) != call {
		t.Errorf("%d bytes, %d frames, %v", len(short), len(frames), err)
	}
}

func logSamples() []sample {
	quoted, one := strconv.Quote(call), lines(call)
	long := `{"jsonrpc":"2.0","a":"` + strings.Repeat("a", 20<<10) + `"}`
	docker := func(text string) string { return `{"log":` + strconv.Quote(text) + `,"stream":"stdout"}` + "\n" }
	const pretty = "{\n  \"jsonrpc\": \"2.0\"\n}"
	return []sample{
		{"Docker", docker("started\n") + docker(call+"\n"), one},
		{"split by Docker", docker(long[:16<<10]) + docker(long[16<<10:]+"\n"), lines(long)},
		{"slog in Docker", docker(`{"msg":"in","method":"POST","body":` + quoted + "}\n"), one},
		{"nested", `{"level":30,"req":{"body":` + call + `},"res":` + refusal + "}", lines(call, refusal)},
		{"an array of records", `[{"msg":"a"},{"textPayload":` + quoted + "}]", one},
		{"prefixes", "starting\n[INFO] {worker 1} got " + call + " in 3 ms\nbye\n", one},
		{"logfmt", "level=INFO body=" + quoted + " n=1\n", one},
		{"Python bytes", `DEBUG b'{"jsonrpc":"\xc3\xa9\\n"}'`, lines(`{"jsonrpc":"é\n"}`)},
		{"indented", "INFO got " + pretty + "\nINFO " + call, lines(pretty, call)},
		{"cut by the logger", "INFO " + call[:25] + "\nINFO " + call, lines(call[:25], call)},
		{"wscat", "Connected (press CTRL+C to quit)\n> " + call + "\n\x1b[34m< " + refusal + "\x1b[39m\n> ", lines(call, refusal)},
		{"no log", "oops\n" + call + "\nagain\n", lines("oops\n", call, "again\n")},
		{"a message in a message", `{"params":{"a":` + call + `},"jsonrpc":"2.0"}`, lines(`{"params":{"a":` + call + `},"jsonrpc":"2.0"}`)},
		{"a batch", "[" + call + "]", lines("[" + call + "]")},
		{"a comment is not JSON", "# a\n" + call, lines("# a\n", call)},
		{"no message", strings.Repeat("INFO\n", 1001), lines("1:1: invalid log: no line of it has a JSON-RPC message")},
	}
}

func TestLogs(t *testing.T) {
	check(t, logSamples())
	for format, text := range map[Format]string{
		LogRecord: `{"ts":1774785600,"a":` + call + "}", LogLine: "2026-03-29 14:00:00,5 +0200 " + call, Wscat: "< " + call,
	} {
		whole, _ := readAll(strings.NewReader(text), Options{})
		if len(whole) != 1 || whole[0].Format != format || string(whole[0].Data) != text {
			t.Errorf("%s: without Unwrap, got %+v", format, whole)
		}
		inner, _ := readAll(strings.NewReader(text), Options{Unwrap: true})
		if f := inner[0]; f.Column != strings.Index(text, call)+1 || f.Time.Unix() != 1774785600 && f.Direction != capture.ToClient {
			t.Errorf("%s: got %+v", format, f)
		}
	}
}

func TestAMessageCannotPassForAFrame(t *testing.T) {
	for _, text := range []string{
		`{"anpctl_capture":1,"kind":"ping","jsonrpc":"2.0","method":"m"}`,
		`{"type":"frame","time":1,"direction":"client-to-server","text":"{}","method":"m","Params":{}}`,
	} {
		check(t, []sample{{text, text, lines(text)}})
	}
}

func TestURLCompletesOnlyWhatIsNotStated(t *testing.T) {
	for _, row := range [][3]string{
		{"/a?q", "https://h:1", "https://h:1/a?q"}, {"/a?q", "https://h/a", "https://h/a?q"},
		{"/a", "https://h/api/a", "https://h/api/a"}, {"http://x/a", "https://h/a", "http://x/a"},
	} {
		given, _ := url.Parse(row[1])
		frames, err := readAll(strings.NewReader("GET "+row[0]+" HTTP/1.1\n"), Options{URL: given})
		if err != nil || frames[0].HTTP.URL != row[2] {
			t.Errorf("%v: got %+v, %v", row, frames[0].HTTP, err)
		}
	}
}

func TestAWholeMessageIsYieldedWithoutAnotherRead(t *testing.T) {
	for _, text := range []string{"{}\n", call, `{"log":{}}`, "2005\n", post("", call), "INFO " + call + "\n"} {
		waited := false
		source := io.MultiReader(strings.NewReader(text), readerFunc(func() { waited = true }))
		if err := Read(source, Options{}, func(Frame) bool { return false }); err != nil || waited {
			t.Errorf("%q: waited %v, %v", text, waited, err)
		}
	}
}

type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestAFailedReadIsNotCalledBrokenInput(t *testing.T) {
	failure := errors.New("disk error")
	for _, text := range []string{"", "curl 'a", harOf(harCall)[:60], "GET / HTTP/1.1\nA", "{"} {
		if _, err := readAll(io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)), Options{}); err != failure {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// fuzz holds that any input ends, with frames inside it or an error that has a position.
func fuzz(f *testing.F, samples []sample) {
	for _, s := range samples {
		f.Add(s.text[:min(len(s.text), 4<<10)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		frames, err := readAll(strings.NewReader(text), Options{Unwrap: true})
		last, broken := strings.Count(text, "\n")+strings.Count(text, "\r")+1, new(Error)
		if err != nil && !errors.Is(err, capture.ErrNewer) && (!errors.As(err, &broken) || broken.Line < 1) {
			t.Errorf("the error is %#v", err)
		}
		for _, frame := range frames {
			if frame.Line < 1 || frame.Line > last || frame.Format == "" {
				t.Errorf("%+v is not in the %d lines", frame, last)
			}
		}
	})
}

func FuzzRawHTTP(f *testing.F)     { fuzz(f, rawSamples()) }
func FuzzCurlOutput(f *testing.F)  { fuzz(f, curlSamples(f)) }
func FuzzCurlCommand(f *testing.F) { fuzz(f, commandSamples()) }
func FuzzHAR(f *testing.F)         { fuzz(f, harSamples()) }
func FuzzLog(f *testing.F)         { fuzz(f, logSamples()) }

func BenchmarkRead(b *testing.B) {
	const count = 10_000
	for name, text := range map[string]string{
		"JSON": strings.Repeat(call+"\n", count), "raw HTTP": strings.Repeat(post(signed, call), count),
		"HAR": harOf(slices.Repeat([]string{harCall}, count)...),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if err := Read(strings.NewReader(text), Options{}, func(Frame) bool { return true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
