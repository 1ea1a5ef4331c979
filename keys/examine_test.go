package keys_test

import (
	"context"

	"github.com/anpctl/anpctl/internal/identity/examine"
	"github.com/anpctl/anpctl/keys"
)

func init() {
	keys.Examine = func(ctx context.Context, r *keys.WebResolver, did keys.DID) error {
		return examine.DID(ctx, r, did).Err
	}
}
