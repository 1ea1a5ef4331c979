package secret

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const random = "Xq7Lm3Tt7Rw2pYb8"

func signedWith(body string) string {
	return `{"params":{"auth":{"origin_proof":{}},"body":` + body + `}}`
}

func TestNamesAreMatchedByTheirWords(t *testing.T) {
	for want, names := range map[string]string{
		Mask: "password_confirm password_new password2 pwd pass db_pass private_key_b58 privateKeyBytes secret_b64url " +
			"secretBase64Url accessTokenString tokenList id_token_hint credentials seed_phrase recovery_phrase APIKey " +
			"csrftoken JWTToken passWord token_github next_page_token",
		"x": "token_type token_endpoint max_tokens tokenizer bypass pass_rate ticket_title password_policy api_key_id " +
			"token_endpoint_auth_methods_supported access_token_expires_at credentialSubject has_password tokenAddress",
	} {
		for name := range strings.FieldsSeq(names) {
			for _, form := range []string{
				`{"%s":"%s"}`, `a=1&%s=%s`, `<a><n:%s b="c">%s</n:%[1]s></a>`, `<%s><![CDATA[%s]]></%[1]s>`,
				`[{"value":"%[2]s","name":"%[1]s"}]`,
			} {
				forget()
				if got := MaskJSON(fmt.Appendf(nil, form, name, "x")); string(got) != fmt.Sprintf(form, name, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		}
	}
	if got := MaskURL("/?pwd=a&pass=b&bypass=c"); got != "/?pwd=REDACTED&pass=REDACTED&bypass=c" {
		t.Errorf("got %s", got)
	}
}

func TestHeaderPairs(t *testing.T) {
	for text, want := range map[string]string{
		`[["Authorization","Bearer a"],["Accept","*/*"]]`: `[["Authorization","REDACTED"],["Accept","*/*"]]`,
		`["Host","h:1","Cookie","a=b"]`:                   `["Host","h:1","Cookie","REDACTED"]`,
		`{"required":["password","email"]}`:               `{"required":["password","email"]}`,
		`curl -H 'Authorization: Bearer abcd1234'`:        `curl -H 'Authorization: Bearer REDACTED'`,
	} {
		forget()
		if got := MaskJSON([]byte(text)); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNamesInSignedBytesMaskAndTeachNothing(t *testing.T) {
	for _, body := range []string{
		`{"ticket":"%s"}`, `{"access_token":"%s"}`, `{"password":"%s"}`, `{"tickets":[{"state":"%s"}]}`,
		`"Reset your password=%s"`, `"{\"jwt\":\"%s\"}"`, `"https://h/?token=%s"`,
	} {
		forget()
		text := signedWith(fmt.Sprintf(body, random))
		fmt.Fprintln(NewWriter(io.Discard), text)
		if got := MaskMessage([]byte(text)); got.Changed() || MaskText(random) != random {
			t.Errorf("%s became %s, and its value %s", text, got.Text, MaskText(random))
		}
	}
}

func TestHowFarAValueIsMasked(t *testing.T) {
	for _, c := range []struct {
		form, value      string
		inText, inSigned bool
	}{
		{`{"access_token":"%s"}`, random, true, true},
		{`[["Authorization","Bearer %s"]]`, random, true, true},
		{`{"token":"%s"}`, "eyJhbGciOiJub25lIn0.e30." + random, true, true},
		{`{"token":"%s"}`, random, true, false},
		{`{"sync_token":"%s"}`, random, false, false},
		{`{"tickets":[{"state":"%s"}]}`, "in-progress", false, false},
		{`{"token":"%s"}`, "ETH-USD-PERP", false, false},
		{`{"token":"%s"}`, "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", false, false},
		{`{"tokens":["%s"]}`, "internationalization", false, false},
	} {
		forget()
		text := string(MaskJSON(fmt.Appendf(nil, c.form, c.value)))
		inText, inSigned := MaskText(c.value) != c.value, MaskMessage([]byte(signedWith(`"`+c.value+`"`))).Signed
		if strings.Contains(text, c.value) || inText != c.inText || inSigned != c.inSigned {
			t.Errorf("%+v: became %s, masked in text %v, in signed bytes %v", c, text, inText, inSigned)
		}
	}
}

func TestTheUsersOwnCredentialIsMaskedHoweverOrdinary(t *testing.T) {
	for _, value := range []string{"hunter", "abc", "x", "123456", "password"} {
		for _, learn := range []func(){
			func() { Learn(value) },
			func() { LearnOwn("", http.Header{"X-Api-Key": {value}}) },
			func() { LearnOwn("wss://h/?token="+value, nil) },
		} {
			forget()
			learn()
			if got := MaskText("bad " + value + ", un" + value); got != "bad REDACTED, un"+value {
				t.Errorf("%s: got %s", value, got)
			}
		}
	}
}

func TestNoStemSkipsParsing(t *testing.T) {
	for _, stem := range append(slices.Concat(stems[:]...), shortStems...) {
		if !mayNameSecret([]byte(stem)) {
			t.Errorf("nameHints has no part of %s", stem)
		}
	}
}
