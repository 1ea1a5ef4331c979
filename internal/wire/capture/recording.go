package capture

import (
	"bytes"
	"math"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

// recordingLine is a line of a simple traffic log: a WebSocket handshake or frame, or an HTTP exchange.
type recordingLine struct {
	JSONRPC         string            `json:"jsonrpc"`
	Type            string            `json:"type"`
	Name            string            `json:"name"`
	Connection      string            `json:"connection"`
	Time            float64           `json:"time"`
	Direction       string            `json:"direction"`
	Text            string            `json:"text"`
	Method          string            `json:"method"`
	Path            string            `json:"path"`
	Status          int               `json:"status"`
	RequestHeaders  map[string]string `json:"request_headers"`
	RequestBody     string            `json:"request_body"`
	ResponseHeaders map[string]string `json:"response_headers"`
	ResponseBody    string            `json:"response_body"`
}

// readRecording returns the frames of a [recordingLine], or nil if text is something else.
func readRecording(text []byte) []Frame {
	// Nearly every envelope is turned away here, without being decoded.
	if !bytes.Contains(text, []byte(`"direction"`)) && !bytes.Contains(text, []byte(`"request_headers"`)) {
		return nil
	}
	const year10000 = 253402300800
	var line recordingLine
	if json.Unmarshal(text, &line) != nil || line.JSONRPC != "" || line.Time <= 0 || line.Time >= year10000 {
		return nil
	}
	at := time.UnixMicro(int64(math.Round(line.Time * 1e6))).UTC()
	direction := map[string]Direction{"client-to-server": ToServer, "server-to-client": ToClient}[line.Direction]
	if line.Type == "frame" && direction != Unknown {
		return []Frame{{Time: at, Connection: line.Connection, Kind: Message, Direction: direction, Data: []byte(line.Text)}}
	}
	if line.Status == 0 || line.Path == "" {
		return nil
	}
	asked := Exchange{Method: line.Method, URL: line.Path, RequestHeader: headerOf(line.RequestHeaders)}
	answered := asked
	answered.Status, answered.ResponseHeader = line.Status, headerOf(line.ResponseHeaders)
	request, answer := []byte(line.RequestBody), []byte(line.ResponseBody)
	if line.Type == "handshake" {
		answered.Method = http.MethodGet
		return []Frame{{Time: at, Connection: line.Connection, Kind: Handshake, Direction: ToServer, Data: answer, HTTP: &answered}}
	}
	return []Frame{
		{Time: at, Connection: line.Name, Kind: KindOfBody(line.Method, request), Direction: ToServer, Data: request, HTTP: &asked},
		{Time: at, Connection: line.Name, Kind: KindOfBody(line.Method, answer), Direction: ToClient, Data: answer, HTTP: &answered},
	}
}

func headerOf(fields map[string]string) http.Header {
	header := make(http.Header, len(fields))
	for name, value := range fields {
		header.Add(name, value)
	}
	return header
}
