package secret

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/anpctl/anpctl/internal/wire"
)

const token = "Zk9/q+Lm3x=Tt7&Rw<2pYb-8Hs_4NcVd"

func eachUnit(format string) func(string) string {
	return func(text string) (out string) {
		for _, unit := range utf16.Encode([]rune(text)) {
			out += fmt.Sprintf(format, unit)
		}
		return out
	}
}

func unquoted(quote func(string) string) func(string) string {
	return func(text string) string {
		quoted := quote(text)
		return quoted[1 : len(quoted)-1]
	}
}

var spellings = map[string]func(string) string{
	"plain":   func(text string) string { return text },
	"PHP":     unquoted(func(text string) string { return strings.ReplaceAll(string(wire.Quote(text)), "/", `\/`) }),
	"unicode": eachUnit(`\u%04x`),
	"UNICODE": eachUnit(`\u%04X`),
	"query":   url.QueryEscape,
	"path":    url.PathEscape,
	"HTML":    html.EscapeString,
	"Go":      unquoted(strconv.QuoteToASCII),
}

func TestASecretIsMaskedInAnyTwoSpellingsAtOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	secrets := []string{token, "s3cret", `p"a\ss w0rd`, "pässwört😀1", "correct-horse-battery-staple", "a%41&amp;\\n9x7Q"}
	for range 30 {
		value := []byte("x7")
		for range 6 + random.IntN(60) {
			value = append(value, byte('!'+random.IntN(94)))
		}
		secrets = append(secrets, string(value)+"Q")
	}
	for _, value := range secrets {
		forget()
		Learn(value)
		for innerName, inner := range spellings {
			for outerName, outer := range spellings {
				text := "bad (" + outer(inner(value)) + ") here"
				got := MaskText(text)
				if strings.EqualFold(outerName, "unicode") { // as it arrives: inside JSON
					got = strings.Trim(string(MaskJSON([]byte(`["`+text+`"]`))), `[]"`)
				}
				if got != "bad (REDACTED) here" {
					t.Errorf("%q as %s in %s: got %s", value, innerName, outerName, got)
				}
			}
		}
	}
}

