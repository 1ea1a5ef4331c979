package form

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Go's encoding/json, among others, matches names without regard to case. A member that differs from
// a standard one only in case would give its readers another message than was judged here.

// caseVariant is such a member, with the standard name that it would be read as.
type caseVariant struct {
	Member wire.Value
	Name   string
}

// nameTree has the standard members of an object, and theirs. An array has those of its elements.
type nameTree struct {
	names []string
	trees []*nameTree
}

func (t *nameTree) member(name string) *nameTree {
	if i := slices.Index(t.names, name); i >= 0 {
		return t.trees[i]
	}
	return nil
}

func (t *nameTree) at(name string) *nameTree {
	if t.member(name) == nil {
		t.names, t.trees = append(t.names, name), append(t.trees, new(nameTree))
	}
	return t.member(name)
}

func (t *nameTree) with(names ...string) *nameTree {
	for _, name := range names {
		t.at(name)
	}
	return t
}

func (t *nameTree) withShapes(shapes ...*catalog.Shape) *nameTree {
	for _, shape := range shapes {
		if shape.Element != nil {
			t.withShapes(shape.Element)
		}
		for _, field := range shape.Fields {
			switch member := t.at(field.Name).withShapes(field.Shape); field.Name {
			case "proof":
				member.with(objectProofMembers...)
			case "limits":
				member.with("max_request_bytes", "max_message_bytes", "max_object_bytes")
			}
		}
	}
	return t
}

// folded returns the standard name that equals name under Unicode case folding, or "".
func (t *nameTree) folded(name string) string {
	if i := slices.IndexFunc(t.names, func(standard string) bool { return strings.EqualFold(standard, name) }); i >= 0 {
		return t.names[i]
	}
	return ""
}

var objectProofMembers = []string{"type", "cryptosuite", "created", "verificationMethod", "proofPurpose", "proofValue"}

// standardTrees has a tree for each kind of message. A method's tree covers all of its profiles,
// because a message's own word on its profile must not decide what is looked for.
type standardTrees struct {
	// Trees by method are built on first use: all of them would take a tenth of a single verify.
	calls, answers map[string]func() *nameTree
	// anyAnswer serves a result whose method is not known, and envelope a private method.
	anyAnswer func() *nameTree
	envelope  nameTree
	// signed has the objects of P1 B.1, which are looked for at any depth.
	signed                                nameTree
	document, otherObject, manifest, none nameTree
	alone                                 []loneObject
	// required has the members that each standard result must have.
	required [][]string
}

type loneObject struct{ markers, tree *nameTree }

var standardNames = sync.OnceValue(func() *standardTrees {
	s := &standardTrees{calls: map[string]func() *nameTree{}, answers: map[string]func() *nameTree{}}
	addEnvelope(&s.envelope)
	s.anyAnswer = sync.OnceValue(func() *nameTree { return answerTree("") })
	for _, m := range catalog.Methods() {
		if name := m.Name; s.calls[name] == nil {
			s.calls[name] = sync.OnceValue(func() *nameTree { return callTree(name) })
			s.answers[name] = sync.OnceValue(func() *nameTree { return answerTree(name) })
		}
		if m.Result != nil {
			if names := requiredNames(m.Result); names != nil {
				s.required = append(s.required, names)
			}
		}
	}
	s.otherObject.with("issuer").at("proof").with(objectProofMembers...)
	s.manifest.withShapes(catalog.AttachmentMessage)
	s.document.with("id", "controller", "authentication", "assertionMethod", "keyAgreement", "deactivated",
		"successorDid")
	s.document.at("verificationMethod").with("id", "type", "controller", "publicKeyJwk", "publicKeyMultibase",
		"revoked", "expires")
	s.document.at("service").with("id", "type", "serviceEndpoint", "serviceDid")
	s.document.at("proof").with(objectProofMembers...)

	alone := func(shape *catalog.Shape, markers ...string) {
		tree := new(nameTree).withShapes(shape)
		tree.at("proof").with(objectProofMembers...)
		s.alone = append(s.alone, loneObject{new(nameTree).with(markers...), tree})
	}
	s.alone = []loneObject{{new(nameTree).with("jsonrpc", "params"), &s.envelope}}
	for _, kind := range Kinds {
		s.signed.at(kind.Name).withShapes(kind.Shape)
		alone(kind.Shape, kind.markers...)
	}
	alone(catalog.KeyPackage, "key_package_id", "mls_key_package_b64u")
	alone(catalog.Plaintext, "application_content_type")
	return s
})

