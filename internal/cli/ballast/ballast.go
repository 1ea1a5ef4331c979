// Package ballast spaces out garbage collection in a process that has a tiny live heap, where
// the collector would otherwise run hundreds of times a second.
package ballast

import "sync"

var held struct {
	sync.Once
	bytes []byte
}

// Hold makes the collector wait for size more bytes of garbage, for the rest of the process. Unlike
// a higher GOGC, that does not multiply the memory of large messages. Only the first call counts.
func Hold(size int) { held.Do(func() { held.bytes = make([]byte, size) }) }
