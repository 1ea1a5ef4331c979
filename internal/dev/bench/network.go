package main

import (
	"fmt"
)

// network compares sending and receiving with the baseline's verify rate on the same messages.
func (b *bench) network() {
	count := b.size(20_000)
	header("Work on "+grouped(count)+" messages of 1 KB", "anpctl", "Baseline", "Ratio", "Target")
	for _, work := range []struct {
		name    string
		target  float64
		measure func(count int) cost
	}{
		{"`call --ws -c 64` into `serve`", 0.8, b.callStream(false, "--concurrency", "64", "--ws")},
		{"`listen`, draining a mailbox into a file", 1, b.listen("")},
		{"`listen`, draining a mailbox into a pipe", 1, b.listen("| cat")},
	} {
		// A shared machine changes its speed within seconds, so the baseline is timed before and after.
		before := b.baselineVerify(5*count, small)
		ours := work.measure(count).each(count)
		baseline := cost{time: (before.time + b.baselineVerify(5*count, small).time) / 2}
		ratio := baseline.time.Seconds() / ours.time.Seconds()
		target := b.against(fmt.Sprintf("%gx", work.target), ratio >= work.target)
		row(work.name, rate(1, ours), rate(1, baseline), fmt.Sprintf("%.2fx", ratio), target)
	}
}

// listen times listen on a full mailbox. rest is the end of its shell command.
func (b *bench) listen(rest string) func(count int) cost {
	return func(count int) cost {
		input := b.writeSigned("input", count, small, b.signers...)
		return b.bestOf(func() cost {
			url, stop := b.serve()
			defer stop()
			b.once(anpctl(input, count, "call", "--endpoint", url, "--ws", "--concurrency", "64"))
			script := fmt.Sprintf("./anpctl listen -i bob --count %d %s %s", count, url, rest)
			return b.once(job{args: []string{"sh", "-c", script}, lines: count})
		})
	}
}
