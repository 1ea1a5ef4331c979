package cmd

import (
	"testing"

	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func TestSizeFlag(t *testing.T) {
	for text, want := range map[string]sizeFlag{
		"10": 10, "2k": 2048, "20MB": 20e6, "1.5 GiB": 3 << 29, "0": 0, "-1": 0, "": 0, "MiB": 0, "1ii": 0, "NaN": 0, "1e30": 0,
	} {
		var got sizeFlag
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
}

func TestAManifestIsShownAsItsFilesAndCaption(t *testing.T) {
	manifest := files.Manifest([]files.Attachment{{Name: "a\n.pdf", Size: 3 << 20}, {ID: "att-2"}}, "the report")
	text, _ := catalog.Build(catalog.Draft{
		Method: "direct.send", Target: "did:web:example.com", Body: wire.NewObject(wire.Set("payload", manifest)),
	})
	push, _ := wire.ParseEnvelope(text)
	if got := describeAttachments(&push); got != "[file: a\\n.pdf, 3 MiB]\n[file: att-2, 0 B]\nthe report" {
		t.Errorf("got %q", got)
	}
}