func callTree(method string) *nameTree {
	root := addEnvelope(new(nameTree))
	for _, m := range catalog.Methods() {
		if m.Name != method {
			continue
		}
		body := root.at("params").at("body").withShapes(m.Body)
		for _, envelope := range m.Envelopes {
			body.withShapes(envelope.Body)
		}
		if m.Body.Field("group_cipher_object") != nil {
			body.withShapes(catalog.GroupCipherObject) // P6 v1 lets it lie flat
		}
	}
	return root
}

// answerTree covers the results of a method, or of all if that is "".
func answerTree(method string) *nameTree {
	root := addEnvelope(new(nameTree))
	for _, m := range catalog.Methods() {
		if m.Result != nil && (method == "" || m.Name == method) {
			root.at("result").withShapes(m.Result)
		}
	}
	return root
}

func (s *standardTrees) orEnvelope(tree func() *nameTree) *nameTree {
	if tree == nil {
		return &s.envelope
	}
	return tree()
}

func addEnvelope(root *nameTree) *nameTree {
	params := root.with(CallMembers...).with(ResponseMembers...).at("params").with(ParamsMembers...)
	auth := params.at("auth").with(AuthMembers...)
	auth.at("origin_proof").with(ProofMembers...)
	context := auth.at("origin_context").with(ContextMembers...)
	for _, meta := range []*nameTree{params.at("meta"), context.at("extra_meta")} {
		meta.with(MetaMembers...).at("target").with(TargetMembers...)
	}
	root.at("error").with("code", "message").at("data").with("anp_code",
		"retryable").at("details").with("requested_did", "current_did")
	return root
}

// treeFor returns the standard members of a message. asked is the method that a response answers, if known.
func (s *standardTrees) treeFor(p *check.Pass, asked string) *nameTree {
	switch p.Summary.Kind {
	case report.Request, report.Notification:
		return s.orEnvelope(s.calls[p.Summary.Method])
	case report.Result, report.ErrorResponse:
		if asked == "" && s.looksStandard(p.Result) {
			return s.anyAnswer()
		}
		return s.orEnvelope(s.answers[asked])
	case report.Document:
		return &s.document
	}
	// The object is taken for what a decoder that ignores case would take it for.
	if kind := KindOf(p.Root); kind != OtherObject {
		return s.signed.member(kind.Name)
	}
	for _, object := range s.alone {
		for member := range p.Root.Children() {
			if object.markers.folded(member.Name()) != "" {
				return object.tree
			}
		}
	}
	switch {
	case p.Root.Get("proof").Exists():
		return &s.otherObject
	case p.Root.Get("attachments").Exists():
		return &s.manifest
	}
	return &s.none
}

// looksStandard tells a standard result from a private one, which may well have a member "Message_ID".
// It holds a signed object, or a standard member twice, or all that some method's result requires.
func (s *standardTrees) looksStandard(result wire.Value) bool {
	standard, present := s.anyAnswer().member("result"), map[string]bool{}
	for member := range result.Children() {
		name := standard.folded(member.Name())
		if s.signed.member(member.Name()) != nil || name != "" && present[name] {
			return true
		}
		present[name] = true
	}
	return slices.ContainsFunc(s.required, func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !present[name] })
	})
}

func requiredNames(shape *catalog.Shape) (names []string) {
	for _, field := range shape.Fields {
		if field.Need == catalog.Must && field.Only == catalog.AnyVersion {
			names = append(names, field.Name)
		}
	}
	return names
}

// FindCaseVariants fills Variants, once.
func (p *Message) FindCaseVariants(asked string) {
	if !p.variantsFound {
		p.variantsFound = true
		s := standardNames()
		p.walkNames(s, p.Root, s.treeFor(p.Pass, asked))
	}
}

func (p *Message) walkNames(s *standardTrees, parent wire.Value, tree *nameTree) {
	// Outside its standard places, a signed object's name counts only beside the object that was checked.
	var checked nameTree
	for child := range parent.Children() {
		if child.Kind() == wire.Object && s.signed.member(child.Name()) != nil {
			checked.at(child.Name())
		}
	}
	for child := range parent.Children() {
		if len(p.Variants) > check.MaxPerRule {
			return
		}
		below := tree
		if parent.Kind() == wire.Object {
			name := child.Name()
			if below = tree.member(name); below == nil {
				below = s.signed.member(name)
			}
			if below == nil {
				if standard := cmp.Or(tree.folded(name), checked.folded(name)); standard != "" {
					p.Variants = append(p.Variants, caseVariant{child, standard})
					continue
				}
				below = &s.none
			}
			if child.Kind() < wire.Array || below.names == nil && IsApplicationData(name) {
				continue
			}
		}
		p.walkNames(s, child, below)
	}
}

// IsCaseVariant looks in Variants.
func (p *Message) IsCaseVariant(member wire.Value) bool {
	return slices.ContainsFunc(p.Variants, func(v caseVariant) bool { return v.Member == member })
}
