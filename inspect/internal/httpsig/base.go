package httpsig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/dunglas/httpsfv"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

// ErrNoURL means that a component is made from a part of the URL that the input does not state.
var ErrNoURL = errors.New("the input does not state the URL")

var errAbsent = errors.New("the request does not have it")

// Base returns the signature base of RFC 9421 §2.5.
func (r *Request) Base(covered []Component, params string) ([]byte, error) {
	base := make([]byte, 0, 256+len(params))
	for _, c := range covered {
		value, err := r.Value(c)
		if err == nil && strings.ContainsAny(value, "\r\n") {
			err = errors.New("its value has a line break")
		}
		if err != nil {
			return nil, fmt.Errorf("the signature covers %s, but %w", safetext.Clip(`"`+c.Name+`"`+c.Suffix, 120), err)
		}
		for _, part := range [...]string{`"`, c.Name, `"`, c.Suffix, ": ", value, "\n"} {
			base = append(base, part...)
		}
	}
	return append(append(base, `"@signature-params": `...), params...), nil
}

// Value returns the value of a component (RFC 9421 §2.1, §2.2).
func (r *Request) Value(c Component) (string, error) {
	switch {
	case !strings.HasPrefix(c.Name, "@"):
		return r.field(c)
	case c.Name == "@method" && c.Suffix == "":
		return r.Method, nil
	case c.Name == "@query-param" && c.has("name") && len(c.params.Names()) == 1:
		return r.queryParam(c.text("name"))
	case c.Suffix != "":
		return "", errors.New("that component takes no such parameter in a request")
	}
	switch c.Name {
	case "@target-uri":
		return r.String(), needs(r.Host)
	case "@authority":
		return cmp.Or(r.Spelled, r.Authority()), needs(r.Host)
	case "@scheme":
		return r.Scheme, nil
	case "@request-target":
		return cmp.Or(r.Path, "/") + r.Query, nil
	case "@path":
		return cmp.Or(r.Path, "/"), nil
	case "@query":
		return cmp.Or(r.Query, "?"), nil
	}
	return "", errors.New("RFC 9421 has no such component for a request")
}

func needs(host string) error {
	if host == "" {
		return ErrNoURL
	}
	return nil
}

func (r *Request) field(c Component) (string, error) {
	value, present := Field(r.Header, c.Name)
	lines := r.Header.Values(c.Name)
	if !present { // a client adds these two by itself, so a curl command or a HAR may lack them
		switch c.Name {
		case "host":
			value = r.Authority()
		case "content-length":
			value = r.Length
		}
		if lines = []string{value}; value == "" {
			return "", errAbsent
		}
	}
	switch {
	case c.Suffix == "":
		return value, nil
	case c.Suffix == ";bs":
		wrapped := make([]string, len(lines))
		for i, line := range lines {
			wrapped[i] = ":" + base64.StdEncoding.EncodeToString([]byte(strings.Trim(line, " \t"))) + ":"
		}
		return strings.Join(wrapped, ", "), nil
	case c.has("tr"):
		return "", errors.New("anpctl does not read trailers")
	}
	for _, name := range c.params.Names() {
		if name != "sf" && name != "key" {
			return "", errors.New("a header of a request takes only bs, or sf and key")
		}
	}
	return structured(value, c)
}

// structured writes a header, or one member of it, in strict form (RFC 9421 §2.1.1, §2.1.2).
func structured(value string, c Component) (string, error) {
	if len(value) > MaxField {
		return "", errors.New("that header is over the limit of 8 KiB")
	}
	// An item reads as a list too, and a dictionary only where it has no values and is written alike.
	if list, err := httpsfv.UnmarshalList([]string{value}); err == nil && !c.has("key") {
		return httpsfv.Marshal(list)
	}
	dictionary, err := httpsfv.UnmarshalDictionary([]string{value})
	if err != nil {
		return "", errors.New("that header is not a structured field")
	}
	if !c.has("key") {
		return httpsfv.Marshal(dictionary)
	}
	member, present := dictionary.Get(c.text("key"))
	if !present {
		return "", errAbsent
	}
	return httpsfv.Marshal(httpsfv.List{member})
}

func (r *Request) queryParam(name string) (value string, err error) {
	err = errAbsent
	for other, text := range queryParams(r.Query) {
		if other == name && err == nil {
			return "", errors.New("the query has that name twice")
		} else if other == name {
			value, err = text, nil
		}
	}
	return value, err
}

// queryParams yields names and values, decoded and encoded again as RFC 9421 §2.2.8 has it.
func queryParams(query string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for pair := range strings.SplitSeq(strings.TrimPrefix(query, "?"), "&") {
			if name, value, _ := strings.Cut(pair, "="); pair != "" && !yield(encodeAgain(name), encodeAgain(value)) {
				return
			}
		}
	}
}

// formEscapes turns Go's set of escaped characters into that of the URL Standard.
var formEscapes = strings.NewReplacer("+", "%20", "~", "%7E", "%2A", "*")

func encodeAgain(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		text = decoded
	}
	return formEscapes.Replace(url.QueryEscape(text))
}
