package outbound

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// policy says which endpoints may be called (NWP §16.5.2). Each rule only restricts.
type policy struct {
	httpsOnly  bool
	publicOnly bool         // the dialer checks what a name resolves to
	prefixes   [][]*url.URL // one of each list must match
}

// operatorPolicy is public HTTPS, unless the operator names prefixes. Those replace that rule.
func operatorPolicy(allow []string) (policy, error) {
	if len(allow) == 0 {
		return policy{httpsOnly: true, publicOnly: true}, nil
	}
	prefixes, err := parsePrefixes(allow)
	return policy{prefixes: [][]*url.URL{prefixes}}, err
}

func parsePrefixes(texts []string) (prefixes []*url.URL, err error) {
	for _, text := range texts {
		prefix, err := parseEndpoint(text)
		if err == nil && (prefix.RawQuery != "" || strings.Contains(text, "*")) {
			err = errors.New("it can have no query and no wildcard")
		}
		if err != nil {
			return nil, fmt.Errorf("the URL prefix %q cannot be used: %w", secret.MaskURL(text), err)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// tightened adds the rules that a request asks for. The SDKs let the same settings switch rules off.
func (p policy) tightened(t target) (policy, error) {
	allowHTTP := t.extra("allow_http")
	p.httpsOnly = p.httpsOnly || allowHTTP.Kind() == wire.Bool && !allowHTTP.True()
	p.publicOnly = p.publicOnly || t.extra("reject_private").True()
	var texts []string
	for prefix := range t.extra("allowed_prefixes").Children() {
		texts = append(texts, prefix.Text())
	}
	prefixes, err := parsePrefixes(texts)
	if err != nil {
		return p, invalidTarget("allowed_prefixes: %v", err)
	}
	if len(prefixes) > 0 {
		p.prefixes = append(slices.Clip(p.prefixes), prefixes)
	}
	return p, nil
}

// parseEndpoint returns a URL with its dot segments resolved, so that the path that is judged is the one that is sent.
func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("it must be an absolute http or https URL")
	case u.User != nil:
		return nil, errors.New("it cannot hold a user name or password; send an Authorization header")
	}
	u = u.ResolveReference(u)
	u.Fragment, u.RawFragment = "", ""
	for _, segment := range strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return nil, errors.New("its path hides a .. segment")
		}
	}
	return u, nil
}

// admit judges an endpoint without DNS.
func (p policy) admit(endpoint string) (*url.URL, error) {
	u, err := parseEndpoint(endpoint)
	if err != nil {
		return nil, refused("%v", err)
	}
	address, notLiteral := netip.ParseAddr(u.Hostname())
	switch {
	case p.publicOnly && (netguard.IsLoopbackHost(u.Host) || notLiteral == nil && !netguard.IsPublic(address)):
		return nil, errNotPublic(u)
	case p.httpsOnly && u.Scheme != "https":
		return nil, refused("it is not https")
	}
	for _, prefixes := range p.prefixes {
		if !slices.ContainsFunc(prefixes, func(prefix *url.URL) bool { return isUnder(u, prefix) }) {
			return nil, refused("it is under none of the allowed prefixes")
		}
	}
	return u, nil
}

func isUnder(u, prefix *url.URL) bool {
	return transport.Origin(u) == transport.Origin(prefix) &&
		strings.HasPrefix(u.EscapedPath()+"/", strings.TrimSuffix(prefix.EscapedPath(), "/")+"/")
}

func errNotPublic(u *url.URL) error {
	return refused("%s is a private or loopback address, which only the operator can allow", u.Hostname())
}

func refused(format string, args ...any) error {
	return nps.Errorf(nps.CodeEndpointInvalid, "bridge_target.endpoint is refused: "+format, args...)
}
