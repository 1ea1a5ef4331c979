package cmd

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/secret"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// retry writes the command that repeats calls without letting any take effect twice.
//
// It never adds --endpoint: a URL that a document named would then count as typed, and get the user's token.
type retry struct {
	options  *callOptions
	identity *keys.Identity // may be nil
	args     []string       // the command's own, if they hold all of the message
	to       string         // the DID that the user named, if any
	resign   bool           // the envelopes' proofs are the identity's, and will soon expire
}

// offerRetry follows the report of a single call whose outcome is unknown.
func (a *app) offerRetry(r retry, result client.Result) {
	if !result.Repeatable {
		a.notef("The outcome is unknown: the call may have taken effect. It was given no operation_id, so a retry could make it take effect twice.")
		return
	}
	request, _ := wire.ParseEnvelope(result.Request)
	a.notef("The outcome is unknown: the operation %s may have taken effect.", safetext.Escape(request.Meta.Get("operation_id").Text()))
	if r.args != nil && !slices.ContainsFunc(r.args, isUnwieldy) {
		a.showRetry(r.sameCommand(request.Meta))
		return
	}
	file := retryFile{app: a}
	file.add(result.Request)
	file.offer(r)
}

// isUnwieldy reports whether an argument would not survive being shown, copied and pasted.
func isUnwieldy(arg string) bool { return len(arg) > 2000 || safetext.Escape(arg) != arg }

func (a *app) showRetry(command string) {
	a.notef("This retries safely:\n  %s", command)
	if strings.Contains(command, secret.Mask) {
		a.notef("Put your own token where it says %s.", secret.Mask)
	}
}

// sameCommand is the user's command with everything fixed that was chosen at random or by the clock.
func (r *retry) sameCommand(meta wire.Value) string {
	command := r.options.network.command
	words := r.start(command.Name())
	fixed := []string{"identity", "to"}
	for _, name := range []string{"message-id", "operation-id", "created-at", "profile"} {
		if value := meta.Get(strings.ReplaceAll(name, "-", "_")).Text(); value != "" && command.Flags().Lookup(name) != nil {
			words, fixed = append(words, "--"+name, value), append(fixed, name)
		}
	}
	words = append(words, r.flags(func(name string) bool { return !slices.Contains(fixed, name) })...)
	args := slices.Clone(r.args)
	if command.Flags().Lookup("to") == nil {
		args[0] = r.to // a handle may come to mean somebody else
	} else if r.to != "" {
		words = append(words, "--to", r.to)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return shellJoin(slices.Concat(words, []string{"--"}, args))
	}
	return shellJoin(slices.Insert(words, 2, args...))
}

// fromFile is the command that sends the envelopes in a file to where they went before.
func (r *retry) fromFile(path string) string {
	kept := append(flagNames(new(callOptions).bind), "concurrency", "json")
	call := append(r.start("call"), r.flags(func(name string) bool { return slices.Contains(kept, name) })...)
	if r.to != "" {
		call = append(call, "--to", r.to)
	}
	if r.resign {
		return shellJoin(append(r.start("sign"), path)) + " | " + shellJoin(call)
	}
	return shellJoin(call) + " < " + shellJoin([]string{path})
}

func (r *retry) start(name string) []string {
	if r.identity == nil {
		return []string{"anpctl", name}
	}
	return []string{"anpctl", name, "-i", r.identity.Name}
}

// flags returns the flags that the user gave and keep chooses, without their tokens.
func (r *retry) flags(keep func(name string) bool) (words []string) {
	r.options.network.command.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case !keep(flag.Name):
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

// retryFile keeps envelopes that got no answer, since what they were made from may be gone.
type retryFile struct {
	*app
	file *os.File
	err  error
}

func (f *retryFile) add(envelope []byte) {
	if f.file == nil && f.err == nil {
		f.file, f.err = f.create()
	}
	if f.err == nil {
		_, f.err = f.file.Write(append(slices.Clip(envelope), '\n'))
	}
}

func (f *retryFile) create() (*os.File, error) {
	home, err := f.home()
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(home, "retry")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(folder, time.Now().UTC().Format("20060102-150405-*.jsonl"))
}

func (f *retryFile) offer(r retry) {
	if f.err == nil {
		f.err = f.file.Close()
	}
	if f.err != nil {
		f.notef("A retry is safe only with the same operation_id and message_id. The envelopes could not be kept for that: %v", f.err)
		f.discard()
		return
	}
	f.showRetry(r.fromFile(f.file.Name()))
}

func (f *retryFile) discard() {
	if f.file != nil {
		f.file.Close()
		_ = os.Remove(f.file.Name()) // it does no harm where it is
	}
}
