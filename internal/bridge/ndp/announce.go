// Package ndp makes a Bridge Node's signed AnnounceFrame (NDP §3.1, §7.4).
package ndp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/sign"
)

const (
	heartbeatMillis = 60_000
	ttlSeconds      = 300
)

// Announce describes a bridge to a registry.
type Announce struct {
	NID       string    `json:"nid"`
	Addresses []Address `json:"addresses"`
	nps.Declaration
}

// Address is where a node listens.
type Address struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Protocol string `json:"protocol"`
}

// Check refuses what a registry would.
func (a Announce) Check() error {
	if len(a.Inbound)+len(a.Outbound) == 0 {
		return errors.New("a bridge must declare at least one protocol, inbound or outbound")
	}
	rest, isNode := strings.CutPrefix(a.NID, "urn:nps:node:")
	domain, name, _ := strings.Cut(rest, ":")
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	if !isNode || domain == "" || name == "" || strings.Trim(strings.ToLower(domain+name), allowed) != "" {
		return fmt.Errorf("the NID %q is not of the form urn:nps:node:DOMAIN:NAME", a.NID)
	}
	return nil
}

// frame has no empty array: the NPS Go SDK drops those before it checks the signature.
func (a Announce) frame(sequence uint64, now time.Time) ([]byte, error) {
	capabilities := []string{"nwp:action"} // a required member
	if len(a.Inbound) > 0 {
		capabilities = append(capabilities, "nwp:query")
	}
	text, err := json.Marshal(struct {
		Frame string `json:"frame"`
		Announce
		NodeType     nwp.NodeType   `json:"node_type"`
		Roles        []nwp.NodeType `json:"node_roles"`
		Capabilities []string       `json:"capabilities"`
		TTL          int            `json:"ttl"`
		Heartbeat    int            `json:"heartbeat_interval_ms"`
		Timestamp    string         `json:"timestamp"`
		Sequence     uint64         `json:"graph_seq"`
	}{"0x30", a, nwp.BridgeNode, []nwp.NodeType{nwp.BridgeNode}, capabilities,
		ttlSeconds, heartbeatMillis, now.UTC().Format(time.RFC3339), sequence})
	if err != nil {
		return nil, err
	}
	frame, err := wire.Parse(text)
	var empty []wire.Member
	for member := range frame.Children() {
		if member.Kind() == wire.Array && member.Len() == 0 {
			empty = append(empty, wire.Drop(member.Name()))
		}
	}
	return frame.Edit(empty...), err
}

// SignedBytes returns what the signature of an AnnounceFrame covers.
func SignedBytes(frame wire.Value) ([]byte, error) {
	edits := []wire.Member{wire.Drop("frame"), wire.Drop("signature"), wire.Drop("health"), wire.Drop("last_seen")}
	for member := range frame.Children() {
		if !nwp.Present(member) && member.Name() != "heartbeat_interval_ms" {
			edits = append(edits, wire.Drop(member.Name()))
		}
	}
	if !nwp.Present(frame.Get("heartbeat_interval_ms")) {
		edits = append(edits, nwp.Number("heartbeat_interval_ms", heartbeatMillis))
	}
	return wire.Canonical(frame.Edit(edits...))
}

// Sign returns an AnnounceFrame with its signature, for which key must be an Ed25519 key.
func Sign(text []byte, key sign.Signer) ([]byte, error) {
	frame, err := wire.ParseObject(text)
	if err != nil {
		return nil, err
	}
	signed, err := SignedBytes(frame)
	if err != nil {
		return nil, err
	}
	signature, err := key.Sign(signed)
	return frame.Edit(wire.SetText("signature", encode(signature))), err
}

// encode writes a signature or a raw public key as NPS does.
func encode(raw []byte) string { return "ed25519:" + base64.RawURLEncoding.EncodeToString(raw) }
