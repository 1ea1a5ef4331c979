package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// deployed is the imitation of a third-party server, with a registered user.
type deployed struct {
	*recorded.Server
	user  *keys.Identity
	token string
}

func newRecorded(t *testing.T) *deployed {
	d := &deployed{Server: ok(recorded.Start(recorded.Config{}))}
	t.Cleanup(d.Close)
	var err error
	if d.user, d.token, err = d.NewUser("alice"); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *deployed) clientConfig() client.Config {
	return client.Config{Identity: d.user, Bearer: d.token}
}

// settings have a short timeout, since the server's socket answers nothing.
func (d *deployed) settings() transport.Config {
	return transport.Config{MapHosts: []string{d.Domain + "=" + d.URL}, Timeout: 5 * time.Second}
}

func (d *deployed) resolver() keys.Resolver {
	return keys.NewWebResolver(keys.ResolverOptions{Client: ok(transport.New(d.settings())).Client()})
}

func (d *deployed) config(t *testing.T, path string) Config {
	config := configFor(t, d.URL+path, d.clientConfig(), d.settings())
	config.Resolver = d.resolver()
	return config
}

func (d *deployed) post(t *testing.T, path string, request []byte) []byte {
	config := d.config(t, path)
	return ok(config.Client.Post(t.Context(), config.Endpoint, request)).Body
}

func (d *deployed) createGroup(t *testing.T) string {
	call := ok(catalog.Template(catalog.Draft{
		Method: "group.create", Profile: catalog.GroupBase, Sender: d.user.DID, Target: d.ServiceDID,
	}))
	return newExchange(nil, d.post(t, recorded.UserPath, newProof(d.user).attach(call))).Result.Get("group_did").Text()
}

// expectFailures takes, for each departure, a probe and a part of its reason.
func expectFailures(t *testing.T, results []Result, departures map[string]string) {
	t.Helper()
	for id, reason := range departures {
		if !slices.ContainsFunc(results, func(r Result) bool {
			return r.ID == id && r.Status == Fail && strings.Contains(r.Reason, reason)
		}) {
			t.Errorf("%s did not fail with %q: %+v", id, reason,
				slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.ID != id }))
		}
	}
}

func TestDeparturesOfADeployedServer(t *testing.T) {
	t.Parallel()
	d := newRecorded(t)
	config := d.config(t, recorded.UserPath)
	config.Socket = new(ok(config.Client.Endpoint(d.URL + recorded.SocketPath + "?token=" + d.token)))
	results := ok(Run(t.Context(), config))
	expectFailures(t, results, map[string]string{
		"id.number": "accepted", "id.null": "accepted",
		"batch.refused": "HTTP 422", "json.malformed": "HTTP 422",
		"params.array": "-32000 server_error", "error.leak": "",
		"meta.unknown-member": "accepted", "message.unknown-meta": "accepted", "params.unknown-member": "accepted",
		"target.wrong-kind":        "-32602 anp_meta_target_kind_mismatch",
		"meta.profile-unsupported": "accepted", "message.profile": "-32602 anp_meta_profile_mismatch",
		"message.no-downgrade":        "-32602 anp_meta_security_profile_mismatch",
		"message.content-unsupported": "accepted",
		"target.not-found":            "-32004 recipient_not_found",
		"message.unauthenticated":     "-32001 missing_bearer_token",
		"proof.signature":             "accepted", "proof.body-changed": "accepted", "proof.expired": "accepted",
		"proof.missing":        "accepted",
		"idempotency.conflict": "-32009 message_id_conflict", "idempotency.other-message": "accepted",
		"message.as-notification":  "a result",
		"result.decimal":           "",
		"service.base64url":        "attachment_expected_digest_invalid",
		"attachment.commit-digest": "accepted", "attachment.mode": "accepted",
		"push.envelope":     "no meta and body",
		"transport.answers": "no answer within",
		"error.code":        "",
	})
	for _, id := range []string{"method.unknown", "idempotency.retry", "idempotency.created-at",
		"capabilities.offered"} {
		if !slices.Contains(withStatus(results, HTTPS, Pass), id) {
			t.Errorf("%s did not pass, though the server gets that right", id)
		}
	}
}

func TestDeparturesOfItsGroups(t *testing.T) {
	t.Parallel()
	d := newRecorded(t)
	config := d.config(t, recorded.UserPath)
	config.To, config.Group = d.createGroup(t), true
	results := ok(Run(t.Context(), config))
	expectFailures(t, results, map[string]string{
		"proof.signature":    "-32001 invalid_origin_proof_signature",
		"proof.body-changed": "-32001 origin_proof_content_digest_mismatch",
		"proof.expired":      "-32001 signature_expired", "proof.replay": "accepted",
		"idempotency.conflict": "-32009 group.operation_id_conflict", "idempotency.created-at": "-32009",
	})
	for _, r := range results {
		if r.Transport == HTTPS &&
			(r.ID == "message.receipt" && r.Status != Pass || r.ID == "proof.signature" && r.Breaks()) {
			t.Errorf("%+v", r)
		}
	}
}

// This server delivers whatever it is sent with a token: unsigned, malformed or without an id.
func TestWithoutARecipientNothingChangesOnALaxServer(t *testing.T) {
	t.Parallel()
	d := newRecorded(t)
	before := d.Changes()
	for path, batch := range map[string]string{recorded.UserPath: "HTTP 422", recorded.PublicPath: "HTTP 500"} {
		config := d.config(t, path)
		config.To = ""
		expectFailures(t, ok(Run(t.Context(), config)), map[string]string{
			"id.number": "accepted", "batch.refused": batch, "json.malformed": batch,
		})
	}
	if changes := d.Changes() - before; changes != 0 {
		t.Errorf("the state changed %d times", changes)
	}
	for _, request := range d.Requests() {
		for _, name := range catalog.Names() {
			if name != capabilities && strings.Contains(strings.ToLower(string(request.Body)), `"`+name+`"`) {
				t.Errorf("%s was called: %s", name, request.Body)
			}
		}
	}
}
