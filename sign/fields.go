package sign

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Label names the one signature that ANP carries (P1 A.2).
const Label = "sig1"

// maxField bounds a structured field before it is parsed, which costs 100 times a long list's size.
const maxField = 8 << 10

// Params are the parameters of a new signature.
type Params struct {
	KeyID   string    // the full DID URL of the key
	Created time.Time // now, if zero
	Expires time.Time // Created plus [Lifetime], if zero
	Nonce   string    // random, if empty
}

// Component is one line of a signature base.
type Component struct{ Name, Value string }

// Base returns the signature base of RFC 9421 §2.5. params is the Signature-Input value after its label.
func Base(components []Component, params string) []byte {
	base := make([]byte, 0, 320+len(params))
	for _, c := range components {
		base = append(append(append(append(append(base, '"'), c.Name...), `": `...), c.Value...), '\n')
	}
	return append(append(base, `"@signature-params": `...), params...)
}

// signComponents returns the Signature-Input and Signature fields for a new signature. The
// parameters stand in the one order that the official SDKs accept.
func signComponents(components []Component, key Signer, p Params) (input, signature string, err error) {
	if p.Created.IsZero() {
		p.Created = time.Now()
	}
	if p.Expires.IsZero() {
		p.Expires = p.Created.Add(Lifetime)
	}
	if p.Nonce == "" {
		p.Nonce = rand.Text()
	}
	list := httpsfv.InnerList{Items: make([]httpsfv.Item, len(components)), Params: httpsfv.NewParams()}
	for i, c := range components {
		list.Items[i] = httpsfv.Item{Value: c.Name, Params: noParams}
	}
	list.Params.Add("created", p.Created.Unix())
	list.Params.Add("expires", p.Expires.Unix())
	list.Params.Add("nonce", p.Nonce)
	list.Params.Add("keyid", p.KeyID)
	params, err := httpsfv.Marshal(list)
	if err != nil {
		return "", "", fmt.Errorf("the nonce and key id must be printable ASCII, and times at most 15 digits: %w", err)
	}
	raw, err := key.Sign(Base(components, params))
	if err != nil {
		return "", "", err
	}
	return Label + "=" + params, bytesField(Label, raw), nil
}

var noParams = httpsfv.NewParams()

func bytesField(label string, value []byte) string {
	item, _ := httpsfv.Marshal(httpsfv.Item{Value: value, Params: noParams}) // a byte sequence always marshals
	return label + "=" + item
}

// ContentDigest returns the RFC 9530 field value for content.
func ContentDigest(content []byte) string {
	sum := sha256.Sum256(content)
	return bytesField("sha-256", sum[:])
}

// Input is a parsed Signature-Input field.
type Input struct {
	Label      string
	Components []string
	// Created and Expires are Unix seconds, and nil if absent.
	Created, Expires *int64
	Nonce, KeyID     string
	// Alg is nil if absent, as it should be: the algorithm follows from the key.
	Alg *string
	// Params is the field after its label, as received: the value of @signature-params.
	Params string
}

// ParseInput parses a Signature-Input field that has one signature.
func ParseInput(field string) (Input, error) {
	if in, ok := parseUsualInput(field); ok {
		return in, nil
	}
	return parseAnyInput(field)
}

// parseUsualInput reads the one spelling that anpctl and the official SDKs write, in a tenth of the
// time of a general parser. A test holds it to that parser's results.
func parseUsualInput(field string) (in Input, ok bool) {
	rest, ok := strings.CutPrefix(field, Label+"=(")
	if !ok || len(field) > maxField {
		return in, false
	}
	for i := range len(rest) {
		if rest[i] < ' ' || rest[i] > '~' || rest[i] == '\\' {
			return in, false
		}
	}
	next := func(before, after string) (text string) {
		var opens, closes bool
		rest, opens = strings.CutPrefix(rest, before)
		text, rest, closes = strings.Cut(rest, after)
		ok = ok && opens && closes
		return text
	}
	seconds := func(before string) *int64 {
		digits := next(before, ";")
		number, err := strconv.ParseUint(digits, 10, 64)
		ok = ok && err == nil && len(digits) <= 15
		return new(int64(number))
	}
	in = Input{Label: Label, Params: field[len(Label)+1:], Components: append(make([]string, 0, 4), next(`"`, `"`))}
	for strings.HasPrefix(rest, " ") {
		in.Components = append(in.Components, next(` "`, `"`))
	}
	in.Created, in.Expires = seconds(");created="), seconds("expires=")
	in.Nonce, in.KeyID = next(`nonce="`, `"`), next(`;keyid="`, `"`)
	return in, ok && rest == ""
}

