package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["serve"] = scriptServe }

// serveProcess is the binary running "anpctl serve".
type serveProcess struct {
	URL        string `json:"url"`
	WSURL      string `json:"ws_url"`
	ServiceDID string `json:"service_did"`
	CAFile     string `json:"ca_file"`

	host, port, logFile string
	process             *exec.Cmd
}

// startServe runs a command line that ends in "serve" or its flags, and waits until it listens.
// Nothing reads its stdout after the first line.
func startServe(dir, home string, line ...string) (*serveProcess, error) {
	p := &serveProcess{logFile: filepath.Join(dir, "serve.log"), process: exec.Command(line[0], append(line[1:], "--json")...)}
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.process.Dir, p.process.Stderr = dir, log
	p.process.Env = append(os.Environ(), "ANPCTL_HOME="+home, "GORACE=atexit_sleep_ms=0")
	stdout, err := p.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.process.Start(); err != nil {
		return nil, err
	}
	first, _ := bufio.NewReader(stdout).ReadBytes('\n')
	if err := json.Unmarshal(first, p); err != nil {
		p.kill()
		return nil, fmt.Errorf("serve did not start: %s", p.log())
	}
	address, err := url.Parse(p.URL)
	if err == nil {
		p.host, p.port = address.Host, address.Port()
	}
	return p, err
}

func (p *serveProcess) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// kill is kill -9.
func (p *serveProcess) kill() {
	_ = p.process.Process.Kill()
	_ = p.process.Wait()
}

func (p *serveProcess) stop() error {
	if runtime.GOOS == "windows" { // which has no way to send Ctrl+C to one process
		p.kill()
		return nil
	}
	return errors.Join(p.process.Process.Signal(os.Interrupt), p.process.Wait())
}

// serveProcesses holds each running transcript's endpoint.
var serveProcesses sync.Map

// scriptServe drives the local endpoint in the transcript's home:
//
//	serve start [FLAG...]  starts it on a free port or, the second time, on the same one. It sets $SERVE and
//	                       $SERVE_WS to its URLs, $SERVE_HOST to localhost:PORT, $SERVE_DID and $SERVE_CA.
//	serve stop             ends it with Ctrl+C, and checks that it exits with 0
//	serve kill             ends it with kill -9
//	serve await TEXT       waits until TEXT is in its log, serve.log, and prints the log
func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	last, _ := serveProcesses.Load(ts)
	p, _ := last.(*serveProcess)
	switch args[0] {
	case "start":
		port := "0"
		if p != nil {
			port = p.port
		}
		p, err := startServe(ts.MkAbs("."), ts.Getenv("ANPCTL_HOME"), append([]string{"anpctl", "serve", "--listen", "127.0.0.1:" + port}, args[1:]...)...)
		ts.Check(err)
		serveProcesses.Store(ts, p)
		ts.Defer(p.kill)
		for name, value := range map[string]string{"": p.URL, "_WS": p.WSURL, "_HOST": p.host, "_DID": p.ServiceDID, "_CA": p.CAFile} {
			ts.Setenv("SERVE"+name, value)
		}
	case "stop":
		ts.Check(p.stop())
	case "kill":
		p.kill()
	case "await":
		for deadline := time.Now().Add(time.Minute); !strings.Contains(p.log(), args[1]); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				ts.Fatalf("the log never said %q:\n%s", args[1], p.log())
			}
		}
		fmt.Fprint(ts.Stdout(), p.log())
	default:
		ts.Fatalf("unknown action %q", args[0])
	}
}
