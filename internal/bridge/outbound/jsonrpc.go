package outbound

import (
	"cmp"
	"crypto/rand"

	"github.com/anpctl/anpctl/internal/wire"
)

// rpcMethod returns the JSON-RPC method that the request names, or "".
func (c *call) rpcMethod() string {
	return firstOf(c.extra("rpc_method", "method"), c.params.Get("rpc_method")).Text()
}

// namedRPCParams returns the parameters if the request sets them apart from its other members.
func (c *call) namedRPCParams() wire.Value {
	return firstOf(c.extra("rpc_params", "params"), c.params.Get("rpc_params"),
		c.params.Get("params"), c.params.Get("body"))
}

func (c *call) rpcParams() wire.Value {
	rest, _ := wire.Parse(c.remainder("rpc_method", "method", "id"))
	return firstOf(c.namedRPCParams(), rest)
}

// rpcID returns the JSON text of the call's id, which carries the correlation id unless the request names another.
func (c *call) rpcID() []byte {
	if id := firstOf(c.extra("id"), c.params.Get("id")); id.Kind() == wire.String || id.Kind() == wire.Number {
		return id.Raw()
	}
	return wire.Quote(cmp.Or(c.action.RequestID, c.action.IdempotencyKey, rand.Text()))
}
