// Package errkind makes errors that match a sentinel error without repeating its text.
package errkind

import "fmt"

type kindError struct{ kind, error error }

func (e kindError) Error() string   { return e.error.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.error} }

// Wrap returns an error that reads like err, and also matches kind.
func Wrap(kind, err error) error { return kindError{kind, err} }

// Errorf is [Wrap] of [fmt.Errorf].
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}
