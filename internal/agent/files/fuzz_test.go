package files

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func FuzzManifest(f *testing.F) {
	f.Add(Manifest([]Attachment{{ID: "a", Name: "a.txt", URI: "https://h/o", Size: 3, Digest: make([]byte, 32)}}, "note"))
	f.Add([]byte(`{"attachments":[{"attachment_id":"a","size":3,"access_info":{"object_uri":"u"},"encryption_info":{"mode":"x"},
		"digest":{"alg":"SHA-256","value_hex":"` + strings.Repeat("ab", 32) + `"}},7]}`))
	attachments := func(payload []byte) []Attachment {
		e, err := wire.ParseEnvelope(fmt.Appendf(nil, `{"method":"direct.send","params":{"meta":{"security_profile":%q,
			"content_type":%q},"body":{"payload":%s}}}`, catalog.TransportProtected, catalog.Manifest, payload))
		if err != nil {
			return nil
		}
		return Read(&e).Attachments
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, a := range attachments(payload) {
			if strings.ContainsFunc(a.Label(), unicode.IsControl) {
				t.Fatalf("%q is not safe to show", a.Label())
			} else if a.Invalid != nil {
				continue
			}
			again := attachments(Manifest([]Attachment{a}, ""))
			if a.Size < 0 || len(again) != 1 || again[0].Invalid != nil || !bytes.Equal(again[0].entry(), a.entry()) {
				t.Fatalf("%+v was written and read as %+v", a, again)
			}
		}
	})
}

func FuzzSafeName(f *testing.F) {
	for _, name := range []string{"report.tar.gz", `..\../.a`, "COM¹ .log", "a\u202e\xff. ", "nul" + strings.Repeat(" ", 250) + "é.txt"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		got := SafeName(name)
		if !filepath.IsLocal(got) || strings.ContainsAny(got, `/\:`) || strings.ContainsAny(got[:1], ".-~") || len(got) > 245 ||
			!utf8.ValidString(got) || safetext.Escape(got) != got || deviceName().MatchString(got) {
			t.Fatalf("%q gives %q", name, got)
		}
	})
}
