package diagnose

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/sign"
)

// HTTP is what the signature of an HTTP request should have been made from.
type HTTP struct {
	Signed
	Request httpsig.Request
	// Others are further URLs that the input may stand for. Signing one of them is no mistake.
	Others []httpsig.URL
	Input  *httpsig.Input
	DIDWba *sign.DIDWba // nil for an RFC 9421 signature
	// RPCMethod is the method in the body, and HashedLength the length of the body that was hashed, if they are known.
	RPCMethod, HashedLength string
}

// draft is a request as its signer may have seen it.
type draft struct {
	httpsig.Request
	params   string
	length   string // if not "", the value of content-length
	audience string // if not "", what a DIDWba header has in place of the host
	mistakes mistakes
}

// choice is one thing that a signer may have done otherwise. Choices of one group exclude each other.
type choice struct {
	group, name string
	rank        int // likely, plausible or unlikely; 0 for what is no mistake
	apply       func(*draft)
}

func (c choice) id() string { return c.group + " " + c.name }

const likely, plausible, unlikely = 1, 2, 3

// HTTP finds out what the signer of a request signed, given that it is not the signature base.
func (m Search) HTTP(h *HTTP) Result {
	choices, search := h.choices(), "http"
	if h.DIDWba != nil {
		search = "didwba"
	}
	return m.run(subject{search, h.Signer},
		func(r recipe) (Result, bool) { return h.try(r, choices) },
		func(b *budget) (recipe, bool) { return h.all(choices, b) })
}

func (h *HTTP) sent() draft { return draft{Request: h.Request, params: h.Input.Params} }

// all tries up to three choices at once, by the sum of their ranks. The highest sums would take more
// signature checks than the budget has, so three choices may sum to 4 and two to 5.
func (h *HTTP) all(choices []choice, b *budget) (found recipe, ok bool) {
	type attempt struct {
		otherKey bool
		message  [sha256.Size]byte
	}
	tried := map[attempt]bool{}
	var extend func(d draft, chosen, rest []choice, count, left int) (done bool)
	extend = func(d draft, chosen, rest []choice, count, left int) bool {
		if left == 0 {
			message := h.message(&d)
			if next := (attempt{d.mistakes.has(otherKey), sha256.Sum256(message)}); message != nil && !tried[next] {
				tried[next] = true
				if found, ok = h.find(d.mistakes, message, b); ok {
					for _, c := range chosen {
						found.choices = append(found.choices, c.id())
					}
				}
			}
			return ok || !b.spend(len(message))
		}
		for i, c := range rest {
			if c.rank > left || c.rank > 0 && count == 0 ||
				slices.ContainsFunc(chosen, func(o choice) bool { return o.group == c.group }) {
				continue
			}
			next := d
			if c.apply(&next); extend(next, append(chosen, c), rest[i+1:], count-min(c.rank, 1), left-c.rank) {
				return true
			}
		}
		return false
	}
	for sum, count := range []int{0, 1, 2, 3, 3, 2} {
		if extend(h.sent(), nil, choices, count, sum) {
			break
		}
	}
	return found, ok
}

func (h *HTTP) try(r recipe, choices []choice) (Result, bool) {
	right, d := h.sent(), h.sent()
	for _, c := range choices {
		if slices.Contains(r.choices, c.id()) {
			if c.apply(&d); c.rank == 0 {
				c.apply(&right)
			}
		}
	}
	message := h.message(&d)
	if message == nil || !h.verifies(r, message) {
		return Result{}, false
	}
	result := Result{Found: true, Bytes: message, KeyID: r.keyID}
	result.Causes, result.Detail = h.causes(&right, d, message)
	return result, true
}

