package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// needsCapabilities reports whether a draft leaves something to the endpoint.
func needsCapabilities(d catalog.Draft, e client.Endpoint) bool {
	method := catalog.Default(d.Method)
	return method != nil && d.Profile == "" && len(method.Profiles) > 1 || needsServiceDID(d, e)
}

func needsServiceDID(d catalog.Draft, e client.Endpoint) bool {
	return catalog.Default(d.Method) != nil && d.Row().Target == catalog.Service && (d.Target == "" || d.Target == e.DID)
}

// complete fills in what a draft leaves to the endpoint: the version of its profile and, for a
// service-scoped method, the target. What the endpoint says beats what its document hints.
func complete(d catalog.Draft, e client.Endpoint, c client.Capabilities) catalog.Draft {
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
	if needsServiceDID(d, e) {
		d.Target = cmp.Or(c.ServiceDID, e.Service.ServiceDID, d.Target)
	}
	return d
}

// checkCapabilities returns why an endpoint with these capabilities would refuse an envelope, or nil.
func checkCapabilities(e client.Endpoint, c client.Capabilities, envelope []byte) error {
	request, _ := wire.ParseEnvelope(envelope) // it was built here
	security, contentType := request.Meta.Get("security_profile").Text(), request.Meta.Get("content_type").Text()
	refuse := func(format string, args ...any) error {
		return client.Refusef("not sent: %s %s", e, fmt.Sprintf(format, args...))
	}
	covers := func(stated string) bool { return coversType(stated, contentType) }
	switch size := contentSize(request.Body); {
	case !client.Allows(c.SecurityProfiles, security):
		return refuse("does not support the security profile %s, and anpctl never changes that for you (P1 §13.1); it has %s",
			security, listed(c.SecurityProfiles))
	case !client.Allows(c.Profiles, request.Profile()):
		return refuse("does not support the profile %s; it has %s", request.Profile(), listed(c.Profiles))
	case contentType != "" && len(c.ContentTypes) > 0 && !slices.ContainsFunc(c.ContentTypes, covers):
		return refuse("does not take the content type %s; it takes %s", contentType, listed(c.ContentTypes))
	case contentType != "" && c.MaxMessageBytes > 0 && size > c.MaxMessageBytes:
		return refuse("takes messages of up to %d bytes (max_message_bytes), and this one has %d", c.MaxMessageBytes, size)
	case c.MaxRequestBytes > 0 && len(envelope) > c.MaxRequestBytes:
		return refuse("takes requests of up to %d bytes (max_request_bytes), and this one has %d", c.MaxRequestBytes, len(envelope))
	}
	return nil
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
