package proof

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// checkSDKLimits warns of what RFC 9421 and RFC 9530 allow, and the official SDKs refuse.
func (h *hop) checkSDKLimits() {
	c := h.checks[0]
	if c.Input == nil || c.DIDWba != nil {
		return
	}
	warn := func(header, mark, fix, format string, args ...any) {
		h.headers.In(header).Reportf(form.RuleHTTPSDK, format, args...).Mark(mark).Fix = fix
	}
	if inputs, _ := httpsig.Field(h.input.Header, form.InputHeader); hasSeveral(inputs) {
		warn(form.InputHeader, "", "send one", "the request has several signatures, and the official SDKs read only one")
	}
	var unknown []string
	for _, covered := range c.Input.Covered {
		if name := covered.Name; covered.Suffix != "" ||
			strings.HasPrefix(name, "@") && name != "@method" && name != "@target-uri" && name != "@authority" {
			unknown = append(unknown, `"`+name+`"`+covered.Suffix)
		}
	}
	if unknown != nil {
		warn(form.InputHeader, unknown[0], `cover "@method" "@target-uri" "@authority" "content-digest"`,
			"the official SDKs refuse a signature over %s", safetext.Clip(strings.Join(unknown, " "), 200))
	}
	// If the signature was made in their order, they accept it, and its failure here is the finding.
	if _, parameters := httpsig.CutList(c.Input.Params); c.valid && !inSDKForm(c.Input) {
		warn(form.InputHeader, parameters, "write created, expires, nonce and keyid, in that order, and nothing else",
			"the official SDKs rebuild the parameters as created;expires;nonce;keyid, so they refuse these")
	}
	if strings.ContainsAny(c.Input.Nonce, `;,"`) {
		warn(form.InputHeader, c.Input.Nonce, "use hex or base64url",
			"the official SDKs cannot read a nonce with a semicolon, comma or quote")
	}
	if field, _ := httpsig.Field(h.input.Header, form.DigestHeader); !h.badDigest && h.digests != nil &&
		(h.digests[0].Label != "sha-256" || strings.ContainsAny(field, ",;")) {
		warn(form.DigestHeader, "", "send sha-256 alone",
			"the official SDKs compare Content-Digest with one sha-256 digest, so they refuse this one")
	}
	if scheme, _, _ := strings.Cut(h.input.Header.Get(form.AuthorizationHeader), " "); strings.EqualFold(scheme, "Bearer") {
		warn(form.InputHeader, "", "send the token or the signature",
			"the request also has a bearer token; the official SDKs check only that, so a stale one hides this signature")
	}
	if c.timing == verified {
		c.checkSDKWindow()
	}
}

func hasSeveral(field string) bool {
	for first := range wire.SplitField(field, ',') {
		return len(first) < len(field)
	}
	return false
}

func inSDKForm(input *httpsig.Input) bool {
	rest := httpsig.SDKOrder
	for _, parameter := range input.Parameters() {
		name, _, _ := strings.Cut(parameter, "=")
		i := slices.Index(rest, name)
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return !strings.Contains(input.Params, "  ") && !strings.Contains(input.Params, "( ") &&
		!strings.Contains(input.Params, " )")
}

func (c *httpCheck) checkSDKWindow() {
	created, until := c.Input.Window()
	now, headers := c.timeFor(created), c.hop.headers.In(form.InputHeader)
	if age := now.Sub(created); age > sign.Lifetime {
		f := headers.Reportf(form.RuleHTTPSDK,
			"the signature is %s old, and the official SDKs allow 5 minutes, whatever expires says", formatDuration(age))
		if f.Narrow("created").Fix = "sign again just before sending"; age > sign.Lifetime+sign.ClockSkew {
			f.HTTPError = "invalid_timestamp" // ANP-02 advises that limit too
		}
	} else if now.After(until) {
		headers.Reportf(form.RuleHTTPSDK, "the signature expired %s ago, and the official SDKs allow for no clock skew",
			formatDuration(now.Sub(until))).Narrow("expires").Fix = "sign again just before sending"
	}
}
