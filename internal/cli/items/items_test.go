package items

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

var builder = Builder{
	Nests: func(name string) bool { return name == "payload" },
	Open: func(path string) (io.ReadCloser, error) {
		content, ok := map[string]string{
			"plain": "你好\r\n", "bom": "\uFEFF你好\r\n", "utf16": "\xff\xfe\x60\x4f\x7d\x59\r\x00\n\x00", "bare16": "h\x00i\x00",
			"latin1": "ok\ncaf\xe9", "json": "\uFEFF{\"n\": 1.0}\n", "bytes": "\xfb\xff\xfe\x00",
		}[path]
		if !ok {
			return nil, os.ErrNotExist
		}
		return io.NopCloser(strings.NewReader(content)), nil
	},
}

func TestBuild(t *testing.T) {
	for items, want := range map[string]string{
		`text=a=b:=@c\n`:                         `{"text":"a=b:=@c\\n"}`,
		`b= a:=1.0 c:=null`:                      `{"b":"","a":1.0,"c":null}`,
		`a=\@bob b=\=1 c\=\[d=e`:                 `{"a":"@bob","b":"=1","c=[d":"e"}`,
		`a[b][c]=1 a[b][d]:=2 a[\0]=3`:           `{"a":{"b":{"c":"1","d":2},"0":"3"}}`,
		`a[]=x a[]=y b[0][k]=1 b[0][l]=2 b[1]=3`: `{"a":["x","y"],"b":[{"k":"1","l":"2"},"3"]}`,
		`a:={"n":1e2} a[m]=1`:                    `{"a":{"n":1e2,"m":"1"}}`,
		`payload.a.b=1 payload[c.d]=2 x.y=3`:     `{"payload":{"a":{"b":"1"},"c.d":"2"},"x.y":"3"}`,
		`a=@plain b=@bom c=@utf16`:               `{"a":"你好\r\n","b":"你好\r\n","c":"你好\r\n"}`,
		`a:=@json b@bytes`:                       `{"a":{"n": 1.0},"b":"-__-AA"}`,
	} {
		if got, err := builder.Build(nil, strings.Fields(items)); string(got) != want {
			t.Errorf("%s: got %s, %v", items, got, err)
		}
	}
}

func TestItemsChangeABase(t *testing.T) {
	got, err := builder.Build([]byte(`{"a":{"b":1,"c":[1.50]},"d":"\u4f60"}`), []string{"a[b]=2", "a[c][]:=2"})
	if string(got) != `{"a":{"b":"2","c":[1.50,2]},"d":"\u4f60"}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadItems(t *testing.T) {
	for items, want := range map[string]struct {
		notation bool
		says     string
	}{
		"hello": {true, "NAME=TEXT"}, "=a": {true, "name is missing"}, "X-Token:abc": {true, "NAME=TEXT"}, "a==b": {true, "query"},
		"a[b=1": {true, "not closed"}, "a[1]=x": {true, "[0]"}, "a[99999999999999999999]=x": {true, "[0]"}, "a=1 a=2": {true, "earlier item"},
		"a[b]=1 a=2": {true, "earlier item"}, "a=1 a[b]=2": {true, "a string as an object"}, "a[]=1 a[b]=2": {true, "an array as an object"},
		"a=caf\xe9": {false, "UTF-8"}, "a=@latin1": {false, "line 2 is not valid UTF-8"}, "a=@bare16": {false, "UTF-16"},
		"a=@bob": {false, `=\@`}, "a:={'b':1}": {false, "value:1:2"}, "a:=": {false, "empty"}, `a:="\ud800"`: {false, "surrogate"},
	} {
		_, err := builder.Build(nil, strings.Fields(items))
		if err == nil || errors.Is(err, ErrNotation) != want.notation || !strings.Contains(err.Error(), want.says) {
			t.Errorf("%q: %v", items, err)
		}
	}
}

func FuzzBuild(f *testing.F) {
	f.Add("a[b][]=1", `a[b][0]:={"c":2}`)
	f.Add(`payload.a\.b=@plain`, "payload[a]@bytes")
	f.Fuzz(func(t *testing.T, first, second string) {
		text, err := builder.Build(nil, []string{first, second})
		if _, parseErr := wire.ParseObject(text); err == nil && parseErr != nil && len(first+second) < wire.MaxDepth {
			t.Errorf("%s: %v", text, parseErr)
		}
	})
}