func parseAnyInput(field string) (Input, error) {
	label, member, err := parseSingle(field)
	if err != nil {
		return Input{}, err
	}
	list, ok := member.(httpsfv.InnerList)
	if !ok {
		return Input{}, errors.New("the label is not followed by a list of components in parentheses")
	}
	in := Input{Label: label, Components: make([]string, len(list.Items)),
		Params: strings.Trim(field, " ")[len(label)+1:]}
	for i, item := range list.Items {
		if in.Components[i], ok = item.Value.(string); !ok || len(item.Params.Names()) > 0 {
			return Input{}, errors.New("a component is not a plain quoted name")
		}
	}
	// The parser lets the last of two parameters win, and another verifier may read the first.
	if countOutsideStrings(field, ';') != len(list.Params.Names()) {
		return Input{}, errors.New("a parameter is given twice")
	}
	created, createdErr := param[int64](list.Params, "created", "an integer")
	expires, expiresErr := param[int64](list.Params, "expires", "an integer")
	nonce, nonceErr := param[string](list.Params, "nonce", "a quoted string")
	keyID, keyErr := param[string](list.Params, "keyid", "a quoted string")
	alg, algErr := param[string](list.Params, "alg", "a quoted string")
	in.Created, in.Expires, in.Alg = created, expires, alg
	if nonce != nil {
		in.Nonce = *nonce
	}
	if keyID != nil {
		in.KeyID = *keyID
	}
	return in, cmp.Or(createdErr, expiresErr, nonceErr, keyErr, algErr)
}

// CheckAlgorithm returns [ErrAlgorithm] if there is an alg parameter, and it is not the key's (RFC 9421 §3.2).
func (in Input) CheckAlgorithm(key Verifier) error {
	named, ok := key.(interface{ Algorithms() []string })
	if in.Alg == nil || !ok || slices.Contains(named.Algorithms(), *in.Alg) {
		return nil
	}
	return fmt.Errorf("%w: it is %s, and the key is for %s",
		ErrAlgorithm, safetext.Quote(*in.Alg), cmp.Or(strings.Join(named.Algorithms(), " or "), "no signature"))
}

// Window returns the span of time in which the signature is valid, before clock skew is allowed for.
// Without an expires parameter it lasts for [Lifetime]. Created must be present.
func (in Input) Window() (from, until time.Time) {
	from = time.Unix(*in.Created, 0)
	if in.Expires == nil {
		return from, from.Add(Lifetime)
	}
	return from, time.Unix(*in.Expires, 0)
}

// Select returns the components that the signature covers, in its order, and whether all of them
// are among those given.
func (in Input) Select(known []Component) ([]Component, bool) {
	selected := make([]Component, 0, len(in.Components)+1)
	for _, name := range in.Components {
		i := slices.IndexFunc(known, func(c Component) bool { return c.Name == name })
		if i < 0 {
			return nil, false
		}
		selected = append(selected, known[i])
	}
	return selected, true
}

func param[T any](params *httpsfv.Params, name, kind string) (*T, error) {
	value, present := params.Get(name)
	typed, ok := value.(T)
	switch {
	case ok:
		return &typed, nil
	case present:
		return nil, fmt.Errorf("the parameter %s is not %s", name, kind)
	}
	return nil, nil
}

// ParseBytes parses a Signature or Content-Digest field that has one byte sequence.
func ParseBytes(field string) (label string, value []byte, err error) {
	// The usual spelling needs no dictionary, whose parser is a seventh of lint's time.
	label, text, _ := strings.Cut(field, "=:")
	if text, ok := strings.CutSuffix(text, ":"); ok && (label == Label || label == "sha-256") &&
		len(field) <= maxField {
		value, err := base64.StdEncoding.DecodeString(text)
		if err == nil && base64.StdEncoding.EncodedLen(len(value)) == len(text) { // or it skipped line breaks
			return label, value, nil
		}
	}
	label, member, err := parseSingle(field)
	if err != nil {
		return "", nil, err
	}
	item, _ := member.(httpsfv.Item)
	value, ok := item.Value.([]byte)
	if !ok {
		return label, nil, errors.New("the value is not base64 between colons")
	}
	return label, value, nil
}

func parseSingle(field string) (string, httpsfv.Member, error) {
	if len(field) > maxField {
		return "", nil, errors.New("the field is over the limit of 8 KiB")
	}
	dictionary, err := httpsfv.UnmarshalDictionary([]string{field})
	if err != nil {
		return "", nil, fmt.Errorf("not an RFC 9651 dictionary: %w", err)
	}
	labels := dictionary.Names()
	if len(labels) != 1 || strings.Contains(field, ",") && countOutsideStrings(field, ',') > 0 {
		return "", nil, errors.New("the field must have exactly one member")
	}
	member, _ := dictionary.Get(labels[0])
	return labels[0], member, nil
}

func countOutsideStrings(field string, separator byte) (count int) {
	for range wire.SplitField(field, separator) {
		count++
	}
	return count - 1
}
