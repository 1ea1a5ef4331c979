package session

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const methodCapabilities = "anp.get_capabilities"

// contentOf identifies what a request asks for. A retry may differ in id, auth, created_at and layout.
func contentOf(o *observation) key {
	body := jsontext.Value(bytes.Clone(o.Body.Raw()))
	_ = body.Canonicalize() // fails only on a missing body
	s := &o.Summary
	return keyOf(s.Method, s.Sender, s.Target, s.OperationID, s.MessageID,
		s.ContentType) ^ key(maphash.Bytes(keySeed, body))
}

type operation struct {
	number  int
	content key
}

var ruleOperationReused = rules.Error("session.operation-reused", "P1 §9.1", 1008,
	"An operation_id is used again only to retry the same operation.",
	"A server remembers each operation by sender, target, method and operation_id. "+
		"The same four with another body, message_id or content_type are a conflict, "+
		"unless the first request was refused.").
	Fix("make a new operation_id for new content, and sign again").
	Made(rules.Traffic.Change(rules.SecondID, "2", "1"))

func (s *Tracker) checkOperation(o *observation, c *call) {
	m := &o.Summary
	if known := catalog.Lookup(m.Method, m.Profile); m.OperationID == "" || known != nil && !known.ChangesState {
		return
	}
	k := keyOf(m.Sender, m.Target, m.Method, m.OperationID, o.Meta.Get("sender_device_id").Text(),
		o.Meta.Get("recipient_device_id").Text())
	switch first, used := s.operations.Peek(k); {
	case !used:
		c.operation = k
		s.operations.Add(k, operation{o.Number, c.content})
	case first.content != c.content:
		o.Report(ruleOperationReused, o.Meta.Get("operation_id"), "#%d used the operation_id %s for other content",
			first.number, safetext.Quote(m.OperationID))
	}
}

type capabilities struct {
	number                           int
	profiles, securityProfiles       offer
	contentTypes                     offer
	maxRequestBytes, maxMessageBytes int
}

// offer is a list of the capabilities. An empty one allows anything.
type offer []string

const (
	maxEndpoints = 128
	maxOffered   = 16 << 10 // bytes of one list
)

func offerOf(list wire.Value) (o offer) {
	if list.Kind() == wire.Array && len(list.Raw()) <= maxOffered {
		for item := range list.Children() {
			o = append(o, item.Text())
		}
	}
	return o
}

func (o offer) lacks(name string) bool { return len(o) > 0 && name != "" && !slices.Contains(o, name) }

func (o offer) String() string { return safetext.Clip(strings.Join(o, ", "), 200) }

func (s *Tracker) learnCapabilities(o *observation) {
	limit := func(name string) int {
		size, _ := strconv.Atoi(strings.Trim(string(o.Result.Get("limits").Get(name).Raw()), `"`))
		return size
	}
	s.capabilities.Add(keyOf(o.Endpoint), &capabilities{
		number:           o.Number,
		profiles:         offerOf(o.Result.Get("supported_profiles")),
		securityProfiles: offerOf(o.Result.Get("supported_security_profiles")),
		contentTypes:     offerOf(o.Result.Get("supported_content_types")),
		maxRequestBytes:  limit("max_request_bytes"),
		maxMessageBytes:  limit("max_message_bytes"),
	})
}

var ruleNotOffered = rules.Error("session.not-offered", "P1 §8.3", 1001,
	"A request uses a profile and a security profile that the endpoint offers.",
	"The endpoint's latest answer to anp.get_capabilities is the authority, over any hint in a DID document.").
	Fix("use one that the capabilities list").
	Made(rules.Traffic.Change(rules.Frames, `,"anp.direct.base.v1"\]`, "]"))

var ruleContentNotOffered = rules.Warning("session.content-type", "P1 §8.2.2",
	"A message has a content type that the endpoint lists.",
	"An endpoint that lists supported_content_types is likely to refuse any other with error 1009.").
	Fix("use one that the capabilities list").
	Made(rules.Traffic.Change(rules.Frames, `\["text/plain"`, `["application/json"`))

