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
		interface unix-socket limit-rate trace trace-ascii stderr ciphers tls-max doh-url output-dir`)
)

const shortWithValue = "XHdbAeuFTKowExUmDcrCYyz"

func (c *command) parse(words []word) error {
	for i := 0; i < len(words); i++ {
		w := words[i]
		name, isLong := strings.CutPrefix(w.text, "--")
		switch {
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
		c.option(name, w)
	}
	return c.finish()
}

func (c *command) option(name string, value word) {
	switch name {
	case "url":
		c.targets = append(c.targets, value)
	case "request":
		c.method = value.text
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
	case option != "data-raw" && strings.HasPrefix(value.text, "@"):
		c.lostBody = "the curl command takes its body from a file, which is not read"
	case option == "data-urlencode":
		name, content, named := strings.Cut(value.text, "=")
		if !named {
			name, content = "", name
		}
		value.text = strings.TrimPrefix(name+"=", "=") + url.QueryEscape(content)
	}
	c.body = append(c.body, value.text...)
}

// finish adds what curl would.
func (c *command) finish() error {
	// A word without a scheme may be the value of an option that is not known here.
	if full := slices.DeleteFunc(slices.Clone(c.targets), func(w word) bool {
		return !strings.Contains(w.text, "://")
	}); len(full) > 0 {
		c.targets = full
	}
	if len(c.targets) != 1 {
		return errors.New("expected one URL, and found " + strconv.Itoa(len(c.targets)))
	}
	if target := c.targets[0]; !target.dynamic {
		if c.url, _, _ = strings.Cut(target.text, "#"); !strings.Contains(c.url, "://") {
			c.url = "http://" + c.url
		}
	}
	if c.lostBody != "" {
		c.body = nil
	}
	if c.get && c.hasBody {
		separator := map[bool]string{false: "?", true: "&"}[strings.Contains(c.url, "?")]
		c.url, c.lostHead = c.url+separator+string(c.body), cmp.Or(c.lostHead, c.lostBody)
		c.body, c.hasBody, c.lostBody = nil, false, ""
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
