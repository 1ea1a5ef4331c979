package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/anpctl/anpctl/internal/conformance"
)

// junitFile is the file of check --junit. However a run ends, the file describes that run.
type junitFile struct {
	path     string // empty for no file
	endpoint string
	finished bool
}

// start replaces an older report with the one that a killed run should leave. It also finds an
// unwritable path before anything is sent.
func (f *junitFile) start() error {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // a pipe or a terminal holds no older report, and its reader expects only one
	}
	return f.write(nil, errors.New("the run did not finish"))
}

// finish writes the results, and returns runErr together with any failure to write.
func (f *junitFile) finish(results []conformance.Result, runErr error) error {
	f.finished = true
	if err := f.write(results, runErr); err != nil {
		return errors.Join(runErr, err)
	}
	return runErr
}

// stopped is finish for a run that may have ended before it had results.
func (f *junitFile) stopped(runErr error) error {
	if f.finished {
		return runErr
	}
	return f.finish(nil, runErr)
}

// write works in place, so that a link, a device and the file's mode stay as they are.
func (f *junitFile) write(results []conformance.Result, runErr error) error {
	if f.path == "" {
		return nil
	}
	report, err := conformance.JUnit(f.endpoint, results, runErr)
	if err == nil {
		err = os.WriteFile(f.path, report, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}

// junitFlag finds --junit in a command line whose parsing stopped at an invalid flag.
func junitFlag(args []string) string {
	flags := pflag.NewFlagSet("check", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	path := flags.String("junit", "", "")
	_ = flags.Parse(args) // the caller already has the error to report
	return *path
}
