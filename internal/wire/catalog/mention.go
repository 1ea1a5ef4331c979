package catalog

// The objects of P9.
var (
	offset = &Shape{Type: Integer}

	mention = object(Allowed,
		must("id", identifier),
		must("range", object(Allowed, must("start", offset), must("end", offset), must("unit", enum("unicode_code_point")))),
		must("target", object(Allowed,
			must("kind", enum("human", Agent, "group_selector")),
			may("did", did),
			may("display_name", anyText),
			may("selector", enum("all", "agents", "humans")),
		).with(notInMention...).named("mention target", "P9 §5.6")),
		may("mention_role", enum("addressee", "cc")),
	).with(notInMention...).named("mention", "P9 §5.4")

	// The author comes from the message's proof, never from the mention.
	notInMention = []Field{
		never("sender"), never("sender_did"), never("from"), never("actor_did"), never("auth"), never("origin_proof"),
		never("proof"), never("signature"), never("sender_device_id"), never("recipient_device_id"), never("device_id"),
		never("leaf_id"), never("leaf_index"), never("mls_leaf_id"), never("mls_leaf_index"),
	}

	// MentionPayload is a group message's JSON payload that has a top-level array of mentions.
	MentionPayload = object(Allowed,
		must("text", anyText), must("mentions", arrayOf(mention)), may("annotations", anyObject),
	).named("mention payload", "P9 §5.2")
)
