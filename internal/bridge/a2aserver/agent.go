package a2aserver

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/wire"
)

// paramsKey finds a request's params as they were sent. The library's copy has every number as a float.
type paramsKey struct{}

// agent is an a2asrv.RequestHandler. The library's own one stores each task; a bridge may not.
type agent struct{ nodes *backend.Set }

func (a agent) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	switch {
	case request.Config != nil && request.Config.PushConfig != nil:
		return nil, a2a.ErrPushNotificationNotSupported
	case request.Message != nil && request.Message.TaskID != "":
		return nil, errNoTasks(a2a.ErrTaskNotFound)
	}
	ended, refusal := run(ctx, a.nodes, ctx.Value(paramsKey{}).(wire.Value))
	if refusal != nil {
		return nil, a2a.NewError(a2a.ErrInvalidParams, refusal.Error()).WithDetails(members(refusal.JSON()))
	}
	task := &a2a.Task{
		ID: a2a.NewTaskID(), ContextID: cmp.Or(request.Message.ContextID, a2a.NewContextID()),
		Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: new(time.Now().UTC())},
		Artifacts: []*a2a.Artifact{{ID: a2a.NewArtifactID(), Name: ended.artifact,
			Parts: a2a.ContentParts{a2a.NewDataPart(members(ended.data))}}},
	}
	if ended.failure != nil {
		task.Status.State = a2a.TaskStateFailed
		task.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2a.NewTextPart(ended.failure.Error()))
	}
	return task, nil
}

// members gives the library the map that it wants for data, with every value still as text.
func members(text []byte) map[string]any {
	object, err := wire.ParseObject(text)
	if err != nil {
		return map[string]any{"value": json.RawMessage(text)}
	}
	values := map[string]any{}
	for member := range object.Children() {
		values[member.Name()] = json.RawMessage(member.Raw())
	}
	return values
}

func errNoTasks(kind error) error {
	return a2a.NewError(kind, "this agent keeps no tasks: each one ends in the answer to its message")
}

func (agent) GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) {
	return nil, errNoTasks(a2a.ErrTaskNotFound)
}

func (agent) CancelTask(context.Context, *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return nil, errNoTasks(a2a.ErrTaskNotFound)
}

func (agent) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return &a2a.ListTasksResponse{Tasks: []*a2a.Task{}}, nil
}

func (agent) SubscribeToTask(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return noStream
}

func (agent) SendStreamingMessage(context.Context, *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return noStream
}

func noStream(yield func(a2a.Event, error) bool) {
	yield(nil, a2a.NewError(a2a.ErrUnsupportedOperation, "this agent does not stream"))
}

func (agent) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (agent) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}

func (agent) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.ErrExtendedCardNotConfigured
}
