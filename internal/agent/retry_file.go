package agent

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/keys"
)

// RetryFile keeps envelopes that got no answer, one to a line, since what they were made from may be gone.
type RetryFile struct {
	// MaySign says that the identity had validly signed every envelope, so each may get a fresh proof.
	MaySign bool

	agent *Agent
	file  *os.File
	err   error
}

// NewRetryFile returns a file that is made when the first envelope is added.
func (a *Agent) NewRetryFile() *RetryFile { return &RetryFile{agent: a, MaySign: a.Identity() != nil} }

// Add appends an envelope that was sent at some time. [RetryFile.Close] reports a failure.
func (f *RetryFile) Add(envelope []byte, sent time.Time) {
	f.MaySign = f.MaySign && isSignedBy(f.agent.Identity(), envelope, sent)
	if folder := f.agent.home.Retry(); f.file == nil && f.err == nil {
		if f.err = os.MkdirAll(folder, 0o700); f.err == nil {
			f.file, f.err = os.CreateTemp(folder, time.Now().UTC().Format("20060102-150405-*.jsonl"))
		}
	}
	if f.err == nil {
		_, f.err = f.file.Write(append(slices.Clip(bytes.TrimSpace(envelope)), '\n'))
	}
}

// isSignedBy checks the proof, since anybody can write a message that names the identity as its sender.
func isSignedBy(identity *keys.Identity, envelope []byte, at time.Time) bool {
	verifier := inspect.NewVerifier(inspect.Options{Resolver: keys.NewDocuments(identity.Document), Signer: identity.DID})
	report := verifier.VerifyAt(context.Background(), envelope, at)
	return report.OK && report.Verdict == inspect.Verified && hasOriginProof(&report)
}

// Close returns the file's path. If not all could be written, it removes the file.
func (f *RetryFile) Close() (path string, err error) {
	if f.err == nil {
		f.err = f.file.Close()
	}
	if f.err != nil {
		f.Discard()
		return "", f.err
	}
	return f.file.Name(), nil
}

// Discard removes the file.
func (f *RetryFile) Discard() {
	if f.file != nil {
		f.file.Close()
		_ = os.Remove(f.file.Name()) // it does no harm where it is
	}
}
