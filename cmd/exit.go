package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// The exit codes. An error that carries none exits with exitUsage.
const (
	exitOK       = 0
	exitWrong    = 1 // the input or endpoint was judged and is wrong
	exitUsage    = 2 // bad usage, or a local file or identity cannot be used
	exitRefused  = 3 // the endpoint answered with an error
	exitNoAnswer = 4 // no answer or no DID document, and nothing else is wrong
)

// exitError gives an error its exit code. Without an error, the command has already said why.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// exitWith ends a command that has already reported all there is to say.
func exitWith(code int) error {
	if code == exitOK {
		return nil
	}
	return exitError{code: code}
}

// worseExit combines the outcomes of two messages of one run: the lower code that is not 0 counts.
func worseExit(a, b int) int {
	if a == exitOK || b == exitOK {
		return a + b
	}
	return min(a, b)
}

// usageError is a mistake in the command line, which earns a pointer to the help.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit prints a command's error, once, and returns the exit code.
func (a *app) exit(command *cobra.Command, err error) int {
	a.stderr.progress("")
	if failure := a.stdout.failure(); isClosedPipe(failure) {
		return exitOK // the reader has all that it wants
	} else if failure != nil {
		err = fmt.Errorf("cannot write the output: %w", failure)
	}
	if err == nil {
		return exitOK
	}
	if isA[*client.LookupError](err) && !isA[exitError](err) {
		err = exitError{lookupExit(err), err}
	}
	coded, hasCode := errors.AsType[exitError](err)
	if !hasCode || coded.err != nil {
		fmt.Fprintln(a.stderr, a.stderr.Bad("error:"), safetext.Lines(err.Error()))
	}
	if _, ok := errors.AsType[usageError](err); ok {
		a.notef("Run '%s --help' for the flags and an example.", command.CommandPath())
	}
	if hasCode && !errors.Is(err, keys.ErrCannotSign) { // a local fault, whichever layer met it
		return coded.code
	}
	return exitUsage
}