// causes names each difference from the right request without which the signed bytes would be others.
func (h *HTTP) causes(right *draft, d draft, message []byte) (causes []string, detail string) {
	matters := func(cause string, undo func(*draft)) {
		undone := d
		if undo(&undone); !bytes.Equal(h.message(&undone), message) && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	matters("didwba-audience", func(u *draft) { u.audience = "" })
	if causes != nil {
		detail = `the audience "` + d.audience + `"`
	}
	matters("http-method", func(u *draft) { u.Method = right.Method })
	if d.Scheme == "" { // only the path was signed
		matters("http-path", func(u *draft) { u.Scheme = right.Scheme })
	} else {
		matters("http-scheme", func(u *draft) { u.Scheme = right.Scheme })
	}
	host, port := httpsig.SplitHost(cmp.Or(d.Spelled, d.Authority()))
	if strings.Count(d.Spelled, ":") > 1 && !strings.Contains(d.Spelled, "]") {
		port = d.Port // an IPv6 address without its brackets
	}
	matters("http-host", func(u *draft) {
		if u.Host = right.Host; host != strings.ToLower(d.Host) {
			u.Spelled = ""
		}
	})
	matters("http-port", func(u *draft) {
		if u.Port = right.Port; port != strings.TrimSuffix(d.Port, d.DefaultPort()) {
			u.Spelled = ""
		}
	})
	matters("http-path", func(u *draft) { u.Path = right.Path })
	matters("http-query", func(u *draft) { u.Query = right.Query })
	if causes != nil && detail == "" {
		if detail = d.Method + " " + secret.MaskURL(d.String()); d.Spelled != "" {
			detail += " and the @authority " + d.Spelled
		}
	}
	matters("body-reserialized", func(u *draft) { u.length = "" })
	if matters("parameter-order", func(u *draft) { u.params = right.params }); slices.Contains(causes, "parameter-order") {
		signed := httpsig.Input{Input: sign.Input{Params: d.params}}
		detail = strings.TrimPrefix(detail+", and the parameters "+parameterNames(signed.Parameters()), ", and ")
	}
	found := d.mistakes&otherKey | (d.mistakes &^ otherKey).simplify(func(m mistakes) bool {
		undone := d
		undone.mistakes = m
		return bytes.Equal(h.message(&undone), message)
	})
	return append(causes, found.causes()...), detail
}

// message returns what the signer of a draft hands to its key, or nil if it cannot be signed.
func (h *HTTP) message(d *draft) []byte {
	m, labelled := d.mistakes, h.Input.Label+"="+d.params
	switch {
	case h.DIDWba != nil:
		return h.didwbaMessage(d)
	case m.has(signedInput):
		return prehashed(m, []byte(labelled))
	case m.has(signedInputUnlabelled):
		return prehashed(m, []byte(d.params))
	}
	lines := make([]baseLine, len(h.Input.Covered), len(h.Input.Covered)+1)
	for i, c := range h.Input.Covered {
		value, err := d.Value(c)
		if err != nil {
			return nil
		}
		if c.Name == "content-length" {
			value = cmp.Or(d.length, value)
		}
		lines[i] = baseLine{c.Name, c.Suffix, value}
	}
	return prehashed(m, writeBase(m, lines, labelled, d.params))
}

func (h *HTTP) didwbaMessage(d *draft) []byte {
	name, header := h.DIDWba.AudienceName(), h.DIDWba
	if d.mistakes.has(otherVersion) {
		name = map[string]string{"aud": "service", "service": "aud"}[name]
	}
	members := [][2]string{ // in the order of the specification's example
		{"nonce", header.Nonce}, {"timestamp", header.Timestamp},
		{name, cmp.Or(d.audience, Audience(d.URL))}, {"did", header.DID},
	}
	if !d.mistakes.has(unsorted) {
		slices.SortFunc(members, func(a, b [2]string) int { return cmp.Compare(a[0], b[0]) })
	}
	object := newObject(nil)
	for _, member := range members {
		object.adopt(&node{name: wire.Quote(member[0]), text: wire.Quote(member[1])})
	}
	content := new(writer).write(object, unsorted|d.mistakes&spaces)
	if d.mistakes.has(unhashed | prehashHex) {
		return prehashed(d.mistakes, content)
	}
	return prehashed(d.mistakes, prehashed(prehash, content))
}

// Audience returns the host as a DIDWba header signs it.
func Audience(u httpsig.URL) string { return strings.ToLower(strings.Trim(u.Host, "[]")) }
