package cmd

import (
	"errors"
	"fmt"
	"math"
	"strconv"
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

// sizeFlag is a number of bytes, which may have a unit.
type sizeFlag int64

func (f *sizeFlag) String() string { return strings.ReplaceAll(wire.Size(int64(*f)), " ", "") }
func (f *sizeFlag) Type() string   { return "size" }

func (f *sizeFlag) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(text, "kmgtib ")
	unit, known := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}[strings.TrimSpace(text[len(digits):])]
	number, err := strconv.ParseFloat(digits, 64)
	if size := number * unit; err == nil && known && size >= 1 && size < math.MaxInt64/2 {
		*f = sizeFlag(size)
		return nil
	}
	return errors.New("give a size such as 500KiB, 20MB or 2GiB")
}

// describeAttachments is the text of a manifest for a person: its caption, and a line for each file.
func describeAttachments(push *wire.Envelope) string {
	m := files.Read(push)
	if len(m.Attachments) == 0 {
		return ""
	}
	var lines []string
	for _, a := range m.Attachments {
		lines = append(lines, fmt.Sprintf("[file: %s, %s]", a.Label(), wire.Size(a.Size)))
	}
	return strings.TrimSpace(strings.Join(lines, "\n") + "\n" + m.Caption)
}
