package server

import (
	"context"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/server/direct"
	"github.com/anpctl/anpctl/internal/server/group"
	"github.com/anpctl/anpctl/internal/server/prekey"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// profiles returns the method table.
func (s *Server) profiles() []profile.Profile {
	core := profile.Profile{Name: catalog.CoreBinding, Security: catalog.TransportProtected, Methods: []profile.Method{
		{Name: "anp.get_capabilities", ForService: true, Handle: s.capabilities},
	}}
	standard := []profile.Profile{core, direct.Base, group.V1, group.V2, s.objects.Profile(), prekey.V1}
	return append(standard, s.config.Profiles...)
}

// offer is what the table adds up to, in its order.
type offer struct {
	profiles, securityProfiles, methods, contentTypes []string

	rows map[[2]string]*profile.Method // by profile and method
}

func newOffer(profiles []profile.Profile) *offer {
	o := &offer{rows: map[[2]string]*profile.Method{}}
	for _, p := range profiles {
		o.profiles, o.securityProfiles = appendNew(o.profiles, p.Name), appendNew(o.securityProfiles, p.Security)
		for _, method := range p.Methods {
			o.methods = appendNew(o.methods, method.Name)
			o.contentTypes = appendNew(o.contentTypes, method.ContentTypes...)
			o.rows[[2]string{p.Name, method.Name}] = &method
		}
	}
	return o
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// find returns a method's row under a profile, or else under the first that has it, or nil.
// Whether the two belong together is for lint to say.
func (o *offer) find(profileName, method string) *profile.Method {
	for _, name := range append([]string{profileName}, o.profiles...) {
		if row := o.rows[[2]string{name, method}]; row != nil {
			return row
		}
	}
	return nil
}

// capabilities answers anp.get_capabilities (P1 §8.2.2).
func (s *Server) capabilities(context.Context, *profile.Call) ([]byte, error) {
	type limits struct {
		Request string `json:"max_request_bytes"`
		Message string `json:"max_message_bytes"`
		Object  int64  `json:"max_object_bytes,string"`
		Total   int64  `json:"max_total_object_bytes,string"`
	}
	size := strconv.Itoa(wire.MaxBytes)
	stated := limits{size, size, s.objects.ObjectBytes, s.objects.TotalBytes}
	return json.Marshal(struct {
		ServiceDID       string   `json:"service_did"`
		Profiles         []string `json:"supported_profiles"`
		SecurityProfiles []string `json:"supported_security_profiles"`
		Limits           limits   `json:"limits"`
		ContentTypes     []string `json:"supported_content_types"`
	}{s.ServiceDID, s.offer.profiles, s.offer.securityProfiles, stated, s.offer.contentTypes})
}
