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

func init() { cobra.EnableCommandSorting = false } // the help lists the most used first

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

	root.SetHelpFunc(a.printHelp)
	root.SetUsageFunc(a.printUsage)

	addGroup(root, "Start here:", newDemoCommand(a), newKeysCommand(a), newServeCommand(a))
	addGroup(root, "Debug a signature or an error:",
		newVerifyCommand(a), newExplainCommand(a), newLintCommand(a), newResolveCommand(a), newCanonCommand(a))
	addGroup(root, "Chat:",
		newSendCommand(a), newListenCommand(a), newInboxCommand(a), newFetchCommand(a), newGroupCommand(a), newE2EECommand(a))
	addGroup(root, "Call an agent or an endpoint:",
		newDescribeCommand(a), newCallCommand(a), newHTTPCommand(a), newCapsCommand(a), newBuildCommand(a), newSignCommand(a))
	addGroup(root, "Watch and test:", newInspectCommand(a), newCheckCommand(a))
	addGroup(root, "Use it from a coding agent:", newBridgeCommand(a))
	root.AddCommand(newVersionCommand(a))
	addCompletion(root)
	return root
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