func TestEncodedClippedAndWrappedSecrets(t *testing.T) {
	forget()
	Learn(token)
	for text, want := range map[string]string{
		token[:20] + "…": "REDACTED…",
		"…" + token[15:]: "…REDACTED",
		token[:9] + "\x1b[0m\n    \x1b[1m" + token[9:]:     "REDACTED",
		hex.EncodeToString([]byte(token)):                  "REDACTED",
		eachUnit("&#%d;")(token) + eachUnit("&#x%X;")("!"): "REDACTED&#x21;",
		strings.Repeat("x", 3950) + token + "y":            strings.Repeat("x", 3950) + "REDACTEDy",
		strings.Repeat("x", 4090) + token + "y":            strings.Repeat("x", 4090) + "REDACTEDy",
	} {
		if got := MaskText(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, lead := range []string{"", "a", "ab"} {
			text := encoding.EncodeToString([]byte(lead + token + "z"))
			if got := MaskText(text); len(got) > len(Mask)+8 {
				t.Errorf("%s became %s", text, got)
			}
		}
	}
	Learn("ab12cd34ef56")
	if got := MaskText("100%ab12cd34ef56"); got != "100%REDACTED" {
		t.Errorf("after a percent sign: %s", got)
	}
}

func TestWhereSecretsAreLearnt(t *testing.T) {
	const value = "Xq7Lm3Tt7Rw2pYb8"
	request := func(name, text string) func() {
		return func() { LearnRequest("", http.Header{name: {text}}) }
	}
	response := func(name, text string) func() { return func() { LearnResponse(http.Header{name: {text}}) } }
	message := func(text string) func() { return func() { LearnMessage([]byte(text)) } }
	for name, learn := range map[string]func(){
		"query":       func() { LearnRequest("/ws?a=1&session="+value, nil) },
		"userinfo":    func() { LearnRequest("https://me:"+value+"@h/", nil) },
		"bearer":      request("Authorization", "Bearer "+value),
		"basic":       request("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+value))),
		"header":      request("X-Api-Key", value),
		"cookie":      request("Cookie", "lang=en; sid="+value),
		"subprotocol": request("Sec-WebSocket-Protocol", "bearer, "+value),
		"issued":      response("Authentication-Info", `access_token="`+value+`", token_type="Bearer"`),
		"issued bare": response("Authentication-Info", `access_token=`+value+`, expires_in=60`),
		"set cookie":  response("Set-Cookie", "sid="+value+"; Path=/"),
		"form":        message("user=me&client_secret=" + value),
		"member":      message(`{"result":{"tokens":[{"v":"` + value + `"}]}}`),
		"JWK":         message(`{"kty":"EC","d":"` + value + `"}`),
		"in a string": message(`{"a":"{\"jwt\":\"` + value + `\"}"}`),
	} {
		forget()
		if learn(); MaskText("bad "+value+".") != "bad REDACTED." {
			t.Errorf("%s was not learnt", name)
		}
	}
}

func TestOrdinaryValuesLeaveOtherTextAlone(t *testing.T) {
	forget()
	const did = "did:wba:example.com:alice:e1_BrfT0123456789"
	b64 := base64.RawURLEncoding.EncodeToString
	for _, value := range []string{"true", "1", "bearer", "alice", "2026", "localhost", did, did + "|Xq7Lm3Tt7Rw2pYb8", "my-refresh_token-1"} {
		LearnRequest("", http.Header{"Authorization": {"Bearer " + value}})
	}
	Learn(b64([]byte(`{"alg":"HS256"}`)) + "." + b64([]byte(`{"sub":"`+did+`"}`)) + ".c2lnbmF0dXJlc2lnbmF0dXJl")
	LearnMessage([]byte(`{"tokens":["direct.send","anp.direct.base.v1","text/plain","accepted","origin_proof","2026-01-01T00:00:00Z"]}`))
	LearnRequest("/?author=wonderland9", http.Header{"Cookie": {"theme=midnight"}})
	text := `{"id":1,"ok":true,"how":"bearer","origin_proof":{},"no_refresh_token_type":"direct.send anp.direct.base.v1 text/plain",` +
		`"at":"2026-01-01T00:00:00Z","say":"accepted at midnight on localhost by wonderland9","sender":"` + did + `",` +
		`"aad_b64u":"` + b64([]byte(`{"sub":"`+did+`"}`)) + `"}`
	if got := MaskJSON([]byte(text)); string(got) != text {
		t.Errorf("got %s", got)
	}
}

func TestKnownSecretsInMessages(t *testing.T) {
	const signed = `{"auth":{"origin_proof":{}},"body":%s,"client":%s}`
	for _, c := range []struct {
		text, want string
		signed     bool
	}{
		{`{"no proof":"bad Xq7Lm3\u0054t7Rw2"}`, `{"no proof":"bad REDACTED"}`, false},
		{`{"Xq7Lm3Tt7Rw2":1,"%58q7Lm3Tt7Rw2":987654321}`, `{"REDACTED-1":1,"REDACTED-2":"REDACTED"}`, false},
		{fmt.Sprintf(signed, `{"token":"USDC"}`, `"Xq7Lm3Tt7Rw2"`), fmt.Sprintf(signed, `{"token":"USDC"}`, `"REDACTED"`), false},
		{fmt.Sprintf(signed, `"a Xq7Lm3Tt7Rw2"`, `1`), fmt.Sprintf(signed, `"a REDACTED"`, `1`), true},
		{fmt.Sprintf(signed, `{"password":"a"}`, `1`), fmt.Sprintf(signed, `{"password":"a"}`, `1`), false},
		{`{"jwt":"n3w-0ne-here","proof":{"proofValue":"z"}}`, `{"jwt":"n3w-0ne-here","proof":{"proofValue":"z"}}`, false},
		{`{"echo":"n3w-0ne-here","jwt":"n3w-0ne-here"}`, `{"echo":"REDACTED","jwt":"REDACTED"}`, false},
	} {
		forget()
		Learn("Xq7Lm3Tt7Rw2")
		Learn("987654321")
		if got := MaskMessage([]byte(c.text)); string(got.Text) != c.want || got.Signed != c.signed {
			t.Errorf("%s became %s, signed %v", c.text, got.Text, got.Signed)
		}
	}
}

func TestSpanFollowsTheText(t *testing.T) {
	forget()
	const text = `{"a":1,"token":"a long value here","b":22}`
	masked := MaskMessage([]byte(text))
	for part, want := range map[string]string{`1`: `1`, `22`: `22`, `"a long value here"`: `"REDACTED"`, `long`: `"REDACTED"`, text: string(masked.Text)} {
		at := strings.Index(text, part)
		if start, end := masked.Span(at, at+len(part)); string(masked.Text[start:end]) != want {
			t.Errorf("%s moved to %s", part, masked.Text[start:end])
		}
	}
}

func TestAFloodOfSecretsIsBoundedAndKeepsTheUsersOwn(t *testing.T) {
	forget()
	Learn(token)
	var flooders sync.WaitGroup
	for flooder := range 2 {
		flooders.Go(func() {
			random := rand.NewChaCha8([32]byte{byte(flooder)})
			value := make([]byte, 1000)
			for range 60 {
				_, _ = random.Read(value)
				if got := MaskJSON(fmt.Appendf(nil, `{"echo":"%x","jwt":"%[1]x"}`, value)); len(got) > 40 {
					t.Errorf("got %.60s", got)
				}
			}
		})
	}
	flooders.Wait()
	for _, x := range known.indexes[seen] {
		if x == nil || len(x.windows) > maxWindows+20_000 {
			t.Fatal("the flood did not fill an index, or overfilled one")
		}
	}
	if MaskText(token) != Mask {
		t.Error("the user's token was evicted")
	}
}

func TestWriterMasksASecretThatABufferCutInTwo(t *testing.T) {
	forget()
	Learn("Xq7Lm3Tt7Rw2")
	var out bytes.Buffer
	w := NewWriter(&out)
	if fmt.Fprint(w, "Sure? "); out.String() != "Sure? " {
		t.Fatal("a prompt was held back")
	}
	buffered, lead := bufio.NewWriter(w), strings.Repeat("x", 4089)+"\n"
	fmt.Fprint(buffered, lead)
	fmt.Fprintln(buffered, "Xq7Lm3Tt7Rw2")
	if err := buffered.Flush(); err != nil || out.String() != "Sure? "+lead+"REDACTED\n" {
		t.Errorf("got …%q, %v", out.String()[4090:], err)
	}
}

func TestWriterMasksASecretThatItsLineNames(t *testing.T) {
	forget()
	var out bytes.Buffer
	if fmt.Fprint(NewWriter(&out), `1 | …"password":"hunter22","token":"USDC"`); out.String() != `1 | …"password":"REDACTED","token":"USDC"` {
		t.Errorf("got %s", &out)
	}
}

// BenchmarkMaskMessage shows that the cost of a byte depends neither on the size nor on what the text repeats.
func BenchmarkMaskMessage(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": "hello there, ", "echoes": token[:20], "escapes": `%25\\`, "names": `token=\"jwt\":[`, "URLs": "://?a", "spaces": " :",
		"XML": "<pwd a=<b>", "headers": "authorization: bearer ",
	} {
		for _, size := range []int{1 << 10, 1 << 20} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				forget()
				Learn(token)
				text := []byte(`{"text":"` + strings.Repeat(unit, size/len(unit)) + `"}`)
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					MaskMessage(text)
				}
			})
		}
	}
}
