package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

type signOptions struct {
	object         bool
	created        timeFlag
	expires, nonce string
}

func newSignCommand(a *app) *cobra.Command {
	var o signOptions
	command := &cobra.Command{
		Use:   "sign [FILE...]",
		Short: "Add or replace the origin proof of each request",
		Long: `Add an origin proof (P1 Appendix A) to each request, in place of any that it has.
A missing sender_did is filled in. Every other value keeps its bytes.

With --object, a DID document is signed in the form of its own proof, which by
default is the one that the official SDKs read.

A message that cannot be signed is reported on stderr, the rest still go
through, and the exit code is 1.`,
		Example: `  anpctl build direct.send --to bob text=hello | anpctl sign
  echo '{"note":"approved"}' | anpctl sign --object`,
		RunE: func(command *cobra.Command, files []string) error { return a.runSign(command.Context(), &o, files) },
	}
	flags := command.Flags()
	flags.BoolVar(&o.object, "object", false, "make an object proof (P1 Appendix B) instead")
	flags.Var(&o.created, "created", "date the proof: Unix seconds or RFC 3339 (default now)")
	flags.StringVar(&o.expires, "expires", "", "end the proof at `TIME`, or after a duration such as 60s (default 5m)")
	flags.StringVar(&o.nonce, "nonce", "", "use `TEXT` as the nonce, to get the same bytes again (default random)")
	return command
}

func (a *app) runSign(ctx context.Context, o *signOptions, files []string) error {
	identity, err := a.identity()
	if err != nil {
		return err
	}
	newSigner := o.requestSigner
	if o.object {
		newSigner = o.objectSigner
	}
	signOne, err := newSigner(identity)
	if err != nil {
		return err
	}
	type outcome struct {
		text []byte
		err  error
	}
	s := a.newStream()
	err = eachMessage(ctx, s, files, pipeline.Each(func(item wire.Item) outcome {
		signed, err := signOne(item.Text)
		return outcome{a.formatMessage(signed), err}
	}), func(item wire.Item, result outcome) error {
		if errors.Is(result.err, keys.ErrCannotSign) {
			return result.err
		}
		if result.err != nil {
			s.fail(exitWrong)
			s.printFindings(item, inspect.RefusalFinding(result.err))
			return nil
		}
		_, err := s.out.Write(result.text)
		return err
	})
	return cmp.Or(err, exitWith(s.code))
}

func (o *signOptions) requestSigner(identity *keys.Identity) (func([]byte) ([]byte, error), error) {
	params := sign.Params{KeyID: identity.KeyID, Created: o.created.Time, Nonce: o.nonce}
	if len(o.nonce) > 1024 || strings.ContainsFunc(o.nonce, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil, usagef("--nonce must be printable ASCII, of at most 1024 characters")
	}
	lifetime, err := time.ParseDuration(cmp.Or(o.expires, sign.Lifetime.String()))
	if err != nil {
		var expires timeFlag
		if err := expires.Set(o.expires); err != nil {
			return nil, usagef("--expires: %v, or a duration such as 60s", err)
		}
		params.Expires = expires.Time
	}
	start := params.Created
	expired := params.Expires.Before(start) || start.IsZero() && time.Until(params.Expires) < 0
	if lifetime < 0 || !params.Expires.IsZero() && expired {
		return nil, usagef("--expires is before the proof is created; give a duration such as 60s, or an earlier --created")
	}
	return func(text []byte) ([]byte, error) {
		p := params
		if p.Created.IsZero() {
			p.Created = time.Now()
		}
		if p.Expires.IsZero() {
			p.Expires = p.Created.Add(lifetime)
		}
		return sign.Request(text, identity.Key, p)
	}, nil
}

func (o *signOptions) objectSigner(identity *keys.Identity) (func([]byte) ([]byte, error), error) {
	if o.expires != "" || o.nonce != "" {
		return nil, usagef("an object proof has neither --expires nor --nonce")
	}
	keyID, key, unable := identity.AssertionKey()
	if errors.Is(unable, keys.ErrCannotSign) {
		return nil, unable
	} else if unable == nil && key.Public().Type() != keys.Ed25519 {
		unable = fmt.Errorf("an object proof needs an Ed25519 key (P1 B.2), and %s has a %s key", identity.Name, key.Public().Type())
	}
	return func(text []byte) ([]byte, error) {
		if isDIDDocument(text) {
			document, err := identity.SignDocument(text, o.created.Time)
			if err != nil {
				return nil, err
			}
			return document.Raw, nil
		}
		if unable != nil {
			return nil, errkind.Wrap(keys.ErrCannotSign, unable)
		}
		if err := inspect.CheckIssuer(text, identity.DID); err != nil {
			return nil, err
		}
		return sign.Object(text, key, sign.ObjectOptions{VerificationMethod: keyID, Created: o.created.Time})
	}, nil
}

// isDIDDocument tells a document from other objects whose id is a DID.
func isDIDDocument(text []byte) bool {
	root, _ := wire.ParseObject(text)
	return strings.HasPrefix(root.Get("id").Text(), "did:") &&
		(root.Get("verificationMethod").Exists() || root.Get("authentication").Exists())
}
