package a2aserver

import (
	"cmp"
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/anpctl/anpctl/internal/wire"
)

// CardOptions are what the host knows of the endpoint and of the caller.
type CardOptions struct {
	URL        string
	NeedsToken bool
	// Unauthenticated means that the caller lacks the token. Its card lists no skills.
	Unauthenticated bool
}

// Card returns an agent card that clients of all three dialects can read.
func (s *Server) Card(ctx context.Context, o CardOptions) ([]byte, error) {
	input, output := []string{"text", "data", "text/plain", "application/json"}, []string{"data", "application/json"}
	card := &a2a.AgentCard{
		Name: "anpctl-bridge", Version: s.version,
		Description:       `Runs one skill for each message. Put the skill's id in the metadata as "skill_id", and its parameters in a data part.`,
		DefaultInputModes: input, DefaultOutputModes: output,
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(o.URL, a2a.TransportProtocolJSONRPC),
			{URL: o.URL, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
	}
	if o.NeedsToken {
		card.SecuritySchemes = a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"bearer": {}}}
	}
	if !o.Unauthenticated {
		for _, tool := range s.nodes.Tools(ctx) {
			card.Skills = append(card.Skills, a2a.AgentSkill{
				ID: tool.Name, Name: tool.ActionID, Description: cmp.Or(tool.Description, tool.ActionID),
				Tags: []string{tool.Node}, InputModes: input, OutputModes: output,
			})
		}
	}
	text, err := a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(ctx)
	if err != nil {
		return nil, err
	}
	written, err := wire.Parse(text)
	// The first drafts have one more capability, and no dialect takes null for the skills.
	edits := []wire.Member{wire.Set("capabilities",
		written.Get("capabilities").Edit(wire.Set("stateTransitionHistory", []byte("false"))))}
	if o.NeedsToken {
		// The library writes the 1.0 form of the scheme under a name that its own 1.0 client does not read.
		bearer := written.Find("/securitySchemes/bearer")
		both := bearer.Edit(wire.Drop("http"), wire.Set("httpAuthSecurityScheme", bearer.Get("http").Raw()))
		edits = append(edits, wire.Set("securitySchemes", wire.NewObject(wire.Set("bearer", both))))
	}
	if len(card.Skills) == 0 {
		edits = append(edits, wire.Set("skills", []byte("[]")))
	}
	return wire.Compact(written.Edit(edits...)), err
}
