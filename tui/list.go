package tui

import (
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
)

// list is the frames on screen. It copies only those from the log, so its cost does not grow.
type list struct {
	follow bool
	// selected stays readable after the log drops it.
	selected *traffic.Entry
	// first is the number of the top row, which keeps the window still while old frames are dropped.
	first int
	top   int // its position among the frames shown
	rows  []*traffic.Entry
	stats traffic.Stats
	// widest has the widths that the rows shown so far need. They only grow, so columns keep still while scrolling.
	widest columns
}

func (l *list) read(v traffic.View, height int) {
	l.stats, l.rows = v.Stats(), l.rows[:0]
	position, shown := l.position(v)
	dropped := l.selected != nil && l.selected.Number <= l.stats.Dropped
	switch {
	case l.follow && v.Len() > 0:
		position = v.Len() - 1
		l.selected = v.At(position)
	case shown:
		l.selected = v.At(position)
	case dropped, l.stats.Searching && l.selected != nil: // the search may still reach it
	case v.Len() == 0:
		l.selected = nil
	default:
		position = min(position, v.Len()-1)
		l.selected = v.At(position)
	}
	top, _ := v.Position(l.first)
	window := scroll{cursor: position, top: top}
	for i, end := window.window(v.Len(), height); i < end; i++ {
		e := v.At(i)
		l.rows = append(l.rows, e)
		l.widest.method = max(l.widest.method, ansi.StringWidth(e.Title()))
		l.widest.outcome = max(l.widest.outcome, ansi.StringWidth(e.Outcome()))
		if e.Latency != 0 {
			l.widest.latency = latencyCells
		}
	}
	if l.top = window.top; len(l.rows) > 0 {
		l.first = l.rows[0].Number
	}
}

func (l *list) position(v traffic.View) (position int, shown bool) {
	if l.selected == nil {
		return 0, false
	}
	return v.Position(l.selected.Number)
}

// choose selects an entry by hand, which ends following.
func (l *list) choose(e *traffic.Entry) { l.selected, l.follow = e, false }

func (m *model) moveInList(by int) {
	m.Log.Read(func(v traffic.View) {
		position, shown := m.list.position(v)
		if !shown && by > 0 {
			position--
		}
		if last := v.Len() - 1; last >= 0 && (by < 0 || !m.list.follow) {
			m.list.choose(v.At(max(min(position+by, last), 0)))
		}
	})
}

// nextFault selects the next frame with an error or warning, wrapping around at the ends.
func (m *model) nextFault(step int) {
	m.notify("No frame here has a fault.")
	m.Log.Read(func(v traffic.View) {
		position, shown := m.list.position(v)
		if !shown && step > 0 {
			position--
		}
		for n, size := 1, v.Len(); n <= size; n++ {
			if e := v.At((position + step*n + 2*size) % size); e.Level() != traffic.Fine {
				m.list.choose(e)
				m.notice = notice{}
				return
			}
		}
	})
}

// jumpToPartner goes from a request to its answer, or back.
func (m *model) jumpToPartner() {
	e := m.list.selected
	if e == nil || e.Partner == 0 {
		m.notify("This frame has no request or answer to go to.")
		return
	}
	var partner *traffic.Entry
	var shown bool
	m.Log.Read(func(v traffic.View) {
		partner = v.Get(e.Partner)
		_, shown = v.Position(e.Partner)
	})
	if partner == nil {
		m.notify("#" + strconv.Itoa(e.Partner) + " has left memory.")
		return
	}
	if m.list.choose(partner); !shown {
		m.setFilter(nil)
		m.notify("The filter hid #" + strconv.Itoa(e.Partner) + ", and is now off.")
	}
}

func (m *model) setFilter(filter *traffic.Filter) {
	m.Filter = filter
	m.Log.SetFilter(filter)
}

// columns are the widths of the list's cells. One of 0 is omitted.
type columns struct{ number, time, method, party, size, latency, outcome, remark int }

const latencyCells, outcomeCells = 6, 11

func (m *model) columns() columns {
	c := columns{number: len(strconv.Itoa(m.list.stats.Total)), time: len(time.TimeOnly), method: 20}
	if m.width >= 100 {
		c.time, c.method = c.time+len(".000"), 22
	}
	if m.width >= wide {
		c.method, c.size = 24, 9
	}
	// Room for "direct.incoming", and for a name of five letters with its tag.
	const leastMethod, leastParty = 15, 10
	widest := m.list.widest
	c.number, c.method = max(c.number, 2), min(c.method, max(widest.method, leastMethod))
	c.latency, c.outcome = widest.latency, min(max(widest.outcome, len("verified")), outcomeCells)
	// The cursor, the mark and the arrow, and a space after each cell.
	room := m.width - (3 + c.number + 1 + c.time + 1 + 2 + c.method + 1 + c.outcome + 1)
	if c.latency > 0 {
		room -= c.latency + 1
	}
	switch short := max(2*(leastParty+1)-room, 0); {
	case m.width >= wide:
		c.party = min(12+max(m.width-150, 0)/3, 32)
		c.remark = room - 2*(c.party+1) - (c.size + 1)
	case c.method-short >= leastMethod:
		c.method, c.party = c.method-short, (room+short)/2-1
	default:
		c.method += room
	}
	return c
}

