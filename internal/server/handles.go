package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// handleLookup answers for the handle of an identity here (ANP-04 §4). As for documents, the path alone
// will do where the host does not match.
func (x *exchange) handleLookup() {
	host := strings.ToLower((&url.URL{Host: x.r.Host}).Hostname())
	status, name, message := http.StatusNotFound, "handle_not_found", "no identity here has this handle"
	for _, domain := range []string{host, "localhost", ""} {
		handle, err := x.directory.identities.HandleAt(domain, x.r.URL.Path)
		if err != nil {
			continue
		} else if handle.Revoked {
			status, name, message = http.StatusGone, "handle_revoked", "this handle is revoked"
			break
		}
		x.event.Outcome, x.event.Status = Answered, http.StatusOK
		x.log(x.event)
		x.write(http.StatusOK, "application/json", handle.Reply())
		return
	}
	x.event.Outcome, x.event.Status, x.event.Detail = Refused, status, message
	x.log(x.event)
	x.write(status, "application/json", wire.NewObject(wire.SetText("error", name), wire.SetText("message", message)))
}
