package a2aserver

import (
	"context"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// The members in which a client may name the skill, and hold its parameters.
var (
	skillKeys  = []string{"action_id", "actionId", "skill_id", "skillId", "skill"}
	paramsKeys = []string{"params", "arguments"}
)

// outcome is how a task ended.
type outcome struct {
	artifact string // its name
	data     []byte
	failure  *nps.Error // nil if the task completed
}

// run carries out a send request of any dialect. Whatever a node answers ends the task (NWP §16.3).
// A refusal means that the request named no action, so that no task began.
func run(ctx context.Context, nodes *backend.Set, request wire.Value) (_ outcome, refusal *nps.Error) {
	message := request.Get("message")
	if message.Kind() != wire.Object {
		return outcome{}, nps.Errorf(nps.CodeParamsInvalid, "params.message must be an object")
	}
	places := []wire.Value{request.Get("metadata"), message.Get("metadata")}
	for part := range message.Get("parts").Children() {
		places = append(places, part.Get("metadata"), part.Get("data"))
	}
	skill, params := first(places, skillKeys, wire.String), first(places, paramsKeys, wire.Object)
	if !params.Exists() {
		params = paramsInParts(message.Get("parts"), skill)
	}
	answer, err := nodes.Call(ctx, nwp.Action{ID: skill.Text(), Params: params})
	if err == nil {
		return outcome{artifact: "nps-result", data: answer}, nil
	}
	failure := nps.AsError(err)
	if failure.Tool != "" || failure.Candidates != nil {
		return outcome{}, failure
	}
	data, _ := wire.Parse(failure.JSON())
	retryable := wire.Set("retryable", []byte(strconv.FormatBool(failure.Status.Retryable())))
	return outcome{"nps-error", data.Edit(retryable), failure}, nil
}

func first(places []wire.Value, keys []string, kind wire.Kind) wire.Value {
	for _, place := range places {
		for _, key := range keys {
			if value := place.Get(key); value.Kind() == kind {
				return value
			}
		}
	}
	return wire.Value{}
}

// paramsInParts returns the first data part that holds more than the skill's name, or else the text parts.
func paramsInParts(parts, skill wire.Value) wire.Value {
	var texts []string
	for part := range parts.Children() {
		if text := part.Get("text"); text.Kind() == wire.String {
			texts = append(texts, text.Text())
		}
		data := part.Get("data")
		if data.Kind() == wire.Object && skill.Exists() && data.Contains(skill) {
			data, _ = wire.Parse(data.Edit(wire.Drop(skill.Name())))
		}
		if data.Kind() == wire.Object && data.Len() > 0 {
			return data
		}
	}
	params, _ := wire.Parse(wire.NewObject(nwp.OptionalText("text", strings.Join(texts, "\n"))))
	return params
}
