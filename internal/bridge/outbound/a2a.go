package outbound

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// callA2A posts the caller's own JSON: the library's client would round its numbers, and has no tasks/send.
// Unless the request names the method, each dialect is tried until the agent knows one.
func (c *call) callA2A(ctx context.Context) (answer, error) {
	params := c.rpcParams()
	if method := c.rpcMethod(); method != "" {
		got, _, err := c.postA2A(ctx, method, params.Raw())
		return got, err
	}
	dialects := []dialect{firstDrafts, version10, version03}
	if params.Get("message").Get("messageId").Exists() {
		dialects = []dialect{version10, version03, firstDrafts}
	}
	for i := 0; ; i++ {
		converted, err := dialects[i].convert(params, c.params.Get("id").Text())
		if err != nil {
			return answer{}, err
		}
		got, unknown, err := c.postA2A(ctx, dialects[i].method, converted)
		if !unknown || i == len(dialects)-1 {
			return got, err
		}
	}
}

func (c *call) postA2A(ctx context.Context, method string, params []byte) (_ answer, unknownMethod bool, _ error) {
	c.header.Set("Content-Type", "application/json")
	c.defaultHeader("Accept", "application/json")
	attempt := *c
	attempt.header = c.header.Clone()
	if !strings.Contains(method, "/") {
		attempt.defaultHeader(a2a.SvcParamVersion, string(a2a.Version))
	}
	h, body, err := attempt.exchange(ctx, http.MethodPost, wire.NewRequest(c.rpcID(), method, params))
	if err != nil {
		return answer{}, false, err
	}
	response, _ := wire.Parse(body)
	code, _ := response.Find("/error/code").Int()
	const versionNotSupported = -32009
	unknownMethod = code == nps.RPCMethodNotFound || code == versionNotSupported
	return rpcAnswer(nps.A2A, h, body, nps.FromA2A, taskFailure), unknownMethod, nil
}

// taskFailure inverts NWP §16.3: a failed task is an NPS error, which another bridge's task spells out.
func taskFailure(result wire.Value) (bool, *nps.Error) {
	task := firstOf(result.Get("task"), result)
	state := strings.ToLower(strings.TrimPrefix(task.Find("/status/state").Text(), "TASK_STATE_"))
	status, failed := map[string]nps.Status{
		"failed": nps.DownstreamUnavailable, "canceled": nps.DownstreamUnavailable, "rejected": nps.Unprocessable,
		"auth-required": nps.Unauthenticated, "auth_required": nps.Unauthenticated,
	}[state]
	if !failed {
		return false, nil
	}
	failure := nps.Errorf(nps.CodeUpstreamFailed, "the agent's task is in the state %s", state).WithStatus(status)
	if reason := task.Find("/status/message/parts/0/text").Text(); reason != "" {
		failure.Message += ": " + reason
	}
	return true, cmp.Or(nps.ErrorIn(task.Find("/artifacts/0/parts/0/data")), failure)
}
