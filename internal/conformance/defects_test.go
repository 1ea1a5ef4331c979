package conformance

import (
	"bytes"
	"flag"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// defect is an endpoint that is broken in one way.
type defect struct {
	// fails lists the probe that the defect is there to prove, and then any other that it must fail too.
	fails  string
	breaks func(*testing.T, *front)
}

func answering(answer func(*call) []byte) func(*testing.T, *front) {
	return func(_ *testing.T, f *front) { f.answer = answer }
}

// when answers some requests in another way.
func when(applies func(*call) bool, answer func(*call) []byte) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		if applies(c) {
			return answer(c)
		}
		return c.conform()
	})
}

func accepts(applies func(*call) bool) func(*testing.T, *front) { return when(applies, (*call).accept) }

func refuses(code int, applies func(*call) bool) func(*testing.T, *front) {
	return when(applies, func(c *call) []byte { return c.refuse(code) })
}

// rewrites edits each answer that has something at a pointer.
func rewrites(having string, edits ...edit) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		answer := c.conform()
		if newExchange(nil, answer).Root.Find(having).Exists() {
			return apply(answer, edits...)
		}
		return answer
	})
}

// insteadOf changes the answer to the requests that should get an error.
func insteadOf(code int, answer func(*call) []byte) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		expected := c.conform()
		if newExchange(nil, expected).is(code) {
			return answer(c)
		}
		return expected
	})
}

func says(code int) func(*call) []byte { return func(c *call) []byte { return c.refuse(code) } }

// The conditions on a request. Those with a method apply to it alone.
const capabilities, send, slot = "anp.get_capabilities", "direct.send", "attachment.create_slot"

func where(method, pointer string, holds func(wire.Value) bool) func(*call) bool {
	return func(c *call) bool {
		v := c.Root.Find(pointer)
		parent := c.Root.Find(pointer[:strings.LastIndexByte(pointer, '/')])
		return (method == "" || c.Method.Is(method)) && parent.Kind() == wire.Object && holds(v)
	}
}

func missing(v wire.Value) bool   { return !v.Exists() }
func notObject(v wire.Value) bool { return v.Kind() != wire.Object }

func kind(kinds ...wire.Kind) func(wire.Value) bool {
	return func(v wire.Value) bool { return slices.Contains(kinds, v.Kind()) }
}

func textOtherThan(known ...string) func(wire.Value) bool {
	return func(v wire.Value) bool { return v.Kind() == wire.String && !slices.Contains(known, v.Text()) }
}

func containing(part string) func(wire.Value) bool {
	return func(v wire.Value) bool { return strings.Contains(v.Text(), part) }
}

func membersBeyond(known string) func(wire.Value) bool {
	return func(v wire.Value) bool {
		return slices.ContainsFunc(slices.Collect(v.Children()), func(m wire.Value) bool {
			return !slices.Contains(strings.Fields(known), m.Name())
		})
	}
}

const knownMeta = "profile security_profile sender_did target operation_id message_id created_at content_type anp_version trace_id x_trace_id"

func batchOf(size int) func(*call) bool {
	return func(c *call) bool {
		batch, _ := wire.Parse(c.raw)
		return batch.Kind() == wire.Array && batch.Len() == size
	}
}

func answerEach(c *call) []byte {
	var answers [][]byte
	for request := range ok(wire.Parse(c.raw)).Children() {
		answers = append(answers, c.conformWith(request.Raw()))
	}
	return slices.Concat([]byte("["), bytes.Join(answers, []byte(",")), []byte("]"))
}

