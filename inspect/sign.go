package inspect

import (
	"fmt"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/internal/wire"
)

// CheckIssuer returns an error if did is not the one to sign an object, by its profile's rule (P1 B.5).
func CheckIssuer(object []byte, did string) error {
	root, err := wire.ParseObject(object)
	if err != nil {
		return err
	}
	if version := root.Get("jsonrpc"); version.Exists() {
		return version.Refuse("this is a JSON-RPC message, and an object proof covers only an object inside one",
			"a request takes an origin proof")
	}
	kind := form.KindOf(root)
	if issuer, ruled := kind.IssuerOf(root); ruled && !issuer.Is(did) {
		return issuer.Refuse(fmt.Sprintf("this %s must be signed by its %s, which is %s, and the key belongs to %s",
			kind.Name, kind.Issuer, check.Describe(issuer), did),
			"sign as that DID")
	}
	return nil
}

// RefusalFinding returns the finding for any error of [sign.Request] or [sign.Object].
func RefusalFinding(err error) Finding { return check.Refusal(err) }
