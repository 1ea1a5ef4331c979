package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// settle fills in what a draft leaves to the endpoint: the version of its profile and, for a
// service-scoped method, the target. What the endpoint says beats what its document hints.
func settle(d catalog.Draft, e Endpoint, c Capabilities) catalog.Draft {
	method := d.Row()
	offered := c.Profiles
	if len(offered) == 0 {
		offered = e.Service.Profiles
	}
	for _, profile := range slices.Backward(method.Profiles) {
		if d.Profile == "" && slices.Contains(offered, profile) {
			d.Profile = profile
		}
	}
	if method.Target == catalog.Service && catalog.Default(d.Method) != nil && (d.Target == "" || d.Target == e.DID) {
		d.Target = cmp.Or(c.ServiceDID, e.Service.ServiceDID, d.Target)
	}
	return d
}

// admit returns why an endpoint with these capabilities would refuse an envelope, or nil.
func (c Capabilities) admit(e Endpoint, envelope []byte) error {
	request, _ := wire.ParseEnvelope(envelope) // it was built here
	security, contentType := request.Meta.Get("security_profile").Text(), request.Meta.Get("content_type").Text()
	var problem string
	switch size := contentSize(request.Body); {
	case !allows(c.SecurityProfiles, security):
		problem = fmt.Sprintf("does not support the security profile %s, and anpctl never changes that for you (P1 §13.1); it has %s", security, listed(c.SecurityProfiles))
	case !allows(c.Profiles, request.Profile()):
		problem = fmt.Sprintf("does not support the profile %s; it has %s", request.Profile(), listed(c.Profiles))
	case contentType != "" && len(c.ContentTypes) > 0 && !slices.ContainsFunc(c.ContentTypes, func(t string) bool { return coversType(t, contentType) }):
		problem = fmt.Sprintf("does not take the content type %s; it takes %s", contentType, listed(c.ContentTypes))
	case contentType != "" && c.MaxMessageBytes > 0 && size > c.MaxMessageBytes:
		problem = fmt.Sprintf("takes messages of up to %d bytes (max_message_bytes), and this one has %d", c.MaxMessageBytes, size)
	case c.MaxRequestBytes > 0 && len(envelope) > c.MaxRequestBytes:
		problem = fmt.Sprintf("takes requests of up to %d bytes (max_request_bytes), and this one has %d", c.MaxRequestBytes, len(envelope))
	default:
		return nil
	}
	return &RefusedError{fmt.Errorf("not sent: %s %s", e, problem)}
}

// contentSize is the least that a server could count, since P1 does not say what a message's size
// is: a refusal here must be one that the server would make too.
func contentSize(body wire.Value) int {
	if encoded := body.Get("payload_b64u"); encoded.Exists() {
		return len(encoded.Text()) * 3 / 4
	}
	return len(body.Get("text").Text()) + len(body.Get("payload").Raw())
}

// coversType compares media types without their parameters. stated may be a range such as image/*.
func coversType(stated, contentType string) bool {
	bare := func(t string) string {
		t, _, _ = strings.Cut(t, ";")
		return strings.ToLower(strings.TrimSpace(t))
	}
	stated, contentType = bare(stated), bare(contentType)
	kind, _, _ := strings.Cut(contentType, "/")
	return stated == contentType || stated == kind+"/*" || stated == "*/*"
}

func listed(values []string) string { return safetext.Clip(strings.Join(values, ", "), 400) }
