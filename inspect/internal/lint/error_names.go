package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// CodeOf also reads a code that was sent as "1011" or 1011.0.
func CodeOf(failure wire.Value) int {
	code, err := strconv.Atoi(strings.TrimSuffix(strings.Trim(string(failure.Get("code").Raw()), `"`), ".0"))
	if err != nil {
		return 0
	}
	return code
}

func MessageOf(failure wire.Value) string {
	return cmp.Or(failure.Get("message").Text(), failure.Text())
}

// Identify finds the standard error that an error object stands for: by its anp_code, by one of
// ANP's codes, by a name in its message, and last by JSON-RPC's or a private code.
func Identify(failure wire.Value) (known catalog.Error, inferred bool) {
	code, name := CodeOf(failure), failure.Get("data").Get("anp_code").Text()
	if known, ok := catalog.ErrorByName(name); ok {
		return known, false
	}
	byCode, hasCode := catalog.ErrorByCode(code)
	if hasCode && code >= firstANPCode {
		return byCode, false
	}
	if known, ok := errorNamedIn(MessageOf(failure)); ok && known.Code != code {
		return known, true
	}
	return cmp.Or(byCode, PrivateError(code)), false
}

// errorNamedIn reads a message that begins with an error's name, whole or in a server's own dialect.
func errorNamedIn(message string) (catalog.Error, bool) {
	name := strings.ToLower(message[:span([]byte(message), func(c byte) bool { return isWordByte(c) || c == '.' })])
	if name != strings.ToLower(message) && !strings.ContainsAny(strings.TrimSuffix(name, "."), "._") {
		return catalog.Error{}, false // the first word of a sentence
	}
	if named := ErrorsNamed(strings.TrimSuffix(name, ".")); named != nil {
		return named[0], true
	}
	return ErrorInDialect(name)
}

// ErrorsNamed returns the error that has a name, or else those whose name ends in it.
func ErrorsNamed(name string) (found []catalog.Error) {
	if known, ok := catalog.ErrorByName(name); ok {
		return []catalog.Error{known}
	}
	for _, known := range catalog.Errors() {
		if strings.HasSuffix(known.Name, "."+name) || strings.ReplaceAll(known.Name, ".", "_") == name {
			found = append(found, known)
		}
	}
	return found
}

func ErrorInDialect(name string) (catalog.Error, bool) {
	for _, dialect := range dialects {
		if slices.Contains(dialect.names, name) {
			return catalog.ErrorByCode(dialect.code)
		}
	}
	return catalog.Error{}, false
}

// dialects lists the names that AWiki Open Server has for standard errors. Its proof errors do not
// say whether the message was direct or for a group.
var dialects = []struct {
	code  int
	names []string
}{
	{1001, []string{"anp_meta_profile_mismatch"}},
	{1002, []string{"anp_meta_security_profile_mismatch"}},
	{1005, []string{"missing_bearer_token", "invalid_bearer_token", "missing_peer_http_signature", "missing_source_service_did"}},
	{1007, []string{"recipient_not_found"}},
	{1008, []string{"message_id_conflict", "group.operation_id_conflict"}},
	{1014, []string{"anp_meta_target_kind_mismatch"}},
	{2005, []string{"missing_origin_proof", "invalid_origin_proof_signature", "origin_proof_content_digest_mismatch", "signature_expired"}},
}

// PrivateError explains a code of the range that JSON-RPC leaves to servers. None stands for just
// one standard error.
func PrivateError(code int) catalog.Error {
	if code < -32099 || code > -32000 {
		return catalog.Error{}
	}
	meaning := "An error of the server's own, in the range that JSON-RPC leaves to servers."
	if use := map[int]string{-32001: "unauthorized", -32004: "not found", -32009: "conflict", -32010: "not supported"}[code]; use != "" {
		meaning += ` AWiki Open Server uses this code for "` + use + `".`
	}
	return catalog.Error{Meaning: meaning, Fix: "Go by the server's message, and run `anpctl lint` and `anpctl verify` on the request.", Spec: "JSON-RPC 2.0 §5.1"}
}
