package relay

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

func (r *rig) dial(url string) *websocket.Conn {
	r.Helper()
	socket, _, err := websocket.Dial(r.Context(), url, &websocket.DialOptions{HTTPClient: r.client, CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // the socket owns it
	if err != nil {
		r.Fatal(err)
	}
	socket.SetReadLimit(-1)
	r.Cleanup(func() { socket.CloseNow() })
	return socket
}

// connect returns both ends of a relayed socket. Both would compress, if the relay let them.
func connect(t *testing.T) (r *rig, agent, server *websocket.Conn) {
	accepted := make(chan *websocket.Conn, 1)
	r = newRig(t, func(w http.ResponseWriter, in *http.Request) {
		accepted <- must(websocket.Accept(w, in, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover}))
	})
	agent, server = r.dial(r.WSURL), receive(t, accepted)
	server.SetReadLimit(-1)
	t.Cleanup(func() { server.CloseNow() })
	if f := r.expect(capture.Handshake, capture.ToServer, ""); f.HTTP.Status != http.StatusSwitchingProtocols || f.Connection != "ws-1" {
		t.Fatalf("the handshake is %+v", f.HTTP)
	}
	return r, agent, server
}

func TestMessagesPassBothWays(t *testing.T) {
	r, agent, server := connect(t)
	for _, c := range []struct {
		kind capture.Kind
		data string
	}{
		{capture.Message, ""}, {capture.Message, "{ \"a\": 1.0 \xff"}, {capture.Binary, "\x00\x01"},
		{capture.Message, strings.Repeat("你好", 1000)}, {capture.Message, strings.Repeat("x", 1<<20)},
	} {
		kind := map[capture.Kind]websocket.MessageType{capture.Message: websocket.MessageText, capture.Binary: websocket.MessageBinary}[c.kind]
		for direction, ends := range map[capture.Direction][2]*websocket.Conn{capture.ToServer: {agent, server}, capture.ToClient: {server, agent}} {
			go ends[0].Write(t.Context(), kind, []byte(c.data)) //nolint:errcheck // the read fails with it
			if gotKind, got, err := ends[1].Read(t.Context()); gotKind != kind || string(got) != c.data {
				t.Fatalf("%s: got %.40q, %v", direction, got, err)
			}
			r.expect(c.kind, direction, c.data)
		}
	}
}

// A server takes a pong as proof that the push before it was read, so only the agent may send one.
func TestOnlyTheAgentAnswersAPing(t *testing.T) {
	r, agent, server := connect(t)
	server.CloseRead(t.Context())
	ponged := make(chan error, 1)
	go func() { ponged <- server.Ping(t.Context()) }()
	r.expect(capture.Ping, capture.ToClient, "1")
	agent.CloseNow()
	if f := r.expect(capture.Close, capture.ToServer, ""); f.CloseCode != capture.Dropped || receive(t, ponged) == nil {
		t.Errorf("the ping was answered, though the agent never read it; reported %+v", f)
	}

	r, agent, server = connect(t)
	server.CloseRead(t.Context())
	agent.CloseRead(t.Context())
	if err := server.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.expect(capture.Ping, capture.ToClient, "1")
	r.expect(capture.Pong, capture.ToServer, "1")
}

func TestTheEndPassesAsItCame(t *testing.T) {
	const dropped = -1
	for _, code := range []websocket.StatusCode{websocket.StatusNormalClosure, 4999, websocket.StatusNoStatusRcvd, dropped} {
		for _, direction := range []capture.Direction{capture.ToServer, capture.ToClient} {
			r, from, to := connect(t)
			if direction == capture.ToClient {
				from, to = to, from
			}
			reason, reported := "consumed=1", int(code)
			switch code {
			case dropped:
				reason, reported = "", capture.Dropped
				from.CloseNow()
			case websocket.StatusNoStatusRcvd:
				reason = ""
				fallthrough
			default:
				go from.Close(code, reason)
			}
			if _, _, err := to.Read(t.Context()); websocket.CloseStatus(err) != code || !strings.Contains(err.Error(), reason) {
				t.Errorf("%d %s arrived as %v", code, direction, err)
			}
			if f := r.expect(capture.Close, direction, reason); f.CloseCode != reported {
				t.Errorf("%d %s was reported as %d", code, direction, f.CloseCode)
			}
		}
	}
}

func TestCloseDropsSockets(t *testing.T) {
	r, agent, server := connect(t)
	r.Close()
	for _, end := range []*websocket.Conn{agent, server} {
		if _, _, err := end.Read(t.Context()); err == nil || websocket.CloseStatus(err) != -1 {
			t.Errorf("got %v", err)
		}
	}
}

func TestARefusedUpgradePasses(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "DIDWba")
		http.Error(w, "who?", http.StatusUnauthorized)
	})
	_, response, _ := websocket.Dial(t.Context(), r.WSURL, &websocket.DialOptions{HTTPClient: r.client}) //nolint:bodyclose // Dial closes it
	if response.StatusCode != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") != "DIDWba" {
		t.Errorf("got %+v", response)
	}
	r.expect(capture.Handshake, capture.ToServer, "who?\n")
}

