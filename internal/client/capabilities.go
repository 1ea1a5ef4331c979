package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Capabilities is what an endpoint says of itself (P1 §8.2.2). What it left out is empty, and
// restricts nothing.
type Capabilities struct {
	ServiceDID       string   `json:"service_did,omitempty"`
	Profiles         []string `json:"profiles,omitempty"`
	SecurityProfiles []string `json:"security_profiles,omitempty"`
	ContentTypes     []string `json:"content_types,omitempty"`
	MaxRequestBytes  int      `json:"max_request_bytes,omitzero"`
	MaxMessageBytes  int      `json:"max_message_bytes,omitzero"`
}

// readCapabilities takes what it can from a result, since real servers spell limits as numbers too.
func readCapabilities(result wire.Value) (Capabilities, error) {
	list := func(name string) (texts []string) {
		for element := range result.Get(name).Children() {
			// The bounds keep a peer from filling the cache.
			if text := element.Text(); text != "" && len(text) <= 256 && len(texts) < 1024 {
				texts = append(texts, text)
			}
		}
		return texts
	}
	limit := func(name string) int {
		n, _ := strconv.Atoi(strings.Trim(string(result.Get("limits").Get(name).Raw()), `"`))
		return max(n, 0)
	}
	c := Capabilities{
		Profiles:         list("supported_profiles"),
		SecurityProfiles: list("supported_security_profiles"),
		ContentTypes:     list("supported_content_types"),
		MaxRequestBytes:  limit("max_request_bytes"),
		MaxMessageBytes:  limit("max_message_bytes"),
	}
	if did := result.Get("service_did").Text(); len(did) <= 2048 {
		c.ServiceDID = did
	}
	if len(c.Profiles) == 0 {
		return c, &AnswerError{errors.New("the result lists no supported_profiles (P1 §8.1)")}
	}
	return c, nil
}

// AskCapabilities calls anp.get_capabilities now, and caches a good answer.
func (c *Client) AskCapabilities(ctx context.Context, e Endpoint) (Capabilities, Result, error) {
	return c.askCapabilities(ctx, e, false)
}

func (c *Client) askCapabilities(ctx context.Context, e Endpoint, optional bool) (Capabilities, Result, error) {
	draft := catalog.Draft{Method: "anp.get_capabilities"}
	if self := c.Identity(); self != nil && c.config.Auth != AuthNone {
		draft.Sender = self.DID
	}
	envelope, err := catalog.Build(draft)
	if err != nil {
		return Capabilities{}, Result{}, err
	}
	r := NewRequest(envelope)
	r.optional = optional
	result, err := c.Do(ctx, e, r)
	if err != nil || result.Failed {
		return Capabilities{}, result, err
	}
	response, _ := wire.ParseEnvelope(result.Response) // the call has parsed it before
	capabilities, err := readCapabilities(response.Result)
	if err != nil {
		return Capabilities{}, result, err
	}
	if err := c.capabilities.put(c.cacheKey(e), capabilities, time.Now()); err != nil {
		c.Noticef(e, "the capabilities will be asked for again next time: %v", err)
	}
	if len(e.StaleHints(capabilities)) > 0 {
		c.invalidateDocument(e.DID)
	}
	return capabilities, result, nil
}

// HasCapabilities reports whether those of an endpoint are in the cache.
func (c *Client) HasCapabilities(e Endpoint) bool {
	_, ok := c.capabilities.get(c.cacheKey(e), time.Now())
	return ok
}

// Capabilities returns what an endpoint can do, from the cache while that lasts.
func (c *Client) Capabilities(ctx context.Context, e Endpoint) (capabilities Capabilities, cached bool, err error) {
	if capabilities, ok := c.capabilities.get(c.cacheKey(e), time.Now()); ok {
		return capabilities, true, nil
	}
	capabilities, result, err := c.askCapabilities(ctx, e, true)
	if err == nil && result.Failed {
		err = (&outcome{body: result.Response}).reason(e)
	}
	return capabilities, false, err
}

// StaleHints says what the document that named e promises, and the endpoint itself denies (P1 §8.3).
func (e Endpoint) StaleHints(c Capabilities) (stale []string) {
	if hint := e.Service.ServiceDID; hint != "" && c.ServiceDID != "" && hint != c.ServiceDID {
		stale = append(stale, fmt.Sprintf("the service DID %s", safetext.Clip(hint, 200)))
	}
	for _, hints := range [][2][]string{{e.Service.Profiles, c.Profiles}, {e.Service.SecurityProfiles, c.SecurityProfiles}} {
		for _, hint := range hints[0] {
			if !Allows(hints[1], hint) {
				stale = append(stale, safetext.Clip(hint, 80))
			}
		}
	}
	return stale
}

// Allows reports whether a list of capabilities has a value, or is empty and so restricts nothing.
func Allows(stated []string, value string) bool {
	return len(stated) == 0 || slices.Contains(stated, value)
}
