package backend

import (
	"bytes"
	"context"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Masked is a node that holds the operator's credentials. Its errors, in which a server may repeat them,
// reach the bridge's callers without secrets.
type Masked struct{ Node Node }

// Describe implements [Node].
func (m Masked) Describe(ctx context.Context) (*Description, error) {
	description, err := m.Node.Describe(ctx)
	return description, maskError(err)
}

// Invoke implements [Node].
func (m Masked) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	answer, err := m.Node.Invoke(ctx, action)
	return answer, maskError(err)
}

// Query implements [Node].
func (m Masked) Query(ctx context.Context, query wire.Value) ([]byte, error) {
	answer, err := m.Node.Query(ctx, query)
	return answer, maskError(err)
}

func maskError(err error) error {
	if err == nil {
		return nil
	}
	failure := nps.AsError(err)
	masked := *failure
	masked.Details = secret.MaskJSON(failure.Details)
	masked.Code, masked.Message = secret.MaskText(failure.Code), secret.MaskText(failure.Message)
	if masked.Code == failure.Code && masked.Message == failure.Message &&
		bytes.Equal(masked.Details, failure.Details) {
		return err
	}
	return &masked
}
