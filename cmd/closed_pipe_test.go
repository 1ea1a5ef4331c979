package cmd

import (
	"os"
	"syscall"
	"testing"
)

func TestAClosedPipeIsRecognisedOnEverySystem(t *testing.T) {
	for _, tc := range []struct {
		system string
		errno  syscall.Errno
		want   bool
	}{
		{"linux", syscall.EPIPE, true}, {"windows", syscall.EPIPE, true}, {"windows", 109, true}, {"windows", 232, true},
		{"linux", 109, false}, {"darwin", 232, false}, {"windows", 112, false},
	} {
		err := &os.PathError{Op: "write", Path: "/dev/stdout", Err: tc.errno}
		if got := isClosedPipeOn(tc.system, err); got != tc.want {
			t.Errorf("error %d on %s: got %v", tc.errno, tc.system, got)
		}
	}
}
