package formats

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

var (
	commandStart = lazyRegexp(`^\s*([$%>] +)?curl(\.exe)? +["'$^\\h-]`)
	urlParts     = lazyRegexp(`(?s)^(.*?)://([^/?]*)(.*)`)
	cmdQuoting   = lazyRegexp(`^[^']*(\^"| \^\s*$)|^[^']*curl\.exe [^']*[^'\\\s]\s*$`)
)

// readCommand reads one line of curl commands, with its continuations. Nothing is run or expanded,
// and no file is read.
func (r *reader) readCommand() error {
	number, first := r.line, r.peekLine(0)
	split := r.shellCommands
	if cmdQuoting().Match(first) {
		split = r.cmdCommands
	}
	r.skip(bytes.Index(first, []byte("curl"))) // a prompt
	commands, err := split()
	if err != nil {
		return err
	}
	for _, words := range commands {
		c := command{head: head{format: CurlCommand, line: number, header: http.Header{}}}
		if err := c.parse(words[1:]); err != nil {
			return &Error{CurlCommand, number, 1, err.Error()}
		}
		r.request(&c.head, c.body)
	}
	return nil
}

// word is an argument. If the shell would have expanded a part of it, that part is left as written.
type word struct {
	text    string
	dynamic bool
}

// command is the request that curl's arguments describe.
type command struct {
	head
	body               []byte
	hasBody, json, get bool
	targets            []word
	requestTarget      string
	query              []string
}

// The options that take a value. All others are taken for switches.
var (
	shortOptions = map[byte]string{
		'X': "request", 'H': "header", 'd': "data", 'b': "cookie", 'A': "user-agent", 'e': "referer", 'u': "user",
		'F': "form", 'T': "upload-file", 'K': "config", 'G': "get", 'I': "head",
	}
	longWithValue = strings.Fields(`request header data data-raw data-binary data-ascii data-urlencode json url
		cookie user-agent referer user oauth2-bearer form form-string upload-file config output write-out cacert
		capath cert key cert-type key-type pass proxy preproxy proxy-user proxy-header noproxy resolve connect-to
		max-time connect-timeout retry retry-delay retry-max-time max-redirs dump-header cookie-jar range
		interface unix-socket limit-rate trace trace-ascii stderr ciphers tls-max doh-url output-dir
		request-target url-query variable`)
)

const shortWithValue = "XHdbAeuFTKowExUmDcrCYyz"

func (c *command) parse(words []word) error {
	for i := 0; i < len(words); i++ {
		w := words[i]
		name, isLong := strings.CutPrefix(w.text, "--")
		name, expands := strings.CutPrefix(name, "expand-")
		switch {
		case isLong && isAbbreviated(name):
			return errors.New("write " + safetext.Clip(w.text, 40) + " in full")
		case isLong && !slices.Contains(longWithValue, name):
			c.option(name, word{})
			continue
		case isLong:
			w.text = ""
		case !strings.HasPrefix(w.text, "-"):
			c.option("url", w)
			continue
		default: // -sSXPOST
			letters := w.text[1:]
			for ; letters != "" && !strings.Contains(shortWithValue, letters[:1]); letters = letters[1:] {
				c.option(shortOptions[letters[0]], word{})
			}
			if letters == "" {
				continue
			}
			name, w.text = shortOptions[letters[0]], letters[1:]
		}
		if w.text == "" {
			if i++; i == len(words) {
				return errors.New(safetext.Clip(words[i-1].text, 40) + " has no value")
			}
			w = words[i]
		}
		w.dynamic = w.dynamic || expands && strings.Contains(w.text, "{{") // one of curl's own variables
		c.option(name, w)
	}
	return c.finish()
}

// isAbbreviated finds what curl would take for a longer option, which may change the request.
func isAbbreviated(name string) bool {
	known := append([]string{"get", "head"}, longWithValue...)
	return name != "" && !slices.Contains(known, name) &&
		slices.ContainsFunc(known, func(full string) bool { return strings.HasPrefix(full, name) })
}

