package transport

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Decode undoes a Content-Encoding, and returns at most limit bytes.
func Decode(coding string, body []byte, limit int64) (decoded []byte, err error) {
	var reader io.Reader
	switch strings.ToLower(coding) {
	case "gzip", "x-gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		reader, err = zlib.NewReader(bytes.NewReader(body))
	case "identity", "utf-8", "none": // the last two are common mistakes for the first
		return body, nil
	default:
		return nil, errors.New("only gzip and deflate can be decoded")
	}
	if err == nil {
		decoded, err = io.ReadAll(io.LimitReader(reader, limit))
	}
	if err != nil {
		return nil, fmt.Errorf("the body is not in that encoding (%w)", err)
	}
	return decoded, nil
}
