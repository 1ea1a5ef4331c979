package wire

import (
	"maps"
	"strings"
	"testing"
)

func FuzzAuthParams(f *testing.F) {
	f.Add(`a "b", c=d`, "nonce")
	f.Fuzz(func(t *testing.T, quoted, rest string) {
		AuthParams(rest)
		field := `Scheme A = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(quoted) + `", b=1 ,a=2`
		if got := AuthParams(field); !maps.Equal(got, map[string]string{"a": quoted, "b": "1"}) {
			t.Errorf("%s gave %q", field, got)
		}
	})
}