func (c columns) row(mark, number, time, arrow, method, from, to, size, latency, outcome, remark string) string {
	parts := []string{mark, fitRight(number, c.number), fit(time, c.time), arrow, fit(method, c.method)}
	switch {
	case c.party > 0 && from == "" && to == "" && c.remark == 0:
		parts = append(parts, fit(remark, 2*c.party+1))
	case c.party > 0 && to == "":
		parts = append(parts, fit(from, 2*c.party+1))
	case c.party > 0:
		parts = append(parts, fit(from, c.party), fit(to, c.party))
	}
	if c.size > 0 {
		parts = append(parts, fitRight(size, c.size))
	}
	if c.latency > 0 {
		parts = append(parts, fitRight(latency, c.latency))
	}
	parts = append(parts, fit(outcome, c.outcome))
	if c.remark > 0 {
		parts = append(parts, remark)
	}
	return strings.Join(parts, " ")
}

func (m *model) viewList(l layout) []string {
	if l.listHead == 0 {
		return nil
	}
	t, c := m.theme, m.columns()
	var lines []string
	if l.listHead > 1 {
		lines = append(lines, m.viewHidden())
	}
	if len(m.list.rows) == 0 {
		return append(lines, m.viewEmpty(l.list+1)...)
	}
	titles := c.row(" ", "#", "TIME", " ", "METHOD", "FROM", "TO", "SIZE", "TOOK", "VERDICT", "NOTE")
	lines = append(lines, t.Faint(" "+titles))
	var rows []string
	for _, e := range m.list.rows {
		if row := m.viewRow(c, e); m.list.selected != nil && e.Number == m.list.selected.Number {
			rows = append(rows, t.cursorRow(row, m.width-1, !m.inDetail))
		} else {
			rows = append(rows, " "+row)
		}
	}
	rows = t.withScrollbar(rows, m.width, l.list, m.list.top, m.list.top+len(rows), m.list.stats.Shown)
	return append(block(lines, m.width, l.listHead), rows...)
}

func (m *model) viewRow(c columns, e *traffic.Entry) string {
	t, s := m.theme, &e.Report.Summary
	when := e.When()
	if len(when) > c.time {
		when, _, _ = strings.Cut(strings.TrimPrefix(when, "line "), ".")
	}
	title, size, remark := e.Title(), wire.Size(len(e.Data)), e.Remark()
	if !e.IsMessage() {
		size = ""
	}
	if !e.IsMessage() || e.IsAnswer() {
		title = t.Faint(title)
	}
	if e.Level() == traffic.Fine || s.Sender == "" {
		remark = t.Faint(remark)
	}
	mark, outcome := e.Paint(t.Style, e.Mark()), e.Paint(t.Style, e.Outcome())
	from, to := traffic.ShortDID(s.Sender, c.party), traffic.ShortDID(s.Target, c.party)
	if s.Target == "" {
		from = traffic.ShortDID(s.Sender, 2*c.party+1)
	}
	return c.row(mark, t.Faint(strconv.Itoa(e.Number)), t.Faint(when), t.Accent(e.Arrow()), title,
		from, to, t.Faint(size), traffic.Latency(e.Latency), outcome, remark)
}

func (m *model) viewHidden() string {
	t, stats := m.theme, m.list.stats
	var filter, dropped string
	if m.Filter != nil {
		shown := traffic.Number(stats.Shown) + " shown"
		if stats.Searching && m.ended.Phase != "" {
			shown += ", searching…"
		}
		filter = " " + t.Accent("/"+safetext.Clip(m.Filter.String(), m.width/2)) + "  " + t.Faint(shown)
	}
	if stats.Dropped > 0 {
		dropped = t.Warn("the oldest "+traffic.Count(stats.Dropped, "frame")+" left memory") + " "
	}
	return spread(filter, dropped, m.width)
}

func (m *model) viewEmpty(height int) []string {
	t, stats, state := m.theme, m.list.stats, m.state()
	switch {
	case stats.Searching:
		return m.centred(height, "Searching…")
	case stats.Total > 0:
		return m.centred(height, t.Bold("No frame passes the filter."), t.Faint("/ changes it, and esc turns it off."))
	case state.Phase == traffic.Ended:
		return m.centred(height, t.Bold("There were no frames."))
	case state.Phase == traffic.Reading:
		return m.centred(height, t.Bold("Waiting for input…"), safetext.Escape(m.Title))
	case state.Phase == traffic.Relaying:
		return m.centred(height, t.Bold("Waiting for your agent…"), "", safetext.Lines(state.Detail))
	}
	return m.centred(height, t.Bold("Connecting…"), "", safetext.Lines(state.Detail))
}
