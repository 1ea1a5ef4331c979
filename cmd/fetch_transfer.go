package cmd

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/wire"
)

// filesClient returns what send and fetch move files with. verb begins its progress line.
func (a *app) filesClient(self *agent.Agent, network *networkFlags, verb string) (*files.Client, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	c := &files.Client{
		Agent: self, Retries: files.DefaultRetries, Journal: home.Uploads(), Workaround: awiki.AttachmentWorkaround,
	}
	if network.command.Flags().Changed("retries") {
		c.Retries = network.retries
	}
	if a.stderr.terminal {
		c.OnProgress = (&transferMeter{out: a.stderr, verb: verb}).update
	}
	if network.endpoint != "" {
		endpoint, err := self.Endpoint(network.endpoint)
		if c.Only = &endpoint; err != nil {
			return nil, err
		}
	}
	return c, nil
}

// showFileError reports why a file was not sent or fetched, and returns the exit code.
func (a *app) showFileError(err error) int {
	refusal, refused := errors.AsType[*files.RefusedError](err)
	switch {
	case refused:
		a.showRefusal(strings.TrimSuffix(err.Error(), refusal.Error()), builtName, firstLine(refusal.Request), refusal.Result)
		return exitRefused
	case isA[*files.WrongError](err):
		err = exitError{exitWrong, err}
	case isA[usageError](err):
		err = errors.New(err.Error())
	}
	return a.exit(nil, clientFailure(err))
}

// transferMeter shows one line for the transfers under way. It follows one of them until that ends.
type transferMeter struct {
	out  *output
	verb string

	mu           sync.Mutex
	current      *files.Attachment
	first        int64 // the bytes that it had at the start
	start, shown time.Time
}

func (m *transferMeter) update(a *files.Attachment, done int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.current == nil || now.Sub(m.shown) > time.Second && a != m.current || a == m.current && done < m.first {
		m.current, m.first, m.start, m.shown = a, done, now, now
	}
	switch {
	case a != m.current:
	case done >= a.Size:
		m.current = nil
		m.out.progress("")
	case now.Sub(m.shown) >= 100*time.Millisecond:
		m.shown = now
		rate := int64(float64(done-m.first) / now.Sub(m.start).Seconds())
		numbers := fmt.Sprintf(" %d%%  %s of %s  %s/s", 100*done/a.Size, wire.Size(done), wire.Size(a.Size), wire.Size(rate))
		room := max(m.out.Width, 20) - 1
		name := ansi.Truncate(m.verb+" "+a.Label(), max(room-len(numbers), 12), "…")
		m.out.progress(ansi.Truncate(name+numbers, room, ""))
	}
}
