package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

type httpOptions struct {
	network      networkFlags
	body         string
	dryRun, curl bool
	bodyFromFile bool // some of it was not typed
}

func newHTTPCommand(a *app) *cobra.Command {
	var o httpOptions
	command := &cobra.Command{
		Use:   "http [METHOD] URL [ITEM...]",
		Short: "Make any HTTP request, signed as the identity",
		Long: `Send a request with an HTTP signature (RFC 9421), answer the server's challenge
if it makes one, and print the body of the answer. METHOD is GET, or POST if there
is a body. Items make a JSON body, and name==value adds to the query:

  name=text   name:='{"a":1}'   name=@file.txt   name:=@file.json   a[b]=nested

If the server refuses the signature, anpctl shows what it signed. --diagnose then
signs other spellings of the same URL, until the server accepts one.

Exits 3 if the status is not 2xx, and 4 if no answer comes. Redirects are not followed.`,
		Example: `  anpctl http https://localhost:7443/.well-known/did.json
  anpctl http https://localhost:7443/anp jsonrpc=2.0 id=1 method=ping --dry-run
  anpctl http PUT https://localhost:7443/notes/1 text=hello --curl`,
		Args: cobra.ArbitraryArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if o.dryRun && o.curl {
				return usagef("give --dry-run or --curl, not both")
			} else if o.network.endpoint != "" {
				return usagef("the URL is an argument here, and not --endpoint")
			}
			return clientFailure(a.runHTTP(command.Context(), &o, args))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.body, "body", "", "send the bytes of `FILE` as the body; - is standard input")
	flags.BoolVar(&o.dryRun, "dry-run", false, `print the signed request, which "anpctl verify" reads, instead of sending it`)
	flags.BoolVar(&o.curl, "curl", false, "print a curl command for the signed request instead of sending it")
	o.network.bind(command)
	_ = flags.MarkHidden("endpoint")
	flags.Lookup("retries").Usage = "try a GET, or a request that was not sent, again at most `N` times"
	return command
}

var (
	httpMethod = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([A-Z][A-Z-]*|(?i:get|head|post|put|patch|delete|options))$`)
	})
	queryItem = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^([^=:@\\]+)==(.*)$`) })
)

func (a *app) runHTTP(ctx context.Context, o *httpOptions, args []string) error {
	var r client.HTTPRequest
	if len(args) > 0 && httpMethod().MatchString(args[0]) {
		r.Method, args = strings.ToUpper(args[0]), args[1:]
	}
	if len(args) == 0 {
		return usagef("the URL is missing")
	}
	address := strings.TrimSpace(args[0])
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	var query, items []string
	for _, item := range args[1:] {
		if pair := queryItem().FindStringSubmatch(item); pair != nil {
			query = append(query, url.QueryEscape(pair[1])+"="+url.QueryEscape(pair[2]))
		} else {
			items = append(items, item)
		}
	}
	o.bodyFromFile = o.body != "" || slices.ContainsFunc(items, func(item string) bool { return strings.Contains(item, "=@") })
	var err error
	if r.Body, err = a.httpBody(o.body, items); err != nil {
		return err
	}
	r.Header = http.Header{"Accept": {"application/json, */*;q=0.5"}}
	if r.Body != nil {
		r.Method = cmp.Or(r.Method, http.MethodPost)
		r.Header.Set("Content-Type", "application/octet-stream")
		if jsontext.Value(r.Body).IsValid() {
			r.Header.Set("Content-Type", "application/json")
		}
	}
	r.Method = cmp.Or(r.Method, http.MethodGet)

	self, err := a.agent(&o.network)
	if err != nil {
		return err
	}
	defer self.Close()
	if self.Identity() == nil && o.network.auth != string(client.AuthNone) && !o.network.noHopSignature {
		a.notef(`note: the request is not signed, because there is no identity; "anpctl keys new NAME" makes one`)
	}
	endpoint, err := self.Endpoint(address)
	if err != nil {
		return usageError{err}
	}
	endpoint.URL.RawQuery = strings.Trim(escapeQuery(endpoint.URL.RawQuery)+"&"+strings.Join(query, "&"), "&")
	if o.dryRun || o.curl {
		return a.printRequest(self.Client, o, endpoint, r)
	}
	return a.sendHTTP(ctx, self.Client, endpoint, r)
}

// escapeQuery encodes what may be typed in a query but cannot stand in a request line. The rest keeps its spelling.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// httpBody returns nil if there is no body.
func (a *app) httpBody(file string, items []string) ([]byte, error) {
	if file == "" {
		return a.applyItems(new(draftFlags), new(catalog.Draft), items)
	} else if len(items) > 0 {
		return nil, usagef("the body comes from --body or from items, not both")
	}
	name, source, err := a.open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	body, err := io.ReadAll(io.LimitReader(source, wire.MaxBytes+1))
	if len(body) > wire.MaxBytes {
		return nil, exitError{exitWrong, fmt.Errorf("%s is over the limit of %s", name, wire.Size(wire.MaxBytes))}
	}
	return body, err
}

// httpAnswer is the line of --json.
type httpAnswer struct {
	Status int            `json:"status"`
	Header http.Header    `json:"headers"`
	Body   jsontext.Value `json:"body,omitzero"`
}

// sendHTTP streams the body to a pipe as it is. A terminal and --json get it whole.
func (a *app) sendHTTP(ctx context.Context, c *client.Client, e client.Endpoint, r client.HTTPRequest) error {
	var whole limitedBuffer
	answer, err := c.Download(ctx, e, r, func(client.Answer) io.Writer {
		if a.json || a.stdout.terminal {
			return &whole
		}
		return a.stdout
	})
	if errors.Is(err, wire.ErrTooLong) {
		return fmt.Errorf("the answer is over %s; redirect the output to a file, without --json", wire.Size(wire.MaxBytes))
	}
	switch body := slices.Concat(answer.Body, whole.kept); {
	case a.json && answer.Status != 0:
		line := httpAnswer{Status: answer.Status, Header: answer.Header}
		if line.Body = bytes.TrimSpace(a.formatAnswer(body)); len(line.Body) == 0 {
			line.Body = nil
		} else if !line.Body.IsValid() { // as with a name that is given twice
			line.Body = wire.Quote(string(body))
		}
		_ = a.printJSON(line) // the output remembers a failure
	case a.stdout.terminal:
		a.showBody(body)
	case !a.json:
		_, _ = a.stdout.Write(body) // the output remembers a failure
	}
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return exitError{exitRefused, errors.New(status.Brief())}
	}
	return err
}

// showBody shows an HTTP body on a terminal.
func (a *app) showBody(body []byte) {
	switch {
	case len(body) == 0:
	case jsontext.Value(body).IsValid():
		_ = a.printMessage(body) // the output remembers a failure
	case utf8.Valid(body) && !bytes.Contains(body, []byte{0}):
		fmt.Fprintln(a.stdout, safetext.Lines(strings.TrimRight(strings.ReplaceAll(string(body), "\r\n", "\n"), "\n")))
	default:
		a.notef("note: the body is %d bytes of binary data; redirect the output to save it", len(body))
	}
}
