package cmd

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// correspondents are alice, who is the default identity, and bob, on a running endpoint.
type correspondents struct {
	*servertest.Endpoint
	t          testing.TB
	alice, bob *keys.Identity
}

func startCorrespondents(t testing.TB, faults ...string) *correspondents {
	e := servertest.Start(t, func(c *server.Config) {
		for _, text := range faults {
			fault, err := server.ParseFault(text)
			if err != nil {
				t.Fatal(err)
			}
			c.Faults = append(c.Faults, fault)
		}
	})
	return &correspondents{e, t, e.NewIdentity("alice"), e.NewIdentity("bob")}
}

func (c *correspondents) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(c.t.Context(), "anpctl", args...)
	command.Env = append(os.Environ(), "ANPCTL_HOME="+c.Home, "GORACE=atexit_sleep_ms=0")
	command.Stderr = new(bytes.Buffer)
	return command
}

func (c *correspondents) run(input []byte, args ...string) []byte {
	command := c.command(args...)
	command.Stdin = bytes.NewReader(input)
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", args, err, command.Stderr)
	}
	return output
}

// start runs a command whose output is read as it comes.
func (c *correspondents) start(input io.Reader, args ...string) (*exec.Cmd, *bufio.Reader) {
	command := c.command(args...)
	command.Stdin = input
	output, err := command.StdoutPipe()
	if err != nil || command.Start() != nil {
		c.t.Fatal("cannot start ", args)
	}
	return command, bufio.NewReader(output)
}

// messages returns a signed line from alice to bob for each number from first up to end, which is its id.
func (c *correspondents) messages(first, end int) (lines []byte) {
	for n := first; n < end; n++ {
		id := strconv.Itoa(n)
		message, err := catalog.Build(catalog.Draft{Method: "direct.send", Target: c.bob.DID, ID: id, MessageID: id, Body: []byte(`{"text":"hello"}`)})
		if err == nil {
			message, err = sign.Request(message, c.alice.Key, sign.Params{KeyID: c.alice.KeyID})
		}
		if err != nil {
			c.t.Fatal(err)
		}
		lines = append(append(lines, message...), '\n')
	}
	return lines
}

// numbersAt returns the number at a pointer in each line.
func numbersAt(lines []byte, pointer string) (numbers []int) {
	for line := range bytes.Lines(lines) {
		root, _ := wire.Parse(line)
		n, err := strconv.Atoi(root.Find(pointer).Text())
		if err != nil {
			n = -1
		}
		numbers = append(numbers, n)
	}
	return numbers
}

func countsUpTo(numbers []int, end int) bool {
	for i, n := range numbers {
		if n != i {
			return false
		}
	}
	return len(numbers) == end
}

func TestThousandMessagesArriveOnceThoughAnswersAreDropped(t *testing.T) {
	t.Parallel()
	for count, args := range map[int][]string{1000: {"call", "--concurrency", "16"}, 200: {"call", "--ws", "--concurrency", "4"}} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			t.Parallel()
			c := startCorrespondents(t, "drop@20%")
			if answers := c.run(c.messages(0, count), args...); !countsUpTo(numbersAt(answers, "/result/message_id"), count) {
				t.Fatalf("the answers are not one result to each line, in order:\n%s", answers)
			}
			c.Await(server.Repeated, count/20)

			// One more marks the end of the mailbox, and a repeat would show on stderr.
			c.run(c.messages(count, count+1), "call")
			listen := c.command("listen", "-i", "bob", "--count", fmt.Sprint(count+1))
			pushes, err := listen.Output()
			arrived := numbersAt(pushes, "/params/meta/message_id")
			if slices.Sort(arrived); err != nil || !countsUpTo(arrived, count+1) || strings.Contains(fmt.Sprint(listen.Stderr), "not printed") {
				t.Errorf("%d arrived (%v):\n%s", len(arrived), err, listen.Stderr)
			}
		})
	}
}

func TestCallAnswersASlowPipeAtOnce(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	input, feed := io.Pipe()
	command, answers := c.start(input, "call", "--concurrency", "8")
	for n := range 3 {
		_, _ = feed.Write(c.messages(n, n+1))
		if line, err := answers.ReadBytes('\n'); err != nil || numbersAt(line, "/id")[0] != n {
			t.Fatalf("got %s (%v)", line, err)
		}
	}
	feed.Close()
	if err := command.Wait(); err != nil {
		t.Error(err)
	}
}

