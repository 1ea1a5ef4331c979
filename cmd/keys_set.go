package cmd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

func newKeysSetCommand(a *app) *cobra.Command {
	var given keys.Settings
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Save how an identity reaches its home server",
		Long: `Save how an identity reaches a home server whose paths no DID document names, and
print the settings. What you leave out stays as it is; an empty value clears it.

Only the path of the token's file is saved, so the token can be renewed in place.`,
		Example: `  anpctl keys set alice --send-url https://example.com/im/rpc \
    --listen-url wss://example.com/im/ws
  anpctl keys set alice --send-url '' --listen-url ''`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeName,
	}
	command.RunE = a.withIdentity(func(store *keys.Store, identity *keys.Identity, _ []string) error {
		if slices.ContainsFunc([]string{"send-url", "listen-url", "bearer-file"}, command.Flags().Changed) {
			err := store.Update(identity.Name, func(stored *keys.Identity) (err error) {
				identity = stored
				stored.Settings, err = changeSettings(stored.Settings, given, command.Flags().Changed)
				return err
			})
			if err != nil {
				return err
			}
		}
		return a.printSettings(describeIdentity(store, identity))
	})
	command.Flags().StringVar(&given.SendURL, "send-url", "", "send this identity's requests to this `URL`")
	command.Flags().StringVar(&given.ListenURL, "listen-url", "", "listen for its pushes at this `URL`")
	command.Flags().StringVar(&given.BearerFile, "bearer-file", "", "read its token from this `FILE`")
	_ = command.RegisterFlagCompletionFunc("send-url", cobra.NoFileCompletions)
	_ = command.RegisterFlagCompletionFunc("listen-url", cobra.NoFileCompletions)
	return command
}

func changeSettings(settings, given keys.Settings, changed func(flag string) bool) (keys.Settings, error) {
	if changed("send-url") {
		settings.SendURL = strings.TrimSpace(given.SendURL)
	}
	if changed("listen-url") {
		settings.ListenURL = strings.TrimSpace(given.ListenURL)
	}
	if changed("bearer-file") {
		settings.BearerFile = given.BearerFile
	}
	if given.BearerFile == "" {
		return settings, nil
	}
	// The value is not repeated, in case it is the token itself.
	if info, err := os.Stat(given.BearerFile); err != nil || info.IsDir() {
		return settings, usagef("--bearer-file names no file; write the token to a file first, and give its path")
	}
	var err error
	settings.BearerFile, err = filepath.Abs(given.BearerFile)
	return settings, err
}

func (a *app) printSettings(line identityLine) error {
	if a.json {
		return a.printJSON(line)
	}
	show := func(value string) string { return cmp.Or(safetext.Escape(value), a.stdout.Faint("(not set)")) }
	_, err := fmt.Fprintf(a.stdout, "send-url     %s\nlisten-url   %s\nbearer-file  %s\n",
		show(line.SendURL), show(line.ListenURL), show(line.BearerFile))
	return err
}
