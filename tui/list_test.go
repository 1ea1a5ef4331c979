package tui

import (
	"slices"
	"testing"
)

func TestNamesGetTheRoomThatOtherColumnsLeave(t *testing.T) {
	frames := slices.Repeat(conversation()[1:3], 500) // numbers of four digits leave less room
	for width := 76; width <= 80; width++ {
		open(t, width, 24, frames...).shows("direct.send", "alice·", "bob").hides("al…e")
	}
	open(t, 80, 24, conversation()[1]).shows("direct.send", "alice·", "bob@b.example").hides("TOOK")
}
