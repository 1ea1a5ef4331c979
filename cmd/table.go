package cmd

import (
	"bufio"
	"cmp"
	"io"
	"text/tabwriter"
)

// tableWriter aligns columns. It buffers, since a tabwriter makes a write of each cell and of each gap.
type tableWriter struct {
	*tabwriter.Writer
	buffer *bufio.Writer
}

func newTable(w io.Writer) tableWriter {
	buffer := bufio.NewWriter(w)
	return tableWriter{tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0), buffer}
}

func (t tableWriter) Flush() error { return cmp.Or(t.Writer.Flush(), t.buffer.Flush()) }
