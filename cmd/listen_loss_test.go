//go:build linux

package cmd

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/keys"
)

const messageID = "/params/meta/message_id"

// pushes are [correspondents.messages] as a server pushes them.
func (c *correspondents) pushes(count int) (frames [][]byte) {
	for line := range bytes.Lines(c.messages(0, count)) {
		frames = append(frames, bytes.Replace(bytes.TrimSpace(line), []byte("direct.send"), []byte("direct.incoming"), 1))
	}
	return frames
}

// shell starts a pipeline in a process group of its own, as a terminal does.
func (c *correspondents) shell(script string) *exec.Cmd {
	command := c.command()
	command.Path, command.Args, command.Dir = "/bin/sh", []string{"sh", "-c", script}, c.Home
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		c.t.Fatal(err)
	}
	return command
}

// signalAll signals a whole pipeline, and waits until all of it has ended: each part has its stderr.
func signalAll(pipeline *exec.Cmd, signal syscall.Signal) {
	_ = syscall.Kill(-pipeline.Process.Pid, signal)
	_ = pipeline.Wait()
}

func (c *correspondents) file(name string) []byte {
	text, _ := os.ReadFile(filepath.Join(c.Home, name))
	return text
}

func (c *correspondents) inbox(args ...string) []int {
	return numbersAt(c.run(nil, append([]string{"inbox", "-i", "bob"}, args...)...), messageID)
}

func (c *correspondents) eventually(what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatal("it never happened that ", what)
		}
	}
}

// forgetfulServer takes no receipts: a frame that it has written is gone. With again, it starts over on each socket.
func forgetfulServer(t *testing.T, frames [][]byte, again bool, pause time.Duration) string {
	var mu sync.Mutex
	next := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		closed := conn.CloseRead(context.Background())
		if again {
			next = 0
		}
		for next < len(frames) && closed.Err() == nil && conn.Write(context.Background(), websocket.MessageText, frames[next]) == nil {
			next++
			time.Sleep(pause)
		}
		<-closed.Done()
	}))
	t.Cleanup(server.Close)
	return "ws" + strings.TrimPrefix(server.URL, "http")
}

func TestASlowReaderLosesNothingToCtrlC(t *testing.T) {
	t.Parallel()
	for _, count := range []string{"", "--count 20"} {
		c := startCorrespondents(t)
		c.run(c.messages(0, 100), "call", "--ws")
		// With exec, since dash loses a signal that comes while it forks.
		pipeline := c.shell(`anpctl listen -i bob ` + count + ` | { read -r m; printf '%s\n' "$m" >>log; exec sleep 600; }`)
		c.eventually("one is handled", func() bool { return len(c.file("log")) > 0 })
		if count != "" {
			time.Sleep(3 * time.Second) // past the time after which a parent process is taken not to read
		}
		signalAll(pipeline, syscall.SIGINT)
		printed := append(c.file("log"), c.run(nil, "listen", "-i", "bob", "--count", "99")...)
		if got := numbersAt(printed, messageID); !countsUpTo(got, 100) {
			t.Errorf("%q printed %v", count, got)
		}
	}
}

func TestWhatAReaderSwallowedStaysInTheInbox(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(c.messages(0, 20), "call", "--ws")
	pipeline := c.shell(`anpctl listen -i bob | sort >log`)
	c.eventually("all are read", func() bool { return len(c.inbox()) == 20 && len(c.inbox("--new")) == 0 })
	if signalAll(pipeline, syscall.SIGINT); !countsUpTo(c.inbox(), 20) {
		t.Errorf("the inbox has %v", c.inbox())
	}
}

func TestAParentThatReadsOnlyAtTheEndGetsAll(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(c.messages(0, 4), "call", "--ws")
	read, write, _ := os.Pipe()
	defer read.Close()
	listen := c.command("listen", "-i", "bob", "--count", "3")
	listen.Stdout = write
	err := listen.Run()
	write.Close()
	var printed bytes.Buffer
	_, _ = printed.ReadFrom(read)
	if printed.Write(c.run(nil, "listen", "-i", "bob", "--count", "1")); err != nil || !countsUpTo(numbersAt(printed.Bytes(), messageID), 4) {
		t.Errorf("printed (%v):\n%s", err, &printed)
	}
}

