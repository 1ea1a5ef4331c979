package capture

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

// recordingLine is a line of a simple traffic log: a WebSocket handshake or frame, or an HTTP exchange.
type recordingLine struct {
	Type            string            `json:"type"`
	Name            string            `json:"name"`
	Connection      string            `json:"connection"`
	Time            float64           `json:"time"`
	Direction       string            `json:"direction"`
	Text            string            `json:"text"`
	Method          string            `json:"method"`
	URL             string            `json:"url"`
	Path            string            `json:"path"`
	Status          int               `json:"status"`
	RequestHeaders  map[string]string `json:"request_headers"`
	RequestBody     string            `json:"request_body"`
	ResponseHeaders map[string]string `json:"response_headers"`
	ResponseBody    string            `json:"response_body"`
}

// readRecording returns the frames of a [recordingLine], or nil if text is something else.
func readRecording(text []byte) []Frame {
	// Nearly every envelope is rejected here, without being decoded.
	if bytes.HasPrefix(text, []byte(`{"jsonrpc"`)) ||
		!bytes.Contains(text, []byte(`"direction"`)) && !bytes.Contains(text, []byte(`"request_headers"`)) {
		return nil
	}
	const year10000 = 253402300800
	var line recordingLine
	if json.Unmarshal(text, &line) != nil || line.Time <= 0 || line.Time >= year10000 {
		return nil
	}
	at := time.UnixMicro(int64(math.Round(line.Time * 1e6))).UTC()
	direction := map[string]Direction{"client-to-server": ToServer, "server-to-client": ToClient}[line.Direction]
	frame := func(connection string, kind Kind, direction Direction, data []byte, x *Exchange) Frame {
		return Frame{Time: at, Connection: connection, Kind: kind, Direction: direction, Data: data, HTTP: x, Foreign: true}
	}
	if line.Type == "frame" && direction != Unknown {
		return []Frame{frame(line.Connection, Message, direction, []byte(line.Text), nil)}
	}
	if line.Status == 0 || line.Path == "" && line.URL == "" {
		return nil
	}
	sent := Exchange{Method: line.Method, URL: cmp.Or(line.URL, line.Path), RequestHeader: headerOf(line.RequestHeaders)}
	received := sent
	received.Status, received.ResponseHeader = line.Status, headerOf(line.ResponseHeaders)
	request, answer := []byte(line.RequestBody), []byte(line.ResponseBody)
	if line.Type == "handshake" {
		received.Method = http.MethodGet
		return []Frame{frame(line.Connection, Handshake, ToServer, answer, &received)}
	}
	return []Frame{
		frame(line.Name, KindOfBody(line.Method, request), ToServer, request, &sent),
		frame(line.Name, KindOfBody(line.Method, answer), ToClient, answer, &received),
	}
}

func headerOf(fields map[string]string) http.Header {
	header := make(http.Header, len(fields))
	for name, value := range fields {
		header.Add(name, value)
	}
	return header
}
