// Package home knows where everything lies under $ANPCTL_HOME.
package home

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Dir is the folder that holds all of anpctl's state. It may not exist yet.
type Dir string

// Find returns $ANPCTL_HOME, or else a folder in the user's config folder.
func Find(getenv func(string) string) (Dir, error) {
	if home := getenv("ANPCTL_HOME"); home != "" {
		path, err := filepath.Abs(home)
		return Dir(path), err
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("set ANPCTL_HOME to a folder for anpctl's state: %w", err)
	}
	return Dir(filepath.Join(config, "anpctl")), nil
}

func (d Dir) join(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Identities is the folder that has a folder for each identity.
func (d Dir) Identities() string { return d.join("identities") }

// IdentityLock is the file that is locked while an identity is written.
func (d Dir) IdentityLock() string { return d.join("identities.lock") }

// IdentityIndex is the file that caches which identity has which DID.
func (d Dir) IdentityIndex() string { return d.join("cache", "identities.index") }

// Inbox is the folder of what a DID has received and sent.
func (d Dir) Inbox(did string) string { return d.join("inbox", fileName(did)) }

// Held is where releases without an inbox kept the messages that waited for their signer's document.
func (d Dir) Held(did string) string { return d.join("held", fileName(did)) }

// Groups is the file of the names that groups are saved under.
func (d Dir) Groups() string { return d.join("groups.json") }

// GroupsLock is the file that is locked while those are changed.
func (d Dir) GroupsLock() string { return d.join("groups.lock") }

// Accounts is the folder of registrations with servers.
func (d Dir) Accounts() string { return d.join("accounts") }

// Account is the file of a DID's registration and tokens.
func (d Dir) Account(did string) string { return d.join("accounts", fileName(did)+".json") }

// Retry is the folder of envelopes that are to be sent again.
func (d Dir) Retry() string { return d.join("retry") }

// Capabilities is the file that caches what endpoints support.
func (d Dir) Capabilities() string { return d.join("cache", "capabilities.json") }

// CA is the folder of the local certificate authority.
func (d Dir) CA() string { return d.join("ca") }

// EndpointStore is the local endpoint's database.
func (d Dir) EndpointStore() string { return d.join("endpoint.db") }

// Objects is the folder of the attachments that the local endpoint hosts.
func (d Dir) Objects() string { return d.join("objects") }

// Uploads is the folder that remembers which files were uploaded for which message.
func (d Dir) Uploads() string { return d.join("cache", "uploads") }

// EndpointKey is the key of the local endpoint's own DID.
func (d Dir) EndpointKey() string { return d.join("endpoint-key.pem") }

// Bridge is the folder of the bridge's key and sequence number.
func (d Dir) Bridge() string { return d.join("bridge") }

func fileName(did string) string {
	sum := sha256.Sum256([]byte(did))
	return fmt.Sprintf("%x", sum[:12])
}
