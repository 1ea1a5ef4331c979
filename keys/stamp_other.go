//go:build !unix

package keys

import "os"

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{modified: info.ModTime().UnixNano()}
}

func linksOf(string) uint64 { return 0 }
