package group

import (
	"fmt"
	"os"
	"strings"

	"github.com/anpctl/anpctl/internal/agent/groupnames"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// CheckName returns an error unless a group may be saved under a name. did is "" for a group that is yet to be made.
func CheckName(dir home.Dir, name, did string) error {
	saved, err := groupnames.Load(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(keys.OpenStore(string(dir)).Folder(name)); err == nil && keys.CheckName(strings.ToLower(name)) == nil {
		return fmt.Errorf("%s is the name of an identity; choose another for the group", safetext.Quote(name))
	}
	return saved.CheckFree(name, did)
}

// Save gives a group a name in a home.
func Save(dir home.Dir, name, did string) error {
	if err := CheckName(dir, name, did); err != nil {
		return err
	}
	return groupnames.Save(dir, name, did)
}

// Remember saves a group that has no name yet under its display name, and returns the name that it then has.
// Somebody else chose that one, so it is not used if it could stand in for a handle.
func Remember(dir home.Dir, displayName, did string) (string, error) {
	saved, err := groupnames.Load(dir)
	if name := saved.Name(did); name != "" || err != nil {
		return name, err
	} else if strings.Contains(displayName, ".") {
		return "", fmt.Errorf("%s could be taken for a handle", safetext.Quote(displayName))
	}
	return displayName, Save(dir, displayName, did)
}
