package nwp

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func framed(flags byte, payload string) string {
	head := binary.BigEndian.AppendUint16([]byte{0x11, flags}, uint16(len(payload)))
	if flags&flagExtended != 0 {
		head = append(binary.BigEndian.AppendUint32(head[:2], uint32(len(payload))), 0, 0)
	}
	return string(head) + payload
}

// packed frames the MessagePack map {"v": value}.
func packed(value string) string { return framed(0x05, "\x81\xa1v"+value) }

// frameCases map a body to the JSON that it holds, or to the code that refuses it.
var frameCases = map[string]string{
	`{"frame":"0x11"}`:      `{"frame":"0x11"}`,
	`{"frame":17}`:          `{"frame":17}`,
	`{"frame":null}`:        `{"frame":null}`,
	framed(0x04, `{"a":1}`): `{"a":1}`,
	framed(0x84, `{"a":1}`): `{"a":1}`,

	packed("\xcf\xff\xff\xff\xff\xff\xff\xff\xff"): `{"v":18446744073709551615}`,
	packed("\xd3\x80\x00\x00\x00\x00\x00\x00\x00"): `{"v":-9223372036854775808}`,
	packed("\x94\xc0\xc2\xff\xca\x3f\xc0\x00\x00"): `{"v":[null,false,-1,1.5]}`,
	packed("\xc4\x02hi"):                           `{"v":"aGk="}`,
	packed("\x82\xa1b\xa0\xa1a\x80"):               `{"v":{"b":"","a":{}}}`,

	``:                                    nps.CodeBodyMalformed,
	`[]`:                                  nps.CodeBodyMalformed,
	`{"frame":"0x10"}`:                    nps.CodeBodyMalformed,
	`{"a":1,"a":2}`:                       nps.CodeBodyMalformed,
	"\x11":                                nps.CodeBodyMalformed,
	"\x11\x84\x00\x00\x00":                nps.CodeBodyMalformed,
	"\x10\x04\x00\x02{}":                  nps.CodeBodyMalformed,
	"\x11\x84\xff\xff\xff\xff\x00\x00{}":  nps.CodeBodyMalformed,
	framed(0x04, "{}") + " ":              nps.CodeBodyMalformed,
	framed(0x00, "{}"):                    nps.CodeBodyMalformed,
	framed(0x07, "{}"):                    nps.CodeFlagsInvalid,
	framed(0x06, "{}"):                    nps.CodeEncodingUnsupported,
	framed(0x0C, "{}"):                    nps.CodeEncodingUnsupported,
	packed("\xc0\xc0"):                    nps.CodeBodyMalformed,
	packed("\xc1"):                        nps.CodeBodyMalformed,
	packed("\xa1\xff"):                    nps.CodeBodyMalformed,
	packed("\x81\x01\x02"):                nps.CodeBodyMalformed,
	packed("\xca\x7f\xc0\x00\x00"):        nps.CodeBodyMalformed,
	packed("\xd6\xff\x00\x00\x00\x00"):    nps.CodeBodyMalformed,
	packed("\xdb\xff\xff\xff\xff"):        nps.CodeBodyMalformed,
	packed("\xdd\xff\xff\xff\xff\xc0"):    nps.CodeBodyMalformed,
	packed(strings.Repeat("\x91", 60000)): nps.CodeBodyMalformed,
}

func TestDecodeFrame(t *testing.T) {
	for body, want := range frameCases {
		frame, err := DecodeFrame([]byte(body), ActionFrame)
		got := string(frame.Raw())
		if err != nil {
			got = nps.AsError(err).Code
		}
		if got != want {
			t.Errorf("%.60q gave %s (%v), want %s", body, got, err, want)
		}
	}
}

func TestActionOf(t *testing.T) {
	read := func(text string) (Action, error) {
		frame, _ := wire.Parse([]byte(text))
		return ActionOf(frame)
	}
	for text, want := range map[string]string{
		`{}`:                                nps.CodeBodyMalformed,
		`{"action_id":"a","async":"yes"}`:   nps.CodeBodyMalformed,
		`{"action_id":"a","params":[]}`:     nps.CodeParamsInvalid,
		`{"action_id":"a","timeout_ms":-1}`: nps.CodeParamsInvalid,
	} {
		if _, err := read(text); err == nil || nps.AsError(err).Code != want {
			t.Errorf("%s gave %v, want %s", text, err, want)
		}
	}
	for millis, want := range map[string]time.Duration{"null": 0, "250": 250 * time.Millisecond, "9223372036854775807": MaxTimeout} {
		if action, err := read(`{"action_id":"a","params":null,"timeout_ms":` + millis + `}`); err != nil || action.Timeout != want {
			t.Errorf("timeout_ms %s gave %v, %v", millis, action.Timeout, err)
		}
	}
}

