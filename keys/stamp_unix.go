//go:build unix

package keys

import "golang.org/x/sys/unix"

func stampOf(path string) stamp {
	var info unix.Stat_t
	_ = unix.Stat(path, &info) // a missing folder has the zero stamp
	return stamp{info.Mtim.Nano(), info.Ctim.Nano()}
}

func linksOf(path string) uint64 {
	var info unix.Stat_t
	_ = unix.Stat(path, &info)
	return uint64(info.Nlink) //nolint:unconvert // its type depends on the platform
}
