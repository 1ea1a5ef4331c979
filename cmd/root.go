// Package cmd is anpctl's command line: flags in, text out, a file per command.
package cmd

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// Main runs the process's command line and returns its exit code.
func Main() int {
	return run(context.Background(), os.Args[1:], newApp(os.Stdin, os.Stdout, os.Stderr, os.Getenv))
}

// Tree returns the commands, for making manuals and completions from them.
func Tree() *cobra.Command { return newRootCommand(newApp(nil, io.Discard, io.Discard, os.Getenv)) }

func run(ctx context.Context, args []string, a *app) int {
	a.maskStderr(args)
	root := newRootCommand(a)
	root.SetArgs(prepareArgs(root, args))
	command, err := root.ExecuteContextC(ctx)
	return a.exit(command, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "anpctl",
		Short: "Build, sign, verify, send and inspect Agent Network Protocol messages",
		Long: `anpctl builds, signs, verifies, sends and inspects Agent Network Protocol (ANP)
messages. When a proof fails, it names the signer's mistake.

Exit codes: 0 nothing is wrong; 1 the input or endpoint is wrong; 2 bad usage,
or a local file cannot be used; 3 the endpoint answered with an error; 4 no
answer, or no DID document.`,
		Example: `  anpctl demo
  anpctl keys new alice && anpctl keys new bob
  anpctl build direct.send --to bob text=hello | anpctl sign | anpctl verify`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("anpctl {{.Version}}\n")
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one value to a line")
	root.PersistentFlags().StringVarP(&a.identityName, "identity", "i", "", "act as the identity `NAME` (default $ANPCTL_IDENTITY, or the one chosen by \"keys use\")")
	_ = root.RegisterFlagCompletionFunc("identity", a.completeIdentities) // the flag exists
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })

	addGroup(root, "Messages:", newBuildCommand(a), newSignCommand(a), newVerifyCommand(a),
		newCanonCommand(a), newLintCommand(a), newExplainCommand(a))
	addGroup(root, "Endpoints:", newSendCommand(a), newCallCommand(a), newHTTPCommand(a), newDescribeCommand(a), newCapsCommand(a),
		newListenCommand(a),
		newInboxCommand(a), newGroupCommand(a), newFetchCommand(a), newInspectCommand(a), newServeCommand(a), newCheckCommand(a), newBridgeCommand(a))
	addGroup(root, "Identities:", newKeysCommand(a), newE2EECommand(a), newResolveCommand(a))
	root.AddCommand(newDemoCommand(a), newVersionCommand(a))
	addCompletion(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// addCompletion adds cobra's own command now, to give it an example and a failing exit for an unknown shell.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args, completion.RunE = cobra.ArbitraryArgs, showSubcommands
	completion.Example = "  source <(anpctl completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  anpctl completion " + shell.Name() + " > anpctl." + shell.Name()
	}
}
