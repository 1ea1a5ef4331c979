package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// readTextOrCaption is readContent, except that a message with files need have no text.
func (a *app) readTextOrCaption(o *sendOptions, text []string) (wire.Member, error) {
	fromStdin := slices.DeleteFunc(slices.Concat(o.files, text), func(name string) bool { return name != "-" })
	switch {
	case o.files == nil:
	case o.payload != "" || o.draft.ContentType != "" || o.mentions != nil:
		return wire.Member{}, usagef("--file sends a manifest, so it cannot go with --payload, --content-type or --mention")
	case len(fromStdin) > 1:
		return wire.Member{}, usagef("standard input can be read only once")
	case len(text) == 0 || text[0] == "":
		return wire.Drop("text"), nil
	}
	return a.readContent(o.payload, text)
}

// attach uploads files, and returns the draft with their manifest. The draft's text becomes the caption.
func (a *app) attach(ctx context.Context, c *caller, d catalog.Draft, paths []string) (catalog.Draft, error) {
	encrypts, err := c.Encrypts(d)
	if err != nil {
		return d, err
	}
	var sources []*files.Source
	for _, path := range paths {
		source, err := a.openSource(path)
		if err != nil {
			return d, fmt.Errorf("--file: %w", err)
		}
		defer source.Close()
		sources = append(sources, source)
	}
	body, _ := wire.Parse(d.Body) // it was built here
	withManifest := func(attachments []files.Attachment) catalog.Draft {
		manifest := files.Manifest(attachments, body.Get("text").Text())
		d.ContentType, d.Body = catalog.Manifest, body.Edit(wire.Drop("text"), wire.Set("payload", manifest))
		return d
	}
	if encrypts {
		earlier, err := encryptSources(c, d, sources)
		if err != nil {
			return d, exitWith(a.showFileError(err))
		} else if earlier != nil {
			return withManifest(earlier), nil
		}
	}
	if c.dryRun {
		a.notef("note: nothing is uploaded, so the manifest's object_uri is a placeholder")
		attachments, err := files.Preview(ctx, sources)
		return withManifest(attachments), err
	}
	mayRepeat := d.MessageID != ""
	d.MessageID = cmp.Or(d.MessageID, catalog.NewID("msg"))
	attachments, err := a.upload(ctx, c, withManifest(files.Placeholders(sources)), sources, mayRepeat)
	if err != nil {
		return d, exitWith(a.showFileError(err))
	}
	// P7 wants https, so lint would refuse the URLs of a plain server on this machine. All else has been checked.
	c.raw = c.raw || slices.ContainsFunc(attachments, func(attachment files.Attachment) bool {
		u, err := transport.ParseURL(attachment.URI)
		return err == nil && transport.IsPlain(u) && netguard.IsLoopbackHost(u.Host)
	})
	return withManifest(attachments), nil
}

// encryptSources encrypts each source, unless they all went out before under the draft's id. Then it returns their entries.
func encryptSources(c *caller, d catalog.Draft, sources []*files.Source) (earlier []files.Attachment, err error) {
	box, err := c.Inbox()
	if err == nil && d.MessageID != "" {
		earlier = files.SentBefore(box, d.Target, d.MessageID, sources)
	}
	for i := 0; i < len(sources) && earlier == nil && err == nil; i++ {
		err = sources[i].Encrypt()
	}
	return earlier, err
}

func (a *app) openSource(path string) (*files.Source, error) {
	if path != "-" {
		return files.Open(path)
	}
	_, r, _ := a.open(path) // standard input is open already
	defer r.Close()
	return files.Spool("stdin", r)
}

// upload first checks the draft, whose manifest has placeholders, so that a message that cannot be sent
// costs no upload. It points the caller at the endpoint that must get the message.
func (a *app) upload(ctx context.Context, c *caller, d catalog.Draft, sources []*files.Source, mayRepeat bool,
) ([]files.Attachment, error) {
	uploader, err := a.filesClient(c.Agent, &c.network, "uploading")
	if err != nil {
		return nil, err
	}
	uploader.Socket = c.socket
	route, err := c.route(ctx, d.Target, d.Row())
	if err != nil {
		return nil, err
	}
	endpoint := uploader.Through(ctx, route)
	if endpoint.URL != route.URL {
		c.network.endpoint = endpoint.URL.String() // the identity's own, which gets its credentials anyway
	}
	m, err := c.Rehearse(ctx, endpoint, d, c.raw)
	if refusal, ok := errors.AsType[*agent.LintError](err); ok {
		return nil, a.refuseToSend(refusal.Envelope, &refusal.Report)
	} else if err != nil {
		return nil, err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	defer a.stderr.progress("")
	return uploader.Upload(ctx, files.Outgoing{
		Endpoint: endpoint, TargetKind: m.TargetKind, Target: m.Target, Security: m.SecurityProfile,
		MessageID: m.MessageID, MayRepeat: mayRepeat,
	}, sources)
}
