package diagnose

import (
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/keys"
)

// usualPaths are where ANP servers take requests, after the default of /anp.
var usualPaths = []string{"", "/", "/rpc", "/im/rpc", "/anp/rpc", "/anp-im/rpc", "/anp/message", "/anp/v1", "/api/anp"}

// endpointURLs returns the URLs that a signer may have sent its request to. The likely ones are the real one,
// those that the target's and the signer's documents name, and the default on their hosts. The
// others are other spellings of those, and other paths on the same hosts.
func (o *Origin) endpointURLs() (likely, others []string) {
	const mostPerDocument, longest = 2, 2048
	add := func(list *[]string, address string) {
		if !slices.Contains(likely, address) && !slices.Contains(others, address) {
			*list = append(*list, address)
		}
	}
	if o.URL != "" && len(o.URL) <= longest {
		add(&likely, o.URL)
	}
	for _, text := range []string{o.TargetDID, o.Signer} {
		if o.Document != nil {
			if document := o.Document(text); document != nil {
				services := document.MessageServices()
				for _, service := range services[:min(len(services), mostPerDocument)] {
					if len(service.Endpoint) <= longest && strings.Contains(service.Endpoint, "://") {
						add(&likely, service.Endpoint)
					}
				}
			}
		}
		if did, err := keys.ParseDID(text); err == nil && did.Host() != "" {
			add(&likely, "https://"+did.Host()+"/anp")
		}
	}
	for _, address := range likely {
		parsed, err := url.Parse(address)
		if err != nil {
			continue
		}
		_, rest, _ := strings.Cut(address, "://")
		for _, scheme := range []string{"https", "http", "wss"} {
			add(&others, scheme+"://"+rest)
		}
		add(&others, strings.TrimSuffix(address, "/"))
		add(&others, strings.TrimSuffix(address, "/")+"/")
		if parsed.Port() == "" {
			add(&others, strings.Replace(address, parsed.Host, parsed.Host+":443", 1))
		} else {
			add(&others, strings.Replace(address, parsed.Host, parsed.Hostname(), 1))
		}
		for _, path := range usualPaths {
			add(&others, "https://"+parsed.Host+path)
		}
	}
	return likely, others
}
