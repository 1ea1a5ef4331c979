package cmd

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire"
)

// timeFlag is a time given as Unix seconds, in RFC 3339, or as "now".
type timeFlag struct{ time.Time }

func (f *timeFlag) Type() string { return "TIME" }

func (f *timeFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Format(time.RFC3339)
}

func (f *timeFlag) Set(text string) (err error) {
	if text = strings.TrimSpace(text); text == "now" {
		f.Time = time.Now()
		return nil
	}
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		const year5000 = 1e11
		if seconds < 0 || seconds > year5000 {
			return errors.New("give Unix time in seconds, not milliseconds")
		}
		f.Time = time.Unix(seconds, 0)
		return nil
	}
	if f.Time, err = wire.ParseTime(text); err != nil {
		return errors.New("give Unix seconds, an RFC 3339 time such as 2026-03-29T12:00:00Z, or now")
	}
	return nil
}

// atFlag is --at: the time at which proofs are checked.
type atFlag struct {
	timeFlag
	created, recorded, now bool
}

func (f *atFlag) Set(text string) error {
	*f = atFlag{created: text == "created", recorded: text == "recorded", now: strings.TrimSpace(text) == "now"}
	if f.created || f.recorded || f.now {
		return nil
	}
	return f.timeFlag.Set(text)
}

func (f *atFlag) bind(command *cobra.Command) {
	command.Flags().Var(f, "at",
		`check proofs at this time: Unix seconds, RFC 3339, "now", "created" for each proof's own, or "recorded" for a HAR's or capture's`)
	words := cobra.FixedCompletions([]string{"created", "recorded"}, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("at", words)
}

// clock returns nil if no time was given. "now" keeps running, or in a long stream no proof would expire.
func (f *atFlag) clock() func() time.Time {
	switch {
	case f.now:
		return time.Now
	case f.IsZero():
		return nil
	}
	return func() time.Time { return f.Time }
}
