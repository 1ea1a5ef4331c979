package main

import (
	"fmt"
	"time"
)

// network compares sending and receiving with the baseline's verify rate on the same messages.
func (b *bench) network() {
	const count = 20_000
	header("Work on 20,000 messages of 1 KB", "anpctl", "Baseline", "Ratio", "Target")
	input := b.writeSigned("one-signer", count, small, b.signers[0])
	baseline := b.best(b.runs, job{args: []string{"baseline", "verify", "alice.pem"}, input: input})[0]
	for _, work := range []struct {
		name    string
		target  float64
		measure func(count int) cost
	}{
		{"`call --ws -c 64` into `serve`", 0.8, b.callStream(false, "--concurrency", "64", "--ws")},
		{"`listen`, draining a mailbox into a file", 1, b.listen("")},
		{"`listen`, draining a mailbox into a pipe", 1, b.listen("| cat")},
	} {
		ours := work.measure(count)
		ratio := baseline.time.Seconds() / ours.time.Seconds()
		target := b.against(fmt.Sprintf("%gx", work.target), ratio >= work.target)
		row(work.name, rate(count, ours), rate(count, baseline), fmt.Sprintf("%.1fx", ratio), target)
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

// inbox shows that the size of an inbox costs nothing.
func (b *bench) inbox() {
	header("Messages in the inbox", "`inbox --last 10`", "`listen -n 1`, whole process", "`inbox`, all of them")
	url, stop := b.serve()
	defer stop()
	send := func(count int) {
		b.once(anpctl(b.writeSigned("input", count, small, b.signers...), count, "call", "--endpoint", url, "--ws", "-c", "64"))
	}
	listen := func(count int) cost {
		return b.once(anpctl("", count, "listen", "-i", "bob", "--count", fmt.Sprint(count), url))
	}
	stored := 0
	for _, size := range []int{10, 1_000_000} {
		for stored < size {
			step := min(size-stored, 50_000)
			send(step)
			listen(step)
			stored += step
		}
		start := cost{time: time.Hour}
		for range 5 * b.runs {
			send(1)
			start.time, stored = min(start.time, listen(1).time), stored+1
		}
		last := b.best(5*b.runs, anpctl("", 10, "inbox", "-i", "bob", "--last", "10"))[0]
		row(grouped(size), milliseconds(last), milliseconds(start), rate(stored, b.once(anpctl("", stored, "inbox", "-i", "bob"))))
	}
}