func TestEachRunPrintsTheNextMessageOnAnyServer(t *testing.T) {
	t.Parallel()
	for _, again := range []bool{false, true} {
		c := startCorrespondents(t)
		url := forgetfulServer(t, c.pushes(10), again, 0)
		if full := c.shell("anpctl listen -i bob " + url + " >/dev/full"); full.Wait() == nil {
			t.Error("a failed write went unnoticed")
		}
		var printed []byte
		for range 10 {
			printed = append(printed, c.run(nil, "listen", "-i", "bob", "-n", "1", url)...)
		}
		if got := numbersAt(printed, messageID); !countsUpTo(got, 10) {
			t.Errorf("delivering again: %t; printed %v", again, got)
		}
		if again {
			listen := c.shell("anpctl listen -i bob " + url + " >out 2>err")
			c.eventually("all come again", func() bool { return bytes.Count(c.file("err"), []byte("it repeats")) == 10 })
			signalAll(listen, syscall.SIGINT)
		}
		if got := c.inbox("--unverified"); !countsUpTo(got, 10) || len(c.file("out")) > 0 {
			t.Errorf("delivering again: %t; the inbox has %v, and the last run printed %s", again, got, c.file("out"))
		}
	}
}

func TestTwoListenersPrintWhatAnOlderReleaseHeldOnce(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	held := home.Dir(c.Home).Held(c.bob.DID)
	_ = os.MkdirAll(held, 0o700)
	for n, frame := range c.pushes(200) {
		_ = os.WriteFile(filepath.Join(held, fmt.Sprintf("%032x.v1.json", n)), frame, 0o600)
	}
	both := c.shell("anpctl listen -i bob -n 100 >1 & anpctl listen -i bob -n 100 >2; wait")
	_ = both.Wait()
	got := numbersAt(append(c.file("1"), c.file("2")...), messageID)
	if _, err := os.Stat(held); !countsUpTo(slices.Sorted(slices.Values(got)), 200) || err == nil {
		t.Errorf("printed %v, and the folder gives %v\n%s", got, err, both.Stderr)
	}
}

func TestAFullDiskStopsListenBeforeItConfirms(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(c.messages(0, 600), "call", "--ws")
	small := c.shell("ulimit -f 600; anpctl listen -i bob >log")
	if _ = small.Wait(); small.ProcessState.ExitCode() != exitUsage || !strings.Contains(fmt.Sprint(small.Stderr), "could not write to the inbox") {
		t.Fatalf("%v: %s", small.ProcessState, small.Stderr)
	}
	listen := c.shell("anpctl listen -i bob >>log")
	c.eventually("all are printed", func() bool { return len(c.inbox()) == 600 && len(c.inbox("--new")) == 0 })
	signalAll(listen, syscall.SIGINT)
	if got := slices.Compact(slices.Sorted(slices.Values(numbersAt(c.file("log"), messageID)))); !countsUpTo(got, 600) || !countsUpTo(c.inbox(), 600) {
		t.Errorf("printed %v", got)
	}
}

func TestInspectKeepsWhatItTakesFromAServerWithoutPeek(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(c.messages(9, 10), "call")
	for url, count := range map[string]int{c.WSURL: 1, forgetfulServer(t, c.pushes(3), false, 0): 3} {
		inspect := c.shell("anpctl inspect -i bob --json " + url + " >frames")
		c.eventually("the pushes show", func() bool { return bytes.Count(c.file("frames"), []byte("\n")) >= count })
		signalAll(inspect, syscall.SIGINT)
		_ = os.Remove(filepath.Join(c.Home, "frames"))
	}
	if got := c.inbox("--new"); !countsUpTo(got, 3) {
		t.Errorf("the inbox has %v", got)
	}
}

// readerScript is a listener, whose pid it notes, and a reader that logs each line.
const readerScript = `sh -c 'echo $$ >listen.pid; exec anpctl listen -i bob %s' | sh -c 'echo $$ >reader.pid; exec cat >>log'`

