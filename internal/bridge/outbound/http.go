package outbound

import (
	"bytes"
	"cmp"
	"context"
	"mime"
	"net/http"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
)

func (c *call) callHTTP(ctx context.Context) (answer, error) {
	method := strings.ToUpper(cmp.Or(c.extra("method").Text(), http.MethodPost))
	if method == http.MethodConnect || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return answer{}, invalidTarget("the bridge cannot send the HTTP method %.20q", method)
	}
	var payload []byte
	given := firstOf(c.params.Get("body"), c.extra("body"))
	if given.Exists() && method != http.MethodGet && method != http.MethodHead {
		c.defaultHeader("Content-Type", c.extra("content_type").Text())
		c.defaultHeader("Content-Type", "application/json")
		payload = given.Raw()
		if given.Kind() == wire.String && !isJSON(c.header.Get("Content-Type")) {
			payload = []byte(given.Text()) // a form or XML, without JSON's quotes
		}
	}
	h, body, err := c.exchange(ctx, method, payload)
	if err != nil {
		return answer{}, err
	}
	content := otherBody(body)
	parsed, err := wire.Parse(body)
	if err == nil && isJSON(h.header.Get("Content-Type")) {
		content = wire.Set("body", parsed.Raw())
	}
	record := append(h.members(h.succeeded()), wire.SetText("reason_phrase", http.StatusText(h.status)), content)
	return answer{"nps://bridge/http-response/v1", record, len(body), h.failure(parsed)}, nil
}

func isJSON(contentType string) bool {
	media, _, _ := mime.ParseMediaType(contentType)
	return strings.HasSuffix(media, "json") || media == nwp.MediaCapsule || media == nwp.MediaFrame
}

// exchange sends one request to the endpoint, and reads the whole answer.
func (c *call) exchange(ctx context.Context, method string, payload []byte) (head, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url.String(), bytes.NewReader(payload))
	if err != nil {
		return head{}, nil, err
	}
	request.Header = c.header.Clone()
	response, err := c.http.RoundTrip(request) //nolint:bodyclose // ReadAnswer closes it
	if err != nil {
		return head{}, nil, err
	}
	body, err := nwp.ReadAnswer(c.url.Host, response)
	return head{response.StatusCode, response.Header}, body, err
}
