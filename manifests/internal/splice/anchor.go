package splice

import (
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// worthMerging is how many lines a merge key has to save. A short block reads better in full.
const worthMerging = 5

// A binding is an anchor in the edited file.
type binding struct {
	node  *yaml.Node // where the file defines it before the edit
	value *Value     // what it holds after the edit
	used  bool       // an alias relies on it where it is
}

func (e *editor) countAliases(n *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		e.aliases[n.Alias]++
	}
	for _, child := range n.Content {
		e.countAliases(child)
	}
}

func (e *editor) bind(n *yaml.Node, value *Value) {
	if n.Anchor != "" {
		e.anchors[n.Anchor] = &binding{node: n, value: value}
	}
}

// alias keeps an alias if its anchor holds the wanted value, and writes the value out if not.
func (e *editor) alias(n *yaml.Node, want *Value, at slot) {
	b, move := e.anchors[n.Value], e.canTakeAnchor(n)
	e.aliases[n.Alias]--
	if b != nil && equal(b.value, want) {
		b.used = true
		return
	}
	if old := original(n); !move || !equal(&old, want) {
		e.replace(n, e.shortened(*want), at)
		return
	}
	// The anchor's side has changed. Moving the anchor here leaves the aliases that follow as they are.
	moved := want.mapped(e.shortened)
	moved.anchor = n.Value
	e.replace(n, moved, at)
	anchor, _, _ := e.properties(b.node)
	e.remove(anchor)
	b.value, b.used = want, true
}

// canTakeAnchor reports whether an alias is the first to use its anchor, and not the last.
func (e *editor) canTakeAnchor(alias *yaml.Node) bool {
	b := e.anchors[alias.Value]
	return b != nil && b.node == alias.Alias && !b.used && !isOmitted(b.node) && e.aliases[alias.Alias] > 1
}

// shortened returns a value to write out, with aliases and merge keys for the parts that anchors still hold.
func (e *editor) shortened(v Value) Value {
	var b *binding
	if v.source != nil {
		b = e.anchors[v.source.Anchor]
	}
	if b == nil || b.node != v.source {
		return v.mapped(e.shortened)
	}
	if equal(b.value, &v) {
		b.used, v.alias = true, v.source.Anchor
		return v
	}
	if changed, ok := changedEntries(b.value, &v); ok {
		b.used = true
		merge := Value{alias: v.source.Anchor, key: &yaml.Node{Tag: yaml.MergeTag, Value: "<<"}}
		v.entries = slices.Insert(changed, 0, Entry{"<<", merge})
	}
	return v.mapped(e.shortened)
}

// changedEntries returns the entries to write beside a merge of base to get want, if that is possible and worth it.
func changedEntries(base, want *Value) (changed []Entry, ok bool) {
	given := base.byKey()
	saved := 0
	for _, entry := range want.entries {
		if values := given[entry.Key]; len(values) == 1 && equal(values[0], &entry.Value) {
			saved += height(&entry.Value)
		} else {
			changed = append(changed, entry)
		}
		delete(given, entry.Key)
	}
	return changed, len(given) == 0 && saved >= worthMerging
}

// height estimates the lines that a value takes in a block.
func height(v *Value) int {
	lines := 1
	for i := range v.size() {
		lines += height(v.child(i))
	}
	return lines
}
