package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// maxInFlight is the number of calls on stdio beyond which reading waits.
	maxInFlight = 64
	// keptEnd is how much is kept of the end of a line that is over the limit.
	keptEnd = 512
)

// ServeStdio serves one message to a line until the input ends, ctx is done or a write fails. Calls
// in flight are still answered, or cancelled if a write has failed. The library's own transport would
// drop those, and would end the session at the first bad line.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	server := *s
	server.onStdio = true
	session := &stdio{server: &server, out: out, calls: calls, slots: make(chan struct{}, maxInFlight)}
	session.stop = func() { stop(); abandon() }
	lines := make(chan []byte)
	readErr := make(chan error, 1)
	go func() { readErr <- readLines(ctx, in, s.edge.MaxBody, lines) }()
	for {
		select {
		case line := <-lines:
			session.receive(line)
		case err := <-readErr:
			return session.finish(err)
		case <-ctx.Done():
			return session.finish(nil)
		}
	}
}

// readLines sends on each line that is not blank. One that is far over the limit loses its middle.
func readLines(ctx context.Context, in io.Reader, limit int, lines chan<- []byte) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var line []byte
	for {
		chunk, more, err := reader.ReadLine()
		if err == io.EOF && line == nil {
			return nil
		} else if err != nil && err != io.EOF {
			return err
		}
		if line = append(line, chunk...); len(line) > limit+keptEnd {
			line = append(line[:limit], line[len(line)-keptEnd:]...)
		}
		if more {
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			select {
			case lines <- bytes.TrimPrefix(line, []byte("\uFEFF")):
			case <-ctx.Done():
				return nil
			}
		}
		line = nil
	}
}

type stdio struct {
	server   *Server
	calls    context.Context // ends once no answer can be written
	stop     context.CancelFunc
	slots    chan struct{}
	inFlight sync.WaitGroup
	cancels  sync.Map // of a call's id, as JSON text, to its context.CancelFunc

	mu       sync.Mutex
	out      io.Writer
	writeErr error
}

func (s *stdio) receive(line []byte) {
	if limit := s.server.edge.MaxBody; len(line) > limit {
		refusal := nwp.TooLarge(limit)
		s.send(rpc.RecoverID(line, line[max(0, len(line)-keptEnd):]).Fail(refusal.Status.MCP(), refusal))
		return
	}
	m, refusal := rpc.Parse(line)
	switch {
	case refusal != nil:
		s.send(refusal)
	case m.IsCall(), m.IsBatch():
		s.start(m)
	case m.Method == "notifications/cancelled":
		if cancel, ok := s.cancels.Load(string(m.Params.Get("requestId").Raw())); ok {
			cancel.(context.CancelFunc)()
		}
	}
}

func (s *stdio) start(m rpc.Message) {
	s.slots <- struct{}{}
	id := string(m.ID.Raw())
	ctx, cancel := context.WithCancel(s.calls)
	s.cancels.Store(id, cancel)
	answer := func() {
		defer func() { <-s.slots }()
		defer cancel()
		response := s.server.answer(ctx, m)
		s.cancels.Delete(id)
		if response != nil && ctx.Err() == nil {
			s.send(response)
		}
	}
	if m.Method == methodInitialize {
		answer() // first in a script, so first in its output
	} else {
		s.inFlight.Go(answer)
	}
}

func (s *stdio) send(response []byte) {
	line := append(wire.Compact(response), '\n') // a node's error details may span lines
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil {
		return
	}
	if _, s.writeErr = s.out.Write(line); s.writeErr != nil {
		s.stop()
	}
}

func (s *stdio) finish(readErr error) error {
	s.inFlight.Wait()
	if s.writeErr != nil {
		return s.writeErr
	}
	return readErr
}
