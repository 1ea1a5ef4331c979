package awiki

import (
	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/wire"
)

// AttachmentWorkaround is the [files.Client.Workaround] for AWiki Open Server. It acts only on that
// server's own errors, which never have one of P7's numbers.
func AttachmentWorkaround(e *files.RefusedError) (body []byte) {
	response, _ := wire.ParseEnvelope(e.Response)
	if code, _ := response.Error.Get("code").Int(); code > 0 {
		return nil
	}
	const anyType = "application/octet-stream"
	switch {
	case e.Name == "attachment_content_type_not_allowed" && !e.Body.Get("mime_type").Is(anyType):
		return e.Body.Edit(wire.SetText("mime_type", anyType)) // the manifest keeps the true type
	case e.Message == nil:
	case e.Name == "anp.attachment.grant_not_found" && !e.Body.Get("sender_did").Exists():
		return e.Body.Edit(wire.SetText("sender_did", e.Message.Sender))
	case e.Name == "anp.attachment.unauthorized_requester" && e.Message.Group != "":
		e.Advice = "AWiki Open Server issues no tickets for a group's attachments, not even to its members; " +
			"ask the sender to send the file in a direct message"
	case e.Name == "missing_peer_http_signature" || e.Name == "missing_source_service_did":
		e.Advice = "AWiki Open Server issues tickets only to its own users and to other servers, and forwards " +
			"no request for one, so a file cannot be fetched from another domain"
	}
	return nil
}
