package nwp

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// NWP's media types.
const (
	MediaFrame    = "application/nwp-frame"
	MediaCapsule  = "application/nwp-capsule"
	MediaError    = "application/nwp-error+json"
	MediaManifest = "application/nwp-manifest+json"

	mediaLegacyFrame = "application/x-nps-frame"
)

// HeaderRequestID carries the correlation id. It is spelled as net/http stores it.
const HeaderRequestID = "X-Nwp-Request-Id"

// ReadFrame admits a POST and returns its frame.
func ReadFrame(r *http.Request, want FrameType, limit int) (wire.Value, error) {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media != MediaFrame && media != mediaLegacyFrame {
		return wire.Value{}, nps.Errorf(nps.CodeContentType, "the Content-Type must be %s, also for JSON, not %.60q",
			MediaFrame, media)
	}
	if !acceptsCapsule(strings.Join(r.Header.Values("Accept"), ",")) {
		return wire.Value{}, nps.Errorf(nps.CodeAccept, "the Accept header rules out %s", MediaCapsule)
	}
	body, err := ReadBody(r, limit)
	if err != nil {
		return wire.Value{}, err
	}
	return DecodeFrame(body, want)
}

func acceptsCapsule(accept string) bool {
	for option := range strings.SplitSeq(accept, ",") {
		media, params, _ := mime.ParseMediaType(option)
		if weight, err := strconv.ParseFloat(params["q"], 64); err == nil && weight == 0 {
			continue
		}
		switch media {
		case "*/*", "application/*", MediaCapsule, MediaFrame, MediaError:
			return true
		}
	}
	return strings.TrimSpace(accept) == ""
}

// ReadBody reads the body of any request to the bridge, up to a limit.
func ReadBody(r *http.Request, limit int) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, TooLarge(limit)
	}
	body, err := wire.ReadText(r.Body, limit)
	switch {
	case errors.Is(err, wire.ErrTooLong):
		return nil, TooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, nps.Errorf(nps.CodeBodyMalformed, "the body did not arrive in time").WithStatus(nps.Timeout)
	case err != nil:
		return nil, nps.Errorf(nps.CodeBodyMalformed, "the body cannot be read: %v", err)
	}
	return body, nil
}

// TooLarge is the error for a request over the limit.
func TooLarge(limit int) *nps.Error {
	return nps.Errorf(nps.CodeBodyTooLarge, "the request is over this bridge's limit of %s", wire.Size(limit))
}

// MaxAnswer is the most that the bridge reads of any server's answer.
const MaxAnswer = wire.MaxBytes

// ReadAnswer reads and closes the body of a peer's response.
func ReadAnswer(peer string, response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	var body bytes.Buffer
	body.Grow(int(min(response.ContentLength, 1<<20)) + bytes.MinRead) // a stated length is only a claim
	if _, err := body.ReadFrom(io.LimitReader(response.Body, MaxAnswer+1)); err != nil {
		return nil, nps.Unreachable(peer, err)
	}
	if body.Len() > MaxAnswer {
		return nil, AnswerTooLarge(peer)
	}
	return body.Bytes(), nil
}

// AnswerTooLarge is the error for an answer over MaxAnswer.
func AnswerTooLarge(peer string) *nps.Error {
	return nps.Errorf(nps.CodeUpstreamFailed, "the answer of %s is over the limit of %s", peer, wire.Size(MaxAnswer))
}

// Write sends a whole response.
func Write(w http.ResponseWriter, status int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone cannot be told
}

// WriteError sends an ErrorFrame, with the request id that the response's header has.
func WriteError(w http.ResponseWriter, err error) {
	failure := nps.AsError(err)
	body, _ := wire.Parse(failure.JSON())
	frame := body.Edit(wire.SetText("frame", "0xFE"), OptionalText("request_id", w.Header().Get(HeaderRequestID)))
	Write(w, failure.Status.HTTP(), MediaError, frame)
}

// Allow answers 405 unless the request has the given method.
func Allow(w http.ResponseWriter, r *http.Request, method string) bool {
	if r.Method == method {
		return true
	}
	w.Header().Set("Allow", method)
	http.Error(w, "This path takes "+method+" requests.", http.StatusMethodNotAllowed)
	return false
}
