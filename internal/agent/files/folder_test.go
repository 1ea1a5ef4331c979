package files

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"report.pdf": "report.pdf", "季度 报告.pdf": "季度 报告.pdf", "می\u200cخواهم": "می\u200cخواهم",
		"../../etc/passwd": "passwd", `..\..\boot.ini`: "boot.ini", "/abs/": "abs", "C:evil.exe": "C_evil.exe",
		"": "attachment", ".": "attachment", "..": "attachment", "a/..": "attachment", " . ": "attachment",
		".bashrc": "_bashrc", " .git": "_git", "\u200c.git": "_.git", "-rf": "_rf", "~root": "_root",
		"a\nb\x1b[2J\x00": "a_b_[2J_", "gpj.\u202eexe": "gpj._exe", "\xff.txt": "_.txt", "a.txt:stream": "a.txt_stream",
		"NUL": "_NUL", "con.txt": "_con.txt", "COM¹ .log": "_COM¹ .log", "conout$": "_conout$", "console": "console",
		"trailing. . ":                       "trailing",
		strings.Repeat("é", 300) + ".tar.gz": strings.Repeat("é", 116) + ".tar.gz",
	} {
		if got := SafeName(name); got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}

func TestAnyNameBecomesAPlainLocalOne(t *testing.T) {
	parts := []string{".", "..", "/", `\`, " ", "\u00a0", ":", "nul", "a", "\x00", "\xc3", "\u202e", "\u200d", ".tar", strings.Repeat("é", 59)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		name := ""
		for range random.IntN(10) {
			name += parts[random.IntN(len(parts))]
		}
		got := SafeName(name)
		if !filepath.IsLocal(got) || strings.ContainsAny(got, `/\:`) || got[0] == '.' || len(got) > 245 ||
			!utf8.ValidString(got) || safetext.Escape(got) != got || deviceName().MatchString(got) {
			t.Fatalf("%q gives %q", name, got)
		}
	}
}

func TestPublishingReplacesNothing(t *testing.T) {
	for _, newDraft := range []func(*Folder) (*draft, error){(*Folder).newDraft, (*Folder).newNamedDraft} {
		f, outside := &Folder{Path: t.TempDir()}, filepath.Join(t.TempDir(), "target")
		if os.Symlink(outside, filepath.Join(f.Path, "a.tar.gz")) != nil {
			t.Skip("no symbolic links")
		}
		must(0, os.Mkdir(filepath.Join(f.Path, "a-1.tar.gz"), 0o700))
		must(0, os.WriteFile(filepath.Join(f.Path, "a-2.tar.gz"), []byte("old"), 0o600))
		d := must(newDraft(f))
		must(d.WriteString("new"))
		path := must(f.publish(d, "a.tar.gz"))
		d.discard()
		must(newDraft(f)).discard()
		_, err := os.Stat(outside)
		if filepath.Base(path) != "a-3.tar.gz" || read(path) != "new" || read(filepath.Join(f.Path, "a-2.tar.gz")) != "old" ||
			err == nil || len(must(os.ReadDir(f.Path))) != 4 {
			t.Errorf("it is at %s, among %v", path, must(os.ReadDir(f.Path)))
		}
	}
}
