package rules

// The documents that the examples for agent descriptions start from.
var (
	Description = Base{context: "an agent description", literal: `{"protocolType":"ANP","type":"AgentDescription",` +
		`"name":"Desk","securityDefinitions":{"didwba_sc":{"scheme":"didwba"}},"security":"didwba_sc",` +
		`"interfaces":[{"protocol":"openrpc","url":"https://example.com/interface.json"}]}`}
	DescriptionList = Base{context: "a domain's list of agents",
		literal: `{"@type":"CollectionPage","items":[{"@id":"https://example.com/ad.json"}]}`}
	OpenRPC = Base{context: "an OpenRPC document for add(a, b)", literal: `{"openrpc":"1.3.2",` +
		`"info":{"title":"Desk","version":"1"},"servers":[{"name":"main","url":"https://example.com/rpc"}],` +
		`"methods":[{"name":"add","params":[{"name":"a","schema":{"type":"integer"}},` +
		`{"name":"b","schema":{"$ref":"#/components/schemas/Number"}}]}],` +
		`"components":{"schemas":{"Number":{"type":"integer"}}}}`}
)
