package report

import (
	"fmt"
	"strings"
)

// flaws is sizing.Flaws as it is printed.
type flaws struct {
	Invalid       int `json:"invalid"`
	Duplicate     int `json:"duplicate"`
	Unordered     int `json:"unordered"`
	CounterResets int `json:"counterResets"`
}

// String lists the kinds that occur.
func (f flaws) String() string {
	var found []string
	for _, kind := range []struct {
		n    int
		noun string
	}{{f.Invalid, "invalid value"}, {f.Duplicate, "duplicate"}, {f.Unordered, "unordered sample"}, {f.CounterResets, "counter reset"}} {
		if kind.n > 0 {
			found = append(found, count(kind.n, kind.noun))
		}
	}
	return strings.Join(found, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
