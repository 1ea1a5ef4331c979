//go:build unix

package inbox

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileID is what no program can give a copy of a file. The device is left out, since a reboot may renumber it.
func fileID(path string) (string, error) {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	return fmt.Sprint(info.Ino, info.Ctim.Nano()), err
}
