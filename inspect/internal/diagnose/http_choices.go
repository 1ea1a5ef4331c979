package diagnose

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// choiceList collects what signers and proxies are known to do. Its order is that in which choices are applied.
type choiceList []choice

func (l *choiceList) add(group, name string, rank int, apply func(*draft)) {
	if !slices.ContainsFunc(*l, func(c choice) bool { return c.group == group && c.name == name }) {
		*l = append(*l, choice{group, name, rank, apply})
	}
}

// values adds a choice for each value that a part of the request does not have already.
func (l *choiceList) values(group string, rank int, sent *draft, part func(*draft) *string, values ...string) {
	const longest = 2048
	for _, value := range values {
		if value != *part(sent) && len(value) <= max(longest, len(*part(sent))+longest) {
			l.add(group, value, rank, func(d *draft) { *part(d) = value })
		}
	}
}

func (l *choiceList) mistakes(group string, rank int, some mistakes) {
	for one := range some.each() {
		l.add(cmp.Or(group, one.causes()[0]), strconv.Itoa(int(one)), rank, func(d *draft) { d.mistakes |= one })
	}
}

func (h *HTTP) choices() []choice {
	var l choiceList
	if h.DIDWba != nil {
		h.addDIDWba(&l)
	} else {
		h.addURL(&l)
		h.addParameterOrders(&l)
		if h.HashedLength != "" && h.Input.Covers("content-length") {
			l.add("length", "", likely, func(d *draft) { d.length = h.HashedLength })
		}
		l.mistakes("", likely, crlf|baseNewline|unquotedNames)
		l.mistakes("", plausible, noSpace)
		l.mistakes("last line", likely, labelKept|noParams)
		l.mistakes("last line", plausible, signedInput|signedInputUnlabelled)
	}
	l.mistakes("hash", likely, prehash)
	l.mistakes("hash", plausible, prehashHex)
	l.mistakes("", likely, otherKey)
	return l
}

func (h *HTTP) addDIDWba(l *choiceList) {
	sent, u := h.sent(), h.Request.URL
	audience := func(d *draft) *string { return &d.audience }
	near, far := h.otherHosts()
	for _, other := range near {
		l.values("audience", likely, &sent, audience, Audience(other), other.Host+other.Port)
	}
	l.values("audience", likely, &sent, audience, u.Host, u.Host+cmp.Or(u.Port, u.DefaultPort()))
	for _, other := range append(far, h.Others...) {
		l.values("audience", plausible, &sent, audience, Audience(other), other.Host+other.Port)
	}
	for _, other := range append(slices.Clip(h.Others), u) {
		origin := other.Scheme + "://" + u.Host + u.Port
		l.values("audience", plausible, &sent, audience, origin, origin+"/", origin+u.Path, other.String())
	}
	// The names that are left in code that was copied from an example.
	l.values("audience", plausible, &sent, audience, "example.com", "api.example.com", "service.example.com",
		"other.example", "other.example.com")
	l.mistakes("", likely, otherVersion|unsorted|spaces)
	l.mistakes("hash", likely, unhashed)
}

