package groupnames

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anpctl/anpctl/internal/home"
)

func TestSimultaneousSavesKeepEveryNameAndGiveEachOnce(t *testing.T) {
	dir := home.Dir(t.TempDir())
	const version1 = `{"version":1,"groups":[{"name":"team","did":"did:example:team"}]}`
	if err := os.WriteFile(dir.Groups(), []byte(version1), 0o600); err != nil {
		t.Fatal(err)
	}
	var savers sync.WaitGroup
	var saved atomic.Int32
	for i := range 20 {
		savers.Go(func() {
			if Save(dir, fmt.Sprint("g", i/2), fmt.Sprint("did:example:", i)) == nil {
				saved.Add(1)
			}
		})
	}
	savers.Wait()
	if list, err := Load(dir); len(list) != 11 || saved.Load() != 10 || list.DID("TEAM") != "did:example:team" {
		t.Errorf("%d saves gave %v, %v", saved.Load(), list, err)
	}
}
