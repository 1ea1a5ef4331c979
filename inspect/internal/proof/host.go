package proof

import (
	"slices"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Servers write some standard members after the sender has signed. Each passes only as what it should
// be, or it would be a place for unsigned content.

// expect reports an unsigned member that is present and is not ok.
func (c *coverage) expect(member wire.Value, ok bool, what string) {
	if member.Exists() && !ok {
		c.reportUncovered(ruleUnsignedMember, member, "no proof covers %s, and it is not %s", check.Path(member), what)
	}
}

func (c *coverage) expectType(member wire.Value, t catalog.Type) {
	c.expect(member, !member.Exists() || lint.Conforms(member, &catalog.Shape{Type: t}), t.String())
}

func (c *coverage) checkVersionAndID() {
	version := c.Root.Get("jsonrpc")
	c.expect(version, version.Is("2.0"), `"2.0"`)
	// A caller may choose any string, but a push has no use for one.
	isFree := c.ID.Kind() == wire.String && !catalog.IsPush(c.Summary.Method)
	c.expect(c.ID, isFree || c.ID.Kind() == wire.Null || c.ID.Kind() == wire.Number || lint.IsToken(c.ID), "an id")
}

// isForwardingHint recognizes what deployed servers add when they forward a request. No recipient gets it.
func isForwardingHint(member wire.Value) bool {
	return member.Name() == "client" && member.Kind() == wire.Object &&
		(member.Len() == 0 || member.Len() == 1 && member.Get("response_mode").Is("wait-final"))
}

// checkHostFields judges what a group's host wrote in a group.incoming. The signed target stands for group_did.
func (c *coverage) checkHostFields() {
	target := c.Meta.Get("target")
	c.expectType(target, catalog.Object)
	c.reportUnsigned(target, form.TargetMembers)
	c.expect(target.Get("kind"), target.Get("kind").Is("agent"), `"agent"`)
	c.expectType(target.Get("did"), catalog.DID)
	if c.Summary.Profile == catalog.GroupE2EEV2 {
		device := c.Meta.Get("recipient_device_id")
		c.expect(device, lint.IsToken(device), "an id")
		c.expectType(c.Meta.Get("created_at"), catalog.Time)
		c.expectType(c.Auth.Get("origin_context").Get("extra_meta"), catalog.Object)
	}

	version, receipt := c.Body.Get("group_state_version"), c.Body.Get("group_receipt")
	isSigned := slices.ContainsFunc(c.objects, func(o *objectCheck) bool { return o.object == receipt })
	c.expect(version, lint.IsToken(version) || version.Kind() == wire.Number ||
		isSigned && repeats(version, receipt.Get("group_state_version")), "a version")
	c.expectType(c.Body.Get("group_event_seq"), catalog.Decimal)
	c.expectType(c.Body.Get("accepted_at"), catalog.Time)
	if receipt.Exists() {
		c.checkDeliveredReceipt(receipt, isSigned)
	}
}

func (c *coverage) checkDeliveredReceipt(receipt wire.Value, isSigned bool) {
	if !lint.Conforms(receipt, catalog.GroupReceipt) || !lint.IsComplete(receipt, catalog.GroupReceipt) {
		c.expect(receipt, false, "a standard receipt")
		return
	}
	// Lint compares only strings, and a counter may be a number.
	for _, name := range []string{"group_event_seq", "group_state_version"} {
		if outer, own := c.Body.Get(name), receipt.Get(name); outer.Kind() == wire.Number || own.Kind() == wire.Number {
			c.expect(outer, repeats(outer, own) || repeats(own, outer) || string(outer.Raw()) == string(own.Raw()),
				"the receipt's")
		}
	}
	if isSigned {
		return // the rest was compared when its proof was checked
	}
	if !lint.Receipt(c.Message, receipt) {
		c.verdict = invalid
	}
	for member := range receipt.Children() {
		if name := member.Name(); catalog.GroupReceipt.Field(name).Shape.Type == catalog.Text {
			c.expect(member, lint.IsToken(member) || repeats(member, c.Meta.Get(name)), "an id")
		}
	}
}
