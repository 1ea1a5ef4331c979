package catalog

// The objects of P4.
var (
	role          = enum("member", "admin", "owner")
	active        = enum("active")
	generation    = &Shape{Type: Decimal, NonEmpty: true}
	groupSecurity = suggested(TransportProtected, GroupEncrypted)

	groupPolicy = object(Refused,
		must("admission_mode", enum("admin-add", "open-join")),
		must("permissions", object(Closed,
			must("send", role), must("add", role), must("remove", role), must("update_profile", role), must("update_policy", role),
		)),
		should("message_security_profile", groupSecurity),
		should("bootstrap_security_profile", groupSecurity),
		may("attachments_allowed", boolean),
		may("max_members", decimal),
	).named("group_policy", "P4 §7.1")

	groupProfile = object(Refused,
		may("display_name", anyText),
		may("description", anyText),
		may("avatar_uri", anyText),
		may("discoverability", suggested("private", "listed", "public")),
		may("labels", anyObject),
	).named("group_profile", "P4 §7.4")

	// A name is recommended only when the group is made.
	newGroupProfile = object(Refused, should("display_name", anyText)).with(groupProfile.Fields[1:]...).named("group_profile", "P4 §7.4")

	groupMember = object(Allowed,
		must("agent_did", did),
		must("role", role),
		must("status", enum("active", "left", "removed")),
		may("joined_at", timestamp),
		may("added_by", did),
		v1(may("member_handle", identifier)),
		v1(may("handle_binding_generation", generation)),
	).named("group_member", "P4 §7.2")

	groupStateRef = object(Unspecified,
		must("group_did", did),
		must("group_state_version", identifier),
		may("policy_hash", identifier),
		may("roster_hash", identifier),
	).named("group_state_ref", "P4 §7.5")

	// GroupReceipt is a group's signed statement that it accepted an operation.
	GroupReceipt = object(Allowed,
		must("receipt_type", identifier), // an open set, in which the SDKs have values of their own
		must("group_did", did),
		must("group_state_version", identifier),
		must("group_event_seq", decimal),
		must("subject_method", identifier),
		must("operation_id", identifier),
		may("message_id", identifier),
		must("actor_did", did),
		must("accepted_at", timestamp),
		must("payload_digest", identifier),
		should("proof", anyObject),
	).named("group_receipt", "P4 §7.9").coded(3010)

	newMember = object(Refused, may("member_did", did), v1(may("member_handle", identifier)), may("role", role)).oneOf("member_did", "member_handle")

	groupMessage = content.with(may("thread_id", identifier))

	groupEvent = object(Unspecified,
		should("event_id", identifier),
		should("event_type", suggested(
			"group-profile-updated", "group-policy-updated", "member-activated", "member-removed", "member-left",
			"member-did-updated", "member-credential-rebound",
		)),
		should("group_did", did),
		should("group_state_version", identifier),
		should("group_event_seq", decimal),
		should("subject_method", identifier),
		should("changed_at", timestamp),
		should("actor_did", did),
		should("group_receipt", GroupReceipt),
		may("subject_did", did),
		may("previous_subject_did", did),
		may("role", role),
		may("membership_status", enum("active", "left", "removed")),
		may("group_profile", groupProfile),
		may("group_policy", groupPolicy),
		v1(may("subject_handle", identifier)),
		v1(may("handle_binding_generation", generation)),
	).named("group event", "P4 §7.10")

	groupState   = object(Allowed, must("group_did", did), must("group_state_version", identifier))
	groupChanged = groupState.with(should("group_receipt", GroupReceipt), may("group_event_seq", decimal))
	memberJoined = groupChanged.with(
		must("membership_status", active),
		v1(may("member_handle", identifier)),
		v1(may("handle_binding_generation", generation)),
	)

	groupProfiles = []string{GroupBase, GroupBaseV2}
)

// Event is a type of group.state_changed, with what it adds to the common members (P4 §7.10).
type Event struct {
	Type string
	Only Version
	// Methods lists the values of subject_method.
	Methods []string
	// Status is the value of membership_status, if there is one.
	Status       string
	Must, Should []string
}

// Events lists the event types that P4 recommends.
var Events = []Event{
	{
		// P4 has no event for a creation, so a host that tells the initial members uses this one.
		Type: "member-activated", Methods: []string{"group.join", "group.add", "group.create"}, Status: "active",
		Should: []string{"subject_did", "membership_status"},
	},
	{Type: "member-removed", Methods: []string{"group.remove"}, Status: "removed", Should: []string{"subject_did"}},
	{Type: "member-left", Methods: []string{"group.leave"}, Status: "left", Should: []string{"subject_did"}},
	{Type: "group-profile-updated", Methods: []string{"group.update_profile"}, Should: []string{"group_profile"}},
	{Type: "group-policy-updated", Methods: []string{"group.update_policy"}, Should: []string{"group_policy"}},
	{
		Type: "member-did-updated", Only: V2, Methods: []string{"group.member_did_update"}, Status: "active",
		Must: []string{"previous_subject_did", "subject_did", "membership_status"},
	},
	{
		Type: "member-credential-rebound", Only: V1, Methods: []string{"group.rebind_member"}, Status: "active",
		Must: []string{"subject_handle", "previous_subject_did", "subject_did", "handle_binding_generation", "membership_status"},
	},
}

