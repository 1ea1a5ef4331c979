package diagnose

import (
	"context"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

// cancellingKey cancels a search at its third signature check.
type cancellingKey struct {
	checks int
	cancel context.CancelFunc
}

func (k *cancellingKey) Verify(_, _ []byte) bool {
	if k.checks++; k.checks == 3 {
		k.cancel()
	}
	return false
}

func TestARunningSearchStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	key := &cancellingKey{cancel: cancel}
	object, _ := wire.Parse([]byte(`{"b":1,"a":2,"proof":{"type":"t"}}`))
	result := Search{Memory: NewMemory(), Context: ctx}.Object(object, &Signed{KeyID: "k", Keys: []Key{{"k", key}}})
	if key.checks != 3 || !result.CutShort {
		t.Errorf("%d checks gave %+v", key.checks, result)
	}
}