func (h *HTTP) addURL(l *choiceList) {
	sent, u := h.sent(), h.Request.URL
	for _, other := range h.Others {
		if other.Scheme != u.Scheme && other.Host+other.Port == u.Host+u.Port {
			l.add("scheme", other.Scheme, 0, func(d *draft) { d.Scheme = other.Scheme })
		}
	}
	for _, other := range h.Others {
		if other.Host+other.Port != u.Host+u.Port {
			l.add("forwarded", other.String(), 0, func(d *draft) { d.URL = other })
		}
	}
	method := func(d *draft) *string { return &d.Method }
	l.values("method", likely, &sent, method, "GET", "POST")
	l.values("method", plausible, &sent, method, strings.ToLower(sent.Method), cmp.Or(h.RPCMethod, "GET"))
	l.values("method", unlikely, &sent, method, "PUT", "PATCH", "DELETE", "HEAD")

	scheme := func(d *draft) *string { return &d.Scheme }
	l.values("scheme", likely, &sent, scheme, "https", "http")
	l.values("scheme", unlikely, &sent, scheme, "")

	near, far := h.otherHosts()
	host, port := func(d *draft) *string { return &d.Host }, func(d *draft) *string { return &d.Port }
	l.values("port", likely, &sent, port, "")
	for i, other := range slices.Concat(near, far) {
		rank := likely
		if i >= len(near) {
			rank = plausible
		}
		l.values("host", rank, &sent, host, other.Host)
		l.values("port", rank, &sent, port, other.Port)
		if other.Path != "" && other != u { // a whole URL that a proxy or a document names counts as one choice
			l.add("host", other.String(), rank, func(d *draft) {
				d.Scheme, d.Host, d.Port, d.Path = other.Scheme, other.Host, other.Port, other.Path
			})
		}
	}
	h.addAuthorities(l)
	h.addPaths(l, slices.Concat(near, far))

	query := func(d *draft) *string { return &d.Query }
	l.values("query", likely, &sent, query, "")
	decoded, _ := url.PathUnescape(u.Query)
	sorted, _ := url.ParseQuery(strings.TrimPrefix(u.Query, "?"))
	l.values("query", unlikely, &sent, query, decoded, "?"+sorted.Encode(),
		strings.ReplaceAll(u.Query, "+", "%20"), strings.ReplaceAll(u.Query, "%20", "+"))
}

// addAuthorities adds the ways in which a default port, or @authority alone, is spelled.
func (h *HTTP) addAuthorities(l *choiceList) {
	asWritten := func(d *draft) { d.Spelled = d.Host + d.Port }
	withDefault := func(d *draft) { d.Port = d.DefaultPort() }
	rank := plausible
	if h.Request.Port == "" {
		rank = likely
	}
	l.add("port", "default", rank, withDefault)
	l.add("port", "default as written", rank, func(d *draft) { withDefault(d); asWritten(d) })
	if r := &h.Request; r.Host+r.Port != r.Authority() {
		l.add("port", "as written", likely, asWritten)
	}
	l.add("port", "not in @authority", plausible, func(d *draft) { d.Spelled = strings.ToLower(d.Host) })
	if strings.HasPrefix(h.Request.Host, "[") {
		l.add("port", "no brackets", likely, func(d *draft) { d.Spelled = strings.Trim(d.Host, "[]") + d.Port })
	}
	for _, port := range []string{":80", ":443", ":8000", ":8080", ":8443"} {
		l.add("port", port, unlikely, func(d *draft) { d.Port = port })
	}
}

func (h *HTTP) addPaths(l *choiceList, known []httpsig.URL) {
	const mostSegments = 3
	sent := h.sent()
	path, trimmed := func(d *draft) *string { return &d.Path }, strings.TrimSuffix(sent.Path, "/")
	l.values("path", likely, &sent, path, "", "/", trimmed, trimmed+"/")
	for _, other := range known {
		l.values("path", likely, &sent, path, other.Path)
	}
	segments := strings.SplitN(trimmed, "/", 64)
	for n := 1; n <= mostSegments && n < len(segments)-1; n++ {
		parent := strings.Join(segments[:len(segments)-n], "/")
		l.values("path", min(n, plausible), &sent, path, parent, "/"+strings.Join(segments[1+n:], "/"))
		l.values("path", plausible, &sent, path, parent+"/")
	}
	decoded, _ := url.PathUnescape(sent.Path)
	l.values("path", plausible, &sent, path, decoded, "/api"+sent.Path, "/v1"+sent.Path)
	l.values("path", unlikely, &sent, path, "/api/v1"+sent.Path, "/anp"+sent.Path, "/agent"+sent.Path, "/"+sent.Path,
		"/anp")
	if len(segments) > 1 {
		parent := strings.Join(segments[:len(segments)-1], "/")
		l.values("path", unlikely, &sent, path, parent+"/ad.json", parent+"/interface.json", parent+"/rpc",
			parent+"/jsonrpc")
	}
	l.values("path", unlikely, &sent, path, usualPaths...)
}

