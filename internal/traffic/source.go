package traffic

import (
	"bytes"
	"context"
	"io"

	"github.com/anpctl/anpctl/internal/client/relay"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Source hands frames to a feed until there are no more or ctx ends, which is not an error.
type Source func(ctx context.Context, feed Feed) error

// Feed is safe for concurrent use. It ignores frames once its source has returned.
type Feed interface {
	Frame(capture.Frame)
	State(State)
}

// Phase is the status of a source.
type Phase string

// The phases. Whoever runs a source knows when it has Ended or Failed.
const (
	Reading      Phase = "reading"
	Connecting   Phase = "connecting"
	Connected    Phase = "connected"
	Reconnecting Phase = "reconnecting"
	Relaying     Phase = "relaying"
	Ended        Phase = "ended"
	Failed       Phase = "failed"
)

// State is a phase with its detail, not escaped.
type State struct {
	Phase  Phase
	Detail string
}

// Reader is the source for a capture or plain envelopes. If it can seek, the documents that a
// capture holds are read first, since each was recorded after the frame that needed it.
func Reader(r io.Reader) Source {
	return func(ctx context.Context, feed Feed) error {
		feed.State(State{Phase: Reading})
		// A read from a pipe cannot be interrupted, so it is left to end by itself.
		done := make(chan error, 1)
		go func() { done <- Guard(func() error { return read(ctx, r, feed) }) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func read(ctx context.Context, r io.Reader, feed Feed) error {
	if file, ok := r.(io.ReadSeeker); ok {
		if err := offerDocuments(file, feed); err != nil {
			return err
		}
	}
	frames := capture.NewReader(r)
	for count := 0; ctx.Err() == nil; count++ {
		f, err := frames.Next()
		switch {
		case err == io.EOF && count == 0:
			feed.Frame(capture.Frame{Kind: capture.Message, Line: 1, Column: 1}) // to be told that it is empty
			return nil
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
		feed.Frame(f)
	}
	return nil
}

// offerDocuments reads ahead in a capture, and goes back.
func offerDocuments(file io.ReadSeeker, feed Feed) error {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil // a pipe
	}
	var head bytes.Buffer
	_, _ = io.CopyN(&head, file, 256) // reading the frames reports a failure
	// Without its NULs, the name is also found in UTF-16.
	if bytes.Contains(bytes.ReplaceAll(head.Bytes(), []byte{0}, nil), []byte("anpctl_capture")) {
		for _, document := range capture.Documents(io.MultiReader(&head, file)) {
			feed.Frame(capture.Frame{Kind: capture.Document, Data: document})
		}
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

// Relay is the source for what passes between an agent and its server. announce describes its address.
func Relay(config relay.Config, announce func(*relay.Relay) string) Source {
	return func(ctx context.Context, feed Feed) error {
		config.OnFrame = feed.Frame
		running, err := relay.Start(config)
		if err != nil {
			return err
		}
		feed.State(State{Relaying, announce(running)})
		<-ctx.Done()
		return running.Close()
	}
}
