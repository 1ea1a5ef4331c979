package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

const maxTokenBytes = 64 << 10

// Account is an identity's registration with a server that issues short-lived tokens and keeps its messages.
type Account interface {
	// URL is on the only origin that gets the token.
	URL() *url.URL
	// Token returns a current token. refused is one that the server has just refused, or "".
	Token(refused string) (string, error)
	// RefusesToken reports whether an answer says that its request was not carried out because of the token.
	RefusesToken(Answer) bool
	// Close returns when no token is being renewed.
	Close()
}

// credentials holds the user's bearer token and the tokens that servers issued.
type credentials struct {
	file string
	home map[string]bool // if not nil, the only origins that get the user's token

	account Account // if the token is its own

	issued *lru.Cache[string, issuedToken] // by origin

	mu     sync.Mutex
	bearer string
}

type issuedToken struct {
	token   string
	expires time.Time
}

func (c *credentials) init(config Config) {
	c.file = config.BearerFile
	c.issued, _ = lru.New[string, issuedToken](maxOrigins) // the size is positive
	secret.Learn(config.Bearer)
	secret.LearnRequest("", config.Header)
	if c.file == "" {
		c.bearer = config.Bearer
	}
	if self := config.Identity; self != nil && c.file == "" && c.bearer == "" {
		c.file, c.home = self.Settings.BearerFile, homeOrigins(self, config.Transport)
	}
	if config.Account != nil && c.file == "" && c.bearer == "" {
		c.account = config.Account
		c.home = map[string]bool{transport.Origin(config.Transport.Map(c.account.URL())): true}
	}
}

// accountToken is [Account.Token]. If that gets no answer, the request that needed the token is still unsent.
func (c *credentials) accountToken(refused string) (string, error) {
	token, err := c.account.Token(refused)
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		failure.Unsent = true
	}
	return token, err
}

// renewToken returns a hop like h, with a token in place of the one that the server has refused.
func (h *hop) renewToken(upgrade bool) (*hop, error) {
	if _, err := h.credentials.accountToken(h.accountToken); err != nil {
		return nil, err
	}
	return h.newHop(h.endpoint, h.body, upgrade)
}

func homeOrigins(self *keys.Identity, t *transport.Transport) map[string]bool {
	urls := []string{self.Settings.SendURL, self.Settings.ListenURL, self.Document.DID().DocumentURL()}
	for _, service := range self.Document.MessageServices() {
		urls = append(urls, service.Endpoint)
	}
	origins := map[string]bool{}
	for _, text := range urls {
		if u, err := transport.ParseURL(text); err == nil {
			origins[transport.Origin(t.Map(u))] = true
		}
	}
	return origins
}

// ParseToken returns the bearer token in text, which may have spaces around it or "Bearer" before it.
// Its errors do not quote the text.
func ParseToken(text string) (string, error) {
	words := strings.Fields(text)
	if len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		words = words[1:]
	}
	switch {
	case len(words) == 0:
		return "", errors.New("holds no token")
	case strings.ContainsAny(words[0][:1], `{["'`):
		return "", errors.New("holds JSON or quoted text; it should hold the bare token, as jq -r prints it")
	case len(words) > 1:
		return "", errors.New("holds several words or lines; it should hold the token alone")
	case strings.ContainsFunc(words[0], func(r rune) bool { return r < '!' || r > '~' }):
		return "", errors.New("holds a character that no token has; a token is printable ASCII")
	}
	return words[0], nil
}

// userToken returns the token for an origin that the user chose, or "". With reread it looks at the
// file again, which may have been refreshed; one that has been used up, such as a pipe, is no fault.
func (c *credentials) userToken(origin string, reread bool) (string, error) {
	if c.home != nil && !c.home[origin] {
		return "", nil
	} else if c.account != nil {
		return c.accountToken("")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != "" && (c.bearer == "" || reread) {
		token, err := ReadToken(c.file)
		if c.bearer = cmp.Or(token, c.bearer); c.bearer == "" {
			return "", fmt.Errorf("could not use the bearer file: %w", err)
		}
	}
	return c.bearer, nil
}

// ReadToken returns the bearer token in a file.
func ReadToken(file string) (string, error) {
	text, err := wire.ReadTextFile(file, maxTokenBytes)
	if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG)) && mayBeToken(file) {
		return "", fmt.Errorf("%w; its name is not shown, since it may be the token itself", fs.ErrNotExist)
	} else if err != nil {
		return "", err
	}
	token, err := ParseToken(string(text))
	if err != nil {
		return "", fmt.Errorf("%s %w", file, err)
	}
	secret.Learn(token)
	return token, nil
}

// mayBeToken tells a token that was typed in place of its file from a mistyped path.
func mayBeToken(name string) bool {
	const shortest = 20
	return len(name) >= shortest && !strings.ContainsAny(name, `/\`)
}

func withQueryToken(u *url.URL, token string) (*url.URL, error) {
	if token == "" {
		return nil, fmt.Errorf("the URL has %s, but there is no token for it; give one with --bearer-file or ANPCTL_BEARER", secret.Placeholder)
	}
	filled := *u
	filled.RawQuery = strings.ReplaceAll(u.RawQuery, secret.Placeholder, url.QueryEscape(token))
	return &filled, nil
}

func (c *credentials) issuedBy(origin string) string {
	if issued, _ := c.issued.Get(origin); time.Now().Before(issued.expires) {
		return issued.token
	}
	return ""
}

// keep remembers the token that an answer issues, if it does. Servers of the older header send it as Authorization.
func (c *credentials) keep(origin string, header http.Header) {
	params := wire.AuthParams(header.Values("Authentication-Info")...)
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); len(params) == 0 && token != "" {
		params["token_type"], params["access_token"] = scheme, token
	}
	token, err := ParseToken(params["access_token"])
	if err != nil || !strings.EqualFold(cmp.Or(params["token_type"], "Bearer"), "Bearer") {
		return
	}
	seconds, err := strconv.ParseInt(params["expires_in"], 10, 32)
	if err != nil {
		seconds = 3600
	}
	// Given up a little early, so that it does not expire on the way.
	c.issued.Add(origin, issuedToken{token, time.Now().Add(time.Duration(seconds) * time.Second / 10 * 9)})
}
