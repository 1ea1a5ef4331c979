package relay

import (
	"encoding/binary"
	"io"
	"sync/atomic"

	"github.com/anpctl/anpctl/internal/wire/capture"
)

// tunnel is the socket to the server, with a tap on each direction.
type tunnel struct {
	server             io.ReadWriteCloser
	exchange           *exchange
	toServer, toClient tap
	ended              atomic.Bool // the end of the connection has been reported
}

func newTunnel(server io.ReadWriteCloser, x *exchange) *tunnel {
	t := &tunnel{server: server, exchange: x}
	reportAs := func(direction capture.Direction) func(capture.Frame) {
		return func(f capture.Frame) {
			if f.Direction = direction; f.Kind == capture.Close {
				t.ended.Store(true)
			}
			x.emit(f)
		}
	}
	t.toServer.report, t.toClient.report = reportAs(capture.ToServer), reportAs(capture.ToClient)
	return t
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.server.Read(p)
	if t.toClient.feed(p[:n]); err != nil {
		t.drop(capture.ToClient, "the server")
	}
	return n, err
}

func (t *tunnel) Write(p []byte) (int, error) {
	t.toServer.feed(p)
	n, err := t.server.Write(p)
	if err != nil {
		t.drop(capture.ToClient, "the server")
	}
	return n, err
}

func (t *tunnel) Close() error {
	t.drop(capture.ToServer, "the agent")
	return t.server.Close()
}

func (t *tunnel) drop(direction capture.Direction, who string) {
	if !t.ended.Swap(true) {
		t.exchange.dropped(direction, who+" dropped the connection without a close frame")
	}
}

// The parts of a frame's first two bytes, and its opcodes (RFC 6455 §5.2).
const (
	finalBit, reservedBits, opcodeBits = 0x80, 0x70, 0x0F
	maskedBit, lengthBits              = 0x80, 0x7F
	length16, length64                 = 126, 127

	opContinue, opText, opBinary = 0, 1, 2
	opClose, opPing, opPong      = 8, 9, 10

	closeWithoutCode = 1005
)

var kindOfOpcode = [16]capture.Kind{
	opText: capture.Message, opBinary: capture.Binary,
	opClose: capture.Close, opPing: capture.Ping, opPong: capture.Pong,
}

// tap finds the WebSocket frames in one direction's bytes, however they are cut into reads.
type tap struct {
	report func(capture.Frame)

	header    []byte // of the current frame, as far as it has come
	inPayload bool
	left      uint64 // bytes of the payload still to come
	mask      uint32 // rotated, so that its low byte is for the next byte
	lost      bool   // the bytes are no longer WebSocket frames

	// A control frame may come between the fragments of a message.
	message, control capture.Frame
}

func (t *tap) feed(data []byte) {
	for len(data) > 0 && !t.lost {
		if t.inPayload {
			size := min(t.left, uint64(len(data)))
			t.addPayload(data[:size])
			data, t.left = data[size:], t.left-size
		} else {
			t.header, data = append(t.header, data[0]), data[1:]
			t.readHeader()
		}
		if t.inPayload && t.left == 0 {
			t.finishFrame()
		}
	}
}

// readHeader starts the payload, if the header is complete.
func (t *tap) readHeader() {
	if len(t.header) < 2 {
		return
	}
	length, lengthSize, maskSize := uint64(t.header[1]&lengthBits), 0, 0
	switch length {
	case length16:
		lengthSize = 2
	case length64:
		lengthSize = 8
	}
	if t.header[1]&maskedBit != 0 {
		maskSize = 4
	}
	if len(t.header) < 2+lengthSize+maskSize {
		return
	}
	if lengthSize > 0 {
		length = 0
		for _, c := range t.header[2 : 2+lengthSize] {
			length = length<<8 | uint64(c)
		}
	}
	if t.mask = 0; maskSize > 0 {
		t.mask = binary.LittleEndian.Uint32(t.header[2+lengthSize:])
	}

	opcode, f := t.header[0]&opcodeBits, t.current()
	continues, unfinished := opcode == opContinue, f.Kind != ""
	if t.header[0]&reservedBits != 0 || continues != unfinished || !continues && kindOfOpcode[opcode] == "" {
		t.lost = true
		t.report(capture.Frame{Kind: capture.Gap,
			Note: "these bytes break the WebSocket protocol; the rest is passed on unread"})
		return
	}
	if !continues {
		f.Kind = kindOfOpcode[opcode]
	}
	t.inPayload, t.left = true, length
}

func (t *tap) current() *capture.Frame {
	if t.header[0]&opcodeBits >= opClose {
		return &t.control
	}
	return &t.message
}

func (t *tap) addPayload(data []byte) {
	f := t.current()
	start := len(f.Data)
	f.Data = keep(f.Data, data)
	if t.mask == 0 {
		return
	}
	added := f.Data[start:]
	for wide := uint64(t.mask)<<32 | uint64(t.mask); len(added) >= 8; added = added[8:] {
		binary.LittleEndian.PutUint64(added, binary.LittleEndian.Uint64(added)^wide)
	}
	for i := range added {
		added[i] ^= byte(t.mask)
		t.mask = t.mask>>8 | t.mask<<24
	}
}

func (t *tap) finishFrame() {
	f, final := t.current(), t.header[0]&finalBit != 0
	t.header, t.inPayload = t.header[:0], false
	if !final {
		return
	}
	if f.Kind == capture.Close {
		if f.CloseCode = closeWithoutCode; len(f.Data) >= 2 {
			f.CloseCode, f.Data = int(binary.BigEndian.Uint16(f.Data)), f.Data[2:]
		}
	}
	t.report(*f)
	*f = capture.Frame{}
}
