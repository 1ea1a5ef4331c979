// Package group is a member's side of groups (P4): the requests, the checks on their receipts, mentions,
// and what an event means.
package group

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Defaults are the settings of a new group. They leave nothing to the host: AWiki's own defaults are a
// public group that anybody may join, without attachments.
func Defaults(name string) []byte {
	return fmt.Appendf(nil, `{"display_name":%s,"discoverability":"private","admission_mode":"admin-add",`+
		`"permissions":{"send":"member","add":"admin","remove":"admin","update_profile":"admin","update_policy":"owner"},`+
		`"message_security_profile":%[2]q,"bootstrap_security_profile":%[2]q,"attachments_allowed":true}`,
		wire.Quote(name), catalog.TransportProtected)
}

var (
	profileShape = catalog.Default("group.create").Body.Field("group_profile").Shape
	policyShape  = catalog.Default("group.create").Body.Field("group_policy").Shape
)

// SettingNames lists the members of a group's profile and of its policy.
func SettingNames() (names []string) {
	for _, field := range slices.Concat(profileShape.Fields, policyShape.Fields) {
		names = append(names, field.Name)
	}
	return names
}

// Split sorts settings into the group's profile and its policy. A part that gets none is nil.
// A boolean may be written as text, and a decimal as a number.
func Split(settings []byte) (profile, policy []byte, err error) {
	object, err := wire.ParseObject(settings)
	if err != nil {
		return nil, nil, err
	}
	var ofProfile, ofPolicy []wire.Member
	for setting := range object.Children() {
		name, value := setting.Name(), setting.Raw()
		switch field := policyShape.Field(name); {
		case profileShape.Field(name) != nil:
			ofProfile = append(ofProfile, wire.Set(name, value))
			continue
		case field == nil:
			return nil, nil, fmt.Errorf("a group has no setting %s; it has %s", safetext.Quote(name),
				strings.Join(SettingNames(), ", "))
		case field.Shape.Type == catalog.Boolean && (setting.Is("true") || setting.Is("false")):
			value = []byte(setting.Text())
		case field.Shape.Type == catalog.Decimal && setting.Kind() == wire.Number:
			value = wire.Quote(string(value))
		}
		ofPolicy = append(ofPolicy, wire.Set(name, value))
	}
	if ofProfile != nil {
		profile = wire.NewObject(ofProfile...)
	}
	if ofPolicy != nil {
		policy = wire.NewObject(ofPolicy...)
	}
	return profile, policy, nil
}

// Create returns the request for a group at the endpoint's own service. The creator, whom AWiki refuses
// among the members, and repeats are left out.
func Create(settings []byte, creator string, members []string) (catalog.Draft, error) {
	profile, policy, err := Split(settings)
	var entries [][]byte
	seen := map[string]bool{creator: true}
	for _, did := range members {
		if !seen[did] {
			entries, seen[did] = append(entries, wire.NewObject(wire.SetText("member_did", did))), true
		}
	}
	body := []wire.Member{wire.Set("group_profile", profile), wire.Set("group_policy", policy)}
	if entries != nil {
		body = append(body, wire.Set("initial_members", array(entries)))
	}
	return catalog.Draft{Method: "group.create", Body: wire.NewObject(body...)}, err
}

// Updates returns the requests that change some settings of a group: one for its profile, one for its policy.
func Updates(did string, settings []byte) (drafts []catalog.Draft, err error) {
	profile, policy, err := Split(settings)
	if profile != nil {
		drafts = append(drafts, Request("update_profile", did, wire.Set("group_profile_patch", profile)))
	}
	if policy != nil {
		drafts = append(drafts, Request("update_policy", did, wire.Set("group_policy_patch", policy)))
	}
	if err == nil && drafts == nil {
		err = errors.New("there is nothing to set: give an item such as description=TEXT, or --open")
	}
	return drafts, err
}

// Request returns a call of the method group.NAME.
func Request(name, did string, body ...wire.Member) catalog.Draft {
	return catalog.Draft{Method: "group." + name, Target: did, Body: wire.NewObject(body...)}
}

func array(elements [][]byte) []byte {
	return fmt.Appendf(nil, "[%s]", bytes.Join(elements, []byte(",")))
}