func appendFrame(stream []byte, first byte, mask uint32, payload []byte) []byte {
	if len(payload) < length16 {
		stream = append(stream, first, maskedBit|byte(len(payload)))
	} else {
		stream = binary.BigEndian.AppendUint16(append(stream, first, maskedBit|length16), uint16(len(payload)))
	}
	stream = binary.LittleEndian.AppendUint32(stream, mask)
	for i, c := range payload {
		stream = append(stream, c^byte(mask>>(i%4*8)))
	}
	return stream
}

func tapped(stream []byte, readSize int) (frames []capture.Frame) {
	t := tap{report: func(f capture.Frame) { frames = append(frames, f) }}
	for part := range slices.Chunk(stream, readSize) {
		t.feed(part)
	}
	return frames
}

func TestFragmentsWithPingsBetweenThemInReadsOfAnySize(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		fragments := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 200), 1, 4).Draw(t, "fragments")
		var stream []byte
		for i, fragment := range fragments {
			var first byte
			if i == 0 {
				first = opText
			}
			if i == len(fragments)-1 {
				first |= finalBit
			}
			stream = appendFrame(stream, finalBit|opPing, 7, []byte("ping"))
			stream = appendFrame(stream, first, rapid.Uint32().Draw(t, "mask"), fragment)
		}
		got := tapped(stream, rapid.IntRange(1, 50).Draw(t, "read size"))
		if len(got) != len(fragments)+1 || string(got[len(got)-2].Data) != "ping" || !bytes.Equal(got[len(got)-1].Data, slices.Concat(fragments...)) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestBrokenFramingIsReportedOnce(t *testing.T) {
	for _, first := range []byte{finalBit | opContinue, finalBit | 3, finalBit | 0x40 | opText} {
		got := tapped(appendFrame(appendFrame(nil, first, 1, nil), finalBit|opText, 1, nil), 100)
		if len(got) != 1 || got[0].Kind != capture.Gap {
			t.Errorf("%#x: got %+v", first, got)
		}
	}
}

func TestTheTapKeepsNoMoreThanTheLimit(t *testing.T) {
	const size = wire.MaxBytes + 1000
	stream := append(binary.BigEndian.AppendUint64([]byte{finalBit | opText, length64}, size), make([]byte, size)...)
	got := tapped(appendFrame(stream, finalBit|opPing, 1, []byte("next")), 1<<20)
	if len(got) != 2 || len(got[0].Data) != capture.MaxData || string(got[1].Data) != "next" {
		t.Errorf("got %d frames", len(got))
	}
}

func FuzzTap(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, opText, 9, []byte("hello, world")), finalBit|opClose, 0, []byte{3, 232}), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, readSize uint8) {
		if whole, parts := tapped(stream, len(stream)+1), tapped(stream, int(readSize)+1); !reflect.DeepEqual(whole, parts) {
			t.Errorf("in one read %+v, and in many %+v", whole, parts)
		}
	})
}

// BenchmarkRoundTrip times a 1 KB message and its echo, with and without the relay.
func BenchmarkRoundTrip(b *testing.B) {
	r := newRig(b, func(w http.ResponseWriter, in *http.Request) {
		if in.Method == http.MethodPost {
			must(w.Write(must(io.ReadAll(in.Body))))
			return
		}
		socket := must(websocket.Accept(w, in, nil))
		defer socket.CloseNow()
		for {
			kind, data, err := socket.Read(context.Background())
			if err != nil || socket.Write(context.Background(), kind, data) != nil {
				return
			}
		}
	})
	message := bytes.Repeat([]byte("x"), 1000)
	for _, route := range [][2]string{{"direct", r.server.URL}, {"relayed", r.URL}} {
		b.Run("WSS "+route[0], func(b *testing.B) {
			socket := r.dial(route[1])
			for b.Loop() {
				if err := socket.Write(context.Background(), websocket.MessageText, message); err != nil {
					b.Fatal(err)
				}
				if _, _, err := socket.Read(context.Background()); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("POST "+route[0], func(b *testing.B) {
			for b.Loop() {
				if _, _, err := r.post(route[1], string(message)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
