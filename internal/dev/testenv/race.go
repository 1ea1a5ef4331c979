//go:build race

package testenv

// Race says that the race detector is on. It makes sync.Pool drop items, so allocations mean little.
const Race = true
