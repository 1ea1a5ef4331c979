package secret

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func FuzzLearnedSecretStaysHidden(f *testing.F) {
	f.Add("wss://me:pw@h/ws?room=1&t=", "#id_token=a", "Cookie")
	f.Add("Authorization: Bearer ", "\n-----BEGIN PRIVATE KEY-----\nAAAA", "Sec-Websocket-Protocol")
	f.Add(`{"password":"`, `"}`, "Authorization")
	f.Fuzz(func(t *testing.T, before, after, name string) {
		const token = "Zq7xK2mW9pLr4TvB8nYc"
		forget()
		Learn(token)
		text := before + token + after
		var out strings.Builder
		fmt.Fprintln(NewWriter(&out), text)
		fmt.Fprintln(&out, MaskText(text), MaskURL(text), slices.Collect(maps.Values(MaskHeader(http.Header{name: {text}}))))
		if strings.Contains(out.String(), token) {
			t.Fatalf("%q is shown as %q", text, out.String())
		}
	})
}
