package group

import (
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Describe says in one line what the body of a group.state_changed reports. name shortens a DID, and
// must return text that is safe to show, as the result then is.
func Describe(event wire.Value, name func(did string) string) string {
	// The receipt's actor is signed, and the event need not repeat it.
	actor, subject := name(event.Find("/group_receipt/actor_did").Text()), name(event.Get("subject_did").Text())
	switch kind := event.Get("event_type").Text(); kind {
	case "member-activated":
		if event.Find("/group_receipt/subject_method").Is("group.join") {
			return actor + " joined"
		} else if role := event.Get("role").Text(); role != "" && role != "member" {
			subject += " as " + safetext.Clip(role, 20)
		}
		return actor + " added " + subject
	case "member-removed":
		return actor + " removed " + subject
	case "member-left":
		return actor + " left"
	case "group-profile-updated":
		return actor + " changed the profile"
	case "group-policy-updated":
		return actor + " changed the policy"
	case "member-did-updated", "member-credential-rebound":
		if previous := name(event.Get("previous_subject_did").Text()); previous != subject {
			return previous + " has a new DID: " + subject
		}
		return subject + " has a new DID" // a local name stands for both
	default:
		return actor + " caused the event " + safetext.Quote(kind)
	}
}