func callDefects() []defect {
	const result, meta = "/result/", "/params/meta"
	inCapabilities := func(edits ...edit) func(*testing.T, *front) { return rewrites(result+"service_did", edits...) }
	return []defect{
		{"transport.tls", func(t *testing.T, f *front) {
			// As a DID document would name it: the user has not vouched for it.
			f.Config = configFor(t, "https://unused.example", client.Config{}, noNetwork())
			f.Config.Endpoint = client.Endpoint{URL: ok(url.Parse("http://plain.example/anp"))}
		}},
		{"transport.answers", answering(func(c *call) []byte {
			if c.socket {
				return dropIt
			}
			return []byte("<html>It works!</html>")
		})},
		{"transport.pipelining", when(func(c *call) bool {
			return c.socket && c.Method.Is(capabilities)
		}, func(c *call) []byte { return twice(c.conform()) })},
		{"capabilities.offered", refuses(methodNotFound, where(capabilities, "/params", kind(wire.Object)))},
		{"capabilities.service-did",
			inCapabilities(setText(result+"service_did", "https://example.com"),
				set(result+"supported_profiles", `["anp.core.binding.v1"]`))},
		{"capabilities.profiles", inCapabilities(setText(result+"supported_profiles", "anp.core.binding.v1"))},
		{"capabilities.security-profiles", inCapabilities(drop(result + "supported_security_profiles"))},
		{"capabilities.limits", inCapabilities(drop(result + "limits"))},
		{"capabilities.content-types", inCapabilities(drop(result + "supported_content_types"))},
		{"capabilities.profile-names",
			inCapabilities(set(result+"supported_profiles", `["anp.core.binding.v1","anp.direct.base"]`))},
		{"capabilities.core", inCapabilities(set(result+"supported_profiles", `["anp.direct.base.v1"]`))},

		{"json.malformed", insteadOf(parseError, func(*call) []byte { return dropIt })},
		{"json.not-object", refuses(-32603, func(c *call) bool { return c.raw[0] == '"' })},
		{"jsonrpc.version", accepts(where("", "/jsonrpc", textOtherThan("2.0")))},
		{"jsonrpc.missing", accepts(where("", "/jsonrpc", missing))},
		{"id.number", accepts(where("", "/id", kind(wire.Number)))},
		{"id.null", when(where("", "/id", kind(wire.Null)), func(c *call) []byte { return c.refuse(invalidRequest) })},
		{"id.empty", accepts(where("", "/id", func(v wire.Value) bool { return v.Is("") }))},
		{"id.other-type", accepts(where("", "/id", kind(wire.Bool)))},
		{"id.any-string", refuses(invalidID, where("", "/id", containing(" ")))},
		{"notification.unanswered", accepts(where(capabilities, "/id", missing))},
		{"batch.refused", when(batchOf(2), answerEach)},
		{"batch.single", when(batchOf(1), answerEach)},
		{"method.unknown", accepts(where("", "/method", containing("anpctl.no_such")))},
		{"method.not-string", accepts(where("", "/method", kind(wire.Number)))},
		{"method.reserved", accepts(where("", "/method", containing("rpc.")))},
		{"method.case", when(where("", "/method", containing("ANP")), func(c *call) []byte {
			return c.conformWith(setText("/method", strings.ToLower(c.Method.Text()))(c.raw))
		})},
		{"params.array", refuses(invalidParams, where("", "/params", kind(wire.Array)))},
		{"params.not-object", accepts(where("", "/params", missing))},
		{"params.meta", accepts(where("", meta, notObject))},
		{"params.body", accepts(where("", "/params/body", notObject))},
		{"params.unknown-member", accepts(where("", "/params", membersBeyond("meta auth body")))},

		{"meta.profile-missing", accepts(where("", meta+"/profile", missing))},
		{"meta.profile-several", accepts(where("", meta+"/profile", kind(wire.Array)))},
		{"meta.profile-unsupported", accepts(where(capabilities, meta+"/profile", textOtherThan(catalog.CoreBinding)))},
		{"meta.security-missing", accepts(where("", meta+"/security_profile", missing))},
		{"meta.security-unknown",
			accepts(where("", meta+"/security_profile", textOtherThan(catalog.SecurityProfile.Values...)))},
		{"meta.security-unsupported",
			refuses(invalidParams, where(capabilities, meta+"/security_profile", containing("e2ee")))},
		{"meta.unknown-member", accepts(where(capabilities, meta, membersBeyond(knownMeta)))},
		{"meta.anp-version", refuses(invalidShape, where("", meta+"/anp_version", wire.Value.Exists))},
		{"meta.created-at", refuses(invalidShape, where("", meta+"/created_at", missing))},
		{"auth.unknown-member", accepts(where(capabilities, "/params/auth", wire.Value.Exists))},
		{"body.unknown-member", accepts(where(capabilities, "/params/body", membersBeyond("")))},

		{"response.jsonrpc", rewrites("/error", drop("/jsonrpc"))},
		{"response.id", when(where("", "/id", containing("请求")), func(c *call) []byte {
			return setText("/id", "Id ??")(c.conform())
		})},
		{"response.one-of", rewrites("/result", set("/error", "null"))},
		{"result.decimal", inCapabilities(set(result+"limits/max_request_bytes", "1048576"))},
		{"result.base64url", inCapabilities(setText(result+"key_b64u", "a+b/cw=="))},
		{"result.nested-json", inCapabilities(setText(result+"features", `{"a":1}`))},
		{"error.object", rewrites("/error", drop("/error/message"))},
		{"error.code method.unknown method.reserved", insteadOf(methodNotFound, says(-32004))},
		{"error.anp-code", rewrites("/error/data", drop("/error/data/anp_code"))},
		{"error.retryable", rewrites("/error/data", drop("/error/data/retryable"))},
		{"error.leak", rewrites("/error",
			setText("/error/data/details/trace",
				"Traceback (most recent call last):\n  File \"/srv/app.py\", line 3"))},
	}
}

