package config

import (
	"fmt"
	"strings"
)

// suggest names the known word that was probably meant, or else all of them.
func suggest(typed string, known []string) string {
	best, fewest := "", min(3, len(typed)/2+1)
	for _, word := range known {
		if edits := distance(strings.ToLower(typed), strings.ToLower(word)); edits < fewest {
			best, fewest = word, edits
		}
	}
	if best == "" {
		return "use one of " + strings.Join(known, ", ")
	}
	return fmt.Sprintf("did you mean %q?", best)
}

// distance counts the bytes to insert, delete or replace to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
