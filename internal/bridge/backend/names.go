package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
)

const (
	separator = "__"
	// maxNameLength is the longest tool name that the common model APIs take.
	maxNameLength = 64
	// keptLength is how much of a longer name stays, before "_" and eight digits of its hash.
	keptLength = maxNameLength - 9
)

// QualifiedName returns node__action, the name under which every listing shows an action
// (NPS-CR-0010 §5.1). It loses information, so names are compared and never split.
func QualifiedName(node, actionID string) string {
	return toolName(node + separator + encodeAction(actionID))
}

// toolName makes a name one that every client takes: without dots, and not too long.
func toolName(name string) string {
	if name = strings.ReplaceAll(name, ".", "_"); len(name) <= maxNameLength {
		return name
	}
	digest := sha256.Sum256([]byte(strings.ToLower(name)))
	return fmt.Sprintf("%s_%x", name[:keptLength], digest[:4])
}

// namePrefix returns what the qualified names of a node's actions begin with.
func namePrefix(node string) string {
	prefix := strings.ReplaceAll(node, ".", "_") + separator
	return prefix[:min(len(prefix), keptLength)]
}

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

// checkName limits a node's name to what is valid in a tool's name and in a URI's host.
func checkName(name string) error {
	const punctuation = "-_."
	switch {
	case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789"+punctuation) != "":
		return fmt.Errorf("the node name %q may hold only lower-case letters, digits, '-', '_' and '.'", name)
	case strings.Trim(name, punctuation) != name || strings.Contains(strings.ReplaceAll(name, ".", "_"), separator):
		return fmt.Errorf("the node name %q must begin and end with a letter or digit, and cannot hold %q (a dot counts as _)",
			name, separator)
	}
	return nil
}
