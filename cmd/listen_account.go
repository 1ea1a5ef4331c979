package cmd

import (
	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

const serversWord = "not verified: it has no proof, and only your server vouches for it"

// useAccount completes the receiver for an identity that listens to the server it is registered with.
func (a *app) useAccount(o *listenOptions, self *agent.Agent, e client.Endpoint, r *agent.Receiver) {
	account, _ := self.Account().(*awiki.Account)
	if account == nil || !account.IsSocket(e) {
		if o.trustServer {
			a.notef(`note: --trust-server does nothing here; it is for the server of an identity from "anpctl keys register"`)
		}
		return
	}
	o.network.fetches, r.Source, r.TrustServer = true, account.Listen, o.trustServer
	if o.trustServer || o.unverified {
		a.notef("note: %s passes on no proofs, so a message's sender and content are only its word", account.URL())
	} else {
		a.notef("note: %s passes on no proofs, so its messages are stored and not printed; "+
			"to print them on its word, add --trust-server", account.URL())
	}
	showVerdict := r.OnVerdict
	r.OnVerdict = func(m inbox.Message, report *inspect.Report) {
		switch {
		case m.State != inbox.Vouched && m.State != inbox.Echo:
			showVerdict(m, report)
		case m.State == inbox.Vouched && !o.trustServer && !o.unverified:
			a.notef("not printed: the message %s, said to be from %s, has no proof",
				safetext.Quote(m.MessageID), self.Directory.ShortName(report.Summary.Sender))
		}
	}
}

// noteVouched says so if a listing has left out messages that only the server vouches for.
func (a *app) noteVouched(box *inbox.Inbox, q inbox.Query) {
	if has, _ := box.HasVouched(); has && !q.Vouched && !q.Unverified && q.MessageID == "" {
		a.notef("note: messages that only your server vouches for are left out; --trust-server adds them")
	}
}

func (a *app) noteServersWord(push *wire.Envelope) {
	if push.Meta.Get(inbox.VouchedBy).Exists() && !push.Auth.Exists() {
		a.notef("note: the message %s is %s", safetext.Quote(push.Meta.Get("message_id").Text()), serversWord)
	}
}
