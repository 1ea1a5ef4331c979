// Package agent is what an identity does: it names recipients, builds, signs and sends messages,
// keeps those that must be sent again, and receives. Package client makes the exchanges.
package agent

import (
	"sync"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/keys"
)

// Agent acts as its client's identity or, if there is none, sends what needs no proof.
type Agent struct {
	*client.Client
	Directory  *Directory
	Encryption Encryption
	home       home.Dir

	identities *keys.Store
	reloading  sync.Mutex

	mu    sync.Mutex
	inbox *inbox.Inbox
}

// New returns an agent with a client of its own. It touches neither the network nor the disk.
func New(config client.Config, directory *Directory, home home.Dir) *Agent {
	a := &Agent{Directory: directory, home: home}
	a.identities = keys.OpenStore(string(home))
	if self := config.Identity; self != nil {
		directory.Trust(self.Document.DID().Host())
		config.Store = a.store
	}
	config.Resolver, config.Local, config.CacheFile = directory, a.identities, home.Capabilities()
	a.Client = client.New(config)
	return a
}

// Inbox returns the identity's inbox, which is opened on first use.
func (a *Agent) Inbox() (*inbox.Inbox, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Identity() == nil {
		return nil, keys.ErrNoIdentity
	} else if a.inbox != nil {
		return a.inbox, nil
	}
	box, err := inbox.Open(a.home.Inbox(a.Identity().FirstDID()))
	if err != nil {
		return nil, err
	}
	if err := box.ImportHeld(a.home.Held(a.Identity().FirstDID())); err != nil {
		box.Close()
		return nil, err
	}
	a.inbox = box
	return box, nil
}

func (a *Agent) store(frame []byte) error {
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	return box.Add(frame)
}

// Close ends the agent's connections, and closes its inbox.
func (a *Agent) Close() {
	a.Client.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inbox != nil {
		a.inbox.Close()
	}
}
