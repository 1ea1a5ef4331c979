package inspect

// The rules of P1 §6.2.
var (
	ruleMetaProfile = define(Rule{
		ID: "meta.profile", Severity: Error, Spec: "P1 §6.2.2", Code: codeBadParams,
		Summary:     "meta.profile is a string.",
		Explanation: "The profile alone decides how the body, the result and errors are read.",
		Fix:         "name the profile; `anpctl explain METHOD` lists those that have the method",
	})
	ruleProfileID = define(Rule{
		ID: "meta.profile-id", Severity: Error, Spec: "P1 §6.2.2, §11.2", Code: 1001,
		Summary:     "A profile id names one profile, and ends in its major version.",
		Explanation: "Two versions of a profile are separate contracts, and a union of profiles has no meaning.",
	})
	ruleProfileMethod = define(Rule{
		ID: "meta.profile-method", Severity: Error, Spec: "P1 §6.2.2", Code: 1001,
		Summary:     "The profile has the method.",
		Explanation: "A method is looked up by its name and the profile together.",
	})
	ruleProfileUnknown = define(Rule{
		ID: "meta.profile-unknown", Severity: Warning, Spec: "P1 §8.3",
		Summary:     "A standard method is called under a standard profile.",
		Explanation: "The id looks like a standard one and is not. A server that does not have it answers 1001.",
	})
	ruleMetaSecurity = define(Rule{
		ID: "meta.security", Severity: Error, Spec: "P1 §6.2.3", Code: codeBadParams,
		Summary:     "meta.security_profile is there.",
		Explanation: "There is no default: the sender says which protection it demands.",
		Fix:         "add \"security_profile\": \"transport-protected\", or the E2EE mode of the profile",
	})
	ruleSecurityUnknown = define(Rule{
		ID: "meta.security-unknown", Severity: Error, Spec: "P1 §6.2.3", Code: 1002,
		Summary:     "The security profile is transport-protected, direct-e2ee or group-e2ee.",
		Explanation: "No other value is defined.",
	})
	ruleSecurityMethod = define(Rule{
		ID: "meta.security-method", Severity: Error, Spec: "P1 §6.2.3", Code: 1013,
		Summary:     "The security profile is the one that the method has under its profile.",
		Explanation: "Naming an E2EE mode encrypts nothing. Base profiles and the calls that fetch or publish keys are transport-protected.",
	})
	ruleMetaSender = define(Rule{
		ID: "meta.sender", Severity: Error, Spec: "P1 §6.2.4", Code: codeBadParams,
		Summary:     "meta.sender_did is the sender's DID.",
		Explanation: "Only anonymous public discovery may leave it out. The connection's identity never stands in for it.",
		Fix:         "add the sender's DID; `anpctl sign` fills it in",
	})
	ruleMetaNoSender = define(Rule{
		ID: "meta.no-sender", Severity: Warning, Spec: "P1 §6.2.4",
		Summary:     "A private call or a group notice names its sender too.",
		Explanation: "Whether such a call may leave the sender out is for its profile to say. Most may not.",
		Fix:         "add meta.sender_did",
	})
	ruleMetaTarget = define(Rule{
		ID: "meta.target", Severity: Error, Spec: "P1 §6.2.5", Code: 1014,
		Summary:     "meta.target is an object, unless the method is endpoint-local.",
		Explanation: "A receiver must not guess the target, and an origin proof signs it.",
		Fix:         "add \"target\": {\"kind\":…, \"did\":…}",
	})
	ruleTargetKind = define(Rule{
		ID: "meta.target-kind", Severity: Error, Spec: "P1 §6.2.5.1", Code: 1014,
		Summary:     "The target's kind is the method's own: agent, group or service.",
		Explanation: "Each method has one target mode. group.create goes to the service, since the group does not exist yet, and a group's pushes go to an agent.",
	})
	ruleTargetDID = define(Rule{
		ID: "meta.target-did", Severity: Error, Spec: "P1 §6.2.5", Code: 1014,
		Summary:     "The target is named by its DID.",
		Explanation: "A URL, a handle or a key id is no DID.",
	})
	ruleTargetUnneeded = define(Rule{
		ID: "meta.target-unneeded", Severity: Warning, Spec: "P1 §6.2.5.1",
		Summary:     "anp.get_capabilities has no target.",
		Explanation: "It is answered by whichever endpoint receives it. Some servers answer a target on it with 1014.",
		Fix:         "leave meta.target out",
	})
	ruleMetaOperation = define(Rule{
		ID: "meta.operation-id", Severity: Error, Spec: "P1 §6.2.6", Code: codeBadParams,
		Summary:     "Whatever changes state has an operation_id.",
		Explanation: "It is the idempotency key, by which a server tells a retry from a new request.",
		Fix:         "add a unique string, and keep it on every retry",
	})
	ruleMetaNoOperation = define(Rule{
		ID: "meta.no-operation-id", Severity: Warning, Spec: "P1 §6.2.6",
		Summary:     "Fetching a key package or a ticket has an operation_id too.",
		Explanation: "Either call may use something up, and the SDKs always send one.",
		Fix:         "add a unique string, and keep it on every retry",
	})
	ruleMetaMessage = define(Rule{
		ID: "meta.message-id", Severity: Error, Spec: "P1 §6.2.7", Code: codeBadParams,
		Summary:     "A message has a message_id.",
		Explanation: "Receivers recognise repeats by it, and replies refer to it. operation_id does not stand in for it.",
		Fix:         "add a unique string; it may equal operation_id",
	})
	ruleMetaSameIDs = define(Rule{
		ID: "meta.same-ids", Severity: Warning, Spec: "P1 §6.2.6, §9.2",
		Summary:     "A message's operation_id is its message_id.",
		Explanation: "Two ids are lawful, but only worth it where retries have a life of their own.",
		Fix:         "use the message_id for both",
	})
	ruleMetaSameIDsE2EE = define(Rule{
		ID: "meta.same-ids-e2ee", Severity: Error, Spec: "P5 §10.7", Code: codeBadParams,
		Summary:     "Under direct E2EE, operation_id is the message_id.",
		Explanation: "A retry must be the very same ciphertext, so it cannot have an identity of its own.",
		Fix:         "use the message_id for both",
	})
	ruleMetaContentType = define(Rule{
		ID: "meta.content-type", Severity: Error, Spec: "P1 §6.2.10", Code: codeBadParams,
		Summary:     "A message has a content_type, which is a media type.",
		Explanation: "It describes the content in the body or, under E2EE, the encrypted envelope.",
		Fix:         "use text/plain for text, and application/json for payload",
	})
	ruleMetaCreated = define(Rule{
		ID: "meta.created-at", Severity: Error, Spec: "P1 §6.2.8", Code: codeBadParams,
		Summary:     "created_at is an RFC 3339 time.",
		Explanation: "It needs a date, a time and a zone. Unix time is used only inside signatureInput.",
		Fix:         "write it as \"2026-03-29T12:00:00Z\"",
	})
	ruleMetaNoCreated = define(Rule{
		ID: "meta.no-created-at", Severity: Warning, Spec: "P1 §6.2.8",
		Summary:     "meta has a created_at.",
		Explanation: "It tells when the sender made the operation. It is no defence against replay.",
		Fix:         "add the time, such as \"2026-03-29T12:00:00Z\"",
	})
	ruleMetaVersionType = define(Rule{
		ID: "meta.anp-version", Severity: Error, Spec: "P1 §6.2.1", Code: codeBadParams,
		Summary:     "anp_version, if it is there, is a string.",
		Explanation: "The number 1.0 is not the string \"1.0\".",
		Fix:         "leave it out",
	})
	ruleMetaVersion = define(Rule{
		ID: "meta.deprecated", Severity: Note, Spec: "P1 §6.2.1",
		Summary:     "anp_version is only kept for compatibility.",
		Explanation: "The profile decides how a message is read. Revision 1.2 asks new senders to leave it out.",
		Fix:         "leave it out",
	})
	ruleMetaTrace = define(Rule{
		ID: "meta.trace-id", Severity: Error, Spec: "P1 §6.2.9, §12.1", Code: codeBadParams,
		Summary:     "meta has no trace_id.",
		Explanation: "It was withdrawn, so a receiver must refuse it like any unknown member.",
		Fix:         "rename it to x_trace_id, or trace at the transport",
	})
	ruleMetaUnknown = define(Rule{
		ID: "meta.unknown", Severity: Error, Spec: "P1 §12.1", Code: codeBadParams,
		Summary:     "meta has only standard members, and extensions that begin with x_.",
		Explanation: "A receiver must refuse any other, since it might bear on routing or security.",
		Fix:         "remove it; an extension stands directly in meta, and its name begins with x_",
	})
	ruleDeviceMissing = define(Rule{
		ID: "meta.device-required", Severity: Error, Spec: "P1 1.2 §6.2.4", Code: 1015,
		Summary:     "A .v2 E2EE call names its devices.",
		Explanation: "Keys and sessions belong to devices there, and a receiver must not infer one.",
		Fix:         "add the device's id from the DID document's deviceManifest",
	})
	ruleDeviceID = define(Rule{
		ID: "meta.device-id", Severity: Error, Spec: "P1 1.2 §6.2.4", Code: 1016,
		Summary:     "A device id is a non-empty string.",
		Explanation: "It must match an entry of the DID document's deviceManifest.",
	})
	ruleDeviceForbidden = define(Rule{
		ID: "meta.device-forbidden", Severity: Error, Spec: "P1 1.2 §6.2.4", Code: codeBadParams,
		Summary:     "Device ids appear only where a .v2 E2EE profile declares them.",
		Explanation: "Every other call is addressed to a DID as a whole.",
		Fix:         "leave it out",
	})
)
