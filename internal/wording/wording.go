// Package wording has the parts that messages for people share.
package wording

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the known name that is at most two typing mistakes away, or "".
// Capitals are no mistake, and of equally near names the first wins.
func Nearest(name string, known []string) (best string) {
	least := 3
	for _, candidate := range known {
		if len(name) > len(candidate)+least {
			continue
		}
		if d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Some lists at most that many names, and counts the rest.
func Some(names []string, most int) string {
	if more := len(names) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), more)
	}
	return strings.Join(names, ", ")
}
