//go:build linux

package cmd

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAStoppedListenerStopsAllOfItsCommand(t *testing.T) {
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err != nil {
		t.Skip("this kernel does not list children")
	}
	t.Parallel()
	c := startCorrespondents(t)
	c.run(nil, "send", "bob", "hello")
	listen := c.shell(`exec anpctl listen -i bob --exec '(sleep 20; echo >finished) | (echo >started; cat)'`)
	c.eventually("the command started", func() bool { return c.file("started") != nil })
	_ = listen.Process.Signal(syscall.SIGTERM)
	_ = listen.Wait() // each part has its stderr
	if c.file("finished") != nil {
		t.Error("a part of the command ran on")
	}
}

func TestExecEndsWhenNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(c.messages(0, 3), "call")
	listen := c.shell(`(until [ -e closed ]; do sleep 0.01; done; anpctl listen -i bob --count 3 --exec cat; echo $? >code) |
		(exec <&-; echo >closed)`)
	_ = listen.Wait()
	if code := string(c.file("code")); code != "0\n" || len(c.inbox("--new")) == 0 {
		t.Errorf("exit code %q:\n%s", code, listen.Stderr)
	}
}

func TestAReplyThatNeverEndsIsNamed(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(nil, "send", "bob", "hello")
	listen := c.shell(`anpctl listen -i bob --count 1 --reply --exec yes`)
	if _ = listen.Wait(); !strings.Contains(fmt.Sprint(listen.Stderr), "printed more than the 16 MiB") {
		t.Errorf("stderr is:\n%s", listen.Stderr)
	}
}

func TestALargeHeldFrameDoesNotFloodStderr(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	large := bytes.Repeat([]byte("x"), 1<<20)
	listen := c.command("listen", "-i", "bob", "--count", "1", forgetfulServer(t, append([][]byte{large}, c.pushes(1)...), false, 0))
	err := listen.Run()
	if remarks := fmt.Sprint(listen.Stderr); err != nil || len(remarks) > 20_000 || !strings.Contains(remarks, "inbox --unverified") {
		t.Errorf("%v, with %d bytes on stderr", err, len(remarks))
	}
	if !bytes.Contains(c.run(nil, "inbox", "-i", "bob", "--unverified"), large) {
		t.Error("the inbox does not have the whole frame")
	}
}
