package group

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/keys"
)

// A message changes only the first of these tables.
const (
	groupTable    = "groups"          // by the group's DID
	rosterTable   = "group-members"   // by the group's DID
	documentTable = "group-documents" // by the document's path
)

// group is what is stored of a group.
type group struct {
	DID      string         `json:"did"`
	Protocol string         `json:"protocol"` // meta.profile
	KeyID    string         `json:"key_id"`
	KeyPEM   string         `json:"key"`
	Profile  jsontext.Value `json:"profile"`
	Policy   jsontext.Value `json:"policy"`
	Version  uint64         `json:"version"`
	Sequence uint64         `json:"sequence"`

	members roster
	policy  policy
}

// policy is the part of group_policy that the host enforces.
type policy struct {
	Admission   string            `json:"admission_mode"`
	Permissions map[string]string `json:"permissions"`
	Security    string            `json:"message_security_profile"`
	Attachments *bool             `json:"attachments_allowed"`
	MaxMembers  string            `json:"max_members"`
}

// member is a group_member (P4 §7.2).
type member struct {
	DID      string `json:"agent_did"`
	Role     string `json:"role"`
	Status   string `json:"status"`
	JoinedAt string `json:"joined_at"`
	AddedBy  string `json:"added_by,omitempty"`
}

// roster holds the active members, oldest first. No rule depends on who has left.
type roster []member

func (r roster) find(did string) *member {
	if i := slices.IndexFunc(r, func(m member) bool { return m.DID == did }); i >= 0 {
		return &r[i]
	}
	return nil
}

func loadRoster(tx *store.Tx, did string) (members roster, err error) {
	if text := tx.Get(rosterTable, did); text != nil {
		err = json.Unmarshal(text, &members)
	}
	return members, err
}

// load returns nil if there is no such group.
func load(tx *store.Tx, did string) (g *group, err error) {
	text := tx.Get(groupTable, did)
	if text == nil {
		return nil, nil
	}
	if err := json.Unmarshal(text, &g); err != nil {
		return nil, err
	}
	g.members, err = loadRoster(tx, did)
	return g, errors.Join(err, json.Unmarshal(g.Policy, &g.policy))
}

func put[T *group | roster](tx *store.Tx, table, did string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Put(table, did, text)
}

// Document returns the DID document of the group that has it at a URL path, or keys.ErrNotFound.
func Document(s *store.Store, path string) (document *keys.Document, err error) {
	err = s.View(func(tx *store.Tx) (err error) {
		text := tx.Get(documentTable, path)
		if text == nil {
			return keys.ErrNotFound
		}
		document, err = keys.ParseDocument(text)
		return err
	})
	return document, err
}
