package catalog

// The objects of P7.
var (
	objectDigest   = object(Unspecified, must("alg", enum("sha-256")), must("value_b64u", bytesOf(32))).named("digest", "P7 §7.4")
	encryptionMode = enum("none", "object-e2ee").coded(6013)
	httpsURL       = &Shape{Type: HTTPSURL}
	mediaInfo      = object(Allowed, may("width", decimal), may("height", decimal), may("duration_ms", decimal), may("codec", anyText))

	encryptionInfo = object(Unspecified,
		must("mode", encryptionMode),
		may("object_cipher", enum("chacha20-poly1305")),
		may("object_key_b64u", bytesOf(32)),
		may("nonce_b64u", bytesOf(12)),
		may("plaintext_size", decimal),
		never("wrapped_object_key_b64u"), never("key_wrap_alg"),
	).named("encryption_info", "P7 §8.1")

	attachmentEntry = object(Unspecified,
		must("attachment_id", identifier),
		must("mime_type", identifier),
		must("size", decimal),
		must("digest", objectDigest),
		must("access_info", object(Unspecified,
			must("object_uri", httpsURL),
			never("download_ticket_b64u"), never("download_ticket"), never("ticket"), never("mirror_uris"), never("mirrors"),
		)),
		must("encryption_info", encryptionInfo),
		may("filename", anyText),
		may("media_info", mediaInfo),
		never("thumbnail"), never("chunking_info"), never("download_ticket_b64u"), never("mirror_uris"),
	).named("attachment", "P7 §7.2")

	// AttachmentMessage is the payload of the content type [Manifest].
	AttachmentMessage = object(Unspecified,
		must("attachments", oneOrMore(attachmentEntry)),
		may("caption", anyText),
		may("primary_attachment_id", identifier),
	).named("attachment message", "P7 §7.1")

	// The key of an encrypted object travels only inside an encrypted message (P7 §3.5).
	keyless = object(Unspecified, must("attachment_id", identifier), never("object_key_b64u"), never("nonce_b64u"))

	ticketBinding = object(Unspecified,
		must("attachment_id", identifier),
		must("object_uri", url),
		must("requester_did", did),
		must("message_security_profile", SecurityProfile),
		must("message_id", identifier),
		may("message_target_did", did),
		may("group_did", did),
	).oneOf("message_target_did", "group_did")
)

// slotCall is the row of a request that changes an upload slot.
func slotCall(name, spec, summary string, body, result *Shape) *Method {
	return &Method{
		Name: name, Profiles: []string{Attachment}, Security: TransportProtected,
		Target: Service, ChangesState: true,
		Spec: spec, Summary: summary, Body: body, Result: result,
	}
}

var attachmentMethods = []*Method{
	slotCall("attachment.create_slot", "P7 §10.2", "Open a slot to upload an object to.",
		keyless.with(
			must("intended_message_security_profile", SecurityProfile),
			must("object_encryption_mode", encryptionMode),
			should("expected_size", decimal),
			should("mime_type", identifier),
			may("filename", anyText),
			may("expected_digest", objectDigest),
			may("intended_target", object(Unspecified, must("kind", enum(Agent, Group)), must("did", did))),
		),
		object(Allowed,
			must("attachment_id", identifier), must("slot_id", identifier), must("upload_uri", url), must("object_uri", url),
			must("commit_token", identifier), must("expires_at", timestamp), may("upload_headers", anyObject),
		)),
	slotCall("attachment.commit_object", "P7 §10.3", "Declare an upload complete, so that messages can refer to it.",
		keyless.with(
			must("slot_id", identifier),
			must("commit_token", identifier.coded(6002)),
			must("size", decimal),
			must("digest", objectDigest),
			must("object_encryption_mode", encryptionMode),
			may("plaintext_size", decimal),
			may("media_info", mediaInfo),
		),
		object(Allowed, must("committed", yes), must("attachment_id", identifier), must("object_uri", url), must("committed_at", timestamp))),
	slotCall("attachment.abort_object", "P7 §10.4", "Abort an upload.",
		object(Unspecified, must("attachment_id", identifier), must("slot_id", identifier)),
		object(Allowed, must("aborted", yes), must("attachment_id", identifier), must("aborted_at", timestamp))),
	{
		Name: "attachment.get_download_ticket", Profiles: []string{Attachment}, Security: TransportProtected,
		Target: Service, WantsOperationID: true,
		Spec: "P7 §10.5", Summary: "Get a ticket for an object from the service of the message's sender.",
		Body:   ticketBinding.with(may("one_time", boolean)),
		Result: object(Allowed, must("download_ticket_b64u", binary), must("expires_at", timestamp), must("ticket_binding", ticketBinding)),
	},
}
