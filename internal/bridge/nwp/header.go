// Package nwp holds the wire formats of the Neural Web Protocol over HTTP: frames in bare JSON or
// behind an NCP header, manifests, and the checks that admit a request (NWP §16.5.1).
package nwp

import (
	"encoding/binary"

	"github.com/anpctl/anpctl/internal/wire/nps"
)

// FrameType is the first byte of an NCP header.
type FrameType byte

// The frames that a node is sent.
const (
	QueryFrame  FrameType = 0x10
	ActionFrame FrameType = 0x11
)

// The flags of an NCP header. The lowest two bits are the encoding tier.
const (
	tierMask      = 0x03
	tierJSON      = 0
	tierMsgPack   = 1
	tierReserved  = 3
	flagFinal     = 0x04
	flagEncrypted = 0x08
	flagExtended  = 0x80
)

// header precedes the payload of a framed body (NCP §3.1).
type header struct {
	frameType FrameType
	flags     byte
	length    uint32
}

// cutHeader returns a body's header and what follows it.
func cutHeader(body []byte) (h header, rest []byte, err error) {
	size := 4
	if len(body) > 1 && body[1]&flagExtended != 0 {
		size = 8
	}
	if len(body) < size {
		return h, nil, nps.Errorf(nps.CodeBodyMalformed, "the body ends inside its %d-byte NCP header", size)
	}
	h = header{FrameType(body[0]), body[1], uint32(binary.BigEndian.Uint16(body[2:]))}
	if size == 8 {
		h.length = binary.BigEndian.Uint32(body[2:])
	}
	if h.flags&tierMask == tierReserved {
		return h, nil, nps.Errorf(nps.CodeFlagsInvalid, "the NCP header names the reserved encoding tier 3")
	}
	return h, body[size:], nil
}

// unframe returns the JSON text of a framed body's payload.
func unframe(body []byte) ([]byte, error) {
	h, payload, err := cutHeader(body)
	tier := h.flags & tierMask
	switch {
	case err != nil:
		return nil, err
	case h.flags&flagEncrypted != 0:
		return nil, nps.Errorf(nps.CodeEncodingUnsupported,
			"this node reads no encrypted frames; TLS protects the connection")
	case tier != tierJSON && tier != tierMsgPack:
		return nil, nps.Errorf(nps.CodeEncodingUnsupported, "this node reads JSON and MessagePack, not BinaryVector")
	case h.flags&flagFinal == 0:
		return nil, nps.Errorf(nps.CodeBodyMalformed, "the frame lacks the FINAL flag, and this node joins no chunks")
	case int64(h.length) != int64(len(payload)):
		return nil, nps.Errorf(nps.CodeBodyMalformed, "the NCP header announces %d bytes, but %d follow",
			h.length, len(payload))
	case tier == tierJSON:
		return payload, nil
	}
	text, err := msgpackToJSON(payload)
	if err != nil {
		return nil, nps.Errorf(nps.CodeBodyMalformed, "the MessagePack payload cannot be read: %v", err)
	}
	return text, nil
}
