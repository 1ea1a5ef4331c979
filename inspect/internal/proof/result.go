package proof

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// checkResponse judges the response around signed objects. Without any, it claims nothing.
func (c *coverage) checkResponse() {
	if len(c.objects) == 0 {
		return
	}
	c.reportUnsigned(c.Root, form.ResponseMembers)
	o := c.objects[0]
	c.Report(ruleProofObjectsOnly, o.object, "this object is signed; the message around it is not")
	if len(c.objects) > 1 || o.object.Parent() != c.Result || c.Error.Kind() > wire.Null {
		c.uncovered = true
		return
	}
	for member := range c.Result.Children() {
		if member != o.object && !c.IsCaseVariant(member) && !vouchesFor(o, member) {
			c.unproven(ruleProofUncovered, member, "the %s does not vouch for %s", o.kind.Name, check.Path(member))
			return
		}
	}
}

// vouchesFor reports whether a signed object speaks for a member that stands beside it in a result.
func vouchesFor(c *objectCheck, member wire.Value) bool {
	name := member.Name()
	switch {
	case c.kind == form.GroupReceipt:
		return receiptVouchesFor(c.object, member)
	case c.kind == form.PrekeyBundle && (name == "target_did" || name == "target_device_id"):
		return repeats(member, c.object.Get(strings.Replace(name, "target", "owner", 1)))
	}
	return false
}

// deployedMembers are what the deployed group host adds to the standard results.
var deployedMembers = map[string][]string{
	"group.add":  {"role"},
	"group.join": {"role"},
	"group.send": {"body", "content_type", "delivery_state", "final_acceptance", "server_seq"},
}

// receiptVouchesFor accepts what repeats the receipt, and the rest of the result of the method that it is for.
func receiptVouchesFor(receipt, member wire.Value) bool {
	name, method := member.Name(), receipt.Get("subject_method").Text()
	switch {
	case name == "sender_did", name == "creator_did", name == "leaver_did", name == "member_did" && method == "group.join":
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
	return row != nil && row.Result != nil && strings.HasPrefix(method, "group.") &&
		(row.Result.Field(name) != nil || slices.Contains(deployedMembers[method], name))
}

// repeats reports whether v says what a signed string does. Some servers write a counter as a number.
func repeats(v, signed wire.Value) bool {
	return signed.Kind() == wire.String && (v.Is(signed.Text()) || v.Kind() == wire.Number && signed.Is(string(v.Raw())))
}
