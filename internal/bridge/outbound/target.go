package outbound

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// target is a bridge_target, with the parameters that it came in.
type target struct {
	protocol, endpoint string
	object, params     wire.Value
}

// targetIn finds the target of a dispatch. Without a bridge_target, the parameters themselves are read as one.
func targetIn(params wire.Value) (target, error) {
	object := params.Get("bridge_target")
	if !object.Exists() {
		object = params
	}
	t := target{object.Get("protocol").Text(), object.Get("endpoint").Text(), object, params}
	switch extras := object.Get("extras"); {
	case strings.TrimSpace(t.protocol) == "" || strings.TrimSpace(t.endpoint) == "":
		return t, invalidTarget(`params.bridge_target must be an object with the strings "protocol" and "endpoint"`)
	case nwp.Present(extras) && extras.Kind() != wire.Object:
		return t, invalidTarget("bridge_target.extras must be an object")
	}
	return t, nil
}

func invalidTarget(format string, args ...any) error {
	return nps.Errorf(nps.CodeTargetInvalid, format, args...)
}

// extra returns the first of some settings that the target has, in extras or beside it.
func (t target) extra(names ...string) wire.Value {
	for _, name := range names {
		if value := firstOf(memberFold(t.object.Get("extras"), name), memberFold(t.object, name)); value.Exists() {
			return value
		}
	}
	return wire.Value{}
}

func memberFold(object wire.Value, name string) wire.Value {
	for member := range object.Children() {
		if strings.EqualFold(member.Name(), name) {
			return member
		}
	}
	return wire.Value{}
}

func firstOf(values ...wire.Value) wire.Value {
	for _, value := range values {
		if nwp.Present(value) {
			return value
		}
	}
	return wire.Value{}
}

// remainder returns the parameters that are not the bridge's own. The target, whose headers may
// hold secrets, is never among them.
func (t target) remainder(without ...string) []byte {
	without = append(without, "bridge_target")
	if !t.params.Get("bridge_target").Exists() {
		without = append(without, "protocol", "endpoint", "extras", "headers", "tool", "codec")
	}
	var kept []wire.Member
	for member := range t.params.Children() {
		if !slices.ContainsFunc(without, func(name string) bool { return strings.EqualFold(name, member.Name()) }) {
			kept = append(kept, wire.Set(member.Name(), member.Raw()))
		}
	}
	return wire.NewObject(kept...)
}

// notForwarded are the hop-by-hop headers, and those that would change where a request goes or ends.
var notForwarded = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Host", "Content-Length", "Accept-Encoding",
}

// header returns the target's headers, from its top level as NPS-CR-0010 has them and from extras.
func (t target) header() (http.Header, error) {
	header := http.Header{}
	for _, given := range []wire.Value{memberFold(t.object, "headers"), memberFold(t.object.Get("extras"), "headers")} {
		if nwp.Present(given) && given.Kind() != wire.Object {
			return nil, invalidTarget("the headers of bridge_target must be an object")
		}
		for field := range given.Children() {
			if !httpguts.ValidHeaderFieldName(field.Name()) || !httpguts.ValidHeaderFieldValue(field.Text()) {
				return nil, invalidTarget("the header %.60q has a character that HTTP does not allow", field.Name())
			}
			if field.Text() != "" {
				header.Set(field.Name(), field.Text())
			}
		}
	}
	for _, name := range append(strings.Split(header.Get("Connection"), ","), notForwarded...) {
		header.Del(strings.TrimSpace(name))
	}
	return header, nil
}
