package cmd

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func newDemoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Send, receive and break a signed message, step by step",
		Long: `Start an endpoint, make two identities, send a signed message and receive it over
WSS, and then see a changed byte, a signer's mistake and an HTTP signature
for the wrong URL caught and explained.

The commands shown are really run, in a temporary home and on a free port.
Nothing leaves this machine, and your own identities are not touched.`,
		Example: "  anpctl demo",
		Args:    needArgs(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return a.demo(command.Context()) },
	}
}

func (a *app) demo(ctx context.Context) error {
	// Neither Ctrl+C nor "| head" may leave the home behind.
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)
	home, err := os.MkdirTemp("", "anpctl-demo-")
	if err != nil {
		return err
	}
	t := newTour(ctx, a, home)
	runDemoSteps(t)
	t.stopEndpoint()
	return errors.Join(t.err, os.RemoveAll(home))
}

func runDemoSteps(t *tour) {
	t.say(t.stdout.Bold("A signed message from Alice to Bob, and three ways to break it.") + "\n" +
		t.stdout.Faint("Each command is really run, in a temporary home that is then removed."))

	t.step("Start a local endpoint, with TLS from its own CA")
	host := t.startEndpoint()

	t.step("Make two identities")
	t.run(exitOK, "anpctl keys new alice --domain "+host)
	t.run(exitOK, "anpctl keys new bob --domain "+host)

	t.step("Alice signs a message to Bob, and sends it")
	t.run(exitOK, "anpctl send bob 'Hello, Bob!'")

	t.step("Bob receives it over WSS, with Alice's proof intact")
	t.run(exitOK, "anpctl listen -i bob --count 1 > push.json")
	t.show("jq -r .params.body.text push.json", textOf(t.read("push.json")))
	t.run(exitOK, "anpctl verify push.json")

	t.step("Change one byte of a signed request, and it is caught")
	t.run(exitOK, "anpctl build direct.send --to bob text=pay-100 | anpctl sign > request.json")
	t.make("changed.json", func() ([]byte, error) {
		return bytes.Replace(t.read("request.json"), []byte("pay-100"), []byte("pay-900"), 1), nil
	})
	t.show("sed s/pay-100/pay-900/ request.json > changed.json", "")
	t.run(exitWrong, "anpctl verify changed.json")

	t.step("Sign it as a careless Python agent would, and the endpoint names the mistake")
	t.make("python.json", func() ([]byte, error) {
		return signLikePython(t.read("request.json"), keys.OpenStore(t.home))
	})
	t.show("# python.json is signed over json.dumps(request, sort_keys=True)", "")
	t.run(exitRefused, "anpctl call < python.json > answer.json")

	t.step("Add a query to a signed HTTP request, and the signature is diagnosed")
	t.run(exitOK, "anpctl http https://"+host+"/book seats:=2 --dry-run > post.http")
	t.make("query.http", func() ([]byte, error) {
		return bytes.Replace(t.read("post.http"), []byte("/book"), []byte("/book?room=7"), 1), nil
	})
	t.show("sed '1s,/book,/book?room=7,' post.http > query.http", "")
	t.run(exitWrong, "anpctl verify < query.http")

	t.step("The endpoint logged each exchange")
	t.show("", withoutFindings(t.stopEndpoint()))

	t.say("\n" + t.stdout.Bold("Your turn.") + ` Run "anpctl serve" in one terminal, and in another:

   anpctl keys new alice && anpctl keys new bob
   anpctl send bob hello
   anpctl listen -i bob`)
}

// withoutFindings drops the findings that a log has under its lines, since the tour has shown them.
func withoutFindings(log string) string {
	return regexp.MustCompile(`(?m)^ +(\x1b\[[\d;]*m)?(error|warning|note)\[.*\n( .*\n)*`).ReplaceAllString(log, "")
}

func textOf(push []byte) string {
	root, _ := wire.Parse(push)
	return root.Find("/params/body/text").Text()
}

// signLikePython signs a request again, over what json.dumps(..., sort_keys=True) makes of it.
func signLikePython(request []byte, identities *keys.Store) ([]byte, error) {
	e, err := wire.ParseEnvelope(request)
	if err != nil {
		return nil, err
	}
	proof := e.Auth.Get("origin_proof")
	sender, senderErr := identities.ByDID(e.Sender())
	input, inputErr := sign.ParseInput(proof.Get("signatureInput").Text())
	canonical, canonicalErr := sign.RequestObject(e.Method.Raw(), e.Meta.Raw(), e.Body.Raw())
	spaces := jsontext.SpaceAfterColon(true)
	spaced, spacedErr := jsontext.AppendFormat(nil, canonical, spaces, jsontext.SpaceAfterComma(true))
	if err := errors.Join(senderErr, inputErr, canonicalErr, spacedErr); err != nil {
		return nil, err
	}
	digest := sign.ContentDigest(spaced)
	components := sign.OriginComponents(e.Method.Text(), sign.TargetURI(e.Target()), digest)
	signature, err := sender.Key.Sign(sign.Base(components, input.Params))
	encoded := sign.Label + "=:" + base64.StdEncoding.EncodeToString(signature) + ":"
	wrong := proof.Edit(wire.SetText("contentDigest", digest), wire.SetText("signature", encoded))
	return e.WithParams(wire.Set("auth", e.Auth.Edit(wire.Set("origin_proof", wrong)))), err
}
