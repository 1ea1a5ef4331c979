package tui

import (
	tea "github.com/charmbracelet/bubbletea"
)

// toTheEnd is a number of rows that no pane has.
const toTheEnd = 1 << 30

// handleKeys splits keys that arrived together, up to where a text field takes the rest.
func (m *model) handleKeys(key tea.KeyMsg) tea.Cmd {
	var commands []tea.Cmd
	for key.Type == tea.KeyRunes && len(key.Runes) > 1 && !key.Paste && !m.isTyping() {
		commands = append(commands, m.handleKey(tea.KeyMsg{Type: tea.KeyRunes, Runes: key.Runes[:1]}), m.refresh())
		key.Runes = key.Runes[1:]
	}
	return tea.Batch(append(commands, m.handleKey(key))...)
}

func (m *model) isTyping() bool { return m.prompt != nil || m.compose.step != closed }

func (m *model) handleKey(key tea.KeyMsg) tea.Cmd {
	m.notice = notice{}
	name := key.String()
	switch {
	case key.Type == tea.KeyCtrlC:
		return tea.Quit
	case key.Type == tea.KeyCtrlZ:
		return tea.Suspend
	case m.prompt != nil:
		return m.promptKey(key)
	case m.compose.step != closed:
		return m.composeKey(key)
	case m.page != nil:
		m.pageKey(name)
		return nil
	}
	if by := m.movement(name, m.paneHeight()); by != 0 {
		m.move(m.inDetail, by)
		return nil
	}
	if m.inDetail && m.detail.showsTree() && m.treeKey(name) {
		return nil
	}
	return m.commandKey(name)
}

// movement returns the rows that a key moves by, or 0.
func (m *model) movement(key string, height int) int {
	page := max(height-1, 2)
	return map[string]int{
		"down": 1, "j": 1, "up": -1, "k": -1,
		"pgdown": page, "ctrl+f": page, "pgup": -page, "ctrl+b": -page, "ctrl+d": page / 2, "ctrl+u": -page / 2,
		"end": toTheEnd, "G": toTheEnd, "home": -toTheEnd, "g": -toTheEnd,
	}[key]
}

func (m *model) paneHeight() int {
	l := m.layout(m.list.stats)
	switch {
	case !m.inDetail:
		return l.list
	case m.detail.tab == fieldsTab && m.width < wide:
		return l.detail / 2
	}
	return l.detail - 1
}

func (m *model) move(inDetail bool, by int) {
	if inDetail {
		m.list.follow = false
		m.detail.move(by)
		return
	}
	m.moveInList(by)
	m.list.follow = m.list.follow || by == toTheEnd && m.Follow
}

// treeKey reports whether the tree handled a key.
func (m *model) treeKey(key string) bool {
	tree := m.detail.tree
	switch n := tree.current(); key {
	case "right", "l":
		tree.right()
	case "left", "h":
		return tree.left()
	case "enter":
		switch {
		case len(n.findings) > 0 || !tree.canOpen(n) || n.parent == nil:
			m.readField()
		case n.open:
			tree.left()
		default:
			tree.right()
		}
	case "+", "=":
		tree.unfold(n)
	case "-":
		tree.foldAll()
	case "n":
		return tree.nextFault(+1)
	case "N":
		return tree.nextFault(-1)
	default:
		return false
	}
	return true
}

func (m *model) commandKey(key string) tea.Cmd {
	const tabs = tab(len(tabNames))
	switch key {
	case "q":
		return tea.Quit
	case "?":
		m.page = &page{title: "Keys", lines: m.helpLines}
	case "tab", "shift+tab":
		m.focus(!m.inDetail)
	case "enter", "right", "l":
		m.focus(true)
	case "left", "h":
		m.focus(false)
	case "esc":
		m.stepBack()
	case "1", "2", "3", "4":
		m.detail.setTab(tab(key[0] - '1'))
	case "]":
		m.detail.setTab((m.detail.tab + 1) % tabs)
	case "[":
		m.detail.setTab((m.detail.tab + tabs - 1) % tabs)
	case "J":
		m.moveInList(+1)
	case "K":
		m.moveInList(-1)
	case " ", "f", "p":
		m.list.follow = !m.list.follow
		m.inDetail = m.inDetail && !m.list.follow
	case "n":
		m.nextFault(+1)
	case "N":
		m.nextFault(-1)
	case "a":
		m.jumpToPartner()
	case "z":
		m.zoomed = !m.zoomed
	case "x":
		if m.detail.raw.hex = !m.detail.raw.hex; !m.detail.showsBytes() {
			m.detail.setTab(rawTab)
		}
	case "i":
		m.readField()
	case "/":
		m.askFilter()
	case "y", "Y":
		return m.copy(key == "Y")
	case "s":
		m.askSaveCapture()
	case "S":
		m.askSaveFrame()
	case "c":
		m.startCompose()
	case "e":
		m.startEdit()
	}
	return nil
}

// focus gives a pane the keyboard. The frame that is being read must stay, so following ends.
func (m *model) focus(inDetail bool) {
	if m.inDetail = inDetail && m.list.selected != nil; m.inDetail {
		m.list.follow = false
	}
}

func (m *model) stepBack() {
	switch {
	case m.zoomed:
		m.zoomed = false
	case m.inDetail:
		m.inDetail = false
	default:
		m.setFilter(nil)
	}
}

func (m *model) handleMouse(event tea.MouseMsg) {
	const wheelRows = 3
	by := map[tea.MouseButton]int{tea.MouseButtonWheelDown: 1, tea.MouseButtonWheelUp: -1}[event.Button]
	l := m.layout(m.list.stats)
	row, tabsAt := event.Y-1-l.listHead, 1+l.listHead+l.list
	switch {
	case m.isTyping() || event.Action != tea.MouseActionPress:
	case m.page != nil:
		m.page.top += by * wheelRows
	case by != 0 && event.Y < tabsAt:
		m.move(false, by)
	case by != 0:
		m.move(true, by*wheelRows)
	case event.Button != tea.MouseButtonLeft:
	case row >= 0 && row < len(m.list.rows):
		m.list.choose(m.list.rows[row])
		m.focus(false)
	case event.Y == tabsAt:
		for i, x := 0, len("- "); i < len(tabNames) && x <= event.X; i, x = i+1, x+len(tabLabel(i)) {
			m.detail.setTab(tab(i))
		}
	case event.Y > tabsAt:
		if tree := m.detail.tree; m.detail.showsTree() && event.Y-tabsAt <= tree.height {
			tree.move(tree.top + event.Y - tabsAt - 1 - tree.cursor)
		}
		m.focus(true)
	}
}
