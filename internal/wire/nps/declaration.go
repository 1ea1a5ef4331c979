package nps

import (
	"slices"
	"strings"
)

// The protocols that a bridge can declare. Inbound HTTP is reserved and has no mapping.
const (
	A2A  = "a2a"
	GRPC = "grpc"
	HTTP = "http"
	MCP  = "mcp"
)

// Declaration says which protocols a bridge translates in each direction (NPS-CR-0010 §3.2).
type Declaration struct {
	Outbound []string `json:"bridge_protocols"`
	Inbound  []string `json:"bridge_inbound_protocols"`
}

// CheckInbound refuses a protocol that is not served inbound.
func (d Declaration) CheckInbound(protocol string) error {
	if slices.Contains(d.Inbound, protocol) {
		return nil
	}
	return d.refuse(CodeDirectionUnsupported, protocol, "inbound")
}

// CheckOutbound refuses a protocol that is not dispatched outbound.
func (d Declaration) CheckOutbound(protocol string) error {
	switch {
	case slices.Contains(d.Outbound, protocol):
		return nil
	case len(d.Outbound) == 0 || slices.Contains(d.Inbound, protocol):
		return d.refuse(CodeDirectionUnsupported, protocol, "outbound")
	}
	return d.refuse(CodeProtocolUnsupported, protocol, "outbound")
}

// The message repeats the hint, for gRPC clients and others that show no error data.
func (d Declaration) refuse(code, protocol, direction string) *Error {
	err := Errorf(code, "this bridge does not declare %.40q %s (bridge_protocols: [%s], bridge_inbound_protocols: [%s])",
		protocol, direction, strings.Join(d.Outbound, ", "), strings.Join(d.Inbound, ", "))
	err.Hint = &d
	return err
}
