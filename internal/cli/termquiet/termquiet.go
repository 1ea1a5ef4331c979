// Package termquiet keeps Bubble Tea from asking the terminal for its colours at start-up.
//
// Bubble Tea v1 asks in an init function, and waits five seconds for a terminal that does not
// answer, in every command. It does not ask if lipgloss already has an answer. Go initialises
// packages whose imports are ready in the order of their paths, so this one runs first as long as
// it does not import Bubble Tea itself. Whoever imports Bubble Tea imports this package too.
package termquiet

import "github.com/charmbracelet/lipgloss"

// The answer is never used: anpctl draws in the terminal's own palette.
func init() { lipgloss.SetHasDarkBackground(true) }