// FuzzDecodeFrame checks that any body gives a client's error, or an action that can be forwarded.
func FuzzDecodeFrame(f *testing.F) {
	for body := range frameCases {
		f.Add([]byte(body[:min(len(body), 400)]))
	}
	f.Add([]byte(framed(0x05, "\x83\xa9action_id\xa1a\xa6params\x81\xa1n\xcd\x01\x00\xaatimeout_ms\x05")))
	f.Add([]byte(`{"action_id":"a","params":{"n":1e2},"request_id":"r","idempotency_key":"k","async":true}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		frame, err := DecodeFrame(body, ActionFrame)
		var action Action
		if err == nil {
			action, err = ActionOf(frame)
		}
		if err != nil {
			failure, ok := errors.AsType[*nps.Error](err)
			if !ok || failure.Status.HTTP()/100 != 4 {
				t.Fatalf("not a client's error: %v", err)
			}
			if _, err := wire.Parse(failure.JSON()); err != nil {
				t.Fatalf("the error is not JSON: %v", err)
			}
			return
		}
		frame, err = DecodeFrame(action.JSON(), ActionFrame)
		again, _ := ActionOf(frame)
		if err != nil || again.ID != action.ID || again.RequestID != action.RequestID || !bytes.Equal(again.Params.Raw(), action.Params.Raw()) {
			t.Fatalf("%s came back as %s, %v", action.JSON(), again.JSON(), err)
		}
	})
}

func vectors(t *testing.T, file string) wire.Value {
	all, err := wire.Parse(testenv.Read(t, testenv.Vectors(t, "nps/"+file)))
	if err != nil {
		t.Fatal(err)
	}
	return all.Get("vectors")
}

// The bridge writes no headers, so each vector is read from its bytes to its fields.
func TestHeaderVectors(t *testing.T) {
	for vector := range vectors(t, "frame_header_vectors.json").Children() {
		encoded, fields := vector.Get("expected"), vector.Get("input")
		if fields.Get("header_hex").Exists() {
			encoded, fields = fields, encoded
		}
		length, _ := fields.Get("payload_len").Int()
		if length > math.MaxUint16 && !encoded.Get("header_hex").Exists() {
			continue // a sender's mistake that no header can express
		}
		data, _ := hex.DecodeString(encoded.Get("header_hex").Text())
		h, rest, err := cutHeader(data)
		if want := fields.Get("error"); want.Exists() || err != nil {
			if err == nil || !want.Is(nps.AsError(err).Code) || !fields.Get("status").Is(string(nps.AsError(err).Status)) {
				t.Errorf("%s: %v", vector.Get("id").Text(), err)
			}
			continue
		}
		frameType, _ := fields.Get("frame_type").Int()
		flags := fields.Get("flags")
		if int64(h.frameType) != frameType || int64(h.length) != length || len(rest) != 0 || flags.Get("final").True() != (h.flags&flagFinal != 0) ||
			!flags.Get("tier").Is([]string{"json", "msgpack", "binary_vector.v1"}[h.flags&tierMask]) {
			t.Errorf("%s: %+v", vector.Get("id").Text(), h)
		}
	}
}

func TestAnchorIDVectors(t *testing.T) {
	for vector := range vectors(t, "anchor_id_vectors.json").Children() {
		schema, want, genuine := vector.Find("/input/schema"), vector.Find("/expected/anchor_id"), true
		if frame := vector.Find("/input/anchor_frame"); frame.Exists() {
			schema, want, genuine = frame.Get("schema"), frame.Get("anchor_id"), false
		}
		if id, err := AnchorID(schema.Raw()); err != nil || want.Is(id) != genuine {
			t.Errorf("%s: %s, %v", vector.Get("id").Text(), id, err)
		}
	}
}
