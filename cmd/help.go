package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addGroup adds commands under a heading of the help, which lists them in this order.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// helpWidth is the terminal's width, up to what is still easy to read.
func (a *app) helpWidth() int { return min(cmp.Or(a.stdout.Width, 80), 120) }

func (a *app) printHelp(command *cobra.Command, _ []string) {
	fmt.Fprintf(command.OutOrStdout(), "%s\n\n", reflow(cmp.Or(command.Long, command.Short), a.helpWidth()))
	_ = a.printUsage(command) // it returns no error
}

// reflow fills paragraphs to width, and leaves indented lines alone. It breaks only at spaces, so no flag is split.
func reflow(text string, width int) string {
	var lines []string
	filling := false
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		if line == "" || line[0] == ' ' || line[0] == '\t' {
			lines, filling = append(lines, line), false
			continue
		}
		for word := range strings.FieldsSeq(line) {
			if last := len(lines) - 1; filling && len(lines[last])+1+len(word) <= width {
				lines[last] += " " + word
			} else {
				lines, filling = append(lines, word), true
			}
		}
	}
	return strings.Join(lines, "\n")
}

// printUsage is the part of --help below the description.
func (a *app) printUsage(command *cobra.Command) error {
	width := a.helpWidth()
	section := func(title, text string) {
		if text = strings.TrimRight(text, " \n"); text != "" {
			fmt.Fprintf(command.OutOrStderr(), "\n%s\n%s\n", title, text)
		}
	}
	fmt.Fprintln(command.OutOrStderr(), "Usage:")
	if command.Runnable() {
		fmt.Fprintln(command.OutOrStderr(), " ", command.UseLine())
	}
	if command.HasAvailableSubCommands() {
		fmt.Fprintln(command.OutOrStderr(), " ", command.CommandPath(), "[command]")
	}
	section("Examples:", command.Example)
	for _, group := range command.Groups() {
		section(group.Title, listCommands(command, group.ID))
	}
	section(map[bool]string{true: "Other:", false: "Commands:"}[len(command.Groups()) > 0], listCommands(command, ""))
	own, shared := splitFlags(command)
	section("Flags:", own.FlagUsagesWrapped(width))
	section("Connection flags:", shared.FlagUsagesWrapped(width))
	section("Global flags:", command.InheritedFlags().FlagUsagesWrapped(width))
	if command.HasAvailableSubCommands() {
		fmt.Fprintf(command.OutOrStderr(), "\nRun '%s COMMAND --help' for a command's flags and examples.\n", command.CommandPath())
	}
	return nil
}

func listCommands(parent *cobra.Command, group string) string {
	var list strings.Builder
	for _, command := range parent.Commands() {
		if command.GroupID == group && command.IsAvailableCommand() {
			fmt.Fprintf(&list, "  %-*s %s\n", command.NamePadding(), command.Name(), command.Short)
		}
	}
	return list.String()
}

// splitFlags sets apart the flags that every command which uses the network has.
func splitFlags(command *cobra.Command) (own, shared *pflag.FlagSet) {
	var model cobra.Command
	if command.Flags().Lookup("header") != nil {
		new(networkFlags).bind(&model)
	} else {
		new(transportFlags).bind(&model) // where documents come from is then a main choice
	}
	main := []string{"endpoint"}
	if command.Name() == "http" || command.Name() == "call" {
		main = append(main, "auth", "diagnose")
	}
	own, shared = new(pflag.FlagSet), new(pflag.FlagSet)
	own.SortFlags, shared.SortFlags = false, false
	command.Flags().SortFlags = false // a command binds its main flags first
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		usual := model.Flags().Lookup(flag.Name)
		switch {
		case command.InheritedFlags().Lookup(flag.Name) != nil, flag.Name == "help":
		case usual != nil && usual.Usage == flag.Usage && !slices.Contains(main, flag.Name):
			shared.AddFlag(flag)
		default:
			own.AddFlag(flag)
		}
	})
	return own, shared
}
