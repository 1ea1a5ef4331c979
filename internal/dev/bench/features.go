package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

// A feature is timed at a usual size and at ten times that, to show whether it scales.
type feature struct {
	name    string
	usual   int
	measure func(count int) cost
}

func (b *bench) features() {
	header("Work on 1 KB messages", "Usual size", "Rate", "Peak memory", "Ten times that", "Peak memory")
	for _, f := range []feature{
		{"`verify`, each message from another signer (`--did-doc DIR`)", 1000, b.verifyManySigners},
		{"`canon --signed`", 10_000, func(count int) cost {
			return b.best(b.runs, anpctl(b.writeUnsigned("input", count, small), count, "canon", "--signed"))[0]
		}},
		{"`call` to `serve`, HTTPS, one at a time", 500, b.callStream(false)},
		{"`call` to `serve`, HTTPS, 64 senders", 1000, b.callStream(false, "--concurrency", "64")},
		{"`call` to `serve`, WSS, 64 at a time", 1000, b.callStream(false, "--concurrency", "64", "--ws")},
		{"The same through `inspect --proxy`", 1000, b.callStream(true, "--concurrency", "64", "--ws")},
		{"`listen`, draining a mailbox", 1000, b.listen("")},
		{"`listen --exec cat`", 200, b.listen("--exec cat")},
		{"`inbox`, listing all", 10_000, b.listInbox},
		{"`send --e2ee`, a process for each message", 20, b.sendEncrypted(true)},
		{"The same before the peer has answered", 20, b.sendEncrypted(false)},
		{"`listen`, draining encrypted messages", 200, b.listenEncrypted},
		{"`verify`, signed requests in a HAR", 2000, b.verifyHAR},
		{"`http`, a process for each request", 20, b.httpRequests},
		{"`describe`, methods of one description", 100, b.describe},
		{"`inspect --json` on a capture", 5000, b.openCapture},
		{"`bridge serve --stdio`, `anpctl__verify` calls", 1000, b.bridgeCalls},
	} {
		f.usual = b.size(f.usual)
		usual, tenfold := f.measure(f.usual), f.measure(10*f.usual)
		row(f.name, grouped(f.usual), rate(f.usual, usual), megabytes(usual), rate(10*f.usual, tenfold), megabytes(tenfold))
	}
}

func (b *bench) verifyManySigners(count int) cost {
	check(os.RemoveAll(b.path("signers")))
	check(os.Mkdir(b.path("signers"), 0o700))
	input := b.write("input", count, func(i int) []byte {
		signer := must(keys.NewIdentity(keys.Spec{Name: fmt.Sprint("signer", i), Domain: "example.com"}))
		check(os.WriteFile(b.path(filepath.Join("signers", signer.Name+".json")), signer.Document.Raw, 0o600))
		return signed(signer, b.request(signer, payload(i, small)))
	})
	return b.best(b.runs, anpctl(input, count, "verify", "--json", "--offline", "--did-doc", "signers"))[0]
}

// background starts anpctl, and returns its output and a function that stops it.
func (b *bench) background(args ...string) (output *bufio.Reader, stop func()) {
	command := b.command(append([]string{"anpctl"}, args...)...)
	output = bufio.NewReader(must(command.StdoutPipe()))
	check(command.Start())
	return output, func() {
		_ = command.Process.Kill()
		_ = command.Wait() // it was killed
	}
}

func discard(output io.Reader) { _, _ = io.Copy(io.Discard, output) }

// serve starts an endpoint with an empty store, beside empty inboxes.
func (b *bench) serve() (url string, stop func()) {
	check(os.RemoveAll(b.path(filepath.Join(b.home, "endpoint.db"))))
	check(os.RemoveAll(b.path(filepath.Join(b.home, "inbox"))))
	output, stop := b.background("serve", "--listen", "127.0.0.1:0", "--json")
	var listening struct {
		URL string `json:"url"`
	}
	check(json.Unmarshal(must(output.ReadBytes('\n')), &listening))
	go discard(output)
	return listening.URL, stop
}

func (b *bench) relay(upstream string) (url string, stop func()) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	check(free.Close())
	output, stop := b.background("inspect", "--proxy", address, upstream)
	go discard(output)
	for range 500 {
		if connection, err := net.Dial("tcp", address); err == nil {
			check(connection.Close())
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "https://" + address + "/anp", stop
}

// bestOf is best for work that needs a new server each time.
func (b *bench) bestOf(run func() cost) cost {
	best := run()
	for range b.runs - 1 {
		if c := run(); c.time < best.time {
			best = c
		}
	}
	return best
}

// repeat runs a job count times, one after another.
func (b *bench) repeat(count int, j job) (total cost) {
	for range count {
		c := b.once(j)
		total = cost{total.time + c.time, max(total.memory, c.memory)}
	}
	return total
}

func (b *bench) callStream(relayed bool, flags ...string) func(count int) cost {
	return func(count int) cost {
		input := b.writeSigned("input", count, small, b.signers...)
		return b.bestOf(func() cost {
			url, stop := b.serve()
			defer stop()
			if relayed {
				url, stop = b.relay(url)
				defer stop()
			}
			return b.once(anpctl(input, count, append([]string{"call", "--endpoint", url}, flags...)...))
		})
	}
}

// openCapture times a capture of requests and their answers.
func (b *bench) openCapture(count int) cost {
	check(os.RemoveAll(b.path("capture")))
	writer := must(capture.Create(b.path("capture")))
	for i := range count / 2 {
		request := signed(b.signers[0], b.request(b.signers[0], payload(i, small)))
		e := must(wire.ParseEnvelope(request))
		answer := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"accepted":true,"message_id":%s,"operation_id":%[2]s,"target_did":%q,"accepted_at":"2026-03-29T12:00:00Z"}}`,
			e.ID.Raw(), e.Meta.Get("message_id").Raw(), b.bob.DID)
		frame := capture.Frame{Time: time.Now(), Connection: "ws-1", Kind: capture.Message}
		frame.Direction, frame.Data = capture.ToServer, request
		check(writer.Write(frame))
		frame.Direction, frame.Data = capture.ToClient, answer
		check(writer.Write(frame))
	}
	check(writer.Close())
	return b.best(b.runs, anpctl("", count, "inspect", "--json", "capture"))[0]
}

func (b *bench) bridgeCalls(count int) cost {
	input := b.write("input", count, func(i int) []byte {
		message := signed(b.signers[0], b.request(b.signers[0], payload(i, small)))
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"anpctl__verify","arguments":{"message":%s}}}`, i, wire.Quote(string(message)))
	})
	return b.best(b.runs, anpctl(input, count, "bridge", "serve", "--stdio"))[0]
}
