package tui

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// raw shows a frame's bytes as text or in hex. Its position is an offset, and it lays out only what
// lies near that, so the size of the frame does not matter.
type raw struct {
	hex    bool // inverts the frame's default: hex for text, text for binary
	offset int
	placed bool // offset has been moved to the first fault

	// Of the last drawing.
	room  int // the cells of text, or the bytes of hex, in a row
	inHex bool
}

// rawBlock is how often a new row is forced, so that scrolling up lays out one block at most.
const rawBlock = 16 << 10

// nextRow returns the end of the row at from.
func (r *raw) nextRow(data []byte, from int) int {
	if r.inHex {
		return min(from+r.room, len(data))
	}
	end := min(blockStart(data, blockOf(data, from)+1), len(data))
	for used, at := 0, from; at < end; {
		size, width := 1, 1
		if c := data[at]; c < ' ' || c > '~' {
			_, size = utf8.DecodeRune(data[at:])
			width = cells(rawText(data[at : at+size]))
		}
		if used += width; used > r.room && at > from {
			return at
		}
		if at += size; data[at-1] == '\n' {
			return at
		}
	}
	return end
}

// blockStart returns the offset of a block, moved past the rest of a character.
func blockStart(data []byte, block int) int {
	start := block * rawBlock
	for at := max(start-utf8.UTFMax+1, 0); at < min(start, len(data)); at++ {
		if _, size := utf8.DecodeRune(data[at:]); at+size > start {
			return at + size
		}
	}
	return start
}

func blockOf(data []byte, offset int) int {
	block := offset / rawBlock
	if blockStart(data, block) > offset {
		return block - 1
	}
	return block
}

// rowsUpTo returns the starts of the rows from the last line or block start up to the one that holds offset.
func (r *raw) rowsUpTo(data []byte, offset int) (starts []int) {
	if r.inHex {
		return []int{offset - offset%r.room}
	}
	from := blockStart(data, blockOf(data, offset))
	for at := from + bytes.LastIndexByte(data[from:offset], '\n') + 1; at <= offset; at = r.nextRow(data, at) {
		starts = append(starts, at)
	}
	return starts
}

// back returns the start of the row that lies some rows above the one that holds offset.
func (r *raw) back(data []byte, offset, rows int) int {
	for {
		starts := r.rowsUpTo(data, offset)
		if rows < len(starts) || starts[0] == 0 {
			return starts[max(len(starts)-1-rows, 0)]
		}
		offset, rows = starts[0]-1, rows-len(starts)
	}
}

func (r *raw) move(data []byte, by int) {
	switch {
	case r.room == 0 || len(data) == 0:
	case by <= -toTheEnd:
		r.offset = 0
	case by >= toTheEnd:
		r.offset = len(data) - 1
	case by < 0:
		r.offset = r.back(data, r.offset, -by)
	default:
		for range by {
			r.offset = min(r.nextRow(data, r.offset), len(data)-1)
		}
	}
}

func (m *model) viewRaw(width, height int) []string {
	r, e := &m.detail.raw, m.detail.entry
	if len(e.Data) == 0 || height < 1 {
		return block([]string{m.theme.Faint(" This frame has no bytes.")}, width, height)
	}
	gutter := max(len(strconv.Itoa(len(e.Data))), 4)
	r.inHex, r.room = r.hex != (e.Kind == capture.Binary), max(width-gutter-4, 8)
	if r.inHex {
		r.room = max((r.room-2)/4/8*8, 4)
	}
	if f := e.Report.FirstError(); !r.placed && f != nil {
		r.offset = r.back(e.Data, min(f.Start, len(e.Data)-1), height/2)
	}
	r.placed = true
	r.offset = r.back(e.Data, r.offset, 0)
	if nearEnd := len(e.Data)-r.offset < 4*r.room*height; nearEnd {
		r.offset = min(r.offset, r.back(e.Data, len(e.Data)-1, height-1))
	}

	var lines []string
	at := r.offset
	for at < len(e.Data) && len(lines) < height {
		end := r.nextRow(e.Data, at)
		row := m.paintFaults(e, at, end, rawText)
		if r.inHex {
			digits := m.paintFaults(e, at, end, func(part []byte) string { return fmt.Sprintf("% x ", part) })
			row = fit(digits, 3*r.room) + " " + m.paintFaults(e, at, end, printable)
		}
		lines = append(lines, m.theme.Faint(fmt.Sprintf(" %*d  ", gutter, at))+row)
		at = end
	}
	return m.theme.withScrollbar(lines, width, height, r.offset, at, len(e.Data))
}

func rawText(data []byte) string { return escapeAmbiguous(safetext.Escape(string(data))) }

func printable(data []byte) string {
	out := bytes.Clone(data)
	for i, c := range out {
		if c < ' ' || c > '~' {
			out[i] = '.'
		}
	}
	return string(out)
}

// paintFaults highlights the bytes that an error points at.
func (m *model) paintFaults(e *traffic.Entry, from, to int, write func([]byte) string) string {
	var out strings.Builder
	for from < to {
		start, end := to, to
		for _, f := range e.Report.Findings {
			if f.Severity == inspect.Error && f.End > from && f.End > f.Start && f.Start < start {
				start, end = max(f.Start, from), min(f.End, to)
			}
		}
		for end < to && !m.detail.raw.inHex && !utf8.RuneStart(e.Data[end]) {
			end++
		}
		if start > from {
			out.WriteString(write(e.Data[from:start]))
		}
		if end > start {
			out.WriteString(m.theme.faulty.Render(write(e.Data[start:end])))
		}
		from = end
	}
	return out.String()
}
