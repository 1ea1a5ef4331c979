package keys

import (
	"cmp"
	"strings"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// The members of each part of a document that decide what a reader trusts.
var (
	keyLists        = []string{"verificationMethod", "authentication", "assertionMethod", "keyAgreement"}
	documentMembers = append([]string{"id", "controller", "deactivated", "successorDid", "service", "deviceManifest", "proof"}, keyLists...)
	methodMembers   = []string{"id", "type", "controller", "revoked", "expires", "publicKeyMultibase", "publicKeyBase58", "publicKeyJwk"}
	jwkMembers      = []string{"kty", "crv", "x", "y"}
	serviceMembers  = []string{"id", "type", "serviceEndpoint", "serviceDid", "profiles", "securityProfiles"}
	deviceMembers   = []string{"device_id", "signing_key_id", "e2ee_key_id", "profiles"}
	proofMembers    = []string{"type", "cryptosuite", "created", "verificationMethod", "proofPurpose", "proofValue"}
)

// checkMembers refuses a document that two readers would understand differently: one with a member
// of the wrong type, or in another letter case, which Go's encoding/json takes for the standard one.
func checkMembers(root wire.Value) error {
	manifest := root.Get("deviceManifest")
	err := cmp.Or(checkCase(root, documentMembers), checkDeactivated(root),
		checkCase(root.Get("proof"), proofMembers), checkCase(manifest, []string{"devices"}))
	check := func(object wire.Value, names []string) {
		if err == nil {
			err = checkCase(object, names)
		}
	}
	for _, name := range keyLists {
		list := root.Get(name)
		if kind := list.Kind(); kind != wire.Array && kind != wire.Missing && kind != wire.Null {
			return errkind.Errorf(ErrBadDocument, "the document's %q is %s, not an array", name, kind)
		}
		for method := range list.Children() {
			check(method, methodMembers)
			check(method.Get("publicKeyJwk"), jwkMembers)
		}
	}
	for service := range root.Get("service").Children() {
		check(service, serviceMembers)
	}
	for device := range manifest.Get("devices").Children() {
		check(device, deviceMembers)
	}
	return err
}

func checkDeactivated(parent wire.Value) error {
	if value := parent.Get("deactivated"); value.Exists() && value.Kind() != wire.Bool {
		return errkind.Errorf(ErrBadDocument, `the member "deactivated" is %s, not true or false, so the DID cannot be taken as active`,
			value.Kind())
	}
	return nil
}

func checkCase(object wire.Value, names []string) error {
	if object.Kind() != wire.Object {
		return nil
	}
	for member := range object.Children() {
		name := member.Name()
		for _, standard := range names {
			if name != standard && strings.EqualFold(name, standard) {
				return errkind.Errorf(ErrBadDocument, "the member %s differs from %q only in letter case, so some readers use it and others ignore it",
					safetext.Clip(member.Pointer(), 120), standard)
			}
		}
	}
	return nil
}
