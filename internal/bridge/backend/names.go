package backend

import (
	"cmp"
	"fmt"
	"strings"
)

const separator = "__"

// QualifiedName returns node__action, the name under which every listing shows an action
// (NPS-CR-0010 §5.1). It loses information, so names are compared and never split.
func QualifiedName(node, actionID string) string { return node + separator + encodeAction(actionID) }

func encodeAction(id string) string {
	cleaned := strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, strings.TrimSpace(id))
	return strings.ReplaceAll(cmp.Or(strings.Trim(cleaned, "_"), "node"), ".", "_")
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// checkName limits a node's name to what stays the same in a tool's name and in a URI's host.
func checkName(name string) error {
	const punctuation = "-_."
	switch {
	case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789"+punctuation) != "":
		return fmt.Errorf("the node name %q may hold only lower-case letters, digits, '-', '_' and '.'", name)
	case strings.Trim(name, punctuation) != name || strings.Contains(name, separator):
		return fmt.Errorf("the node name %q must begin and end with a letter or digit, and cannot hold %q",
			name, separator)
	}
	return nil
}
