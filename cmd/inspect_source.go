package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/client/relay"
	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/traffic/demo"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// trafficSource is where inspect gets its frames.
type trafficSource struct {
	name     string
	run      traffic.Source
	live     bool // the frames happen now
	pausing  bool // it is a pipe, whose writer may pause for any time
	composer *traffic.Composer
	close    func()
}

func (a *app) openTraffic(ctx context.Context, o *inspectOptions, argument string, onScreen bool) (*trafficSource, error) {
	switch {
	case o.demo && (argument != "" || o.proxy != "" || o.network.endpoint != ""):
		return nil, usagef("--demo makes its own traffic, so it takes no URL, file or --proxy")
	case o.demo:
		return openDemo(onScreen)
	case o.network.endpoint != "" && argument != "":
		return nil, usagef("give the URL once: as the argument, or with --endpoint")
	case o.proxy != "":
		return a.openRelay(o, argument+o.network.endpoint)
	case strings.Contains(argument, "://"), strings.HasPrefix(argument, "did:"), o.network.endpoint != "", argument == "" && isTerminal(a.stdin):
		return a.openSocket(ctx, &o.network, argument)
	case argument == "-" && isTerminal(a.stdin):
		return nil, usagef("standard input is the keyboard: pipe the messages in, or name a file")
	case argument == "" || argument == "-":
		return fileSource(stdinName, a.stdin, o.url.url, func() {}), nil
	}
	file, err := os.Open(argument)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; an endpoint is named by its wss:// URL or by a DID", err)
		return nil, cmp.Or(a.refuseIdentityName(argument), err)
	} else if err != nil {
		return nil, err
	}
	return fileSource(argument, file, o.url.url, func() { file.Close() }), nil
}

func fileSource(name string, r io.Reader, address *url.URL, closeFile func()) *trafficSource {
	source := &trafficSource{name: name, pausing: true, close: closeFile}
	source.run = func(ctx context.Context, feed traffic.Feed) error {
		return locateFormatError(name, traffic.ReaderWithURL(r, address)(ctx, feed))
	}
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		source.pausing = err != nil || !info.Mode().IsRegular()
	}
	return source
}

func openDemo(onScreen bool) (*trafficSource, error) {
	d, err := demo.Start()
	if err != nil {
		return nil, err
	}
	if onScreen {
		d.Pace, d.Linger = 400*time.Millisecond, true
	}
	return &trafficSource{name: "demo", run: d.Run, live: true, composer: d.Composer(), close: func() { d.Close() }}, nil
}

func (a *app) openSocket(ctx context.Context, f *networkFlags, address string) (*trafficSource, error) {
	c, err := a.agent(f)
	if err != nil {
		return nil, err
	}
	var endpoint client.Endpoint
	switch {
	case address != "" || f.endpoint != "":
		endpoint, err = endpointOf(ctx, f, c, address)
	case c.Identity() == nil:
		err = usagef("name a wss:// URL or a file, or try --demo")
	default:
		endpoint, err = c.PushEndpoint()
	}
	if err != nil {
		return nil, err
	}
	socket := &traffic.Socket{Client: c.Client, Endpoint: endpoint, Name: "ws"}
	return &trafficSource{
		name: endpoint.WithSocket(true).String(), run: socket.Run, live: true,
		composer: &traffic.Composer{Socket: socket, Recipient: c.Directory.Recipient}, close: c.Close,
	}, nil
}

func (a *app) openRelay(o *inspectOptions, upstream string) (*trafficSource, error) {
	switch {
	case !strings.Contains(upstream, "://"):
		return nil, usagef("--proxy needs the server's URL too: anpctl inspect --proxy 127.0.0.1:8443 wss://HOST/PATH")
	case len(o.network.headers) > 0 || o.network.bearerFile != "":
		return nil, usagef("the relay adds no header or token: each caller reaches the server as itself")
	}
	t, err := a.transport(&o.network.transportFlags)
	if err != nil {
		return nil, err
	}
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	ca, err := localca.Ensure(string(home))
	if err != nil {
		return nil, err
	}
	config := relay.Config{Listen: o.proxy, Upstream: upstream, Transport: t}
	if config.TLS, err = ca.ServerConfig(); err != nil {
		return nil, err
	}
	name := secret.MaskURL(upstream)
	return &trafficSource{name: name, live: true, close: func() {}, run: traffic.Relay(config, func(r *relay.Relay) string {
		return fmt.Sprintf("%s → %s\nPoint the agent at %s\nor at %s\nand have it trust %s", r.WSURL, name, r.WSURL, r.URL, localca.CertFile(string(home)))
	})}, nil
}
