//go:build !linux

package files

import (
	"errors"
	"os"
)

func createUnnamed(string) *os.File { return nil }

func linkUnnamed(*os.File, string) error { return errors.ErrUnsupported }
