package splice

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// The limits that the package's documentation states.
const (
	maxDepth      = 200
	spareValues   = 250_000
	bytesPerValue = 64
)

// ErrTooLarge means that a file's aliases pass the limit.
var ErrTooLarge = errors.New("expand to too many values")

// load parses text and expands its documents.
func load(text string) (*file, error) {
	roots, err := decode(text)
	if err != nil {
		return nil, err
	}
	f := &file{text: text, roots: roots, tree: List()}
	x := expander{budget: spareValues + len(text), open: map[*yaml.Node]bool{}}
	for _, root := range roots {
		f.tree.items = append(f.tree.items, x.expand(root))
	}
	return f, x.err
}

// decode returns the root of each document as it is written.
func decode(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(withoutSurrogates(text)))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
	if len(roots) == 0 {
		roots = append(roots, &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagNull})
	}
	return roots, nil
}

// An expander copies nodes into values, following aliases and merge keys. It stops at its first error.
type expander struct {
	budget int                 // values left to make
	depth  int                 // of the node being copied
	open   map[*yaml.Node]bool // the anchors that aliases have led into
	err    error
}

// original returns the value that a node of a loaded file had before any edit.
func original(n *yaml.Node) Value {
	x := expander{budget: 1 << 30, open: map[*yaml.Node]bool{}}
	return x.expand(n)
}

func (x *expander) fail(n *yaml.Node, problem string) {
	if x.err == nil {
		x.err = onLine(n, errors.New(problem))
	}
}

func (x *expander) expand(n *yaml.Node) Value {
	if x.depth >= maxDepth {
		x.fail(n, fmt.Sprintf("values are nested more than %d deep", maxDepth))
	}
	if x.err != nil {
		return Value{}
	}
	x.budget -= 1 + len(n.Value)/bytesPerValue
	v := Value{tag: tagOf(n), text: n.Value, style: n.Style, source: n}
	if len(n.Content) == 0 {
		v.style &^= yaml.FlowStyle // {} and [] are the only way to be empty, and show no liking for brackets
	}
	x.depth++
	switch n.Kind {
	case yaml.AliasNode:
		v = x.follow(n)
	case yaml.MappingNode:
		v.kind, v.entries = mapKind, x.entries(n)
	case yaml.SequenceNode:
		v.kind, v.items = listKind, make([]Value, len(n.Content))
		for i, item := range n.Content {
			v.items[i] = x.expand(item)
		}
	}
	x.depth--
	return v
}

func (x *expander) follow(alias *yaml.Node) Value {
	if x.open[alias.Alias] {
		x.fail(alias, "the alias *"+alias.Value+" is part of its own anchor")
		return Value{}
	}
	if x.budget < 0 {
		x.err = cmp.Or(x.err, onLine(alias, fmt.Errorf("aliases such as *%s %w", alias.Value, ErrTooLarge)))
	}
	x.open[alias.Alias] = true
	defer delete(x.open, alias.Alias)
	return x.expand(alias.Alias)
}

// entries expands a map. Its own keys hide merged ones. A map may have several merge keys if they do not contradict
// each other, since parsers disagree on which would win.
func (x *expander) entries(n *yaml.Node) []Entry {
	entries := make([]Entry, 0, len(n.Content)/2)
	var own map[string]bool
	given := map[string]int{} // where in entries each merged key is
	for key, value := range pairs(n) {
		if !isMerge(key) {
			v := x.expand(value)
			v.key = resolved(key)
			x.budget -= len(v.key.Value) / bytesPerValue
			entries = append(entries, Entry{v.key.Value, v})
			continue
		}
		if own == nil {
			own = ownKeys(n)
		}
		earlier := len(entries)
		for _, entry := range x.merged(value, own) {
			if i, ok := given[entry.Key]; !ok || i >= earlier {
				given[entry.Key], entries = len(entries), append(entries, entry)
			} else if !equal(&entries[i].Value, &entry.Value) {
				x.fail(key, fmt.Sprintf("two << in one map give %q different values: write <<: [*first, *second]", entry.Key))
			}
		}
	}
	return entries
}

// merged returns the entries that a merge key brings beside a map's own. The first map that has a key gives its value.
func (x *expander) merged(value *yaml.Node, own map[string]bool) []Entry {
	var entries []Entry
	taken := map[string]bool{}
	for _, source := range mergeSources(value) {
		m := x.expand(source)
		if m.kind != mapKind {
			x.fail(source, "<< can merge only maps")
		}
		fresh := slices.DeleteFunc(m.entries, func(e Entry) bool { return own[e.Key] || taken[e.Key] })
		for _, entry := range fresh {
			taken[entry.Key] = true
		}
		entries = append(entries, fresh...)
	}
	return entries
}
