package cmd

import (
	"context"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/anpctl/anpctl/internal/dev/recorded"
)

func init() { scriptCommands["recorded"] = scriptRecorded }

// recordedServers holds each running transcript's server.
var recordedServers sync.Map

// scriptRecorded drives the imitation of a third-party server:
//
//	recorded start                               sets $RECORDED to its base URL; its domain is localhost
//	recorded register HANDLE DOCUMENT TOKENFILE  registers a DID document, and saves the access token
//	recorded await DID                           waits until DID has a socket open
//	recorded drop                                cuts every socket
//	recorded revoke                              ends every token
//	recorded changes N                           checks how often its state has changed, registrations included
func scriptRecorded(ts *testscript.TestScript, _ bool, args []string) {
	running, _ := recordedServers.Load(ts)
	server, _ := running.(*recorded.Server)
	switch args[0] {
	case "start":
		server, err := recorded.Start(recorded.Config{})
		ts.Check(err)
		recordedServers.Store(ts, server)
		ts.Defer(server.Close)
		ts.Setenv("RECORDED", server.URL)
	case "register":
		token, err := server.Register(args[1], []byte(ts.ReadFile(args[2])))
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs(args[3]), []byte(token), 0o600))
	case "await":
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		ts.Check(server.AwaitListener(ctx, args[1]))
	case "drop":
		server.DropSockets()
	case "revoke":
		server.RevokeTokens()
	case "changes":
		if got := strconv.Itoa(server.Changes()); got != args[1] {
			ts.Fatalf("the server's state changed %s times, want %s", got, args[1])
		}
	default:
		ts.Fatalf("unknown action %q", args[0])
	}
}
