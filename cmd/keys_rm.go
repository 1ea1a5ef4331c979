package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/keys"
)

func newKeysRemoveCommand(a *app) *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:     "rm NAME",
		Aliases: []string{"remove"},
		Short:   "Delete an identity and its private key",
		Long: `Delete an identity and its private key, for good. On a terminal it asks first;
anywhere else it needs --yes. "anpctl keys export NAME DIR" makes a backup.

Its session keys and prekeys are erased too. Its messages stay in the inbox.`,
		Example:           "  anpctl keys new throwaway && anpctl keys rm throwaway --yes",
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeName,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.removeIdentity(strings.TrimSpace(args[0]), yes)
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

func (a *app) removeIdentity(name string, yes bool) error {
	store, err := a.store()
	if err != nil {
		return err
	}
	did, firstDID := "", ""
	if identity, err := store.Get(name); err == nil { // a damaged identity can be removed too
		name, did, firstDID = identity.Name, identity.DID, identity.FirstDID()
	} else if errors.Is(err, keys.ErrNoIdentity) {
		return agent.ExplainUnknownName(store, err)
	}
	if !yes {
		if err := a.confirmRemoval(name, did); err != nil {
			return err
		}
	}
	before, _ := store.DefaultName()
	if err := store.Remove(name); err != nil {
		return err
	}
	if _, err := store.ByDID(did); did != "" && errors.Is(err, keys.ErrNoIdentity) { // two names may share a DID
		home, _ := a.home() // the store is in it
		if err := awiki.Remove(home, did); err != nil {
			return err
		}
	}
	messages, err := a.eraseInboxKeys(store, firstDID)
	if err != nil {
		return fmt.Errorf("%s is removed, but its session keys are not: %w", name, err)
	}
	after, _ := store.DefaultName()
	if a.json {
		return a.printJSON(struct {
			Removed string `json:"removed"`
			DID     string `json:"did,omitempty"`
			Default string `json:"default,omitempty"`
			Inbox   string `json:"inbox,omitempty"`
		}{name, did, after, messages})
	}
	a.notef("Removed %s.", name)
	if messages != "" {
		a.notef("Its messages are kept, unencrypted, in %s", messages)
	}
	if after != before && after != "" {
		a.notef("%s is now the default identity.", after)
	}
	return nil
}

// eraseInboxKeys erases the keys in a removed identity's inbox, and returns its folder. That is "" if it
// has none, or if another name still uses it.
func (a *app) eraseInboxKeys(store *keys.Store, firstDID string) (string, error) {
	if _, err := store.ByDID(firstDID); firstDID == "" || !errors.Is(err, keys.ErrNoIdentity) {
		return "", nil
	}
	home, _ := a.home() // the store is in it
	folder := home.Inbox(firstDID)
	if _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	box, err := inbox.Open(folder)
	if err != nil {
		return "", err
	}
	return folder, errors.Join(box.EraseKeys(), box.Close())
}

func (a *app) confirmRemoval(name, did string) error {
	if !isTerminal(a.stdin) || !a.stderr.terminal {
		return usagef("this deletes the private key of %s for good, and there is no terminal to ask on; add --yes", name)
	}
	if did != "" {
		a.notef("%s is %s", name, did)
	}
	return a.ask("Delete "+name+" and its private key for good?", "Kept "+name+".")
}

// ask returns an error unless the person at the terminal says yes.
func (a *app) ask(question, declined string) error {
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	reply, _ := bufio.NewReader(a.stdin).ReadString('\n')
	if reply = strings.ToLower(strings.TrimSpace(reply)); reply == "y" || reply == "yes" {
		return nil
	}
	a.notef("%s", declined)
	return exitWith(exitUsage)
}