// groupChange is the row of a signed request that changes a group.
func groupChange(name, spec, summary string, body, result *Shape) *Method {
	return &Method{
		Name: name, Profiles: groupProfiles, Security: TransportProtected, Target: Group, ChangesState: true, Proof: ProofRequired,
		Spec: spec, Summary: summary, Body: body, Result: result,
	}
}

var groupMethods = []*Method{
	{
		Name: "group.create", Profiles: groupProfiles, Security: TransportProtected, Target: Service, ChangesState: true, Proof: ProofRequired,
		Spec: "P4 §8.1", Summary: "Make a group, which the sender then owns.",
		Body: object(Refused,
			must("group_policy", groupPolicy),
			should("group_profile", newGroupProfile),
			may("initial_members", arrayOf(newMember)),
			v1(may("creator_handle", identifier)),
		),
		Result: groupChanged.with(
			must("created_at", timestamp), must("creator_did", did), may("group_profile", groupProfile), may("group_policy", groupPolicy),
			v1(may("creator_handle", identifier)), v1(may("handle_binding_generation", generation)),
		),
	},
	{
		Name: "group.get_info", Profiles: groupProfiles, Security: TransportProtected, Target: Group, Anonymous: true,
		Spec: "P4 §8.2", Summary: "Read a group's profile and, if permitted, its policy and members.",
		Body: object(Refused, may("include_policy", boolean), may("include_member_list", boolean)),
		Result: groupState.with(
			must("group_profile", groupProfile), may("group_policy", groupPolicy), may("member_list", arrayOf(groupMember)), may("member_count", decimal),
		),
	},
	groupChange("group.join", "P4 §8.3", "Join a group whose admission mode is open-join.",
		object(Refused, may("reason_text", anyText), v1(may("member_handle", identifier))),
		// The first texts of v1 had no member_did here.
		memberJoined.with(v2(must("member_did", did)), v1(should("member_did", did)))),
	groupChange("group.add", "P4 §8.4", "Add a member to a group.",
		newMember.with(may("reason_text", anyText)),
		memberJoined.with(must("member_did", did))),
	groupChange("group.remove", "P4 §8.5", "Remove a member from a group.",
		object(Refused, must("member_did", did), may("reason_text", anyText)),
		groupChanged.with(must("member_did", did), may("membership_status", suggested("removed")))),
	groupChange("group.leave", "P4 §8.6", "Leave a group.",
		object(Refused),
		groupChanged.with(must("leaver_did", did))),
	groupChange("group.update_profile", "P4 §8.7", "Change a group's profile with a merge patch.",
		object(Refused, must("group_profile_patch", groupProfile.patch())),
		groupChanged.with(must("group_profile", groupProfile))),
	groupChange("group.update_policy", "P4 §8.8", "Change a group's policy with a merge patch.",
		object(Refused, must("group_policy_patch", groupPolicy.patch())),
		groupChanged.with(must("group_policy", groupPolicy))),
	{
		Name: "group.send", Profiles: groupProfiles, Security: TransportProtected, Target: Group,
		ChangesState: true, HasMessage: true, Proof: ProofRequired,
		Spec: "P4 §8.9", Summary: "Send a message to a group.",
		Body: groupMessage,
		Result: groupState.with(
			must("accepted", yes), must("message_id", identifier), must("operation_id", identifier),
			must("group_event_seq", decimal), must("accepted_at", timestamp), should("group_receipt", GroupReceipt),
		),
	},
	{
		Name: "group.rebind_member", Profiles: []string{GroupBase}, Security: TransportProtected, Target: Group, ChangesState: true, Proof: ProofRequired,
		Spec: "P4 v1 §8.12", Summary: "Move a handle's membership to its new DID, which signs.",
		Body: object(Refused,
			must("member_handle", identifier), must("previous_member_did", did), must("new_member_did", did), must("handle_binding_generation", generation),
		),
		Result: groupChanged.with(
			must("member_handle", identifier), must("previous_member_did", did), must("member_did", did),
			must("handle_binding_generation", generation), must("membership_status", active),
		),
	},
	{
		Name: "group.incoming", Profiles: groupProfiles, Notification: true, Security: TransportProtected, Target: Agent,
		ChangesState: true, HasMessage: true, Proof: ProofCopied,
		Spec: "P4 §8.10", Summary: "Deliver a group message to one member.",
		Body: groupMessage.with(groupOrdering(should)...),
	},
	{
		Name: "group.state_changed", Profiles: groupProfiles, Notification: true, Security: TransportProtected, Target: Agent,
		Spec: "P4 §8.11", Summary: "Tell a member that the group has changed.",
		Body: groupEvent,
	},
}

// groupOrdering returns the members that a host adds to a message that it delivers.
func groupOrdering(need func(string, *Shape) Field) []Field {
	return []Field{
		need("group_did", did), need("group_state_version", identifier), need("group_event_seq", decimal),
		need("accepted_at", timestamp), need("group_receipt", GroupReceipt),
	}
}
