package splice

import (
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// A merger tracks the keys of a map that has a merge key.
type merger struct {
	wanted map[string][]*Value // all that the map should have
	own    map[string]bool     // the keys that it sets itself
	merged map[string]*Value   // what the merge key will give it
}

// merge edits the value of a merge key so that it brings no key that the map should not have. Wrong values are left
// for the caller to hide behind keys of the map's own.
func (e *editor) merge(value *yaml.Node, m merger, at slot) {
	if value.Kind == yaml.SequenceNode {
		at = e.enter(value, at)
		at.item = true
	}
	for _, source := range mergeSources(value) {
		given := e.mergeSource(source, m, at)
		// Of equal keys in one map the last wins, and of several maps the first.
		for i, entry := range slices.Backward(given.entries) {
			if m.merged[entry.Key] == nil {
				m.merged[entry.Key] = given.child(i)
			}
		}
	}
}

// mergeSource edits one merged map and returns what it will hold.
func (e *editor) mergeSource(n *yaml.Node, m merger, at slot) *Value {
	isAlias := n.Kind == yaml.AliasNode
	if b := e.anchors[n.Value]; isAlias && b != nil && b.value.kind == mapKind && !slices.ContainsFunc(b.value.entries, m.unwanted) {
		e.alias(n, b.value, at)
		return b.value
	}
	want := original(n)
	want.entries = slices.DeleteFunc(want.entries, m.unwanted)
	if !isAlias {
		want.source = nil // it may have lost keys
	} else if e.canTakeAnchor(n) {
		e.alias(n, &want, at)
		return &want
	}
	for i, entry := range want.entries {
		if !m.hidden(entry) {
			*want.child(i) = *m.wanted[entry.Key][0]
		}
	}
	if visible := Map(slices.DeleteFunc(slices.Clone(want.entries), m.hidden)...); isAlias && !at.item && visible.size() > 0 {
		e.aliases[n.Alias]--
		e.replacePair(n, e.shortened(visible), at)
		return &visible
	}
	e.value(n, &want, at)
	return &want
}

func (m merger) unwanted(entry Entry) bool { return !m.own[entry.Key] && m.wanted[entry.Key] == nil }

func (m merger) hidden(entry Entry) bool { return m.own[entry.Key] || m.merged[entry.Key] != nil }
