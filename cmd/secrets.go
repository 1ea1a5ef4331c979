package cmd

import (
	"net/http"
	"strings"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// maskStderr hides known secrets in all that a command writes to stderr. Those in its arguments and
// environment are known from the start, since even a usage error may quote them.
func (a *app) maskStderr(args []string) {
	a.stderr.writer = secret.NewWriter(a.stderr.writer)
	if token, err := client.ParseToken(a.getenv("ANPCTL_BEARER")); err == nil {
		secret.Learn(token)
	}
	for i, arg := range args {
		if i > 0 && (args[i-1] == "-H" || args[i-1] == "--header") {
			arg = "-H" + arg
		}
		if line, ok := strings.CutPrefix(strings.Replace(arg, "--header=", "-H", 1), "-H"); ok {
			name, value, _ := strings.Cut(line, ":")
			secret.LearnOwn("", http.Header{name: {strings.TrimSpace(value)}})
		} else if strings.Contains(arg, "://") && !strings.ContainsAny(arg, ` "`) {
			secret.LearnOwn(arg, nil)
		}
	}
}
