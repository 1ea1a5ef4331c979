package awiki

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

const invalidToken = "invalid_bearer_token"

// errLockedOut is wrapped by the error for an account that the server gives no tokens any more.
var errLockedOut = errors.New("the account is locked out")

// RefusesToken reports whether an answer says that the request's token is not valid.
func (*Account) RefusesToken(answer client.Answer) bool {
	if !bytes.Contains(answer.Body, []byte(invalidToken)) {
		return false
	}
	root, _ := wire.Parse(answer.Body)
	return root.Find("/error/message").Is(invalidToken) || root.Get("detail").Is(invalidToken)
}

// Token returns an access token that is on disk. It gets a new one if the stored one is about to
// expire, or is the one that the server has refused. It takes no context: an abandoned refresh is a lost one.
func (a *Account) Token(refused string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isFresh := func(r record) bool {
		now := time.Now()
		return r.Access != refused && (now.Before(r.RefreshAt) || now.Before(a.retryAt) && now.Before(r.ExpiresAt))
	}
	r, err := readRecord(a.path)
	if err != nil || isFresh(r) {
		return r.Access, err
	}
	lock, err := a.lock()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if r, err = readRecord(a.path); err != nil || isFresh(r) { // another process was first
		return r.Access, err
	}
	renewed, err := a.replace(func() (record, error) { return a.renew(r) })
	if err != nil && r.Access != refused && time.Now().Before(r.ExpiresAt) {
		a.retryAt = time.Now().Add(30 * time.Second)
		return r.Access, nil
	}
	return renewed.Access, err
}

// renew asks for new tokens: by finishing the registration, with the refresh token, or else with the key.
func (a *Account) renew(r record) (record, error) {
	ask := a.refresh
	if r.Access == "" {
		ask = a.register
	}
	tokens, err := ask(r)
	if mayHaveWorked(err) { // the second answer tells whether it has
		tokens, err = ask(r)
	}
	if errors.Is(err, errNeedsLogin) {
		tokens, err = a.login()
	}
	if err != nil {
		return r, err
	}
	if r.Access, err = client.ParseToken(tokens.Get("access_token").Text()); err != nil {
		return r, fmt.Errorf("the answer of %s %w", a.base, err)
	}
	r.Refresh = tokens.Get("refresh_token").Text()
	secret.Learn(r.Access)
	secret.Learn(r.Refresh)
	lifetime := time.Hour
	if seconds, ok := tokens.Get("expires_in").Int(); ok && seconds > 0 {
		lifetime = time.Duration(min(seconds, 24*3600)) * time.Second
	}
	now := time.Now().UTC()
	r.RefreshAt, r.ExpiresAt = now.Add(lifetime/4*3), now.Add(lifetime)
	return r, nil
}

func mayHaveWorked(err error) bool {
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		return !failure.Unsent
	}
	status, ok := errors.AsType[*client.StatusError](err)
	return ok && status.Status >= 500
}

// errNeedsLogin means that the server has the account, and has issued tokens that are not stored here.
var errNeedsLogin = errors.New("the tokens are lost")

func (a *Account) refresh(r record) (wire.Value, error) {
	if r.Refresh == "" {
		return wire.Value{}, errNeedsLogin
	}
	tokens, err := a.post(nil, refreshPath, wire.NewObject(wire.SetText("refresh_token", r.Refresh)))
	if status, ok := errors.AsType[*client.StatusError](err); ok && status.Status == http.StatusUnauthorized {
		return tokens, errNeedsLogin
	} else if err != nil {
		return tokens, fmt.Errorf("could not refresh the token: %w", err)
	}
	return tokens, nil
}

// login gets tokens for an HTTP signature. Not every version of the server gives them.
func (a *Account) login() (wire.Value, error) {
	signer := *a.identity
	signer.Settings = keys.Settings{} // with a bearer token, the server would ignore the signature
	tokens, err := a.callAuth(&signer, "get_me", wire.NewObject())
	if _, refused := errors.AsType[*refusal](err); refused || err == nil && !tokens.Get("access_token").Exists() {
		return tokens, fmt.Errorf("%w: %w", errLockedOut, &client.StatusError{
			Problem: fmt.Sprintf("%s has no valid token for %s, and gives none for its key (%v)",
				a.identity.Name, a.base, cmp.Or(err, errors.New("its answer has no token"))),
			Advice: `the key is kept; ask the server's operator, or take another handle with "anpctl keys register"`,
		})
	}
	return tokens, err
}

// refusal is a JSON-RPC error of the server, whose message is the name of the fault.
type refusal struct {
	method, name string
	code         int64
	data         wire.Value
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s was refused with %s", r.method, safetext.Quote(r.name))
}

// resultOf returns the result of a JSON-RPC response, or its error as a *refusal.
func resultOf(method string, response wire.Value) (wire.Value, error) {
	if failure := response.Get("error"); failure.Kind() == wire.Object {
		code, _ := failure.Get("code").Int()
		return wire.Value{}, &refusal{method, failure.Get("message").Text(), code, failure.Get("data")}
	}
	return response.Get("result"), nil
}

func (a *Account) callAuth(signer *keys.Identity, method string, params []byte) (wire.Value, error) {
	response, err := a.post(signer, authPath, wire.NewRequest(wire.Quote(method), method, params))
	if err != nil {
		return wire.Value{}, err
	}
	return resultOf(method, response)
}

// post makes one exchange without a token, signed if signer is not nil. An answer that is not JSON gives a missing value.
func (a *Account) post(signer *keys.Identity, path string, body []byte) (wire.Value, error) {
	c := client.New(client.Config{Transport: a.transport, Identity: signer})
	e, err := c.Endpoint(a.base.String() + path)
	if err != nil {
		return wire.Value{}, err
	}
	answer, err := c.Post(context.Background(), e, body)
	if err != nil {
		return wire.Value{}, err
	}
	root, _ := wire.Parse(answer.Body)
	if answer.Status != http.StatusOK && !root.Find("/error/code").Exists() {
		return root, statusError(e, answer, "try again later")
	}
	return root, nil
}

func statusError(e client.Endpoint, answer client.Answer, advice string) *client.StatusError {
	problem := strings.TrimSpace(fmt.Sprintf("%s answered HTTP %d %s", e, answer.Status, http.StatusText(answer.Status)))
	return &client.StatusError{Answer: answer, Problem: problem, Advice: advice}
}
