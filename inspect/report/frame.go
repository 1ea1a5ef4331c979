package report

import "time"

// Direction says which way a message went.
type Direction uint8

// The directions. A plain log of messages does not tell.
const (
	EitherWay Direction = iota
	ToServer
	ToClient
)

// Frame is a message as it was seen on a connection. Only Number and Data are needed.
type Frame struct {
	// Number is the caller's name for the frame, from 1 up. Findings refer to other frames by it.
	Number int
	Data   []byte
	Time   time.Time
	// Connection names a socket or an HTTP exchange. Ids are unique within one.
	Connection string
	// Endpoint names the server. What it says about its capabilities applies to all its connections.
	Endpoint  string
	Direction Direction
	// Binary marks a binary WebSocket frame.
	Binary bool
}

// Pairing tells which call a frame answers. The zero Pairing means none.
type Pairing struct {
	Number  int
	Request Summary
	Latency time.Duration // 0 without times
}