func defects() []defect {
	return slices.Concat(callDefects(), messageDefects(), groupDefects(), attachmentDefects(), proofDefects(), prekeyDefects())
}

var allProbes = flag.Bool("all-probes", false,
	"run every probe against each defect, not only its own group and those of the answers")

// Each defect fails the probes that it lists, over each transport that they have, and no other.
func TestEachDefectIsFoundByItsProbe(t *testing.T) {
	b := newBackend(t)
	for _, d := range defects() {
		want := strings.Fields(d.fails)
		t.Run(want[0], func(t *testing.T) {
			t.Parallel()
			f := newFront(t, b, time.Minute)
			if group, _, _ := strings.Cut(want[0], "."); !*allProbes {
				f.Only = []string{group, "id.any-string", "id.number", "method.unknown", "method.reserved", "response",
					"result", "error"}
			}
			d.breaks(t, f)
			results := f.grade(t)
			for _, over := range []Transport{HTTPS, WSS} {
				expectIDs(t, results, over, Fail, slices.DeleteFunc(slices.Clone(want), func(id string) bool {
					// A document names one URL, so that fails once.
					return over == WSS && id == "transport.tls" || !slices.ContainsFunc(results, func(r Result) bool {
						return r.ID == id && r.Transport == over
					})
				})...)
			}
			i := slices.IndexFunc(results, func(r Result) bool { return r.ID == want[0] && r.Status == Fail })
			if i < 0 {
				t.Fatal("the probe did not fail")
			}
			if r := results[i]; r.Level != Probes(r.ID)[0].Level || r.Reason == "" || r.Expected == "" ||
				len(r.Exchanges) == 0 && r.ID != "transport.tls" {
				t.Errorf("the failure is %+v", r)
			}
		})
	}
}

func TestEveryProbeHasADefect(t *testing.T) {
	var proven, all []string
	for _, d := range defects() {
		proven = append(proven, strings.Fields(d.fails)[0])
	}
	for _, p := range Probes() {
		if slices.Contains(all, p.ID) || p.Spec == "" || p.Title == "" {
			t.Errorf("%+v is doubled or incomplete", p)
		}
		if all = append(all, p.ID); !slices.Contains(proven, p.ID) {
			t.Errorf("nothing proves that %s can fail", p.ID)
		}
	}
}