func TestInterruptedListenerLosesAndRepeatsNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot be sent Ctrl+C")
	}
	t.Parallel()
	const count = 200
	c := startCorrespondents(t)
	c.run(c.messages(0, count), "call", "--ws")
	var printed []byte
	for range 5 {
		listen, output := c.start(nil, "listen", "-i", "bob", "--count", "30")
		first, _ := output.ReadBytes('\n')
		_ = listen.Process.Signal(os.Interrupt) // it may have ended by itself
		rest, _ := io.ReadAll(output)
		_ = listen.Wait()
		printed = slices.Concat(printed, first, rest)
	}
	printed = append(printed, c.run(nil, "listen", "-i", "bob", "--count", fmt.Sprint(count-bytes.Count(printed, []byte("\n"))))...)
	if arrived := numbersAt(printed, "/params/meta/message_id"); !countsUpTo(arrived, count) {
		t.Errorf("printed %v", arrived)
	}
}

func TestListenerOnAStuckPipeCanBeInterrupted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one process cannot be sent Ctrl+C")
	}
	t.Parallel()
	c := startCorrespondents(t)
	c.run(bytes.Repeat([]byte("more than a pipe holds "), 10_000), "send", "bob")
	listen, output := c.start(nil, "listen", "-i", "bob")
	_, _ = output.ReadByte()
	if err := errors.Join(listen.Process.Signal(os.Interrupt), listen.Wait()); err != nil {
		t.Errorf("%v:\n%s", err, listen.Stderr)
	}
	if pushes := c.run(nil, "listen", "-i", "bob", "--count", "1"); !bytes.Contains(pushes, []byte("pipe holds")) {
		t.Error("the message that was cut off did not come again")
	}
}

func TestListenKeepsAllButGenuinePushesOffStdout(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	push := func(n int) string {
		return strings.Replace(string(c.messages(n, n+1)), "direct.send", "direct.incoming", 1)
	}
	forged := strings.Replace(push(0), `"hello"`, "\"\u202eforged\"", 1)
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		for _, frame := range []string{forged, "\x1b[2J", `{"token":"s3cret"}`, push(0), push(0), push(1)} {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(frame))
		}
		<-conn.CloseRead(r.Context()).Done()
	}))
	defer peer.Close()

	listen := c.command("listen", peer.URL, "-i", "bob", "--count", "2")
	output, err := listen.Output()
	if err != nil || !countsUpTo(numbersAt(output, "/params/meta/message_id"), 2) || bytes.Contains(output, []byte("forged")) {
		t.Errorf("printed (%v):\n%s", err, output)
	}
	remarks := fmt.Sprint(listen.Stderr)
	if strings.Count(remarks, "not printed:") != 4 || !strings.Contains(remarks, `"text":"\u202eforged"`) ||
		strings.ContainsAny(remarks, "\x1b\u202e") || strings.Contains(remarks, "s3cret") {
		t.Errorf("stderr is:\n%s", remarks)
	}
}

func TestAnEndpointsFindingsStayText(t *testing.T) {
	const hostile = `"\u001b[2J\n"`
	details, _ := wire.Parse([]byte(strings.ReplaceAll(
		`{"findings":[7,{"rule":X,"severity":X,"pointer":X,"message":X,"fix":X,"spec":X,"diagnosis":X,"expected":X,"causes":[X]}]}`, "X", hostile)))
	findings := findingsIn(details)
	if len(findings) != 1 || strings.Contains(render.Style{}.Finding("", wire.Item{}, findings[0]), "\x1b") {
		t.Errorf("got %+v", findings)
	}
}

func BenchmarkCallAndListen(b *testing.B) {
	const count = 1000
	for _, args := range [][]string{{"call"}, {"call", "--ws"}, {"call", "-c", "32"}, {"call", "--ws", "-c", "32"}, {"listen", "-i", "bob", "-n", "1000"}} {
		b.Run(strings.Join(args, " "), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c := startCorrespondents(b)
				input := c.messages(0, count)
				if args[0] == "listen" {
					c.run(input, "call", "--ws", "-c", "32")
				}
				b.StartTimer()
				c.run(input, args...)
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
