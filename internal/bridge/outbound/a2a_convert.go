package outbound

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// dialect is one generation of A2A's way to send a message.
type dialect struct {
	method, userRole, agentRole string
	partTag                     string // the member that names a part's kind, if there is one
}

var (
	firstDrafts = dialect{"tasks/send", "user", "agent", "type"}
	version03   = dialect{"message/send", "user", "agent", "kind"}
	version10   = dialect{"SendMessage", "ROLE_USER", "ROLE_AGENT", ""}
)

// wrappedData marks, in the official SDKs, data that is {"value": ...} only because 0.3 needs an object.
const wrappedData = "data_part_compat"

// convert writes a send request in this dialect. Values keep their bytes.
func (d dialect) convert(params wire.Value, taskID string) ([]byte, error) {
	message := params.Get("message")
	if message.Kind() != wire.Object {
		return params.Raw(), nil
	}
	if parts := message.Get("parts"); nwp.Present(parts) && parts.Kind() != wire.Array {
		return nil, nps.Errorf(nps.CodeParamsInvalid, "message.parts must be an array")
	}
	var parts [][]byte
	for part := range message.Get("parts").Children() {
		converted, err := d.part(part)
		if err != nil {
			return nil, nps.Errorf(nps.CodeParamsInvalid,
				"cannot convert message.parts[%d]: %v; to send it as it is, set rpc_method", len(parts), err)
		}
		parts = append(parts, converted)
	}
	role := d.userRole
	if given := message.Get("role"); given.Is(version03.agentRole) || given.Is(version10.agentRole) {
		role = d.agentRole
	}
	edits := []wire.Member{wire.SetText("role", role), wire.Set("parts", nwp.Array(parts...))}
	contextID := firstOf(message.Get("contextId"), params.Get("sessionId")).Raw()
	settings, err := d.settings(params)
	if err != nil {
		return nil, err
	}
	if d == firstDrafts {
		id := cmp.Or(params.Get("id").Text(), message.Get("taskId").Text(), taskID, rand.Text())
		return params.Edit(append(settings, wire.SetText("id", id), wire.Set("sessionId", contextID),
			wire.Set("message", message.Edit(edits...)))...), nil
	}
	kind := wire.Drop("kind")
	if d == version03 {
		kind = wire.SetText("kind", "message")
	}
	edits = append(edits, kind, wire.Set("contextId", contextID),
		wire.SetText("messageId", cmp.Or(message.Get("messageId").Text(), params.Get("id").Text(), rand.Text())))
	return params.Edit(append(settings, wire.Drop("id"), wire.Drop("sessionId"),
		wire.Set("message", message.Edit(edits...)))...), nil
}

// part reads a part of any dialect. Members that no dialect defines stay.
func (d dialect) part(part wire.Value) ([]byte, error) {
	file, metadata := part.Get("file"), part.Get("metadata")
	text, data := part.Get("text"), part.Get("data")
	raw, url := firstOf(part.Get("raw"), file.Get("bytes")), firstOf(part.Get("url"), file.Get("uri"))
	name := firstOf(part.Get("filename"), file.Get("name"))
	mediaType := firstOf(part.Get("mediaType"), part.Get("media_type"), file.Get("mimeType"), file.Get("mime_type"))
	contents := 0
	for _, content := range []wire.Value{text, data, part.Get("raw"), part.Get("url"), file.Get("bytes"), file.Get("uri")} {
		if nwp.Present(content) {
			contents++
		}
	}
	if contents > 1 || contents == 0 && !data.Exists() { // in 1.0, null is data too
		return nil, errors.New("a part needs exactly one of text, data, a file's bytes and a file's URL")
	}
	bytes, err := standardBase64(raw)
	if err != nil {
		return nil, err
	}
	rest, _ := wire.Parse(part.Edit(drop("type", "kind", "text", "data", "file", "raw", "url",
		"filename", "mediaType", "media_type")...))
	isFile, isText := raw.Exists() || url.Exists(), nwp.Present(text)
	labels := []wire.Member{wire.Set("filename", name.Raw()), wire.Set("mediaType", mediaType.Raw())}
	if d == version10 {
		switch {
		case isFile:
			labels = append(labels, wire.Set("raw", bytes), wire.Set("url", url.Raw()))
		case isText:
			labels = append(labels, wire.Set("text", text.Raw()))
		case metadata.Get(wrappedData).True() && data.Get("value").Exists():
			labels = append(labels, wire.Set("data", data.Get("value").Raw()),
				wire.Set("metadata", metadata.Edit(wire.Drop(wrappedData))))
		default:
			labels = append(labels, wire.Set("data", data.Raw()))
		}
		return rest.Edit(labels...), nil
	}
	if isFile {
		return rest.Edit(wire.SetText(d.partTag, "file"), wire.Set("file", wire.NewObject(wire.Set("bytes", bytes),
			wire.Set("uri", url.Raw()), wire.Set("name", name.Raw()), wire.Set("mimeType", mediaType.Raw())))), nil
	}
	// Before 1.0 only a file has a name and a media type, so those of other parts go in the metadata.
	var notes []wire.Member
	for _, label := range labels {
		if label.Value != nil && !metadata.Get(label.Name).Exists() {
			notes = append(notes, label)
		}
	}
	content := wire.Set("data", data.Raw())
	if isText {
		content = wire.Set("text", text.Raw())
	} else if data.Kind() != wire.Object {
		content.Value = wire.NewObject(wire.Set("value", data.Raw()))
		notes = append(notes, wire.Set(wrappedData, []byte("true")))
	}
	edits := []wire.Member{wire.SetText(d.partTag, content.Name), content}
	if notes != nil {
		edits = append(edits, wire.Set("metadata", metadata.Edit(notes...)))
	}
	return rest.Edit(edits...), nil
}

