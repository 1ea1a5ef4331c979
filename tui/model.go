package tui

import (
	"context"
	"errors"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
)

// model is the whole screen: the list, the selected frame, and at most one thing on top of them.
type model struct {
	Config
	ctx           context.Context
	theme         theme
	width, height int

	list     list
	detail   detail
	inDetail bool // the detail pane has the focus
	zoomed   bool // the focused pane has the whole screen

	prompt  *prompt
	page    *page
	compose compose

	notice notice
	rate   rate
	ended  traffic.State // set once the source is done
}

type (
	changedMsg struct{}
	tickMsg    time.Time
	endedMsg   struct{ err error }
)

// notice takes the footer's place until the next key.
type notice struct {
	text   string
	failed bool
}

func (m *model) notify(text string) { m.notice = notice{text: text} }

func failed(err error) notice { return notice{safetext.Clip(err.Error(), 1000), true} }

// redrawEvery is how often arriving frames are drawn. Keys do not wait for it.
const redrawEvery = 33 * time.Millisecond

func newModel(ctx context.Context, config Config) *model {
	config.Log.SetFilter(config.Filter)
	return &model{Config: config, ctx: ctx, theme: newTheme(config.Color), list: list{follow: config.Follow}}
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.awaitChange(), tick()) }

func (m *model) awaitChange() tea.Cmd {
	changed, done := m.Log.Changed(), m.ctx.Done()
	return func() tea.Msg {
		time.Sleep(redrawEvery)
		select {
		case <-changed:
			return changedMsg{}
		case <-done:
			return nil
		}
	}
}

func tick() tea.Cmd {
	return tea.Tick(time.Second, func(now time.Time) tea.Msg { return tickMsg(now) })
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	return m, tea.Batch(m.handle(message), m.refresh())
}

func (m *model) handle(message tea.Msg) tea.Cmd {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
		m.sizeEditor()
	case tea.KeyMsg:
		return m.handleKeys(message)
	case tea.MouseMsg:
		m.handleMouse(message)
	case tea.ResumeMsg:
		return tea.EnableMouseCellMotion
	case changedMsg:
		return m.awaitChange()
	case tickMsg:
		m.rate.measure(time.Time(message), m.list.stats.Total)
		return tea.Batch(tick(), refreshEncrypted(m.detail.entry))
	case endedMsg:
		return m.end(message.err)
	case notice:
		m.notice = message
	case treeMsg:
		m.detail.handleTree(message)
	case proofsMsg:
		m.detail.handleProofs(message)
	case draftMsg:
		m.handleDraft(message)
	case sentMsg:
		m.handleSent(message)
	}
	return nil
}

// refresh reads the log, and starts whatever the selected frame needs.
func (m *model) refresh() tea.Cmd {
	m.Log.Read(func(v traffic.View) { m.list.read(v, m.layout(v.Stats()).list) })
	return m.showEntry(m.list.selected)
}

// end leaves the frames up for reading. With none, or after a crash, the error is all there is to see.
func (m *model) end(err error) tea.Cmd {
	if m.ended.Phase = traffic.Ended; err == nil {
		return nil
	}
	m.ended, m.notice = traffic.State{Phase: traffic.Failed, Detail: err.Error()}, failed(err)
	var frames int
	m.Log.Read(func(v traffic.View) { frames = v.Stats().Total })
	if frames == 0 || errors.Is(err, traffic.ErrCrashed) {
		return tea.Quit
	}
	return nil
}

// rate is frames per second, over the last second.
type rate struct {
	since     time.Time
	total     int
	perSecond int
}

func (r *rate) measure(now time.Time, total int) {
	elapsed := time.Second
	if !r.since.IsZero() {
		elapsed = max(now.Sub(r.since), time.Millisecond)
	}
	*r = rate{now, total, int(float64(total-r.total)/elapsed.Seconds() + 0.5)}
}
