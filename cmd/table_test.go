package cmd

import (
	"fmt"
	"slices"
	"testing"
)

type separateWrites []string

func (w *separateWrites) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestASmallTableIsOneWrite(t *testing.T) {
	var writes separateWrites
	table := newTable(&writes)
	fmt.Fprint(table, "a\tb\nlong\tc\n")
	if err := table.Flush(); err != nil || !slices.Equal(writes, []string{"a     b\nlong  c\n"}) {
		t.Errorf("wrote %q: %v", writes, err)
	}
}
