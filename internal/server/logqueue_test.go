package server

import (
	"bytes"
	"strings"
	"testing"
)

func TestLogCountsWhatNobodyRead(t *testing.T) {
	var out bytes.Buffer
	queue := NewLogQueue(&out, func(e *Event) string { return e.Detail + "\n" })
	for range cap(queue.lines) + 3 {
		queue.Add(&Event{Detail: "x"})
	}
	close(queue.stop)
	queue.write()
	if want := strings.Repeat("x\n", cap(queue.lines)) + "3 entries were left out"; !strings.HasPrefix(out.String(), want) {
		t.Errorf("the log ends with %q", out.Bytes()[out.Len()-80:])
	}
}
