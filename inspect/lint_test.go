package inspect

import (
	"fmt"
	"strings"
)

// briefly writes a report as "rule pointer code; ...".
func briefly(r Report) string {
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s %d", f.Rule, f.Pointer, f.Code), " 0"))
	}
	return strings.Join(parts, "; ")
}
