package fetch

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A listing is one version of a chart in an index.
type listing struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest" yaml:"digest"`
	URLs    []string `json:"urls" yaml:"urls"`
}

// An index is a repository's index.yaml. A parser needs many times its size, so it is cut into its listings by their
// indentation, and only those of a wanted chart are parsed. One that can't be cut is parsed whole.
type index struct {
	pieces map[string][][]byte
	whole  func() (map[string][]listing, error)
	parsed memo[[]listing]
}

// errNotIndex leaves out the parser's message, which quotes whatever the server sent.
var errNotIndex = errors.New("its index.yaml is not the index of a Helm repository")

func newIndex(data []byte) *index {
	return &index{pieces: cut(data), whole: sync.OnceValues(func() (map[string][]listing, error) { return parseWhole(data) })}
}

func (x *index) versions(chart string) ([]listing, error) {
	return x.parsed.get(chart, func() ([]listing, error) {
		if listings, ok := parsePieces(x.pieces[chart]); ok && x.pieces != nil {
			return listings, nil
		}
		all, err := x.whole()
		return all[chart], err
	})
}

func parsePieces(pieces [][]byte) (listings []listing, ok bool) {
	for _, piece := range pieces {
		var one []listing
		if len(piece) > maxYAML || yaml.Unmarshal(piece, &one) != nil { // it may use an anchor of another
			return nil, false
		}
		listings = append(listings, one...)
	}
	return listings, true
}

func parseWhole(data []byte) (map[string][]listing, error) {
	var file struct {
		Entries map[string][]listing `json:"entries" yaml:"entries"`
	}
	var err error
	switch {
	case json.Valid(data) && bytes.Count(data, []byte("{")) <= maxListings:
		err = json.Unmarshal(data, &file)
	case len(data) > maxYAML:
		return nil, tooLarge("its index.yaml is not laid out as Helm writes one, and", maxYAML)
	default:
		err = yaml.Unmarshal(data, &file)
	}
	if err != nil || file.Entries == nil {
		return nil, errNotIndex
	}
	return file.Entries, nil
}

// cut returns each chart's items, or nil unless "entries" is a block mapping of block sequences.
func cut(data []byte) map[string][][]byte {
	var (
		pieces                  map[string][][]byte
		chart                   string
		inside                  bool
		chartIndent, itemIndent int
		start, end, count       int
	)
	for line := range bytes.Lines(data) {
		end += len(line)
		text := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		isItem := bytes.HasPrefix(text, []byte("- ")) || string(text) == "-"
		switch {
		case len(text) == 0 || text[0] == '#':
		case line[0] == '\t' || count > maxListings:
			return nil
		case indent == 0:
			inside = string(text) == "entries:"
		case !inside:
		case pieces == nil || indent == chartIndent && !isItem:
			var key map[string][]listing
			if len(text) > 1024 || yaml.Unmarshal(text, &key) != nil || len(key) != 1 {
				return nil
			}
			for chart = range key {
				if len(key[chart]) > 0 {
					return nil
				}
			}
			if pieces == nil {
				pieces = map[string][][]byte{}
			}
			pieces[chart], chartIndent, itemIndent, count = nil, indent, 0, count+1
		case isItem && (itemIndent == 0 || indent == itemIndent):
			start, itemIndent, count = end-len(line), indent, count+1
			pieces[chart] = append(pieces[chart], data[start:end])
		case itemIndent == 0 || indent <= itemIndent:
			return nil
		default:
			pieces[chart][len(pieces[chart])-1] = data[start:end]
		}
	}
	return pieces
}
