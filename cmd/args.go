package cmd

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"
)

// takesNegativeNumbers is the annotation of a command whose arguments may look like -32602.
const takesNegativeNumbers = "negative-numbers"

// prepareArgs keeps the flag parser from reading a negative number as short flags, by putting a
// space before it. It also moves -v from before the command, where only it alone means the version.
func prepareArgs(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // given nil, cobra would read the process's own arguments
	if len(args) > 1 && (args[0] == "-v" || args[0] == "--verbose") {
		end := slices.Index(append(args, "--"), "--")
		args = slices.Insert(args, end, args[0])[1:]
	}
	if command, _, err := root.Find(args); err == nil && command.Annotations[takesNegativeNumbers] != "" {
		for i, arg := range args {
			if n, err := strconv.Atoi(arg); err == nil && n < 0 {
				args[i] = " " + arg
			}
		}
	}
	return args
}

// needArgs checks the number of arguments against the command's usage line. most < 0 means any number.
func needArgs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("an argument is missing: %s", command.UseLine())
		case most >= 0 && len(args) > most:
			return usagef("unexpected argument %q: %s", args[most], command.UseLine())
		}
		return nil
	}
}

// showSubcommands is the RunE of a command that only groups others. By default, cobra would
// answer a mistyped subcommand with help and exit code 0.
func showSubcommands(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return command.Help()
	}
	command.SuggestionsMinimumDistance = 2
	if near := command.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return usagef("unknown command %q", args[0])
}
