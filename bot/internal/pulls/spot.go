package pulls

import (
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/snugbot/snug/gitops"
)

// A Spot is the lines of the base that a commit replaces, with one more on each side. Git finds a conflict where the
// base has changed any of them, so snug can tell one without history, and without asking the forge about each branch.
type Spot struct {
	Path string `json:"path"`
	// Lines is zero for a file that the commit adds.
	Lines int    `json:"lines,omitempty"`
	Sum   uint32 `json:"sum,omitempty"`
	// Count is how often the same lines stand in the file.
	Count int `json:"count,omitempty"`
}

// A page is a file's text, with an empty line for its end.
type page struct {
	lines []string
	// sums counts, for a number of lines, the runs of that length by their checksum.
	sums map[int]map[uint32]int
}

func newPage(data []byte) page {
	return page{lines: strings.SplitAfter(string(data), "\n"), sums: map[int]map[uint32]int{}}
}

func (p page) sum(first, lines int) uint32 {
	return crc32.ChecksumIEEE([]byte(strings.Join(p.lines[first:first+lines], "")))
}

func (p page) count(s Spot) int {
	if p.sums[s.Lines] == nil {
		p.sums[s.Lines] = map[uint32]int{}
		for first := 0; first <= len(p.lines)-s.Lines; first++ {
			p.sums[s.Lines][p.sum(first, s.Lines)]++
		}
	}
	return p.sums[s.Lines][s.Sum]
}

func spots(files []gitops.File) []Spot {
	var found []Spot
	for _, file := range files {
		if file.Before == nil {
			found = append(found, Spot{Path: file.Path})
			continue
		}
		before, p := string(file.Before), newPage(file.Before)
		for _, edit := range udiff.Lines(before, string(file.After)) {
			first, end := max(strings.Count(before[:edit.Start], "\n")-1, 0), strings.Count(before[:edit.End], "\n")+1
			spot := Spot{Path: file.Path, Lines: end - first, Sum: p.sum(first, end-first)}
			if spot.Count = p.count(spot); !slices.Contains(found, spot) {
				found = append(found, spot)
			}
		}
	}
	return found
}

// conflicts reports whether the base has changed at a spot.
func conflicts(base fs.FS, spots []Spot) bool {
	pages := map[string]page{}
	return slices.ContainsFunc(spots, func(spot Spot) bool {
		p, read := pages[spot.Path]
		if !read {
			data, err := fs.ReadFile(base, spot.Path)
			if err != nil || spot.Lines == 0 {
				return (err == nil) == (spot.Lines == 0)
			}
			p = newPage(data)
			pages[spot.Path] = p
		}
		return p.count(spot) < spot.Count
	})
}
