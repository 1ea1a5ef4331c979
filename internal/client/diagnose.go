package client

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// maxSpellings bounds the requests of one diagnosis.
const maxSpellings = 48

// spelling is a way in which a server may see the URL that was called.
type spelling struct {
	url *url.URL
	// audience and version are what the DIDWba header signs in place of the URL.
	audience, version string
	// causes name how it differs from what was called.
	causes []string
}

// asCalled has the host in lower case and without a default port, on which the SDKs agree.
func (h *hop) asCalled() *spelling {
	u := *h.url
	u.Host = strings.TrimSuffix(strings.ToLower(cmp.Or(h.header.Get("Host"), u.Host)), ":"+defaultPort(u.Scheme))
	if ascii, err := httpguts.PunycodeHostPort(u.Host); err == nil {
		u.Host = ascii // as net/http sends it
	}
	return &spelling{url: &u, audience: u.Hostname(), version: "1.1"}
}

func defaultPort(scheme string) string {
	if scheme == "http" {
		return "80"
	}
	return "443"
}

// diagnose sends a refused request again, signed for other spellings of its URL, until the server
// accepts one. So the request takes effect at most once, and later ones are signed that way at once.
func (h *hop) diagnose(r *http.Request, refusal *http.Response) (*http.Response, error) {
	body, _ := io.ReadAll(io.LimitReader(refusal.Body, wire.MaxBytes+1)) // the status says enough
	refusal.Body.Close()
	refusal.Body = io.NopCloser(bytes.NewReader(body))
	others := otherSpellings(h.asCalled(), h.config.Auth)
	for _, as := range others {
		response, err := h.send(r, as)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusUnauthorized || response.StatusCode == refusal.StatusCode:
			discard(response)
			continue
		case response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= 500:
			h.Noticef(h.endpoint, "the diagnosis ends without a result: a signature for %s got %s", as, statusText(response.StatusCode))
		default:
			h.spellings.Add(h.url.String(), as)
			h.emit(Event{Kind: Diagnosed, Endpoint: h.endpoint, Text: as.explain()})
		}
		return response, nil
	}
	h.spellings.Add(h.url.String(), nil)
	h.Noticef(h.endpoint, "the server also refused a signature for each of %d other spellings of this URL. It may rebuild "+
		"another host, such as its address behind a proxy, or refuse the signer; its log should say which", len(others))
	return refusal, nil
}

func (s *spelling) String() string {
	if s.url == nil {
		return fmt.Sprintf(`the host %s under v="%s"`, s.audience, s.version)
	}
	return secret.MaskURL(s.url.String())
}

func (s *spelling) explain() string {
	text := fmt.Sprintf("the server accepts a signature for %s [%s]", s, strings.Join(s.causes, ", "))
	if s.url == nil {
		return text
	}
	return text + "\nIt rebuilds that URL, and not the one that was called. Have it use its public URL, or the headers that its proxy forwards."
}

// otherSpellings lists those with the fewest differences first. None names another host, which could
// then use the signature, except that a loopback address may be spelt as another.
func otherSpellings(called *spelling, auth Auth) []*spelling {
	if auth == AuthDIDWba {
		const audience, version = "didwba-audience", "didwba-version"
		others := []*spelling{{audience: called.audience, version: "1.0", causes: []string{version}}}
		if host := called.url.Host; host != called.audience {
			others = append(others, &spelling{audience: host, version: "1.1", causes: []string{audience}},
				&spelling{audience: host, version: "1.0", causes: []string{audience, version}})
		}
		return others
	}
	all := []*spelling{called}
	vary := func(cause string, change func(u url.URL) []url.URL) {
		for _, s := range slices.Clone(all) {
			for _, u := range change(*s.url) {
				if !slices.ContainsFunc(all, func(other *spelling) bool { return other.url.String() == u.String() }) {
					all = append(all, &spelling{url: &u, causes: append(slices.Clip(s.causes), cause)})
				}
			}
		}
	}
	vary("http-scheme", otherScheme)
	vary("http-port", func(u url.URL) []url.URL { return otherPorts(u, defaultPort(called.url.Scheme)) })
	vary("http-path", otherPaths)
	vary("http-query", func(u url.URL) []url.URL {
		u.RawQuery, u.ForceQuery = "", false
		return []url.URL{u}
	})
	vary("http-host", otherLoopbackHosts)
	slices.SortStableFunc(all, func(a, b *spelling) int { return len(a.causes) - len(b.causes) })
	return all[1:min(len(all), maxSpellings+1)]
}

func otherScheme(u url.URL) []url.URL {
	u.Scheme = map[string]string{"https": "http", "http": "https"}[u.Scheme]
	return []url.URL{u}
}

func otherPorts(u url.URL, implied string) []url.URL {
	if u.Port() == "" {
		u.Host += ":" + implied
	} else {
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return []url.URL{u}
}

// otherPaths are those that a proxy leaves when it strips a prefix or changes the final slash.
func otherPaths(u url.URL) (others []url.URL) {
	const maxPrefixSegments = 3
	path := cmp.Or(u.EscapedPath(), "/")
	paths := []string{path + "/"}
	if strings.HasSuffix(path, "/") {
		paths[0] = strings.TrimSuffix(path, "/")
	}
	for segments := strings.Split(path[1:], "/"); len(segments) > 0 && len(paths) <= maxPrefixSegments; {
		segments = segments[1:]
		paths = append(paths, "/"+strings.Join(segments, "/"))
	}
	for _, path := range paths {
		if unescaped, err := url.PathUnescape(path); err == nil && path != "" {
			u.Path, u.RawPath = unescaped, path
			others = append(others, u)
		}
	}
	return others
}

func otherLoopbackHosts(u url.URL) (others []url.URL) {
	if netguard.IsLoopbackHost(u.Host) {
		port := u.Port()
		for _, name := range []string{"localhost", "127.0.0.1"} {
			u.Host = strings.TrimSuffix(name+":"+port, ":")
			others = append(others, u)
		}
	}
	return others
}