func (c *command) option(name string, value word) {
	switch name {
	case "url":
		c.targets = append(c.targets, value)
	case "request":
		c.method = value.text
	case "request-target":
		if c.requestTarget = value.text; value.dynamic {
			c.lostHead = "the curl command takes its path from the shell, and nothing is expanded"
		}
	case "url-query":
		text, verbatim := strings.CutPrefix(value.text, "+")
		if !verbatim {
			text = urlEncoded(text)
		}
		if c.query = append(c.query, text); value.dynamic || !verbatim && namesFile(value.text) {
			c.lostHead = "the curl command takes its query from the shell or a file, which is not read"
		}
	case "head":
		c.method = cmp.Or(c.method, http.MethodHead)
	case "get":
		c.get = true
	case "header":
		c.addHeader(value)
	case "cookie", "user-agent", "referer":
		c.addHeader(word{name + ": " + value.text, value.dynamic})
	case "user":
		c.add("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(value.text)))
	case "oauth2-bearer":
		c.addHeader(word{"Authorization: Bearer " + value.text, value.dynamic})
	case "config":
		c.lostHead = "the curl command takes options from a file, which is not read"
	case "upload-file":
		c.method = cmp.Or(c.method, http.MethodPut)
		c.addData("data", word{text: "@" + value.text})
	case "form", "form-string":
		c.hasBody, c.lostBody = true, "curl builds the body of a form itself, so the command does not have its bytes"
	case "data", "data-raw", "data-binary", "data-ascii", "data-urlencode", "json":
		c.addData(name, value)
	}
}

func (c *command) addHeader(field word) {
	name, value, found := strings.Cut(field.text, ":")
	value = strings.TrimSpace(value)
	switch {
	case strings.HasPrefix(name, "@"):
		c.lostHead = "the curl command takes headers from a file, which is not read"
	case !found && strings.HasSuffix(name, ";"):
		c.add(strings.TrimSuffix(name, ";"), "")
	case value != "" && field.dynamic:
		c.add(name, "[hidden]") // it is lost only if the signature needs it
	case value != "":
		c.add(name, value)
	}
}

func (c *command) addData(option string, value word) {
	if c.hasBody && option != "json" {
		c.body = append(c.body, '&')
	}
	c.hasBody, c.json = true, c.json || option == "json"
	switch {
	case value.dynamic:
		c.lostBody = "the curl command takes its body from the shell, and nothing is expanded"
	case option != "data-raw" && strings.HasPrefix(value.text, "@"),
		option == "data-urlencode" && namesFile(value.text):
		c.lostBody = "the curl command takes its body from a file, which is not read"
	case option == "data-urlencode":
		value.text = urlEncoded(value.text)
	}
	c.body = append(c.body, value.text...)
}

// namesFile reports whether a value to be URL-encoded is name@file.
func namesFile(text string) bool { return strings.Contains(text, "@") && !strings.Contains(text, "=") }

func urlEncoded(text string) string {
	name, content, named := strings.Cut(text, "=")
	if !named {
		name, content = "", name
	}
	return strings.TrimPrefix(name+"=", "=") + url.QueryEscape(content)
}

// sentURL returns the URL that the server gets, which several options make differ from the one that is typed.
func (c *command) sentURL(typed string) string {
	if typed, _, _ = strings.Cut(typed, "#"); !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	parts := urlParts().FindStringSubmatch(typed)
	scheme, host, rest := parts[1], parts[2], parts[3]
	host = strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[scheme])
	if given := c.header.Get("Host"); given != "" && !isMasked(given) {
		host = given
	}
	if len(c.query) > 0 {
		rest += map[bool]string{false: "?", true: "&"}[strings.Contains(rest, "?")] + strings.Join(c.query, "&")
	}
	if strings.Contains(c.requestTarget, "://") && c.requestTarget[0] != '/' {
		return c.requestTarget
	}
	return scheme + "://" + host + cmp.Or(c.requestTarget, rest)
}

// finish adds what curl would.
func (c *command) finish() error {
	// A word without a scheme may be the value of an option that is not known here, or a second URL.
	if full := slices.DeleteFunc(slices.Clone(c.targets), func(w word) bool {
		return !strings.Contains(w.text, "://")
	}); len(full) > 0 && len(full) < len(c.targets) {
		c.targets, c.lostHead = full, "the curl command has an unknown option's value, or a second URL"
	}
	if len(c.targets) != 1 {
		return errors.New("expected one URL, and found " + strconv.Itoa(len(c.targets)))
	}
	if c.lostBody != "" {
		c.body = nil
	}
	if c.get && c.hasBody {
		c.query, c.lostHead = []string{string(c.body)}, cmp.Or(c.lostHead, c.lostBody) // --url-query then has no effect
		c.body, c.hasBody, c.lostBody = nil, false, ""
	}
	if target := c.targets[0]; !target.dynamic {
		c.url = c.sentURL(target.text)
	}
	if !c.hasBody {
		c.method = cmp.Or(c.method, http.MethodGet)
		return nil
	}
	c.method = cmp.Or(c.method, http.MethodPost)
	if c.header["Content-Type"] == nil {
		c.add("Content-Type", map[bool]string{false: "application/x-www-form-urlencoded", true: "application/json"}[c.json])
	}
	if c.header["Content-Length"] == nil && c.lostBody == "" {
		c.add("Content-Length", strconv.Itoa(len(c.body)))
	}
	return nil
}
