package cmd

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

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
