package cmd

import (
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// offerRetry prints the command that sends the envelopes in a file to where they went before.
//
// It never adds --endpoint: a URL that a document named would then count as typed, and get the user's token.
func (a *app) offerRetry(c *caller, file *agent.RetryFile) {
	path, err := file.Close()
	if err != nil {
		a.notef("A retry is safe only with the same operation_id and message_id. Could not save the envelopes for that: %v", err)
		return
	}
	var identity []string
	if self := c.Identity(); self != nil {
		identity = []string{"-i", self.Name}
	}
	call := slices.Concat([]string{"anpctl", "call"}, identity, connectionFlags(c.network.command))
	if c.to != "" {
		call = append(call, "--to", c.to)
	}
	command := shellJoin(call) + " < " + shellJoin([]string{path})
	if file.MaySign { // its proofs will soon expire
		command = shellJoin(slices.Concat([]string{"anpctl", "sign"}, identity, []string{path})) + " | " + shellJoin(call)
	}
	a.notef("This retries safely:\n  %s", command)
	if strings.Contains(secret.MaskText(command), secret.Mask) {
		a.notef("Put your own token where it says %s.", secret.Mask)
	}
}

// connectionFlags returns those of the given flags that say how to send, without their tokens.
func connectionFlags(command *cobra.Command) (words []string) {
	kept := append(flagNames(new(callOptions).bind), "concurrency", "json")
	command.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case !slices.Contains(kept, flag.Name):
			case flag.NoOptDefVal == "":
				words = append(words, "--"+flag.Name, maskFlag(flag.Name, value))
			case value == flag.NoOptDefVal:
				words = append(words, "--"+flag.Name)
			}
		}
	})
	return words
}

func maskFlag(name, value string) string {
	switch name {
	case "header":
		field, text, _ := strings.Cut(value, ":")
		field = strings.TrimSpace(field)
		return field + ": " + secret.MaskHeader(http.Header{field: {strings.TrimSpace(text)}})[field][0]
	case "endpoint", "map-host":
		return secret.MaskURL(value)
	}
	return value
}

// flagNames returns the names of the flags that bind adds to a command.
func flagNames(bind func(*cobra.Command)) (names []string) {
	var scratch cobra.Command
	bind(&scratch)
	scratch.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// shellJoin writes words for a POSIX shell.
func shellJoin(words []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@%+="
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || word[0] == '=' || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
