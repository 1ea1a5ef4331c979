package proof

import (
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// checkResponse judges the response around signed objects. Without any, a well-formed one claims nothing.
func (c *coverage) checkResponse() {
	c.reportUnsigned(c.Root, form.ResponseMembers)
	c.checkVersionAndID()
	if len(c.objects) == 0 {
		if !c.uncovered && !c.isWellFormedResponse() {
			if c.uncovered = true; c.Linted == 0 {
				c.Report(ruleUncovered, c.Root, "this is not a well-formed JSON-RPC response, and no proof covers it")
			}
		}
		return
	}
	o := c.objects[0]
	c.Report(ruleObjectsOnly, o.object, "this object is signed; the message around it is not")
	if len(c.objects) > 1 || o.object.Parent() != c.Result || c.Error.Kind() > wire.Null {
		c.uncovered = true
		return
	}
	for member := range c.Result.Children() {
		if member != o.object && !c.IsCaseVariant(member) && !covers(o, member) {
			c.reportUncovered(ruleUncovered, member, "the %s does not vouch for %s", o.kind.Name, check.Path(member))
			return
		}
	}
}

// isWellFormedResponse allows a null result beside an error, and the reverse, as some servers write them.
func (c *coverage) isWellFormedResponse() bool {
	if !c.Root.Get("jsonrpc").Exists() || !c.ID.Exists() {
		return false
	}
	if c.Error.Kind() <= wire.Null {
		return c.Result.Exists()
	}
	members := 2
	if c.Error.Get("data").Exists() {
		members++
	}
	_, hasCode := c.Error.Get("code").Int()
	return hasCode && c.Error.Get("message").Kind() == wire.String && c.Error.Len() == members &&
		c.Result.Kind() <= wire.Null
}

func covers(c *objectCheck, member wire.Value) bool {
	name := member.Name()
	switch {
	case c.kind == form.GroupReceipt:
		return receiptCovers(c.object, member)
	case c.kind == form.PrekeyBundle && (name == "target_did" || name == "target_device_id"):
		return repeats(member, c.object.Get(strings.Replace(name, "target", "owner", 1)))
	}
	return false
}

// receiptCovers accepts what repeats the receipt, and the rest of the result of the method that it is for.
func receiptCovers(receipt, member wire.Value) bool {
	name, method := member.Name(), receipt.Get("subject_method").Text()
	switch {
	case name == "sender_did", name == "creator_did", name == "leaver_did", name == "member_did" &&
		method == "group.join":
		return repeats(member, receipt.Get("actor_did"))
	case slices.Contains(lint.RepeatedByCarrier, name):
		// Two strings that differ are an error of their own, and two times may differ in their zone.
		own := receipt.Get(name)
		return member.Kind() == wire.String && own.Kind() == wire.String || repeats(member, own)
	case name == "accepted":
		return member.True()
	case name == "idempotent_replay":
		return member.Kind() == wire.Bool
	}
	row := catalog.Default(method)
	if row == nil || row.Result == nil || !strings.HasPrefix(method, "group.") {
		return false
	}
	field := row.Result.Field(name)
	if field == nil {
		return isDeployedMember(receipt, member, method)
	}
	isID := field.Shape.Type == catalog.Text
	return lint.Conforms(member, field.Shape) && (!isID || lint.IsToken(member))
}

// isDeployedMember accepts what the deployed group host adds to the standard results.
func isDeployedMember(receipt, member wire.Value, method string) bool {
	switch method + " " + member.Name() {
	case "group.add role", "group.join role":
		return lint.Conforms(member, catalog.Default("group.add").Body.Field("role").Shape)
	case "group.send server_seq":
		return lint.Conforms(member, &catalog.Shape{Type: catalog.Decimal})
	case "group.send delivery_state":
		return member.Is("accepted")
	case "group.send final_acceptance":
		return member.True()
	case "group.send content_type":
		return member.Parent().Get("body").Exists() || lint.IsToken(member) // with a body, the digest covers it
	case "group.send body":
		return receiptCoversBody(receipt, member.Parent())
	}
	return false
}

// repeats reports whether v says what a signed string does. Some servers write a counter as a number.
func repeats(v, signed wire.Value) bool {
	return signed.Kind() == wire.String &&
		(v.Is(signed.Text()) || v.Kind() == wire.Number && signed.Is(string(v.Raw())))
}

// receiptCoversBody rebuilds the group.send whose body a result echoes, and compares its digest with the
// receipt's. The result lacks part of meta, so the usual values are tried, with times close to the receipt's.
func receiptCoversBody(receipt, result wire.Value) bool {
	body, err := wire.Canonical(result.Get("body").Raw())
	if err != nil {
		return false
	}
	for range result.Get("body").RoundedIntegers() {
		return false
	}
	prefix := sha256.New().(hash.Cloner)
	prefix.Write([]byte(`{"body":`))
	prefix.Write(body)
	known := []wire.Member{
		wire.SetText("security_profile", catalog.TransportProtected),
		wire.Set("sender_did", receipt.Get("actor_did").Raw()),
		wire.Set("target", wire.NewObject(wire.SetText("kind", "group"), wire.Set("did", receipt.Get("group_did").Raw()))),
		wire.Set("operation_id", receipt.Get("operation_id").Raw()),
		wire.Set("message_id", receipt.Get("message_id").Raw()),
		wire.Set("content_type", result.Get("content_type").Raw()),
	}
	const longestMeta = 8 << 10 // it is hashed once for each guess
	if len(wire.NewObject(known...)) > longestMeta {
		return false
	}
	matches := func(created wire.Member) bool {
		for _, profile := range []string{catalog.GroupBase, catalog.GroupBaseV2} {
			for _, version := range []wire.Member{wire.Drop("anp_version"), wire.SetText("anp_version", "1.0")} {
				meta, _ := wire.Canonical(wire.NewObject(append(known, wire.SetText("profile", profile), version, created)...))
				h, _ := prefix.Clone() // SHA-256 can always be cloned
				h.Write(slices.Concat([]byte(`,"meta":`), meta, []byte(`,"method":"group.send"}`)))
				if receipt.Get("payload_digest").Is("sha-256=:" + base64.StdEncoding.EncodeToString(h.Sum(nil)) + ":") {
					return true
				}
			}
		}
		return false
	}
	const earliest, latest = -30 * time.Second, 5 * time.Second
	accepted, _ := check.ReadTime(receipt.Get("accepted_at"))
	found := matches(wire.Drop("created_at"))
	for gap := latest; gap >= earliest && !found; gap -= time.Second {
		found = matches(wire.SetText("created_at", formatTime(accepted.Add(gap))))
	}
	return found
}
