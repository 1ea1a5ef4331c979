package backend

import (
	"regexp"
	"strings"
	"sync"
)

var (
	clause      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s).+?(?:[;.] |$)`) })
	commandLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("[`\"]anpctl[ `]|[ (]--[a-z]|\\(-[a-zA-Z]\\)|ANPCTL_")
	})
	forExample = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(",? (?:for example with|or lint it with) (?:`anpctl [^`]*`|--[a-z-]+(?: [A-Z]+)?)")
	})
)

// WithoutCommands drops the clauses of anpctl's own advice that name a command or a flag.
// The bridge's callers have no command line.
func WithoutCommands(advice string) string {
	advice = strings.ReplaceAll(forExample().ReplaceAllString(advice, ""), "`anpctl caps`", "anp.get_capabilities")
	kept := clause().ReplaceAllStringFunc(advice, func(text string) string {
		if commandLine().MatchString(text) {
			return ""
		}
		return text
	})
	return strings.TrimRight(kept, "; ")
}