// standardBase64 respells a file's bytes, which in 1.0 may also be URL-safe or unpadded.
func standardBase64(raw wire.Value) ([]byte, error) {
	if !raw.Exists() {
		return nil, nil
	}
	spelling := strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(raw.Text(), "=\r\n"))
	decoded, err := base64.RawStdEncoding.DecodeString(spelling)
	if err != nil || raw.Kind() != wire.String {
		return nil, errors.New("the file's bytes are not base64")
	}
	return wire.Quote(base64.StdEncoding.EncodeToString(decoded)), nil
}

// settings returns the edits that put a request's options where this dialect has them.
func (d dialect) settings(params wire.Value) ([]wire.Member, error) {
	config := params.Get("configuration")
	push, err := d.pushConfig(firstOf(config.Get("taskPushNotificationConfig"),
		config.Get("pushNotificationConfig"), params.Get("pushNotification")))
	if err != nil {
		return nil, err
	}
	var edits []wire.Member
	for _, name := range []string{"acceptedOutputModes", "historyLength"} {
		edits = append(edits, wire.Set(name, firstOf(config.Get(name), params.Get(name)).Raw()))
	}
	if d == firstDrafts {
		return append(edits, wire.Set("pushNotification", push), wire.Drop("configuration")), nil
	}
	pushName, waitName, opposite := "pushNotificationConfig", "blocking", "returnImmediately"
	if d == version10 {
		pushName, waitName, opposite = "taskPushNotificationConfig", opposite, waitName
	}
	rest, _ := wire.Parse(config.Edit(drop("pushNotificationConfig", "taskPushNotificationConfig", opposite)...))
	edits = append(edits, wire.Set(pushName, push))
	if given := config.Get(opposite); given.Kind() == wire.Bool {
		edits = append(edits, wire.Set(waitName, []byte(strconv.FormatBool(!given.True()))))
	}
	converted := rest.Edit(edits...)
	if string(converted) == "{}" {
		converted = nil
	}
	return append(drop("acceptedOutputModes", "historyLength", "pushNotification"),
		wire.Set("configuration", converted)), nil
}

// pushConfig converts the authentication of a push: 1.0 has one scheme, and the others a list.
func (d dialect) pushConfig(push wire.Value) ([]byte, error) {
	auth := push.Get("authentication")
	scheme, schemes := auth.Get("scheme"), auth.Get("schemes")
	var converted []byte
	switch {
	case d == version10 && schemes.Len() > 1:
		return nil, nps.Errorf(nps.CodeParamsInvalid,
			"cannot convert the push configuration: A2A 1.0 takes one authentication scheme; give one, or set rpc_method")
	case d == version10 && schemes.Exists():
		converted = auth.Edit(wire.Drop("schemes"), wire.Set("scheme", schemes.Find("/0").Raw()))
	case d != version10 && scheme.Exists():
		converted = auth.Edit(wire.Drop("scheme"), wire.Set("schemes", nwp.Array(scheme.Raw())))
	default:
		return push.Raw(), nil
	}
	return push.Edit(wire.Set("authentication", converted)), nil
}

func drop(names ...string) (edits []wire.Member) {
	for _, name := range names {
		edits = append(edits, wire.Drop(name))
	}
	return edits
}
