package tui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// timeKeys measures a key with its redraw. What a key leaves to a command is not on the loop.
func timeKeys(b *testing.B, s *screen, names ...string) {
	for i := 0; b.Loop(); i++ {
		s.Update(keyNamed(names[i%len(names)]))
		s.View()
	}
}

func BenchmarkKey(b *testing.B) {
	signed := *open(b, 80, 24, frame(capture.Unknown, request(1, `{"text":"hello"}`))).list.selected
	for _, held := range []int{100, 100_000} {
		log := traffic.NewLog(traffic.MaxFrames, traffic.MaxBytes)
		for number := 1; number <= held; number++ {
			e := signed
			e.Number = number
			log.Add(&e)
		}
		for _, filter := range []string{"", "hello"} {
			b.Run(fmt.Sprintf("held=%d/filter=%s", held, filter), func(b *testing.B) {
				timeKeys(b, show(b, 160, 50, Config{Log: log, Filter: must(traffic.ParseFilter(filter))}).press("G", "pgup"), "j", "k")
			})
		}
	}
}

func BenchmarkKeyOnLargeFrame(b *testing.B) {
	for _, c := range []struct{ name, value string }{
		{"16MiB", `"` + strings.Repeat(`x\n`, wire.MaxBytes/3-30) + `"`},
		{"1M-values", "[" + strings.Repeat("1,", wire.MaxValues-10) + "1]"},
	} {
		s := open(b, 160, 50, frame(capture.Unknown, "{}"), frame(capture.Unknown, `{"jsonrpc":"2.0","id":"1","result":{"v":`+c.value+`}}`))
		b.Run(c.name+"/select", func(b *testing.B) { timeKeys(b, s, "j", "k") })
		s.detail.parsing = false
		b.Run(c.name+"/tree", func(b *testing.B) { timeKeys(b, s.press("G", "enter", "G"), "k", "j") })
		b.Run(c.name+"/unfold", func(b *testing.B) {
			for n := s.detail.tree.current(); b.Loop(); n.children, n.open = nil, false {
				s.press("right")
			}
		})
		b.Run(c.name+"/raw", func(b *testing.B) { timeKeys(b, s.press("3", "G"), "pgup", "j") })
	}
}