// startListener returns the pipeline with the pids of its two commands.
func (c *correspondents) startListener(args string) (pipeline *exec.Cmd, listen, reader int) {
	_ = os.Remove(filepath.Join(c.Home, "listen.pid"))
	_ = os.Remove(filepath.Join(c.Home, "reader.pid"))
	pipeline = c.shell(fmt.Sprintf(readerScript, args))
	c.eventually("both have started", func() bool {
		n, _ := fmt.Sscan(string(c.file("listen.pid"))+string(c.file("reader.pid")), &listen, &reader)
		return n == 2
	})
	return pipeline, listen, reader
}

func TestEveryAcceptedMessageReachesTheInboxOnceWhateverIsKilled(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 12, 150
	dir, random := t.TempDir(), rand.New(rand.NewPCG(12, 1))
	start := func(port string) *serveProcess {
		serve, err := startServe(dir, dir, "anpctl", "serve", "--listen", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		return serve
	}
	serve := start("0")
	defer func() { serve.kill() }()
	identity := func(name string) *keys.Identity {
		made, err := keys.NewIdentity(keys.Spec{Name: name, Domain: serve.host})
		if err != nil || keys.OpenStore(dir).Add(made) != nil {
			t.Fatal("could not make ", name)
		}
		return made
	}
	c := &correspondents{&servertest.Endpoint{Home: dir}, t, identity("alice"), identity("bob")}

	var accepted []int
	for round := range rounds {
		pipeline, listen, reader := c.startListener("")
		send := c.command("call", "--ws", "-c", "8", "--retries", "0")
		var answers bytes.Buffer
		send.Stdin, send.Stdout = bytes.NewReader(c.messages(round*perRound, (round+1)*perRound)), &answers
		_ = send.Start()
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		switch round % 3 {
		case 0:
			serve.kill()
			serve = start(serve.port)
		case 1:
			_ = syscall.Kill(listen, syscall.SIGKILL)
		case 2:
			_ = syscall.Kill(reader, syscall.SIGKILL)
		}
		_ = send.Wait()
		accepted = append(accepted, numbersAt(answers.Bytes(), "/result/message_id")...)
		time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
		signalAll(pipeline, syscall.SIGKILL)
	}
	const last = rounds * perRound
	c.run(c.messages(last, last+1), "call")
	pipeline, _, _ := c.startListener("")
	c.eventually("the last has come", func() bool { return slices.Contains(c.inbox(), last) })
	signalAll(pipeline, syscall.SIGINT)

	stored := slices.Sorted(slices.Values(c.inbox("--unverified")))
	for _, n := range accepted {
		if _, found := slices.BinarySearch(stored, n); !found {
			t.Errorf("%d was accepted, and is not in the inbox", n)
		}
	}
	if len(accepted) < perRound || len(slices.Compact(slices.Clone(stored))) != len(stored) || len(c.inbox()) != len(stored) {
		t.Errorf("%d were accepted; the inbox has %d, of which some are copies or not verified", len(accepted), len(stored))
	}
}

func TestWithoutReceiptsEveryEndingButAKillLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const count = 1500
	c, random := startCorrespondents(t), rand.New(rand.NewPCG(12, 2))
	url := forgetfulServer(t, c.pushes(count), false, time.Millisecond)
	for round := range 8 {
		before := len(c.file("log"))
		pipeline, listen, _ := c.startListener(url)
		if c.eventually("it prints", func() bool { return len(c.file("log")) > before || len(numbersAt(c.file("log"), messageID)) == count }); round > 0 {
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
		}
		signal := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}[round%4]
		_ = syscall.Kill(listen, signal)
		_ = syscall.Kill(listen, signal)
		_ = pipeline.Wait()
	}
	if left := count - len(numbersAt(c.file("log"), messageID)); left > 0 {
		pipeline, _, _ := c.startListener(fmt.Sprint(url, " --count ", left))
		_ = pipeline.Wait()
	}
	if printed := numbersAt(c.file("log"), messageID); !countsUpTo(printed, count) || !countsUpTo(c.inbox("--unverified"), count) {
		t.Errorf("printed %v\nthe inbox has %v", printed, c.inbox("--unverified"))
	}
}
