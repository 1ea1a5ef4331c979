package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/backend/anp"
	"github.com/anpctl/anpctl/internal/bridge/backend/described"
	"github.com/anpctl/anpctl/internal/bridge/backend/tools"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/describe"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// bridgeNodes returns the backends that the flags name. None is contacted yet.
func (a *app) bridgeNodes(f *bridgeFlags, config bridge.Config) (*backend.Set, error) {
	if actsAsUser := len(f.endpoints)+len(f.agents)+len(f.nodeTokens) > 0; actsAsUser && !f.stdio && config.Token == "" {
		return nil, usagef("with --agent, --anp or --node-token-file, any program that reaches the port could act as you; add --token-file FILE, or use --stdio")
	}
	notef := func(format string, args ...any) {
		a.notef("note: %s", safetext.Clip(fmt.Sprintf(format, args...), 600))
	}
	set := backend.NewSet(backend.Config{Timeout: config.Timeout, Record: config.Record, Notef: notef})
	resolver, err := a.callersResolver(&f.network)
	if err != nil {
		return nil, err
	}
	if f.tools || len(f.nodes)+len(f.endpoints)+len(f.agents) == 0 {
		if err := tools.AddTo(set, resolver); err != nil {
			return nil, err
		}
	}
	if err := a.addRemoteNodes(set, f); err != nil {
		return nil, err
	}
	if err := a.addAgents(set, f, notef); err != nil {
		return nil, err
	}
	return set, a.addEndpoints(set, f)
}

// callersResolver resolves the DIDs that the bridge's callers choose. It has a transport of its
// own, so that no host becomes reachable for them because a backend or an identity lives there.
func (a *app) callersResolver(f *networkFlags) (*keys.WebResolver, error) {
	given, err := keys.LoadDocuments(f.paths...)
	if err != nil {
		return nil, fmt.Errorf("--did-doc: %w", err)
	}
	flags := transportFlags{mapHosts: f.mapHosts, caFiles: f.caFiles, timeout: f.timeout, verbose: f.verbose}
	t, err := a.transport(&flags)
	if err != nil {
		return nil, err
	}
	store, _ := a.store() // without a home there are no local identities
	options := keys.ResolverOptions{Given: given, Store: store, Offline: f.offline, Client: t.Client()}
	return keys.NewWebResolver(options), nil
}

func (a *app) addRemoteNodes(set *backend.Set, f *bridgeFlags) error {
	t, err := a.transport(&f.network.transportFlags)
	if err != nil {
		return err
	}
	remotes := map[string]*backend.Remote{}
	err = eachNamed("--node", "URL", f.nodes, func(name, address string) error {
		scheme, _, found := strings.Cut(strings.ToLower(address), "://")
		if found && scheme != "https" && scheme != "http" {
			return errors.New("a node is reached at its base URL, such as https://example.com:17433/orders")
		}
		u, err := t.TrustURL(address)
		if err != nil {
			return err
		}
		u.Path = strings.TrimSuffix(u.Path, "/.nwm")
		remotes[name] = &backend.Remote{Name: name, URL: u, Transport: t, Agent: f.agent}
		return set.Add(name, backend.Masked{Node: remotes[name]})
	})
	if err != nil {
		return err
	}
	return eachNamed("--node-token-file", "FILE", f.nodeTokens, func(name, path string) (err error) {
		if remotes[name] == nil {
			return errors.New("no --node has this name")
		}
		remotes[name].Token, err = client.ReadToken(path)
		return err
	})
}

func (a *app) addEndpoints(set *backend.Set, f *bridgeFlags) error {
	if len(f.endpoints) == 0 {
		return nil
	}
	if _, err := a.identity(); err != nil {
		return fmt.Errorf("--anp signs as an identity: %w", err)
	}
	c, err := a.agent(&f.network)
	if err != nil {
		return err
	}
	return eachNamed("--anp", "URL", f.endpoints, func(name, address string) error {
		endpoint, err := c.Endpoint(address)
		if err != nil {
			return err
		}
		node := &anp.Node{Name: name, Agent: c, Endpoint: endpoint}
		return set.Add(name, backend.Masked{Node: node})
	})
}

func (a *app) addAgents(set *backend.Set, f *bridgeFlags, notef func(string, ...any)) error {
	nodes := map[string]*described.Node{}
	err := eachNamed("--agent", "URL", f.agents, func(name, address string) error {
		c, err := a.agent(&f.network)
		if err != nil {
			return err
		}
		if strings.HasPrefix(address, "http") && strings.Contains(address, "://") {
			_, err = c.Endpoint(address)
		} else if !strings.ContainsAny(address, ".:") && address != "localhost" {
			_, err = c.Directory.Parse(address)
		}
		if err != nil {
			return err
		} else if c.Identity() == nil {
			notef(`calls to %s are not signed, because there is no identity; "anpctl keys new NAME" makes one`, name)
		}
		nodes[name] = &described.Node{Name: name, Finder: describe.Finder{Agent: c}, Address: address, Notef: notef}
		return set.Add(name, backend.Masked{Node: nodes[name]})
	})
	if err != nil {
		return err
	}
	return eachNamed("--authorize", "METHOD", f.authorized, func(name, method string) error {
		if nodes[name] == nil {
			return errors.New("no --agent has this name")
		}
		nodes[name].Authorized = append(nodes[name].Authorized, method)
		return nil
	})
}

// eachNamed goes through the NAME=VALUE arguments of a flag.
func eachNamed(flag, valueKind string, arguments []string, use func(name, value string) error) error {
	for _, argument := range arguments {
		name, value, named := strings.Cut(argument, "=")
		if name = strings.TrimSpace(name); !named || strings.Contains(name, "/") {
			return usagef("%s takes NAME=%s, and %q has no name", flag, valueKind, secret.MaskURL(argument))
		}
		if err := use(name, strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("%s %s: %w", flag, name, err)
		}
	}
	return nil
}
