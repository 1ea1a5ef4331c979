package capture

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Version is the format that is written, and the newest that is read.
const Version = 1

// recordPrefix begins every line that a Writer writes.
const recordPrefix = `{"anpctl_capture":`

// ErrNewer is wrapped by the error for a capture in a later format.
var ErrNewer = errors.New("this capture was written by a newer anpctl")

// record is one line of a capture.
type record struct {
	Version    int       `json:"anpctl_capture"`
	Time       time.Time `json:"time,omitzero"`
	Connection string    `json:"connection,omitzero"`
	Kind       Kind      `json:"kind"`
	Direction  Direction `json:"direction,omitzero"`
	CloseCode  int       `json:"close_code,omitzero"`
	Note       string    `json:"note,omitzero"`
	Masked     bool      `json:"proof_masked,omitzero"`
	Changed    bool      `json:"data_changed,omitzero"`
	HTTP       *Exchange `json:"http,omitzero"`
	Text       string    `json:"text,omitzero"`
	Base64     []byte    `json:"base64,omitzero"`
}

func encode(f Frame) ([]byte, error) {
	r := record{
		Version: Version, Time: f.Time.UTC(), Connection: f.Connection, Kind: f.Kind, Direction: f.Direction,
		CloseCode: f.CloseCode, Note: f.Note, Masked: f.ProofMasked, Changed: f.DataChanged,
		HTTP: f.recordedHTTP(),
	}
	if fitsAsText(f.Data) {
		r.Text = string(f.Data)
	} else {
		r.Base64 = f.Data
	}
	// A peer's header may hold any byte, and the frame must still be written.
	line, err := json.Marshal(&r, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return append(line, '\n'), err
}

// fitsAsText reports whether data round-trips as a JSON string that is not much longer than its base64,
// which is what bounds the length of a line.
func fitsAsText(data []byte) bool {
	const alwaysShort = 64 << 10
	if valid := utf8.Valid(data); !valid || len(data) <= alwaysShort {
		return valid
	}
	size := len(data)
	for _, c := range data {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			size++
		case c < ' ':
			size += len(`u0000`)
		}
	}
	return size <= base64.StdEncoding.EncodedLen(len(data))
}

func decode(line []byte) (Frame, error) {
	var r record
	err := json.Unmarshal(line, &r, json.RejectUnknownMembers(true))
	foreign := errors.Is(err, json.ErrUnknownName)
	if foreign {
		err = json.Unmarshal(line, &r)
	}
	if err != nil {
		// A later format may give any other member another type.
		var head struct {
			Version int `json:"anpctl_capture"`
		}
		if json.Unmarshal(line, &head) != nil || head.Version <= Version {
			return Frame{}, err
		}
		r.Version = head.Version
	}
	switch {
	case r.Version > Version:
		return Frame{}, fmt.Errorf("%w (format %d; this one reads %d): upgrade to open it", ErrNewer, r.Version, Version)
	case r.Version < 1 || r.Kind == "":
		return Frame{}, errors.New("it has no version or no kind")
	}
	f := Frame{
		Time: r.Time, Connection: r.Connection, Kind: r.Kind, Direction: r.Direction,
		Data: r.Base64, HTTP: r.HTTP, CloseCode: r.CloseCode, Note: r.Note, ProofMasked: r.Masked,
		DataChanged: r.Changed, Foreign: foreign || !slices.Contains(kinds, r.Kind),
	}
	f.Foreign = f.Foreign || f.Kind == HTTP && f.HTTP == nil || f.HTTP != nil && f.Kind != Handshake && f.Direction == Unknown
	f.URLUncertain = f.IsSigned() && f.HTTP.RequestHeader["Host"] == nil
	if r.Text != "" {
		f.Data = []byte(r.Text)
	}
	return f, nil
}