// otherHosts returns what else the server may be called. The near ones are named by a proxy's
// headers, or are loopback too. The far ones come from the signer's document.
func (h *HTTP) otherHosts() (near, far []httpsig.URL) {
	u, header := h.Request.URL, h.Request.Header
	at := func(authority string) (other httpsig.URL) {
		other.Host, other.Port = httpsig.SplitHost(authority)
		return other
	}
	first := func(name string) string {
		value, _, _ := strings.Cut(header.Get(name), ",")
		return strings.TrimSpace(value)
	}
	forwarded := map[string]string{}
	for pair := range wire.SplitField(first("Forwarded"), ';') {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		forwarded[strings.ToLower(name)] = strings.Trim(value, `"`)
	}
	original := httpsig.ParseURL(cmp.Or(first("X-Original-Uri"), first("X-Original-Url"), first("X-Forwarded-Uri"),
		first("X-Envoy-Original-Path"), strings.TrimSuffix(first("X-Forwarded-Prefix"), "/")+u.Path))
	for _, authority := range []string{forwarded["host"], first("X-Forwarded-Host"), first("X-Original-Host"),
		first("Host"), u.Host + u.Port} {
		if other := at(authority); authority != "" {
			if port := first("X-Forwarded-Port"); port != "" {
				other.Port = ":" + port
			}
			other.Scheme, other.Path = cmp.Or(forwarded["proto"], first("X-Forwarded-Proto"), u.Scheme), original.Path
			other.Port, other.Query = strings.TrimSuffix(other.Port, other.DefaultPort()), u.Query
			near = append(near, other)
		}
	}
	near = append(near, at(strings.ToLower(u.Host)+u.Port))
	loopback := []string{"localhost", "127.0.0.1", "[::1]", "0.0.0.0"}
	for i, host := range loopback {
		if slices.Contains(loopback, strings.ToLower(u.Host)) {
			near = append(near, at(host+u.Port))
		} else if i < 2 {
			far = append(far, at(host+u.Port))
		}
	}
	if bare, had := strings.CutPrefix(u.Host, "www."); had {
		far = append(far, at(bare+u.Port))
	} else {
		far = append(far, at("www."+bare+u.Port))
	}
	if did, err := keys.ParseDID(h.Signer); err == nil && did.Host() != "" {
		far = append(far, at(did.Host()))
	}
	if document := h.Document(h.Signer); document != nil {
		services := document.MessageServices()
		for _, service := range services[:min(len(services), 2)] {
			if other := httpsig.ParseURL(service.Endpoint); other.Host != "" {
				far = append(far, other)
			}
		}
	}
	return near, far
}

// addParameterOrders adds the orders that libraries use, and then every order of up to four parameters.
func (h *HTTP) addParameterOrders(l *choiceList) {
	list, _ := httpsig.CutList(h.Input.Params)
	sent := h.Input.Parameters()
	add := func(rank int, order []string) {
		if params := list + ";" + strings.Join(order, ";"); params != h.Input.Params {
			l.add("parameters", parameterNames(order), rank, func(d *draft) { d.params = params })
		}
	}
	inOrder := func(names ...string) (known, all []string) {
		for _, name := range names {
			if i := slices.IndexFunc(sent, func(p string) bool { return httpsig.ParameterName(p) == name }); i >= 0 {
				known = append(known, sent[i])
			}
		}
		others := slices.DeleteFunc(slices.Clone(sent), func(p string) bool { return slices.Contains(known, p) })
		return known, slices.Concat(known, others)
	}
	known, all := inOrder(httpsig.SDKOrder...)
	add(likely, known)
	add(likely, all)
	add(plausible, slices.Sorted(slices.Values(sent)))
	for _, names := range []string{"keyid created expires nonce", "created keyid alg expires nonce",
		"created expires keyid alg nonce", "keyid alg created expires nonce", "created expires nonce alg keyid"} {
		_, all = inOrder(strings.Fields(names)...)
		add(plausible, all)
	}
	var permute func(done, rest []string)
	permute = func(done, rest []string) {
		if len(rest) == 0 {
			add(unlikely, done)
		}
		for i, next := range rest {
			permute(append(slices.Clip(done), next), slices.Concat(rest[:i], rest[i+1:]))
		}
	}
	if len(sent) <= len(httpsig.SDKOrder) {
		permute(nil, sent)
	}
}

func parameterNames(parameters []string) string {
	names := make([]string, len(parameters))
	for i, parameter := range parameters {
		names[i] = httpsig.ParameterName(parameter)
	}
	return strings.Join(names, ";")
}
