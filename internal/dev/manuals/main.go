// Command manuals writes the man pages and shell completions that go into a release.
//
//	go run ./internal/dev/manuals DIR
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/anpctl/anpctl/cmd"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manuals DIR")
	}
	man, completions := filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root := cmd.Tree()
	err := errors.Join(
		os.MkdirAll(man, 0o755),
		os.MkdirAll(completions, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(completions, "anpctl.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "anpctl.zsh")),
		root.GenFishCompletionFile(filepath.Join(completions, "anpctl.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "anpctl.ps1")),
		writeManPages(root, man),
	)
	if err != nil {
		log.Fatal(err)
	}
}

func writeManPages(command *cobra.Command, dir string) error {
	command.DisableAutoGenTag = true
	if command.Long != "" {
		command.Long = "```\n" + command.Long + "\n```" // it is laid out already, and is not Markdown
	}
	var page bytes.Buffer
	compressed := gzip.NewWriter(&page)
	header := &doc.GenManHeader{Section: "1", Source: "anpctl", Manual: "anpctl manual"}
	err := errors.Join(doc.GenMan(command, header, compressed), compressed.Close())
	name := strings.ReplaceAll(command.CommandPath(), " ", "-") + ".1.gz"
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o644))
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			err = errors.Join(err, writeManPages(child, dir))
		}
	}
	return err
}
