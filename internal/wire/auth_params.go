package wire

import "strings"

// AuthParams reads the name=value pairs of WWW-Authenticate or Authentication-Info (RFC 9110 §11.2),
// passing over scheme names. The first of a name counts.
func AuthParams(lines ...string) map[string]string {
	params, field := map[string]string{}, strings.Join(lines, ",")
	for {
		before, after, found := strings.Cut(field, "=")
		if !found {
			return params
		}
		before = strings.TrimRight(before, " \t")
		name := strings.ToLower(before[strings.LastIndexAny(before, " \t,")+1:])
		var value string
		value, field = cutAuthValue(strings.TrimLeft(after, " \t"))
		if _, seen := params[name]; !seen {
			params[name] = value
		}
	}
}

func cutAuthValue(text string) (value, rest string) {
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ",")
		return strings.TrimSpace(value), rest
	}
	var unquoted []byte
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '"':
			return string(unquoted), text[i+1:]
		case text[i] == '\\' && i+1 < len(text):
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return "", ""
}
