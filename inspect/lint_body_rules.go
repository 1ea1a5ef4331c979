package inspect

const (
	// specOfProfile is a rule's section where each finding has that of the object that it is in.
	specOfProfile = "P3–P9"
	// codeBadParams gives way to the code of that object, if its profile has one.
	codeBadParams = 1003
)

// The rules for bodies, results and the objects in them.
var (
	ruleFieldMissing = define(Rule{
		ID: "field.missing", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "Every required member is there.",
		Explanation: "`anpctl explain METHOD` lists the members of a method's body and result. Some are required only by the value of another.",
	})
	ruleFieldRecommended = define(Rule{
		ID: "field.recommended", Severity: Warning, Spec: specOfProfile,
		Summary:     "Every recommended member is there.",
		Explanation: "The profile says SHOULD, so a receiver may do without it, but may do less.",
	})
	ruleFieldType = define(Rule{
		ID: "field.type", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A member has the JSON type that its profile gives it.",
		Explanation: "An object is sent as an object, never as JSON text in a string (P1 §7.1). A member that has no value is left out, not null; only a merge patch gives null a meaning.",
	})
	ruleFieldValue = define(Rule{
		ID: "field.value", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A member has one of the values that its profile allows.",
		Explanation: "Ids and required lists are not empty, a closed set has no other values, and a result's flag is true.",
	})
	ruleFieldUnusual = define(Rule{
		ID: "field.unusual", Severity: Warning, Spec: specOfProfile,
		Summary:     "A member has one of the values that its profile suggests.",
		Explanation: "The set is open, but a peer need not understand another value.",
	})
	ruleFieldDecimal = define(Rule{
		ID: "field.decimal", Severity: Error, Spec: "P1 §7.3", Code: codeBadParams,
		Summary:     "Counters, sequence numbers, epochs and sizes are decimal strings.",
		Explanation: "Many languages read a JSON number as a double, which loses large integers. group_state_version is not among them: it is opaque.",
		Fix:         "write digits in a string, such as \"42\"",
	})
	ruleFieldTime = define(Rule{
		ID: "field.time", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A time is an RFC 3339 string.",
		Explanation: "It needs a date, a time and a zone.",
		Fix:         "write it as \"2026-03-29T12:00:00Z\"",
	})
	ruleFieldBase64 = define(Rule{
		ID: "field.base64url", Severity: Error, Spec: "P1 §7.2", Code: codeBadParams,
		Summary:     "Bytes are unpadded base64url, of the length that the profile fixes.",
		Explanation: "Most base64 functions pad with = and use + and /. Neither is allowed.",
		Fix:         "encode the bytes as base64url, without padding",
	})
	ruleFieldDID = define(Rule{
		ID: "field.did", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "An agent or group is named by a DID, and a key by a full DID URL.",
		Explanation: "The syntax is that of DID Core §3. Any DID method is accepted.",
	})
	ruleFieldURL = define(Rule{
		ID: "field.url", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A URI is absolute, and in a manifest it is https.",
		Explanation: "The receiver of a manifest sends its download ticket there.",
	})
	ruleFieldExclusive = define(Rule{
		ID: "field.exclusive", Severity: Error, Spec: "P1 §13.4", Code: codeBadParams,
		Summary:     "Of members that exclude each other, exactly one is there.",
		Explanation: "A message has one of text, payload and payload_b64u. Presence counts, so an empty one is still one.",
	})
	ruleFieldUnknown = define(Rule{
		ID: "field.unknown", Severity: Error, Spec: "P1 §6.3, §12.1", Code: codeBadParams,
		Summary:     "A body has only the members that its profile defines.",
		Explanation: "A receiver may ignore an unknown member only where the profile says so, and P3, P4 and P5 do not.",
		Fix:         "remove it; a message's own data goes in payload or annotations",
	})
	ruleFieldUnlisted = define(Rule{
		ID: "field.unlisted", Severity: Warning, Spec: "P1 §12.1",
		Summary:     "A body whose profile gives a minimum list has no other members.",
		Explanation: "P6, P7 and group events do not forbid more members, but neither do they say that a receiver may ignore them.",
		Fix:         "remove it, unless the receiver is known to take it",
	})
	ruleFieldForbidden = define(Rule{
		ID: "field.forbidden", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "No member is there that the profile rules out by name.",
		Explanation: "Examples are an object's key in an upload call, plaintext beside a ciphertext, a thumbnail in a manifest, and a sender in a mention.",
		Fix:         "remove it",
	})
	ruleFieldVersion = define(Rule{
		ID: "field.version", Severity: Error, Spec: "P1 1.2 §12.3", Code: codeBadParams,
		Summary:     "A member belongs to the version of the profile in use.",
		Explanation: "Handles exist only in the .v1 group profile, and devices only in the .v2 E2EE profiles.",
		Fix:         "remove it, or use the other version of the profile",
	})
	ruleFieldDevice = define(Rule{
		ID: "field.device", Severity: Error, Spec: "P1 1.2 §6.2.4", Code: codeBadParams,
		Summary:     "Bodies and results of the base profiles name no device.",
		Explanation: "P3, P4 and P7 know agents only.",
		Fix:         "remove it",
	})
	rulePlaceholder = define(Rule{
		ID: "field.placeholder", Severity: Error, Spec: "P1 B.3", Code: codeBadParams,
		Summary:     "A signed object leaves out what it does not have.",
		Explanation: "null, \"\" and {} would be signed like any value, and a verifier that drops them gets other bytes.",
		Fix:         "remove it, and sign the object again",
	})
	ruleIsSender = define(Rule{
		ID: "field.sender", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A member that stands for the caller equals meta.sender_did.",
		Explanation: "Nobody asks for a download ticket, or rebinds a handle, on behalf of another.",
	})

	ruleContentCarrier = define(Rule{
		ID: "content.carrier", Severity: Error, Spec: "P1 §6.2.10, §13.4", Code: codeBadParams,
		Summary:     "The content stands in the member that its type calls for.",
		Explanation: "text/plain goes in text. application/json and attachment manifests go in payload, as an object.",
		Fix:         "change meta.content_type, or move the content",
	})
	ruleContentUnusual = define(Rule{
		ID: "content.unusual", Severity: Warning, Spec: "P1 1.2 §6.2.10",
		Summary:     "A type beyond the standard ones describes bytes or text.",
		Explanation: "Such a type is optional, and a server without it answers 1009. Structured data is application/json, whatever it means to the application.",
		Fix:         "use application/json for a JSON object, and payload_b64u for bytes",
	})
	ruleContentSecurity = define(Rule{
		ID: "content.security", Severity: Error, Spec: "P1 §6.2.10", Code: 1013,
		Summary:     "Ciphertext travels under an E2EE profile, and plaintext under a base profile.",
		Explanation: "The security profile, the content type and the body have to tell the same story.",
		Fix:         "use the E2EE profile and its security profile, or the type of the plain content",
	})
	ruleContentEnvelope = define(Rule{
		ID: "content.envelope", Severity: Error, Spec: "P1 §6.2.10", Code: 1009,
		Summary:     "Under E2EE, content_type names the encrypted envelope.",
		Explanation: "The content's own type goes inside the ciphertext, as application_content_type.",
	})

	ruleGroupDID = define(Rule{
		ID: "group.state-ref", Severity: Error, Spec: "P6 §7.4", Code: codeBadParams,
		Summary:     "group_state_ref names the group that is addressed.",
		Explanation: "It ties the MLS state to one group's membership.",
	})
	ruleGroupSender = define(Rule{
		ID: "group.event-sender", Severity: Error, Spec: "P4 §8.11", Code: codeBadParams,
		Summary:     "The sender of group.state_changed is the group.",
		Explanation: "The member who caused the change is actor_did.",
	})
	ruleGroupEvent = define(Rule{
		ID: "group.event", Severity: Error, Spec: "P4 §7.10", Code: codeBadParams,
		Summary:     "An event's method and status fit its type.",
		Explanation: "A member-left event, for one, comes from group.leave and leaves the member as left.",
	})
	ruleNoticeSender = define(Rule{
		ID: "group.notice-sender", Severity: Warning, Spec: "P6 §12.2.2",
		Summary:     "The sender of group.e2ee.notice is the group.",
		Explanation: "The receiver authenticates the hop by the group's host.",
	})
	ruleNoticeWelcome = define(Rule{
		ID: "group.welcome", Severity: Error, Spec: "P6 §12.4", Code: 5009,
		Summary:     "A welcome goes to the member and device that it is for.",
		Explanation: "It carries the group's secrets, encrypted for one key package.",
	})
	ruleOwner = define(Rule{
		ID: "e2ee.owner", Severity: Error, Spec: specOfProfile, Code: 4001,
		Summary:     "A prekey bundle or key package belongs to the agent and device that it is sent for.",
		Explanation: "One publishes only one's own keys, adds a member with that member's, and gets those of the peer that was asked for.",
	})
	ruleOwnKey = define(Rule{
		ID: "e2ee.key", Severity: Error, Spec: specOfProfile, Code: codeBadParams,
		Summary:     "A key id belongs to the DID that uses it.",
		Explanation: "A device's binding also names the very key that signs it.",
	})
	ruleBindingWindow = define(Rule{
		ID: "e2ee.binding-window", Severity: Error, Spec: "P6 §6.3", Code: 5002,
		Summary:     "A binding expires after it is issued.",
		Explanation: "Otherwise it is valid at no time.",
	})

	ruleAttachmentID = define(Rule{
		ID: "attachment.id", Severity: Error, Spec: "P7 §7.2", Code: codeBadParams,
		Summary:     "No two attachments of a message share an id.",
		Explanation: "Grants and tickets find an attachment by it.",
	})
	ruleAttachmentPrimary = define(Rule{
		ID: "attachment.primary", Severity: Error, Spec: "P7 §7.1", Code: codeBadParams,
		Summary:     "primary_attachment_id is one of the listed attachments.",
		Explanation: "It picks the one to show first.",
	})
	ruleAttachmentMode = define(Rule{
		ID: "attachment.encryption", Severity: Error, Spec: "P7 §8.1", Code: 6013,
		Summary:     "An object's key travels only in an encrypted message.",
		Explanation: "In a transport-protected message, every service on the way could read the key.",
		Fix:         "use the mode none, or send the manifest under an E2EE profile",
	})
	ruleAttachmentSize = define(Rule{
		ID: "attachment.size", Severity: Error, Spec: "P7 §8.4", Code: codeBadParams,
		Summary:     "An encrypted object is 16 bytes longer than its plaintext.",
		Explanation: "size counts the bytes as uploaded, which end in the cipher's tag.",
	})

	ruleMentionID = define(Rule{
		ID: "mention.id", Severity: Error, Spec: "P9 §5.4",
		Summary:     "No two mentions of a message share an id.",
		Explanation: "A receiver ignores a mention that breaks a rule. A server never refuses a message over one, so these findings have no code.",
	})
	ruleMentionRange = define(Rule{
		ID: "mention.range", Severity: Error, Spec: "P9 §5.5",
		Summary:     "A mention's range is a non-empty part of the text, counted in code points.",
		Explanation: "start is from 0 and end is exclusive. Bytes and UTF-16 units give larger numbers for Chinese text and emoji.",
		Fix:         "count the code points of payload.text",
	})
	ruleMentionOrder = define(Rule{
		ID: "mention.order", Severity: Warning, Spec: "P9 §5.3",
		Summary:     "Mentions are listed in the order of the text.",
		Explanation: "A receiver can then mark them in one pass.",
		Fix:         "sort them by range.start",
	})
	ruleMentionTarget = define(Rule{
		ID: "mention.target", Severity: Error, Spec: "P9 §5.6",
		Summary:     "A mention is of one DID or of a selector, not both.",
		Explanation: "The kinds human and agent have a did. The kind group_selector has a selector.",
	})
)
