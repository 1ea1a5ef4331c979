package traffic

import (
	"cmp"
	"context"
	"sync"

	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

// documents is the resolver that lets a capture outlive its signers' hosts. It records each
// document that a verdict rests on, and answers from those that a capture brings.
//
// Anybody can edit a capture, so this holds only for a self-certifying document: that of an
// e1_ DID, signed by the key whose fingerprint the DID spells.
type documents struct {
	config Config

	mu    sync.RWMutex
	kept  map[string]keptDocument
	bytes int
}

type keptDocument struct {
	*keys.Document
	offered bool // it came with the traffic
}

const maxKeptBytes = 32 << 20

func newDocuments(config Config) *documents {
	return &documents{config: config, kept: map[string]keptDocument{}}
}

func (d *documents) get(did string) keptDocument {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.kept[did]
}

func (d *documents) isOffered(did string) bool { return d.get(did).offered }

// HasDocument reports whether a DID's document came with the traffic.
func (j *Judge) HasDocument(did string) bool { return j.documents.isOffered(did) }

func (d *documents) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	kept := d.get(did)
	if kept.offered {
		return kept.Document, nil
	}
	document, err := d.config.Resolver.Resolve(ctx, did)
	if err == nil && kept.Document == nil {
		d.keep(keptDocument{Document: document})
	}
	return document, err
}

func (d *documents) Invalidate(did string) bool { return d.config.Resolver.Invalidate(did) }

// offer takes a document from the traffic.
func (d *documents) offer(text []byte) {
	document, err := keys.ParseDocument(text)
	if err != nil {
		return
	}
	if d.config.Given != nil {
		if _, err := d.config.Given.Resolve(context.Background(), document.ID); err == nil {
			return
		}
	}
	d.keep(keptDocument{document, true})
}

func (d *documents) keep(document keptDocument) {
	kind, _ := document.DID().Binding()
	if kind != keys.Ed25519 || document.Check() != nil || document.CheckProof() != nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept[document.ID].Document != nil || d.bytes+len(document.Raw) > maxKeptBytes {
		return
	}
	d.kept[document.ID] = document
	d.bytes += len(document.Raw)
	if d.config.Record != nil {
		_ = d.config.Record.Write(documentFrame(document.Document)) // the next frame, or Close, reports a failure
	}
}

func documentFrame(document *keys.Document) capture.Frame {
	return capture.Frame{Kind: capture.Document, Data: document.Raw}
}

// Save writes entries to a new capture, with the documents of their signers.
func (j *Judge) Save(path string, entries []*Entry) error {
	w, err := capture.Create(path)
	if err != nil {
		return err
	}
	written := map[string]bool{}
	for _, e := range entries {
		for _, proof := range e.Report.Proofs {
			if kept := j.documents.get(proof.Signer); kept.Document != nil && !written[kept.ID] {
				written[kept.ID] = true
				_ = w.Write(documentFrame(kept.Document)) // Close reports a failure
			}
		}
		f, _ := e.Masked() // again, for the secrets that were learned after it
		if err = w.Write(f); err != nil {
			break
		}
	}
	return cmp.Or(err, w.Close())
}
