// Package spelling finds the name that somebody probably meant.
package spelling

import "strings"

// No name that anybody types is longer, and the limit keeps the work on a huge one constant.
const maxLength = 64

var separators = strings.NewReplacer("_", "", "-", "", ".", "", "/", "", " ", "")

// Closest returns the candidate that word most likely stands for, or "". Letter case and separators
// are ignored, so "senderDID" finds "sender_did". Beyond that, a short word may have one typo
// and a long one two.
func Closest(word string, candidates []string) (closest string) {
	if len(word) > maxLength {
		return ""
	}
	word = fold(word)
	allowed := min(len(word)/3, 2)
	for _, candidate := range candidates {
		folded := fold(candidate)
		if len(folded) > maxLength || max(len(word)-len(folded), len(folded)-len(word)) > allowed {
			continue
		}
		if typos := distance(word, folded); typos <= allowed {
			closest, allowed = candidate, typos-1
		}
	}
	return closest
}

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	var rows [3][maxLength + 1]int
	older, above, row := &rows[0], &rows[1], &rows[2]
	for j := range len(b) + 1 {
		above[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(above[j], above[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, above, row = above, row, older
	}
	return above[len(b)]
}
