package catalog

// The objects of P6.
var (
	groupSuite = suggested("MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519")

	// Binding ties an MLS leaf key to a DID.
	Binding = object(Unspecified,
		must("agent_did", did),
		v2(must("device_id", identifier)),
		must("verification_method", didURL),
		must("leaf_signature_key_b64u", binary),
		must("issued_at", timestamp),
		must("expires_at", timestamp),
		must("proof", anyObject),
	).named("did_wba_binding", "P6 §6.3").coded(5002)

	// KeyPackage is what it takes to add an agent to an MLS group.
	KeyPackage = object(Unspecified,
		must("key_package_id", identifier),
		must("owner_did", did),
		v2(must("owner_device_id", identifier)),
		must("suite", groupSuite),
		must("mls_key_package_b64u", binary),
		must("did_wba_binding", Binding),
		should("expires_at", timestamp),
	).named("group_key_package", "P6 §7.3").coded(5001)

	// groupEpoch is what every object of an MLS group states.
	groupEpoch = object(Unspecified, must("crypto_group_id_b64u", binary), must("epoch", decimal), must("group_state_ref", groupStateRef))

	// GroupCipherObject is an encrypted group message.
	GroupCipherObject = groupEpoch.with(
		must("private_message_b64u", binary),
		may("epoch_authenticator", binary),
		never("text"), never("payload"), never("payload_b64u"), never("application_content_type"),
		never("thread_id"), never("reply_to_message_id"), never("annotations"),
	).named("group_cipher_object", "P6 §7.4").coded(5007)

	notice = groupEpoch.with(
		v2(must("notice_id", identifier)), v1(may("notice_id", identifier)),
		must("notice_type", enum("commit-delivery", "welcome-delivery").coded(5011)),
		must("group_did", did),
		may("subject_did", did),
		v2(may("subject_device_id", identifier)),
		v2(may("subject_status", enum("active", "removed"))),
		may("commit_b64u", commit), may("welcome_b64u", welcome), may("ratchet_tree_b64u", welcome),
		may("epoch_authenticator", binary),
		may("group_receipt", GroupReceipt),
	).named("notice", "P6 §7.6")

	commit  = binary.coded(5008)
	welcome = binary.coded(5009)

	memberChange  = groupEpoch.with(must("member_did", did), v2(must("member_device_id", identifier)))
	memberChanged = memberChange.with(must("accepted", yes), must("group_did", did), must("accepted_at", timestamp))

	groupEnvelopes    = []Envelope{{GroupCipher, GroupCipherObject}}
	groupE2EEProfiles = []string{GroupE2EE, GroupE2EEV2}

	// P6 v1 does not say whether a delivered ciphertext is nested or flat in the body.
	cipherDeliveryV1 = object(Allowed, groupOrdering(should)...).with(may("group_cipher_object", GroupCipherObject))
	cipherDelivery   = object(Unspecified, groupOrdering(must)...).with(must("group_cipher_object", GroupCipherObject))
)

var groupE2EEMethods = []*Method{
	{
		Name: "group.e2ee.publish_key_package", Profiles: groupE2EEProfiles, Security: TransportProtected, Target: Service,
		ChangesState: true, SenderDevice: true,
		Spec: "P6 §8.1", Summary: "Publish an MLS key package at the sender's own service.",
		Body: object(Unspecified, must("group_key_package", KeyPackage)),
		Result: object(Allowed,
			must("published", yes), must("owner_did", did), v2(must("owner_device_id", identifier)),
			must("key_package_id", identifier), must("published_at", timestamp),
		),
	},
	{
		Name: "group.e2ee.get_key_package", Profiles: groupE2EEProfiles, Security: TransportProtected, Target: Service,
		WantsOperationID: true, SenderDevice: true,
		Spec: "P6 §8.2", Summary: "Fetch a peer's MLS key package from the peer's service.",
		Body: object(Unspecified,
			must("target_did", did), v2(must("target_device_id", identifier)), may("preferred_suite", groupSuite), may("require_fresh", boolean),
		),
		Result: object(Allowed, must("target_did", did), v2(must("target_device_id", identifier)), must("group_key_package", KeyPackage)),
	},
	{
		Name: "group.e2ee.create", Profiles: groupE2EEProfiles, Security: GroupEncrypted, Target: Service,
		ChangesState: true, SenderDevice: true, Proof: ProofRequired,
		Spec: "P6 §9.2", Summary: "Start the MLS state of an existing group.",
		Body:   groupEpoch.with(must("group_did", did), must("suite", groupSuite), must("creator_key_package", KeyPackage)),
		Result: groupEpoch.with(must("created", yes), must("group_did", did), must("accepted_at", timestamp)),
	},
	{
		Name: "group.e2ee.add", Profiles: groupE2EEProfiles, Security: GroupEncrypted, Target: Group,
		ChangesState: true, SenderDevice: true, Proof: ProofRequired,
		Spec: "P6 §9.3", Summary: "Add a member to the MLS group, with the commit and the welcome.",
		Body: memberChange.with(
			must("group_key_package", KeyPackage), must("commit_b64u", commit), must("welcome_b64u", welcome), must("ratchet_tree_b64u", welcome),
		),
		Result: memberChanged,
	},
	{
		Name: "group.e2ee.remove", Profiles: groupE2EEProfiles, Security: GroupEncrypted, Target: Group,
		ChangesState: true, SenderDevice: true, Proof: ProofRequired,
		Spec: "P6 §9.4", Summary: "Remove a member from the MLS group.",
		Body: memberChange.with(must("commit_b64u", commit)), Result: memberChanged,
	},
	{
		Name: "group.e2ee.send", Profiles: groupE2EEProfiles, Security: GroupEncrypted, Target: Group,
		ChangesState: true, HasMessage: true, SenderDevice: true, Proof: ProofRequired,
		Spec: "P6 §9.5", Summary: "Send an end-to-end encrypted message to a group.",
		Envelopes: groupEnvelopes, Body: GroupCipherObject,
		Result: object(Allowed, groupOrdering(must)...).with(
			must("accepted", yes), must("message_id", identifier), must("operation_id", identifier), must("epoch", decimal),
		),
	},
	{
		Name: "group.e2ee.notice", Profiles: groupE2EEProfiles, Notification: true, Security: TransportProtected, Target: Agent,
		RecipientDevice: true, Proof: ProofForbidden,
		Spec: "P6 §12.2", Summary: "Deliver an MLS commit or welcome to one member.",
		Body: notice,
	},
	{
		Name: "group.incoming", Profiles: []string{GroupE2EEV2}, Notification: true, Security: GroupEncrypted, Target: Agent,
		ChangesState: true, HasMessage: true, SenderDevice: true, RecipientDevice: true, Proof: ProofCopiedRequired,
		Spec: "P6 §12.5", Summary: "Deliver an end-to-end encrypted group message to one device.",
		Envelopes: []Envelope{{GroupCipher, cipherDelivery}}, Body: cipherDelivery,
	},
	{
		Name: "group.incoming", Profiles: []string{GroupE2EE}, Notification: true, Security: GroupEncrypted, Target: Agent,
		ChangesState: true, HasMessage: true, Proof: ProofCopied,
		Spec: "P6 v1 §12.5", Summary: "Deliver an end-to-end encrypted group message to one member.",
		Envelopes: []Envelope{{GroupCipher, cipherDeliveryV1}}, Body: cipherDeliveryV1,
	},
}
