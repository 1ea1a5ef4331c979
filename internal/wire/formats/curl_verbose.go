package formats

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const meterPattern = `(?:\r|^) *\d+(?: +[\d.]+[kMGTP]?){7}(?: +[-\d:]{7,8}){0,3} +[\d.]+[kMGTP]?`

var (
	meter     = lazyRegexp(meterPattern)
	meterLine = lazyRegexp(`(?:` + meterPattern + `)+(?:[ \t]*\r?\n)?`)
	// What --trace-time and --trace-ids put first.
	tracePrefix  = lazyRegexp(`^\d\d:\d\d:\d\d\.\d{6} (\[[\dx]+-[\dx]+\] )?`)
	ownLine      = lazyRegexp(`^([*<>]\s|[{}] \[\d+ bytes|\d\d:\d\d:\d\d\.)`)
	verboseStart = lazyRegexp(`^(\* +(Trying|Host|Connected|Connection|Established|Uses proxy|Rebuilt|About to|` +
		`Added|Could not|Expire|processing|WARNING|ALPN|TLS|SSL|[Uu]sing|Found bundle|Re-?using|IPv[46])|` +
		`> ` + requestLinePattern + `|< ` + statusLinePattern + `)`)
	// remark is what curl writes to stderr while the body on stdout has not ended its line.
	remark = lazyRegexp(`(\* +(Connection #\d+ to host|Closing connection|TLSv1\.\d \(|\(304\) \(|Found bundle|` +
		`Re-?using existing|Trying \S+\.\.\.|Hostname \S+ was|shutting down conn|Leftovers after)[^"\n]*|` +
		`[{}] \[\d+ bytes data\][ \t\r]*| +% Total +% Received[^"\n]*)\n?$`)
	tlsRemark = lazyRegexp(`^\* +(ALPN|TLS|SSL conn|\(304\)|schannel|Server certificate|.*:scheme: https)`)
)

func withoutMeter(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 && !bytes.Contains(text, []byte(":--")) {
		return text
	}
	return meterLine().ReplaceAll(text, nil)
}

// undecorated takes away colours, the prefix of --trace-time, and the non-breaking spaces that a web
// page puts into curl's own lines. Those of a body may be its content.
func undecorated(line []byte) []byte {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = []byte(ansi.Strip(string(line)))
	}
	if spaced := bytes.ReplaceAll(line, []byte("\u00a0"), []byte(" ")); ownLine().Match(spaced) {
		line = spaced
	}
	return line[len(tracePrefix().Find(line)):]
}

func isVerboseLine(line []byte) bool { return verboseStart().Match(undecorated(line)) }

// verbose reads the output of curl -v, in which stderr has the heads and stdout the response's body.
type verbose struct {
	*reader
	scheme     string      // "" until curl's remarks show it
	parser     *headParser // of the head that is being read
	answer     *head       // the response whose body is being read
	stdout     []byte
	stdoutLine int
}

func (r *reader) readVerbose() error {
	v := verbose{reader: r}
	for !r.stopped && r.has(0) && !commandStart().Match(r.peekLine(0)) {
		number := r.line
		if err := v.addLine(number, undecorated(withoutMeter(r.nextLine()))); err != nil {
			return err
		}
	}
	v.endHead()
	v.endBody()
	return nil
}

func (v *verbose) addLine(number int, line []byte) error {
	if len(line) == 0 {
		return nil
	}
	marker, rest := line[0], bytes.TrimPrefix(line[1:], []byte(" "))
	switch {
	case (marker == '>' || marker == '<') && isStartLine(rest):
		v.endHead()
		v.endBody()
		v.parser = newHeadParser(CurlVerbose, number, rest)
	case (marker == '>' || marker == '<') && v.parser != nil:
		ended, err := v.parser.addLine(number, rest)
		if ended {
			v.endHead()
		}
		return err
	case bytes.HasPrefix(line, []byte("* ")):
		if tlsRemark().Match(line) {
			v.scheme = "https"
		} else if bytes.Contains(line, []byte("Trying ")) {
			v.scheme = "http"
		}
	case v.parser != nil && marker != '{': // with -i, a terminal shows each header twice
	case len(bytes.TrimSpace(line)) > 0 && filler().Match(line), string(bytes.TrimSpace(line)) == "*":
	default:
		if span := remark().FindIndex(line); span != nil {
			line = line[:span[0]]
		}
		if len(v.stdout) == 0 {
			v.stdoutLine, line = number, bytes.TrimLeft(line, "\r\n")
		}
		v.stdout = append(v.stdout, line[:min(len(line), maxText-len(v.stdout))]...)
	}
	return nil
}

func (v *verbose) endHead() {
	if v.parser == nil {
		return
	}
	h := v.parser.head
	v.parser = nil
	if h.status != 0 {
		if !h.interim() {
			v.answer = h
		}
		return
	}
	if host := h.header.Get("Host"); v.URL == nil && v.scheme != "" && host != "" && strings.HasPrefix(h.url, "/") {
		h.url = v.scheme + "://" + host + h.url
	}
	if c := v.open; c != nil && c.format == CurlCommand && c.method == h.method &&
		contentLength(c.header) == contentLength(h.header) && c.header.Get("Signature") == h.header.Get("Signature") &&
		c.header.Get("Authorization") == h.header.Get("Authorization") {
		return // the command above its output has given this request, with its body
	}
	if contentLength(h.header) > 0 || h.header["Transfer-Encoding"] != nil ||
		contentLength(h.header) < 0 && h.method == http.MethodPost {
		h.lostBody = "curl -v does not show a request's body; give the curl command itself"
	}
	v.request(h, nil)
}

var includedHeads = lazyRegexp(`^(HTTP/\d[^\n]*\n([^\r\n][^\n]*\n)*\r*\n)+`)

func (v *verbose) endBody() {
	h, heads := v.answer, includedHeads().Find(v.stdout) // -i repeats them on stdout
	body, line := bytes.TrimSpace(v.stdout[len(heads):]), v.stdoutLine+bytes.Count(heads, []byte("\n"))
	v.answer, v.stdout = nil, nil
	if h == nil && len(body) > 0 && body[0] == '{' {
		h = &head{format: CurlVerbose, line: line}
		v.emit(h.message(body))
	} else if h != nil {
		if len(body) > 0 {
			h.line = line
		}
		v.response(h, body)
	}
}
