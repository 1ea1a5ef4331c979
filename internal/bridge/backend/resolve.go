package backend

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire/nps"
)

// resolve finds the one action that a name stands for. "" stands for the only action that there is.
func (s *Set) resolve(ctx context.Context, name string) (Tool, error) {
	if len(s.members) == 0 {
		return Tool{}, errNoBackend()
	}
	key := strings.ToLower(name)
	qualified := toolName(key)
	// A qualified name waits for no node but its own.
	for _, m := range s.members {
		if !strings.HasPrefix(qualified, namePrefix(m.name)) {
			continue
		}
		v := m.current(ctx, actionsTTL, 0)
		if len(v.byName[qualified]) == 0 {
			v = m.current(ctx, 0, s.config.Timeout)
		}
		if tools := v.byName[qualified]; len(tools) > 0 {
			return only(name, tools)
		}
		if v.err != nil {
			return Tool{}, v.err
		}
	}
	var views []*view
	for _, maxAge := range []time.Duration{actionsTTL, 0} {
		var tools []Tool
		views = s.allViews(ctx, maxAge)
		for _, v := range views {
			tools = append(tools, v.byID[key]...)
			if name == "" {
				tools = append(tools, v.tools...)
			}
		}
		if len(tools) > 0 {
			return only(name, tools)
		}
	}
	return Tool{}, unknown(name, views)
}

func only(name string, tools []Tool) (Tool, error) {
	if len(tools) == 1 {
		return tools[0], nil
	}
	candidates := make([]string, len(tools))
	for i, tool := range tools {
		candidates[i] = tool.Name
		collides := func(other Tool) bool { return other.Name == tool.Name && other.ActionID != tool.ActionID }
		if slices.ContainsFunc(tools, collides) {
			candidates[i] = tool.ActionID // as the qualified name would not tell them apart
		}
	}
	problem := fmt.Sprintf("%.80q names %d actions", name, len(tools))
	if name == "" {
		problem = "the request names no action"
	}
	err := nps.Errorf(nps.CodeToolNotFound, "%s; use one of %s", problem, strings.Join(candidates, ", "))
	err.Tool, err.Candidates = name, candidates
	return Tool{}, err
}

func unknown(name string, views []*view) error {
	var down []string
	for _, v := range views {
		if v.err != nil {
			down = append(down, v.name)
		}
	}
	if len(down) == len(views) {
		return views[0].err
	}
	err := nps.Errorf(nps.CodeToolNotFound, "no action is named %.80q", name)
	if len(down) > 0 {
		err.Message += "; not answering: " + strings.Join(down, ", ")
	}
	err.Tool = name
	return err
}
