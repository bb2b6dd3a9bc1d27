package splice

import (
	"iter"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

var (
	quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
	blockStyles  = yaml.LiteralStyle | yaml.FoldedStyle
)

// pairs yields the keys and values of a map as it is written.
func pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// ownKeys returns the keys that a map sets itself, and not through a merge key.
func ownKeys(n *yaml.Node) map[string]bool {
	keys := make(map[string]bool, len(n.Content)/2)
	for key := range pairs(n) {
		if !isMerge(key) {
			keys[resolved(key).Value] = true
		}
	}
	return keys
}

// mergeSources returns the maps and aliases that a merge key's value names.
func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// tagOf returns a node's tag as a Value holds it.
func tagOf(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode && n.Tag == yaml.NodeTagNull {
		return ""
	}
	return n.Tag
}

func isMerge(key *yaml.Node) bool { return key.Tag == yaml.MergeTag }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isTagged(n *yaml.Node) bool { return n.Style&yaml.TaggedStyle != 0 }

func isBlockScalar(n *yaml.Node) bool { return n.Style&blockStyles != 0 }

func isBlockCollection(n *yaml.Node) bool { return len(n.Content) > 0 && !isFlow(n) }

func isPlain(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Style&(quotedStyles|blockStyles) == 0
}

// isOmitted reports whether a node has no text, like the value in "resources:".
func isOmitted(n *yaml.Node) bool { return isPlain(n) && n.Value == "" }
