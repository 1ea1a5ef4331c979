package client

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
)

const (
	// CapabilityLifetime is how long an endpoint's capabilities are relied on (P1 §14.3).
	CapabilityLifetime = 5 * time.Minute

	cacheVersion    = 1
	maxCacheEntries = 256
)

// capabilityCache is disposable: a damaged file counts as empty, and of two processes that write at
// once, one loses an entry.
type capabilityCache struct {
	file string

	mu      sync.Mutex
	entries map[string]cacheEntry // nil until the file has been read
	newer   error                 // set if the file is a later release's, and so not ours to replace
}

type cacheFile struct {
	Version   int                   `json:"version"`
	Endpoints map[string]cacheEntry `json:"endpoints"`
}

type cacheEntry struct {
	Asked        time.Time    `json:"asked"`
	Capabilities Capabilities `json:"capabilities"`
}

func (e cacheEntry) holdsAt(now time.Time) bool {
	return !now.Before(e.Asked) && now.Sub(e.Asked) < CapabilityLifetime
}

// cacheKey includes the caller, whom a server may answer differently. It is a hash because a URL
// may hold a token.
func (c *Client) cacheKey(e Endpoint) string {
	caller := ""
	if self := c.Identity(); self != nil {
		caller = self.DID
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(caller+" "+c.transport.Map(e.URL).String())))
}

func (c *capabilityCache) get(key string, now time.Time) (Capabilities, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	entry, ok := c.entries[key]
	return entry.Capabilities, ok && entry.holdsAt(now)
}

func (c *capabilityCache) put(key string, capabilities Capabilities, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	maps.DeleteFunc(c.entries, func(_ string, e cacheEntry) bool { return !e.holdsAt(now) || len(c.entries) >= maxCacheEntries })
	c.entries[key] = cacheEntry{now, capabilities}
	return c.save()
}

func (c *capabilityCache) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	if _, ok := c.entries[key]; ok {
		delete(c.entries, key)
		_ = c.save() // at worst the entry lasts until it expires
	}
}

func (c *capabilityCache) load() {
	if c.entries != nil {
		return
	}
	c.entries = map[string]cacheEntry{}
	text, _ := os.ReadFile(c.file)
	var stored cacheFile
	err := json.Unmarshal(text, &stored)
	if stored.Version > cacheVersion {
		c.newer = fmt.Errorf("%s is from a later release of anpctl (version %d); delete it if you no longer use that", c.file, stored.Version)
	} else if err == nil && stored.Version == cacheVersion {
		maps.Copy(c.entries, stored.Endpoints)
	}
}

func (c *capabilityCache) save() error {
	if c.file == "" || c.newer != nil {
		return c.newer
	}
	text, err := json.Marshal(cacheFile{cacheVersion, c.entries}, json.Deterministic(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.file), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(c.file, append(text, '\n'), 0o600)
}
