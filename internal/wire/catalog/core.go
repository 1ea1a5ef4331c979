package catalog

import "slices"

var methods = slices.Concat(coreMethods, groupMethods, directE2EEMethods, groupE2EEMethods, attachmentMethods)

// The shapes of P1 and P3.
var (
	// SecurityProfile is the shape of meta.security_profile.
	SecurityProfile = enum(TransportProtected, DirectEncrypted, GroupEncrypted)

	capabilities = object(Allowed,
		must("service_did", did),
		must("supported_profiles", oneOrMore(identifier)),
		must("supported_security_profiles", oneOrMore(suggested(SecurityProfile.Values...))),
		must("limits", anyObject),
		should("supported_content_types", arrayOf(identifier)),
	).named("capabilities", "P1 §8.1, §8.2.2")

	content = object(Refused,
		may("text", anyText),
		may("payload", anyObject),
		may("payload_b64u", &Shape{Type: Base64URL}),
		may("reply_to_message_id", identifier),
		may("annotations", anyObject),
	).oneOf("text", "payload", "payload_b64u")

	directMessage = content.with(may("conversation_id", identifier)).coded(2002)

	directAccepted = object(Allowed,
		must("accepted", yes),
		must("message_id", identifier),
		must("operation_id", identifier),
		must("target_did", did),
		must("accepted_at", timestamp),
	)
)

var coreMethods = []*Method{
	{
		Name: "anp.get_capabilities", Profiles: []string{CoreBinding}, Security: TransportProtected, Anonymous: true,
		Spec: "P1 §8.2", Summary: "Ask an endpoint which profiles, content types and limits it has.",
		Body: object(Refused), Result: capabilities,
	},
	{
		Name: "direct.send", Profiles: []string{DirectBase}, Security: TransportProtected, Target: Agent,
		ChangesState: true, HasMessage: true, Proof: ProofRequired,
		Spec: "P3 §7.1", Summary: "Send a message to one agent.",
		Body: directMessage, Result: directAccepted.with(may("conversation_id", identifier)),
	},
	{
		Name: "direct.incoming", Profiles: []string{DirectBase}, Notification: true,
		Security: TransportProtected, Target: Agent,
		ChangesState: true, HasMessage: true, Proof: ProofCopied,
		Spec: "P3 §7.2", Summary: "Deliver a direct message to its recipient.",
		Body: directMessage,
	},
}
