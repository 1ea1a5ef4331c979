// Package grpcserver serves a bridge's nodes over gRPC as NwpIngress, with reflection and health.
package grpcserver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver/ingress"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// New returns a server that takes messages of up to maxBody bytes. It serves a listener of its own
// or, as an http.Handler, a port that it shares.
func New(nodes *backend.Set, maxBody int) *grpc.Server {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxBody), grpc.UnaryInterceptor(mapErrors))
	ingress.RegisterNwpIngressServer(server, &service{nodes: nodes})
	checks := health.NewServer()
	checks.SetServingStatus(ingress.NwpIngress_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	return server
}

func mapErrors(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	if _, mapped := status.FromError(err); mapped {
		return response, err
	}
	failure := nps.AsError(err)
	return nil, status.Error(codes.Code(failure.Status.GRPC()), statusMessage(failure))
}

// statusMessage is bounded, as it travels in a header, of which clients take some 8 KiB.
func statusMessage(failure *nps.Error) string { return fmt.Sprintf("%.2000s", failure.Error()) }

// Refuse answers a gRPC request that is not to reach the server.
func Refuse(w http.ResponseWriter, err error) {
	failure := nps.AsError(err)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(failure.Status.GRPC()))
	w.Header().Set("Grpc-Message", percentEncode(statusMessage(failure)))
	w.WriteHeader(http.StatusOK)
}

// percentEncode escapes no more than gRPC asks for. Node's client does not decode a %2C.
func percentEncode(text string) string {
	var encoded []byte
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		} else {
			encoded = append(encoded, b)
		}
	}
	return string(encoded)
}

type service struct {
	ingress.UnimplementedNwpIngressServer
	nodes *backend.Set
}

func (s *service) GetManifest(ctx context.Context, request *ingress.ManifestRequest) (*ingress.ManifestResponse, error) {
	name, err := s.upstream(ctx, request.GetCtx(), func(nwp.NodeType) bool { return true })
	if err != nil {
		return nil, err
	}
	node, err := s.nodes.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	return &ingress.ManifestResponse{NwmJson: node.Manifest, NodeType: string(node.Type)}, nil
}

// Invoke drops agent_nid. It is a claim that nothing proves, and the node might believe it.
func (s *service) Invoke(ctx context.Context, request *ingress.InvokeRequest) (*ingress.InvokeResponse, error) {
	if request.GetActionId() == "" {
		return nil, nps.Errorf(nps.CodeParamsInvalid, "action_id is empty")
	}
	params, err := object("params_json", request.GetParamsJson(), nps.CodeParamsInvalid)
	if err != nil {
		return nil, err
	}
	ctx = traced(ctx, request.GetCtx())
	action := nwp.Action{ID: request.GetActionId(), Params: params,
		IdempotencyKey: request.GetCtx().GetIdempotencyKey()}
	var answer []byte
	if name := request.GetCtx().GetUpstream(); name != "" {
		answer, err = s.nodes.Invoke(ctx, name, action)
	} else {
		answer, err = s.nodes.Call(ctx, action)
	}
	return &ingress.InvokeResponse{HttpStatus: http.StatusOK, BodyJson: answer}, err
}

func (s *service) Query(ctx context.Context, request *ingress.QueryRequest) (*ingress.QueryResponse, error) {
	query, err := object("query_json", request.GetQueryJson(), nps.CodeFilterInvalid)
	if err != nil {
		return nil, err
	}
	name, err := s.upstream(ctx, request.GetCtx(), nwp.NodeType.Queryable)
	if err != nil {
		return nil, err
	}
	answer, err := s.nodes.Query(traced(ctx, request.GetCtx()), name, query)
	return &ingress.QueryResponse{HttpStatus: http.StatusOK, BodyJson: answer}, err
}

// ListActions lists one node's actions by their own ids, as the contract has it, or those of several
// nodes by their qualified names. Each entry has both, and Invoke takes either.
func (s *service) ListActions(ctx context.Context, request *ingress.ActionsRequest) (*ingress.ActionsResponse, error) {
	type entry struct {
		Name     string `json:"name"`
		ActionID string `json:"action_id"`
		nwp.ActionSpec
	}
	actions := map[string]entry{}
	if name := s.namedOrOnly(request.GetCtx()); name != "" {
		node, err := s.nodes.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, tool := range node.Tools {
			actions[tool.ActionID] = entry{tool.Name, tool.ActionID, tool.ActionSpec}
		}
	} else {
		for _, tool := range s.nodes.Tools(ctx) {
			actions[tool.Name] = entry{tool.Name, tool.ActionID, tool.ActionSpec}
		}
	}
	text, err := json.Marshal(actions, json.Deterministic(true))
	return &ingress.ActionsResponse{ActionsJson: wire.NewObject(wire.Set("actions", text))}, err
}

func (s *service) namedOrOnly(call *ingress.UpstreamContext) string {
	if names := s.nodes.Names(); call.GetUpstream() == "" && len(names) == 1 {
		return names[0]
	}
	return call.GetUpstream()
}

// upstream returns the node that a request names or, if it names none, the only one that fits.
func (s *service) upstream(ctx context.Context, call *ingress.UpstreamContext, fits func(nwp.NodeType) bool) (string, error) {
	names := s.nodes.Names()
	if name := s.namedOrOnly(call); name != "" || len(names) == 0 {
		return name, nil
	}
	nodes := s.nodes.List(ctx)
	allAnswer := len(nodes) == len(names) // else the one that was meant may be down
	nodes = slices.DeleteFunc(nodes, func(node backend.Listed) bool { return !fits(node.Type) })
	if allAnswer && len(nodes) == 1 {
		return nodes[0].Name, nil
	}
	return "", nps.Errorf(nps.CodeToolNotFound, "ctx.upstream must name a node: %s", strings.Join(names, ", "))
}

func traced(ctx context.Context, call *ingress.UpstreamContext) context.Context {
	trace := backend.TraceOf(ctx)
	trace.Parent = cmp.Or(call.GetTraceparent(), trace.Parent)
	return backend.WithTrace(ctx, trace)
}

func object(field string, text []byte, code string) (wire.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nwp.EmptyObject(), nil
	}
	value, err := wire.ParseObject(text)
	if err != nil {
		return value, nps.Errorf(code, "%s must hold a JSON object: %v", field, err)
	}
	return value, nil
}
