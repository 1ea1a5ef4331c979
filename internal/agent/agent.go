// Package agent is what an identity does: it names recipients, builds, signs and sends messages,
// keeps those that must be sent again, and receives. Package client makes the exchanges.
package agent

import (
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/keys"
)

// Agent acts as its client's identity or, if there is none, sends what needs no proof.
type Agent struct {
	*client.Client
	Directory *Directory
	home      home.Dir
}

// New returns an agent with a client of its own. It touches neither the network nor the disk.
func New(config client.Config, directory *Directory, home home.Dir) *Agent {
	if self := config.Identity; self != nil {
		directory.Trust(self.Document.DID().Host())
	}
	config.Resolver, config.Local, config.CacheFile = directory, keys.OpenStore(string(home)), home.Capabilities()
	return &Agent{client.New(config), directory, home}
}
