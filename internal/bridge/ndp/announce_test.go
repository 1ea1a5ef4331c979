package ndp

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var example = Announce{NID: "urn:nps:node:localhost:test", Addresses: []Address{{"127.0.0.1", 17433, "nwp"}}, Declaration: nps.Declaration{Inbound: []string{nps.MCP}}}

func TestAnnounceVectorsByteForByte(t *testing.T) {
	key := must(keys.NewPrivateKey(keys.Ed25519, bytes.Repeat([]byte{1}, 32)))
	all := must(wire.Parse(testenv.Read(t, testenv.Vectors(t, "nps/announce_canonicalization_vectors.json"))))
	for vector := range all.Get("vectors").Children() {
		input, expected := vector.Get("input"), vector.Get("expected")
		if signed := must(SignedBytes(input.Get("frame"))); !expected.Get("canonical_json").Is(string(signed)) {
			t.Errorf("%s: the signed bytes are %s", vector.Get("id").Text(), signed)
		}
		signature := must(wire.Parse(must(Sign(input.Get("frame").Raw(), key)))).Get("signature").Text()
		if input.Get("signature").Is(signature) != expected.Get("signature_valid").True() || !input.Get("public_key").Is((&Signer{key: key}).PublicKey()) {
			t.Errorf("%s: the signature is %s", vector.Get("id").Text(), signature)
		}
	}
}

// 012 has two good declarations and 013 an empty one. 016 has a shape that Announce cannot hold.
func TestRegistryVectorsOnBridges(t *testing.T) {
	all := must(wire.Parse(testenv.Read(t, testenv.Vectors(t, "nps/registry_consistency_vectors.json"))))
	for _, index := range []string{"11", "12", "15"} {
		vector := all.Find("/vectors/" + index)
		var announce Announce
		err := json.Unmarshal(vector.Find("/input/announces/0/frame").Raw(), &announce)
		if accepted := err == nil && announce.Check() == nil; accepted != vector.Find("/expected/decisions/0").Is("accepted") {
			t.Errorf("%s: accepted is %v", vector.Get("id").Text(), accepted)
		}
	}
}

func TestSignedBytes(t *testing.T) {
	frame := must(wire.Parse([]byte(`{"frame":"0x30","z":[],"health":"healthy","gone":null,"a":{"y":1,"x":2},"signature":"s"}`)))
	if got := string(must(SignedBytes(frame))); got != `{"a":{"x":2,"y":1},"heartbeat_interval_ms":60000,"z":[]}` {
		t.Error(got)
	}
}

func sequenceOf(t *testing.T, folder string, now time.Time) int64 {
	t.Helper()
	signer := must(OpenSigner(folder))
	frame := must(wire.Parse(must(signer.Sign(example, now))))
	decode := func(text string) []byte {
		return must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, "ed25519:")))
	}
	if !must(keys.NewPublicKey(keys.Ed25519, decode(signer.PublicKey()))).Verify(must(SignedBytes(frame)), decode(frame.Get("signature").Text())) {
		t.Errorf("the signature does not verify: %s", frame.Raw())
	}
	sequence, _ := frame.Get("graph_seq").Int()
	return sequence
}

func TestTheSequenceRisesAcrossRestarts(t *testing.T) {
	folder, now := filepath.Join(t.TempDir(), "new", "bridge"), testenv.VectorTime
	last := sequenceOf(t, folder, now)
	key := must(OpenSigner(folder)).PublicKey()
	rises := func(when string, now time.Time) {
		next := sequenceOf(t, folder, now)
		if next <= last || must(OpenSigner(folder)).PublicKey() != key {
			t.Errorf("%s: %d came after %d, or the key changed", when, next, last)
		}
		last = next
	}
	rises("in the same instant", now)
	rises("with the clock set back", now.Add(-time.Hour))
	if err := os.Remove(filepath.Join(folder, stateFile)); err != nil {
		t.Fatal(err)
	}
	rises("without the file", now.Add(time.Second))
	if mode := must(os.Stat(filepath.Join(folder, keyFile))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key's mode is %v", mode)
	}
}

func TestStoredState(t *testing.T) {
	for content, problem := range map[string]string{
		string(testenv.Read(t, "testdata/v1/announce.json")): "",
		`{"version":2,"graph_seq":1}`:                        "newer anpctl",
		`{"version":1,`:                                      "damaged",
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, stateFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if problem == "" {
			if got := sequenceOf(t, folder, testenv.VectorTime); got != 1798896000000001 {
				t.Errorf("version 1 led to %d", got)
			}
		} else if _, err := must(OpenSigner(folder)).Sign(example, time.Now()); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s gave %v", content, err)
		}
	}
}

func TestNoAnnounceWithoutItsSequenceOnDisk(t *testing.T) {
	signer := must(OpenSigner(t.TempDir()))
	signer.folder = filepath.Join(signer.folder, "gone")
	if frame, err := signer.Sign(example, time.Now()); err == nil {
		t.Errorf("signed %s", frame)
	}
}
