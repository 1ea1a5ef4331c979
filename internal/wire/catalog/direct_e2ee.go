package catalog

// The objects of P5.
var (
	directSuite = suggested(
		"ANP-DIRECT-E2EE-X3DH-25519-CHACHA20POLY1305-SHA256-V1",
		"ANP-DIRECT-E2EE-X3DH-25519-AES256GCM-SHA256-V1",
		"ANP-DIRECT-E2EE-PQXDH-HYBRID-V1",
	)
	sessionID     = bytesOf(16)
	oneTimePrekey = object(Refused, must("key_id", identifier), must("public_key_b64u", binary)).named("one-time prekey", "P5 §6.6")

	// PrekeyBundle holds the signed keys with which others open a session.
	PrekeyBundle = object(Unspecified,
		must("bundle_id", identifier),
		must("owner_did", did),
		v2(must("owner_device_id", identifier)),
		must("suite", directSuite),
		must("static_key_agreement_id", didURL),
		must("signed_prekey", object(Unspecified, must("key_id", identifier), must("public_key_b64u", binary), must("expires_at", timestamp))),
		must("proof", anyObject),
		never("one_time_prekey"),
	).named("prekey_bundle", "P5 §6.2").coded(4001)

	directInit = object(Refused,
		must("session_id", sessionID),
		must("suite", directSuite),
		must("sender_static_key_agreement_id", didURL),
		must("recipient_bundle_id", identifier),
		must("recipient_signed_prekey_id", identifier),
		may("recipient_one_time_prekey_id", identifier),
		must("sender_ephemeral_pub_b64u", bytesOf(32)),
		must("ciphertext_b64u", binary),
	).named("init message", "P5 §9.2").coded(4007)

	directCipher = object(Refused,
		must("session_id", sessionID),
		must("ratchet_header", object(Refused, must("dh_pub_b64u", binary), must("pn", decimal), must("n", decimal))),
		must("ciphertext_b64u", binary),
		may("suite", directSuite),
	).named("cipher message", "P5 §10.2")

	// Plaintext is what an encrypted message holds inside, direct or to a group.
	Plaintext = content.with(
		must("application_content_type", identifier),
		may("conversation_id", identifier), may("thread_id", identifier), may("logical_message_id", identifier),
	).named("inner plaintext", "P5 §10.4, P6 §7.5")

	// The control type belongs to a negotiated extension, which defines its body.
	directEnvelopes = []Envelope{{DirectCipher, directCipher}, {DirectInit, directInit}, {DirectControl, anyObject}}

	directE2EEProfiles = []string{DirectE2EE, DirectE2EEV2}
)

var directE2EEMethods = []*Method{
	{
		Name: "direct.e2ee.publish_prekey_bundle", Profiles: directE2EEProfiles, Security: TransportProtected, Target: Service,
		ChangesState: true, SenderDevice: true, Proof: ProofForbidden,
		Spec: "P5 §7.1", Summary: "Publish the sender's prekeys at its own service.",
		Body: object(Refused, must("prekey_bundle", PrekeyBundle), may("one_time_prekeys", oneOrMore(oneTimePrekey))),
		Result: object(Allowed,
			must("published", yes), must("owner_did", did), v2(must("owner_device_id", identifier)),
			must("bundle_id", identifier), must("published_at", timestamp), may("published_opk_count", decimal),
		),
	},
	{
		Name: "direct.e2ee.get_prekey_bundle", Profiles: directE2EEProfiles, Security: TransportProtected, Target: Service,
		ChangesState: true, SenderDevice: true, Proof: ProofForbidden,
		Spec: "P5 §7.2", Summary: "Fetch a peer's prekeys from the peer's service, using up a one-time prekey.",
		Body: object(Refused,
			must("target_did", did), v2(must("target_device_id", identifier)), may("preferred_suite", directSuite), may("require_opk", boolean),
		),
		Result: object(Allowed,
			must("target_did", did), v2(must("target_device_id", identifier)), must("prekey_bundle", PrekeyBundle), may("one_time_prekey", oneTimePrekey),
		),
	},
	{
		Name: "direct.send", Profiles: directE2EEProfiles, Security: DirectEncrypted, Target: Agent,
		ChangesState: true, HasMessage: true, SenderDevice: true, RecipientDevice: true, Proof: ProofForbidden,
		Spec: "P5 §10.7", Summary: "Send an end-to-end encrypted message to one agent.",
		Envelopes: directEnvelopes, Body: directCipher, Result: directAccepted.with(v2(must("recipient_device_id", identifier))),
	},
	{
		Name: "direct.incoming", Profiles: directE2EEProfiles, Notification: true, Security: DirectEncrypted, Target: Agent,
		ChangesState: true, HasMessage: true, SenderDevice: true, RecipientDevice: true, Proof: ProofForbidden,
		Spec: "P5 §10.7.1", Summary: "Deliver an end-to-end encrypted direct message.",
		Envelopes: directEnvelopes, Body: directCipher,
	},
}
