package traffic

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"sync"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client/relay"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/keys"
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

// Reader is the source for traffic in any format. If it can seek, the documents that a
// capture holds are read first, since each was recorded after the frame that needed it.
func Reader(r io.Reader) Source { return ReaderWithURL(r, nil) }

// ReaderWithURL is [Reader], with the URL of the requests that do not state their own.
func ReaderWithURL(r io.Reader, address *url.URL) Source {
	return func(ctx context.Context, feed Feed) error {
		feed.State(State{Phase: Reading})
		// A read from a pipe cannot be interrupted, so it is left to end by itself.
		done := make(chan error, 1)
		go func() { done <- Guard(func() error { return read(ctx, r, address, feed) }) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func read(ctx context.Context, r io.Reader, address *url.URL, feed Feed) error {
	documents, err := ReadDocuments(r)
	if err != nil {
		return err
	}
	for _, document := range documents {
		feed.Frame(capture.Frame{Kind: capture.Document, Data: document})
	}
	var pasted sync.Once
	return formats.Read(r, formats.Options{URL: address, Unwrap: true}, func(f formats.Frame) bool {
		if j, ok := feed.(*Judge); ok && (f.Format == formats.RawHTTP || f.Format == formats.CurlCommand) {
			pasted.Do(j.expectNoAnswers)
		}
		// To a capture, a masked header under a signature is a secret masked among signed bytes.
		f.ProofMasked = f.ProofMasked || f.HeadLost
		feed.Frame(f.Frame)
		return ctx.Err() == nil
	})
}

// expectNoAnswers is for requests that were copied by hand: a missing answer says nothing about the server.
func (j *Judge) expectNoAnswers() {
	j.step(func() { j.session.OnUnanswered = func(int, inspect.Finding) {} })
}

// ReadDocuments reads ahead for the DID documents of a capture, and goes back. A pipe has none.
func ReadDocuments(r io.Reader) (documents [][]byte, err error) {
	file, ok := r.(io.ReadSeeker)
	if !ok {
		return nil, nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, nil
	}
	var head bytes.Buffer
	_, _ = io.CopyN(&head, file, 256) // reading the frames reports a failure
	// Without its NULs, the name is also found in UTF-16.
	if bytes.Contains(bytes.ReplaceAll(head.Bytes(), []byte{0}, nil), []byte("anpctl_capture")) {
		documents = capture.Documents(io.MultiReader(&head, file))
	}
	_, err = file.Seek(start, io.SeekStart)
	return documents, err
}

// WithDocuments returns a resolver that answers from a capture's documents, by the inspector's rules,
// and what tells the DIDs for which it does.
func WithDocuments(resolver keys.Resolver, given *keys.Documents, documents [][]byte) (keys.Resolver, func(did string) bool) {
	d := newDocuments(Config{Resolver: resolver, Given: given})
	for _, document := range documents {
		d.offer(document)
	}
	return d, d.isOffered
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
