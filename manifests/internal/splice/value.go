package splice

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

type kind int

const (
	scalarKind kind = iota
	mapKind
	listKind
)

// A Value is a string, a map or a list to write. The zero Value is null.
type Value struct {
	kind    kind
	tag     string // resolved, such as !!str; empty for null
	text    string
	style   yaml.Style
	entries []Entry
	items   []Value

	source *yaml.Node // the node that it was read from, if any
	key    *yaml.Node // the key that it was read under, if any
	inner  *embedded  // the file in a string that edits have entered
	anchor string     // an anchor to write before it
	alias  string     // an anchor to refer to in place of writing it
}

// An Entry is one key of a map with its value.
type Entry struct {
	Key   string
	Value Value
}

// Text is a string. It is quoted where YAML 1.1 or 1.2 would read it as something else.
func Text(s string) Value { return Value{tag: yaml.NodeTagString, text: s} }

// Literal is a string of several lines, written as a block scalar where one can stand.
func Literal(s string) Value {
	return Value{tag: yaml.NodeTagString, text: s, style: yaml.LiteralStyle}
}

// Map is a map that is written in the order of its entries.
func Map(entries ...Entry) Value {
	return Value{kind: mapKind, tag: yaml.NodeTagMap, entries: entries}
}

// List is a list.
func List(items ...Value) Value { return Value{kind: listKind, tag: yaml.NodeTagSeq, items: items} }

// Scalar returns the text of a value that is neither a map nor a list.
func (v *Value) Scalar() string { return v.text }

func (v *Value) isNull() bool { return v.tag == "" }

// size is the number of entries or items.
func (v *Value) size() int { return len(v.entries) + len(v.items) }

// mapped returns a copy of v whose entries and items have passed through change.
func (v *Value) mapped(change func(Value) Value) Value {
	out := *v
	out.entries, out.items = slices.Clone(v.entries), slices.Clone(v.items)
	for i := range out.size() {
		*out.child(i) = change(*out.child(i))
	}
	return out
}

func (v *Value) child(i int) *Value {
	if v.kind == mapKind {
		return &v.entries[i].Value
	}
	return &v.items[i]
}

func clone(v Value) Value { return v.mapped(clone) }

// byKey indexes a map's values. A key has several if the file repeats it.
func (v *Value) byKey() map[string][]*Value {
	index := make(map[string][]*Value, len(v.entries))
	for i, entry := range v.entries {
		index[entry.Key] = append(index[entry.Key], v.child(i))
	}
	return index
}

// equal compares what two values mean, whatever their style and the order of their keys.
func equal(a, b *Value) bool {
	if a.kind != b.kind || a.tag != b.tag || a.size() != b.size() {
		return false
	}
	if a.kind == scalarKind {
		return a.isNull() || a.text == b.text
	}
	as, bs := a.entries, b.entries
	if !slices.EqualFunc(as, bs, func(x, y Entry) bool { return x.Key == y.Key }) {
		as, bs = sorted(as), sorted(bs)
	}
	return slices.EqualFunc(as, bs, equalEntry) &&
		slices.EqualFunc(a.items, b.items, func(x, y Value) bool { return equal(&x, &y) })
}

func equalEntry(a, b Entry) bool {
	if x, y := a.Value.key, b.Value.key; x != nil && y != nil && x.Kind != y.Kind {
		return false
	}
	return a.Key == b.Key && equal(&a.Value, &b.Value)
}

func sorted(entries []Entry) []Entry {
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
}

// node turns a value that was read from a file back into nodes, without anchors.
func (v *Value) node() *yaml.Node {
	var n yaml.Node
	if v.source != nil {
		n = *v.source
	}
	n.Anchor, n.Content = "", nil
	for i := range v.size() {
		child := v.child(i)
		if v.kind == mapKind {
			key := *child.key
			key.Anchor = ""
			n.Content = append(n.Content, &key)
		}
		n.Content = append(n.Content, child.node())
	}
	return &n
}