var ruleOverLimit = rules.Error("session.over-limit", "P1 §8.1", 0,
	"A request fits the limits that the endpoint stated.",
	"The whole request must fit max_request_bytes, and the body of a message max_message_bytes. "+
		"Both are measured without white space.").
	Fix("send large content as an attachment").
	Made(rules.Traffic.Change(rules.Frames, `"65536"`, `"512"`))

func (s *Tracker) checkCapabilities(o *observation) {
	m := &o.Summary
	caps, known := s.capabilities.Peek(keyOf(o.Endpoint))
	if !known || o.Direction == report.ToClient || m.Method == methodCapabilities {
		return
	}
	notOffered := func(rule *rules.Rule, member, value string, offered offer) *check.Finding {
		return o.Report(rule, o.Meta.Get(member), "%s is not in the capabilities of #%d, which offer %s",
			safetext.Quote(value), caps.number, offered)
	}
	mediaType, _, _ := strings.Cut(m.ContentType, ";")
	switch {
	case caps.profiles.lacks(m.Profile):
		notOffered(ruleNotOffered, "profile", m.Profile, caps.profiles)
	case caps.securityProfiles.lacks(m.SecurityProfile):
		notOffered(ruleNotOffered, "security_profile", m.SecurityProfile, caps.securityProfiles).Code = 1002
	case caps.contentTypes.lacks(m.ContentType) && caps.contentTypes.lacks(strings.TrimSpace(mediaType)):
		notOffered(ruleContentNotOffered, "content_type", m.ContentType, caps.contentTypes)
	}

	over := func(v wire.Value, what, name string, limit int) bool {
		if limit <= 0 || len(v.Raw()) <= limit {
			return false
		}
		size := len(wire.Compact(v.Raw()))
		if size > limit {
			o.Report(ruleOverLimit, v, "the %s has %d bytes, and the capabilities of #%d set %s to %d",
				what, size, caps.number, name, limit)
		}
		return size > limit
	}
	if !over(o.Root, "request", "max_request_bytes", caps.maxRequestBytes) && m.MessageID != "" {
		over(o.Body, "body", "max_message_bytes", caps.maxMessageBytes)
	}
}

type encryptedUse struct {
	number  int
	profile string
}

var ruleDowngrade = rules.Warning("session.downgrade", "P1 §13.1",
	"A conversation that was end-to-end encrypted stays so.",
	"Neither side may fall back to transport-protected by itself, "+
		"not even after error 1002: servers can read such a message. "+
		"This is a warning because the two may have agreed on it elsewhere.").
	Fix("keep the security profile, or ask the user before lowering it").
	Made(rules.EncryptedTraffic.Change(rules.SecondProfile, "e2ee", "base"))

// checkDowngrade follows each conversation: that of two agents, in both directions, or of a group.
func (s *Tracker) checkDowngrade(o *observation) {
	m := &o.Summary
	if m.MessageID == "" || m.ContentType == "" {
		return
	}
	conversation := keyOf(min(m.Sender, m.Target), max(m.Sender, m.Target))
	if m.TargetKind == "group" {
		conversation = keyOf(m.Target)
	} else if group := o.Body.Get("group_did").Text(); group != "" && m.Kind == report.Notification {
		conversation = keyOf(group)
	}
	switch m.SecurityProfile {
	case "direct-e2ee", "group-e2ee":
		s.encrypted.Add(conversation, encryptedUse{o.Number, m.SecurityProfile})
	case "transport-protected":
		if earlier, found := s.encrypted.Peek(conversation); found {
			o.Report(ruleDowngrade, o.Meta.Get("security_profile"),
				"this conversation asked for %s in #%d, and is now readable by its servers",
				earlier.profile, earlier.number)
			s.encrypted.Remove(conversation) // one drop, one finding
		}
	}
}
