// Package testenv gives tests the data that they share.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// VectorTime is the time at which the test data's proofs are verified.
var VectorTime = time.Unix(1774785610, 0)

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Vectors returns the path of outside test data, which is in ../shared/vectors beside the
// checkout. Without that folder the test is skipped or, under ANPCTL_REQUIRE_VECTORS, fails.
func Vectors(t testing.TB, path string) string {
	t.Helper()
	folder := filepath.Join(Root(), "..", "shared", "vectors")
	if _, err := os.Stat(folder); err != nil {
		missing(t, "ANPCTL_REQUIRE_VECTORS", err)
	}
	return filepath.Join(folder, filepath.FromSlash(path))
}

// Program returns the path of an outside program that a test compares against. If it is not
// installed, the test is skipped or, under ANPCTL_REQUIRE_PROGRAMS, fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, "ANPCTL_REQUIRE_PROGRAMS", err)
	}
	return path
}

func missing(t testing.TB, requiredBy string, err error) {
	t.Helper()
	if os.Getenv(requiredBy) != "" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Lines decodes a JSON-lines file, which must not be empty.
func Lines[T any](t testing.TB, path string) []T {
	t.Helper()
	var rows []T
	for line := range bytes.Lines(Read(t, path)) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatalf("%s: line %d: %v", path, len(rows)+1, err)
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return rows
}
