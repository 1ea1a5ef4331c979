package cmd

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// printRequest is http --dry-run and --curl. Such output gets pasted into bug reports, so it has no
// credential that the user keeps in a file or a variable. --dry-run is not run, so it masks typed headers too.
func (a *app) printRequest(c *client.Client, o *httpOptions, e client.Endpoint, r client.HTTPRequest) error {
	if strings.Contains(e.URL.RawQuery, secret.Placeholder) {
		return usagef("the signature covers the URL, so the request cannot be printed without the token that %s stands for", secret.Placeholder)
	}
	request, token, err := c.Authenticated(e, r)
	if err != nil {
		return err
	}
	address := *request.URL
	if address.Path == "" {
		address.Path = "/"
	}
	if token != "" && request.Header.Get("Authorization") == "Bearer "+token {
		request.Header.Set("Authorization", "Bearer "+secret.Mask)
	} else {
		token = ""
	}
	request.Header.Set("Host", cmp.Or(request.Host, address.Host))
	if o.curl {
		command, err := a.curlCommand(c, o, request, r.Body, token)
		if err != nil {
			return err
		}
		a.noteTypedCredentials(e.URL.String(), o.network.headers)
		return a.printText("curl", command+"\n")
	}
	a.noteTypedCredentials(address.String(), nil) // the signature covers the query, so it stays
	body := o.shownBody(r.Body)
	if !bytes.Equal(body, r.Body) {
		a.notef("note: a credential in the body is masked, so the printed request does not verify")
	}
	address.Host = request.Header.Get("Host")
	if r.Body != nil {
		request.Header.Set("Content-Length", strconv.Itoa(len(r.Body)))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s HTTP/1.1\r\n", request.Method, &address)
	for _, line := range headerLines(maskedRequestHeader(request.Header)) {
		text.WriteString(line + "\r\n")
	}
	return a.printText("request", text.String()+"\r\n"+string(body))
}

// shownBody masks the credentials in a body that was not typed.
func (o *httpOptions) shownBody(body []byte) []byte {
	if o.bodyFromFile {
		return secret.MaskMessage(body).Text
	}
	return body
}

// noteTypedCredentials warns of what is printed as it was given: a shell may have filled it in unseen.
func (a *app) noteTypedCredentials(address string, lines []string) {
	if header, _ := parseHeaders(lines); secret.HasCredentials(address, header) { // they have been parsed before
		a.notef("note: this has a credential from your command line; remove it before you share the output")
	}
}

// maskedRequestHeader keeps all that verify needs.
func maskedRequestHeader(header http.Header) http.Header {
	masked := secret.MaskHeader(header)
	for name, values := range header {
		if slices.Contains([]string{"Host", "Content-Digest", "Signature", "Signature-Input"}, name) ||
			name == "Authorization" && strings.HasPrefix(header.Get(name), "DIDWba ") {
			masked[name] = values
		}
	}
	return masked
}

func headerLines(header http.Header) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}

// printText prints text as it is or, with --json, as the one member of an object.
func (a *app) printText(member, text string) error {
	if a.json {
		return a.printJSON(map[string]string{member: text})
	}
	if a.stdout.terminal {
		text = safetext.Lines(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")) + "\n"
	}
	_, err := fmt.Fprint(a.stdout, text)
	return err
}

func (a *app) curlCommand(c *client.Client, o *httpOptions, r *http.Request, body []byte, token string) (string, error) {
	first := []string{"curl", "--globoff", "--path-as-is", "-X", r.Method, r.URL.String()}
	if r.Method == http.MethodHead {
		first = slices.Replace(first, 3, 5, "--head")
	}
	lines := []string{shellJoin(first)}
	add := func(flag, value string) {
		if value != "" {
			lines = append(lines, shellJoin([]string{flag, value}))
		}
	}
	add("--cacert", a.caFileFor(o, r))
	add("--cert", o.network.certFile)
	add("--key", o.network.keyFile)
	if token != "" {
		r.Header.Del("Authorization")
		lines = append(lines, `-H "Authorization: Bearer `+a.tokenInShell(c, token)+`"`)
	}
	for _, line := range headerLines(r.Header) {
		add("-H", line)
	}
	const maxArgumentBytes = 100 << 10 // Linux takes no argument of over 128 KiB
	switch text := string(body); {
	case o.body != "" && o.body != "-":
		add("--data-binary", "@"+o.body)
	case safetext.Lines(text) != text || len(text) > maxArgumentBytes:
		return "", usagef("this body would not survive being pasted; save it to a file, and give that with --body")
	case !bytes.Equal(o.shownBody(body), body):
		return "", usagef("the command would show a credential in the body; save the body to a file, and give that with --body")
	default:
		add("--data-raw", text)
	}
	return strings.Join(lines, " \\\n  "), nil
}

// tokenInShell returns the shell's words for reading the bearer token where anpctl has read it.
// anpctl also takes a token from a pipe, or with "Bearer", CRLF or a byte-order mark, which a shell would not undo.
func (a *app) tokenInShell(c *client.Client, token string) string {
	file, variable := c.BearerFile(), a.getenv("ANPCTL_BEARER")
	if file != "" && catGives(file, token) {
		return "$(" + shellJoin([]string{"cat", file}) + ")"
	}
	if home, err := a.home(); err == nil && file == "" && variable == "" && c.Account() != nil {
		return "$(" + shellJoin([]string{"jq", "-r", ".access_token", home.Account(c.Identity().DID)}) + ")"
	}
	if variable != token {
		a.notef("note: set ANPCTL_BEARER to the bare token before you run this; a shell cannot read it as it is stored")
	}
	return "$ANPCTL_BEARER"
}

func catGives(file, token string) bool {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, _ := os.ReadFile(file)
	return strings.TrimRight(string(text), "\n") == token
}

// caFileFor returns the one CA file that curl can be given, or "".
func (a *app) caFileFor(o *httpOptions, r *http.Request) string {
	if len(o.network.caFiles) > 0 {
		return o.network.caFiles[0]
	}
	home, err := a.home()
	if err != nil || r.URL.Scheme != "https" || !netguard.IsLoopbackHost(r.URL.Host) {
		return ""
	}
	if _, err := os.Stat(localca.CertFile(string(home))); err != nil {
		return ""
	}
	return localca.CertFile(string(home))
}
