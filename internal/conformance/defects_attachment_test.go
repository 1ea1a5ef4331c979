package conformance

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

const commit, ticket = "attachment.commit_object", "attachment.get_download_ticket"

// serveObject passes an upload or a download on to the local endpoint.
func (f *front) serveObject(w http.ResponseWriter, r *http.Request) {
	content := ok(io.ReadAll(r.Body))
	forward := ok(http.NewRequest(r.Method, "https://"+f.Host+r.URL.RequestURI(), bytes.NewReader(content)))
	forward.Header = r.Header
	response := ok(f.backend.Client.Do(forward)) //nolint:bodyclose // closed below; the linter loses it in ok
	defer response.Body.Close()
	status, answer := response.StatusCode, ok(io.ReadAll(response.Body))
	if uploaded := (&call{front: f}).recall(r.URL.Path, content); r.Method == http.MethodGet && f.download != nil {
		status, answer = f.download(status, answer, uploaded)
	}
	w.WriteHeader(status)
	_, _ = w.Write(answer)
}

// servesInsteadOf hands the object over where the local endpoint answers with a status.
func servesInsteadOf(refusal int) func(*testing.T, *front) {
	return func(_ *testing.T, f *front) {
		f.download = func(status int, answer, uploaded []byte) (int, []byte) {
			if status == refusal {
				return http.StatusOK, uploaded
			}
			return status, answer
		}
	}
}

// overlooks accepts the calls of a method that should get an error.
func overlooks(method string, code int) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		answer := c.conform()
		if c.Method.Is(method) && newExchange(nil, answer).is(code) {
			return c.accept()
		}
		return answer
	})
}

func attachmentDefects() []defect {
	return []defect{
		{"attachment.slot", rewrites("/result/upload_uri", drop("/result/expires_at"))},
		{"attachment.mode", overlooks(slot, encryptionPolicy)},
		{"attachment.caller", overlooks(slot, unauthorized)},
		{"attachment.commit-token", overlooks(commit, commitTokenInvalid)},
		{"attachment.commit-digest", overlooks(commit, digestMismatch)},
		{"attachment.abort", overlooks(commit, objectUnavailable)},
		{"attachment.grant", overlooks(ticket, grantNotFound)},
		{"attachment.requester", overlooks(ticket, unauthorizedRequester)},
		{"attachment.ticket-expiry", rewrites("/result/ticket_binding", setText("/result/expires_at", "2099-01-01T00:00:00Z"))},
		{"attachment.download", func(_ *testing.T, f *front) {
			f.download = func(status int, answer, _ []byte) (int, []byte) { return status, bytes.ToUpper(answer) }
		}},
		{"attachment.no-ticket", servesInsteadOf(http.StatusUnauthorized)},
		{"attachment.other-object", servesInsteadOf(http.StatusForbidden)},
	}
}

func TestAttachmentProbesDoNotPassVacuously(t *testing.T) {
	t.Parallel()
	b := newBackend(t)
	const slots, commits = "slot mode caller ", "commit-token commit-digest abort "
	for name, c := range map[string]struct {
		change func(*testing.T, *front)
		passes string
	}{
		"no such profile": {rewrites("/result/service_did",
			set("/result/supported_profiles", `["anp.core.binding.v1","anp.direct.base.v1"]`)), ""},
		"commits nothing":   {refuses(digestMismatch, where(commit, "/id", wire.Value.Exists)), slots},
		"issues no tickets": {refuses(grantNotFound, where(ticket, "/id", wire.Value.Exists)), slots + commits},
		"serves nothing": {func(_ *testing.T, f *front) {
			f.download = func(int, []byte, []byte) (int, []byte) { return http.StatusNotFound, nil }
		}, slots + commits + "grant requester ticket-expiry"},
		"serves everybody": {func(_ *testing.T, f *front) {
			f.download = func(_ int, _, uploaded []byte) (int, []byte) { return http.StatusOK, uploaded }
		}, slots + commits + "grant requester ticket-expiry"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFront(t, b, 0)
			f.Only, f.noSocket = []string{"attachment"}, true
			c.change(t, f)
			var want []string
			for id := range strings.FieldsSeq(c.passes) {
				want = append(want, "attachment."+id)
			}
			expectIDs(t, f.grade(t), HTTPS, Pass, want...)
		})
	}
}
