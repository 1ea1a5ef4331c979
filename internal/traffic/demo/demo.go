// Package demo makes real traffic, good and faulty, between two agents and a local endpoint that
// live in a throw-away home.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

// Demo is a running endpoint with the agents alice and bob, and a group.
type Demo struct {
	// Pace is the pause between steps, for a person who watches.
	Pace time.Duration
	// Linger keeps the sockets open after the last step.
	Linger bool

	home       string
	server     *server.Server
	alice, bob *agent
	group      *keys.Document
	creation   []byte // the unsigned request that made the group
}

type agent struct {
	*keys.Identity
	socket *traffic.Socket
}

// Start starts the endpoint on a free port.
func Start() (_ *Demo, err error) {
	d := new(Demo)
	if d.home, err = os.MkdirTemp("", "anpctl-inspect-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if d.server, err = server.Start(server.Config{Home: d.home, Listen: "127.0.0.1:0"}); err != nil {
		return nil, err
	}
	if d.alice, err = d.newAgent("alice"); err != nil {
		return nil, err
	}
	if d.bob, err = d.newAgent("bob"); err != nil {
		return nil, err
	}
	return d, d.createGroup(context.Background())
}

func (d *Demo) newAgent(name string) (*agent, error) {
	address, err := url.Parse(d.server.WSURL)
	if err != nil {
		return nil, err
	}
	identity, err := keys.NewIdentity(keys.Spec{Name: name, Domain: address.Host})
	if err != nil {
		return nil, err
	}
	if err := keys.OpenStore(d.home).Add(identity); err != nil {
		return nil, err
	}
	t, err := transport.New(transport.Config{CAFiles: []string{d.server.CAFile}, UserAgent: "anpctl"})
	if err != nil {
		return nil, err
	}
	c := client.New(client.Config{Transport: t, Identity: identity})
	endpoint, err := c.Endpoint(d.server.WSURL)
	return &agent{identity, &traffic.Socket{Client: c, Endpoint: endpoint, Name: name}}, err
}

// Close stops the endpoint and removes its home.
func (d *Demo) Close() error {
	var err error
	if d.server != nil {
		err = d.server.Close()
	}
	return errors.Join(err, os.RemoveAll(d.home))
}

// Composer lets the user write as alice.
func (d *Demo) Composer() *traffic.Composer {
	return &traffic.Composer{Socket: d.alice.socket, Recipient: func(_ context.Context, typed string) (string, error) {
		typed = strings.TrimSpace(typed)
		for _, a := range []*agent{d.alice, d.bob} {
			if typed == a.Name {
				return a.DID, nil
			}
		}
		if _, err := keys.ParseDID(typed); err != nil {
			return "", errors.New("the demo knows alice and bob; for anybody else, give a DID")
		}
		return typed, nil
	}}
}

// Run is a [traffic.Source].
func (d *Demo) Run(ctx context.Context, feed traffic.Feed) error {
	// The documents come first, so that a recording still verifies when this home is gone.
	for _, document := range []*keys.Document{d.alice.Document, d.bob.Document, d.group} {
		feed.Frame(capture.Frame{Kind: capture.Document, Data: document.Raw})
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(ctx)
	w := &watcher{Feed: feed, arrived: make(chan struct{}, 64)}
	start := func(work func() error) { group.Go(func() error { return traffic.Guard(work) }) }
	start(func() error {
		for _, a := range []*agent{d.alice, d.bob} {
			start(func() error { return a.socket.Run(running, w) })
			if err := w.await(running, 1); err != nil {
				return err
			}
		}
		if err := d.play(running, w); err != nil || d.Linger {
			return err
		}
		stop()
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return fmt.Errorf("the demo failed: %w", err)
	}
	return nil
}

func (d *Demo) play(ctx context.Context, w *watcher) error {
	steps, err := d.script()
	if err != nil {
		return err
	}
	for _, s := range steps {
		select {
		case <-time.After(d.Pace):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.from.socket.Write(ctx, s.kind, s.data); err != nil {
			return err
		}
		if err := w.await(ctx, s.replies); err != nil {
			return err
		}
	}
	return nil
}

// watcher signals each connection and each message from the endpoint, so that a step follows the last one's effects.
type watcher struct {
	traffic.Feed
	arrived chan struct{}
}

func (w *watcher) Frame(f capture.Frame) {
	w.Feed.Frame(f)
	w.signalIf(f.Kind == capture.Message && f.Direction == capture.ToClient)
}

func (w *watcher) State(state traffic.State) {
	w.Feed.State(state)
	w.signalIf(state.Phase == traffic.Connected)
}

func (w *watcher) signalIf(arrived bool) {
	if arrived {
		select {
		case w.arrived <- struct{}{}:
		default: // the script has ended, and nobody waits
		}
	}
}

func (w *watcher) await(ctx context.Context, replies int) error {
	for range replies {
		select {
		case <-w.arrived:
		case <-time.After(20 * time.Second):
			return errors.New("the local endpoint did not answer")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
