package main

import (
	"fmt"
	"os"
	"os/exec"
)

// targets measures the work that has a performance target.
func (b *bench) targets() {
	header("Work", "anpctl", "Baseline", "Ratio", "Target")
	for _, load := range []struct {
		name                     string
		count, size              int
		verifyTarget, signTarget float64
	}{{"1 KB", b.size(100_000), small, 5, 2.5}, {"250 KB", b.size(400), large, 2.5, 2.5}} {
		compare := func(work string, target float64, baseline cost, input string, args ...string) {
			ours := b.best(b.runs, anpctl(input, load.count, args...))[0].each(load.count)
			ratio := baseline.time.Seconds() / ours.time.Seconds()
			row(work, rate(1, ours), rate(1, baseline), times(ratio), b.against(fmt.Sprintf("%gx", target), ratio >= target))
		}
		name := fmt.Sprintf("%s messages of %s", grouped(load.count), load.name)
		signed := b.writeSigned(fmt.Sprint("signed-", load.size), load.count, load.size, b.signers...)
		unsigned := b.writeUnsigned(fmt.Sprint("unsigned-", load.size), load.count, load.size)
		verifying := b.baselineVerify(load.count, load.size)
		compare("`verify`, "+name, load.verifyTarget, verifying, signed, "verify", "--json")
		compare("`sign`, "+name, load.signTarget, b.baselineSign(load.count, load.size), unsigned, "sign")
		if load.size == small {
			compare("`lint`, "+name+" (baseline: verify)", 6, verifying, signed, "lint", "--json")
		}
	}
	b.startUp()
	b.manyIdentities()
	b.longStream()
}

// The baseline keeps nothing from one message to the next, so a sample of an input gives its rate.
func sample(count int) int { return max(count/5, 1) }

// baselineVerify returns the cost of one message. The baseline knows one key, so all have one signer.
func (b *bench) baselineVerify(count, size int) cost {
	input := b.writeSigned("baseline-input", sample(count), size, b.signers[0])
	return b.best(b.runs, job{args: []string{"baseline", "verify", "alice.pem"}, input: input})[0].each(sample(count))
}

func (b *bench) baselineSign(count, size int) cost {
	input := b.writeUnsigned("baseline-input", sample(count), size)
	signing := job{args: []string{"baseline", "sign", "alice.pem", b.signers[0].KeyID}, input: input, lines: sample(count)}
	return b.best(b.runs, signing)[0].each(sample(count))
}

func (b *bench) startUp() {
	if _, err := exec.LookPath("curl"); err != nil {
		row("One `sign` or `verify`", "skipped: curl is not installed", "", "", "")
		return
	}
	costs := b.best(b.size(50)*b.runs, job{args: []string{"curl", "--version"}},
		anpctl(b.writeUnsigned("one-unsigned", 1, small), 1, "sign"),
		anpctl(b.writeSigned("one-signed", 1, small, b.signers[0]), 1, "verify"))
	for i, name := range []string{"sign", "verify"} {
		ours, curl := costs[i+1], costs[0]
		row("One `"+name+"`, whole process (baseline: `curl --version`)", milliseconds(ours), milliseconds(curl),
			times(curl.time.Seconds()/ours.time.Seconds()), b.against("1x", ours.time <= curl.time))
	}
}

func (b *bench) longStream() {
	const limit = 150e6
	count := b.size(1_000_000)
	signing := b.once(anpctl(b.writeUnsigned("million", count, small), count, "sign", "--expires", "1h"))
	check(os.Rename(b.path("output"), b.path("million")))
	costs := map[string]cost{"sign": signing}
	for _, name := range []string{"verify", "lint"} {
		costs[name] = b.once(anpctl("million", count, name, "--json"))
	}
	check(os.Remove(b.path("million")))
	for _, name := range []string{"verify", "sign", "lint"} {
		target := b.against("under 150 MB", costs[name].memory < limit)
		row("Peak memory of `"+name+"`, "+grouped(count)+" messages", megabytes(costs[name]), "", "", target)
	}
}
