package cmd

import (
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
	for _, arg := range args {
		if strings.Contains(arg, "://") && !strings.Contains(arg, " ") {
			secret.LearnRequest(arg, nil)
		}
	}
}
