package client

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/net/transport"
)

func TestWhatIsRetried(t *testing.T) {
	busy := mock.Respond(`"error":{"code":1012,"message":"later","data":{"retryable":true}}`)
	refusal := mock.Respond(`"error":{"code":1012,"message":"no","data":{"retryable":false}}`)
	for name, c := range map[string]struct {
		envelope string
		replies  []mock.Reply
		attempts int
		unknown  bool
	}{
		"a lost answer":             {keyed, []mock.Reply{mock.HangUp, mock.Accept}, 2, false},
		"429":                       {keyed, []mock.Reply{mock.Status(429, ""), mock.Accept}, 2, false},
		"502 and 504":               {keyed, []mock.Reply{mock.Status(502, "<html>"), mock.Status(504, ""), mock.Accept}, 3, false},
		"retryable":                 {keyed, []mock.Reply{busy, mock.Accept}, 2, false},
		"not retryable":             {keyed, []mock.Reply{refusal}, 1, false},
		"500":                       {keyed, []mock.Reply{mock.Status(500, "")}, 1, true},
		"a gateway's JSON-RPC 504":  {keyed, []mock.Reply{mock.Status(504, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000}}`)}, 3, true},
		"404":                       {keyed, []mock.Reply{mock.Status(404, "")}, 1, false},
		"always 503":                {keyed, []mock.Reply{mock.Status(503, "")}, 3, false},
		"always lost":               {keyed, []mock.Reply{mock.HangUp}, 3, true},
		"lost and then busy":        {keyed, []mock.Reply{mock.HangUp, busy}, 3, true},
		"lost and then refused":     {keyed, []mock.Reply{mock.HangUp, refusal}, 2, true},
		"lost and then shut out":    {keyed, []mock.Reply{mock.HangUp, mock.Status(403, "")}, 2, true},
		"a long Retry-After":        {keyed, []mock.Reply{mock.Status(503, "", "Retry-After", "99999999999999")}, 1, false},
		"no operation_id, lost":     {unkeyed, []mock.Reply{mock.HangUp}, 1, true},
		"no operation_id, busy":     {unkeyed, []mock.Reply{busy}, 1, false},
		"a read needs no operation": {`{"id":"a","method":"anp.get_capabilities","params":{"meta":{"profile":"anp.core.binding.v1"}}}`, []mock.Reply{mock.HangUp}, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := mock.Start(t, c.replies...)
			client := newClient(t, Config{Retries: new(2)})
			result, _ := client.Call(t.Context(), must(client.Endpoint(server.URL)), []byte(c.envelope))
			if result.Attempts != c.attempts || len(server.Requests()) != c.attempts || result.Unknown != c.unknown {
				t.Errorf("%d attempts, %d seen, unknown %t; want %d and %t", result.Attempts, len(server.Requests()), result.Unknown, c.attempts, c.unknown)
			}
			for _, request := range server.Requests() {
				if string(request.Text) != c.envelope {
					t.Errorf("the bytes changed to %s", request.Text)
				}
			}
		})
	}
}

func TestAPlainCallIsRetriedOnlyIfItHadNoEffect(t *testing.T) {
	for name, c := range map[string]struct {
		retries  *int
		reply    mock.Reply
		attempts int
	}{
		"429":            {new(2), mock.Status(429, ""), 3},
		"503":            {new(2), mock.Status(503, ""), 3},
		"429 by default": {nil, mock.Status(429, ""), 1},
		"502":            {new(2), mock.Status(502, ""), 1},
		"a lost answer":  {new(2), mock.HangUp, 1},
	} {
		server, client := mock.Start(t, c.reply), newClient(t, Config{Retries: c.retries})
		_, _ = client.Do(t.Context(), must(client.Endpoint(server.URL)), NewPlainRequest([]byte(keyed)))
		if seen := len(server.Requests()); seen != c.attempts {
			t.Errorf("%s: %d attempts, want %d", name, seen, c.attempts)
		}
	}
}

func TestAnAgentsOwnErrorIsNotTakenForAStaleToken(t *testing.T) {
	server := mock.Start(t, issue(60), mock.Respond(`"error":{"code":-32001,"message":"charged, but not shipped"}`))
	client := newClient(t, Config{Identity: newIdentity("alice", "")})
	for range 2 {
		must(client.Do(t.Context(), must(client.Endpoint(server.URL)), NewPlainRequest([]byte(unkeyed))))
	}
	if seen := len(server.Requests()); seen != 2 {
		t.Errorf("two calls made %d requests", seen)
	}
}

func TestARefusedSchemeIsNotBlamedOnTheURL(t *testing.T) {
	for auth, want := range map[Auth]string{AuthDIDWba: "try without --auth didwba", AuthSignature: "try --auth didwba"} {
		server := mock.Start(t, mock.Status(401, "", "WWW-Authenticate", `DIDWba error="invalid_request"`))
		client := newClient(t, Config{Identity: newIdentity("alice", ""), Auth: auth, Diagnose: true})
		_, err := client.Call(t.Context(), must(client.Endpoint(server.URL)), []byte(unkeyed))
		if seen := len(server.Requests()); seen != 1 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %d requests, and %v", auth, seen, err)
		}
	}
}

func TestRetryAfterSetsTheWait(t *testing.T) {
	server := mock.Start(t, mock.Status(429, "", "Retry-After", "90"))
	ctx, cancel := context.WithCancel(t.Context())
	var wait time.Duration
	client := newClient(t, Config{OnEvent: func(e Event) {
		if e.Kind == Retrying {
			wait = e.Duration
			cancel()
		}
	}})
	_, err := client.Call(ctx, must(client.Endpoint(server.URL)), []byte(keyed))
	if wantError(t, err, "429"); wait != 90*time.Second {
		t.Errorf("waited for %v", wait)
	}
	now := time.Unix(1e9, 0)
	if got := retryAfter(http.Header{"Retry-After": {now.Add(time.Minute).UTC().Format(http.TimeFormat)}}, now); got != time.Minute {
		t.Errorf("a date a minute ahead gave %v", got)
	}
}

func TestDefaultRetries(t *testing.T) {
	for kind, want := range map[*retryPolicy]int{lostAnswer: 10, busyServer: 5, noConnection: 3, timedOut: 2} {
		var b backoff
		var waits []time.Duration
		for wait, again := b.next(kind, 0); again; wait, again = b.next(kind, 0) {
			waits = append(waits, wait)
		}
		if len(waits) != want || waits[1] <= waits[0] {
			t.Errorf("%+v gave the waits %v, want %d that grow", kind, waits, want)
		}
	}
}

func TestAnswersThatAreNoResponse(t *testing.T) {
	page := "<!doctype html><html><head><title>Bad\n \x1b[2JGateway</title></head>" + strings.Repeat("<p>x", 999)
	for name, c := range map[string]struct {
		reply mock.Reply
		want  []string
	}{
		"an HTML error":            {mock.Status(500, page), []string{"HTTP 500 Internal Server Error and an HTML page (Bad ", "Gateway); the server"}},
		"an HTML success":          {mock.Status(200, page), []string{"HTTP 200 and an HTML page", "JSON-RPC endpoint"}},
		"an empty 403":             {mock.Status(403, ""), []string{"HTTP 403 Forbidden and an empty body", "your token"}},
		"an empty 200":             {mock.Status(200, ""), []string{"an empty body, which is no JSON-RPC response"}},
		"an echoed token":          {mock.Status(401, "no such token: s3cret-token"), []string{"no such token: REDACTED"}},
		"a gateway's JSON":         {mock.Status(401, `{"error":{"code":401,"message":"no"}}`), []string{`HTTP 401 Unauthorized and the body {"error"`, "your token"}},
		"plain HTTP to a TLS port": {mock.Status(400, "Client sent an HTTP request to an HTTPS server."), []string{"type https://"}},
		"a redirect":               {mock.Status(307, "", "Location", "/new"), []string{"follows no redirect", "/new"}},
		"a superseded DID":         {mock.Status(409, `{"code":"did_superseded","currentDid":"did:wba:new.test"}`), []string{"superseded by did:wba:new.test"}},
		"the wrong id":             {mock.Status(200, `{"id":"b","result":{}}`), []string{`the id "b" to a request with the id "a"`}},
		"a null id":                {mock.Status(200, `{"id":null,"result":{}}`), []string{"the id null"}},
		"broken JSON":              {mock.Status(200, `{"id":"a","id":"a"}`), []string{"JSON that cannot be read"}},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient(t, Config{Bearer: "s3cret-token"})
			result, err := client.Call(t.Context(), must(client.Endpoint(mock.Start(t, c.reply).URL+"?token={token}")), []byte(unkeyed))
			wantError(t, err, c.want...)
			if text := err.Error(); result.Response != nil || len(text) > 400 || strings.ContainsAny(text, "\n\x1b") || strings.Contains(text, "s3cret") {
				t.Errorf("got the response %q and the error %q", result.Response, text)
			}
		})
	}
}

func TestAnswersThatAreAResponse(t *testing.T) {
	for _, c := range []struct {
		envelope         string
		reply            mock.Reply
		failed, declined bool
	}{
		{unkeyed, mock.Status(400, `{"id":null,"error":{"code":-32700,"message":""}}`), true, false},
		{unkeyed, mock.Respond(`"result":{},"error":null`), false, false},
		{unkeyed, mock.Respond(`"error":"boom"`), true, false},
		{unkeyed, mock.Status(200, "\ufeff"+`{"id":"a","result":{}}`), false, false},
		{unkeyed, mock.Respond(`"result":{"accepted":false}`), false, true},
		{`{"method":"x.note"}`, mock.Status(204, ""), false, false},
	} {
		client := newClient(t, Config{})
		result, err := client.Call(t.Context(), must(client.Endpoint(mock.Start(t, c.reply).URL)), []byte(c.envelope))
		if err != nil || result.Failed != c.failed || result.Declined != c.declined {
			t.Errorf("%s: failed %t, declined %t, error %v", result.Response, result.Failed, result.Declined, err)
		}
	}
}

func TestSilenceTimesOutAndIsRetried(t *testing.T) {
	silent := func(_ http.ResponseWriter, r mock.Request) { <-r.Context().Done() }
	client := newClient(t, Config{Transport: must(transport.New(transport.Config{Timeout: 200 * time.Millisecond})), Retries: new(1)})
	for _, url := range []string{mock.Start(t, silent).URL, mock.Start(t, mock.OnSocket(func(*mock.Socket) {})).SocketURL()} {
		result, err := client.Call(t.Context(), must(client.Endpoint(url)), []byte(keyed))
		if wantError(t, err, "no answer within 200ms", "--timeout"); result.Attempts != 2 {
			t.Errorf("%s: %d attempts", url, result.Attempts)
		}
	}
}

func TestErrorUnder401KeepsItsChallenge(t *testing.T) {
	server := mock.Start(t, mock.Status(401, `{"id":"a","error":{"code":1005}}`, "WWW-Authenticate", `DIDWba error="invalid_did"`))
	client := newClient(t, Config{})
	result, err := client.Call(t.Context(), must(client.Endpoint(server.URL)), []byte(unkeyed))
	if err != nil || !result.Failed || !strings.HasPrefix(result.Advice, "HTTP 401 Unauthorized; its challenge says invalid_did") {
		t.Errorf("failed %t, advice %q, error %v", result.Failed, result.Advice, err)
	}
}

func TestNegotiationHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	server := mock.Start(t, mock.Status(429, "", "Retry-After", "1"))
	client := newClient(t, Config{})
	start := time.Now()
	_, _, err := client.Capabilities(t.Context(), must(client.Endpoint(server.URL)))
	if wantError(t, err, "429"); len(server.Requests()) != 2 || time.Since(start) < 2*time.Second {
		t.Errorf("asked %d times in %v, want twice with a pause after each", len(server.Requests()), time.Since(start))
	}
}
