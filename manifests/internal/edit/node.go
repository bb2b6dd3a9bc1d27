package edit

import (
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Child returns the last value of a mapping's key. It is nil if there is none, and for a node that is no mapping.
func Child(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// TextAt returns the scalar below a node, or "".
func TextAt(node *yaml.Node, keys ...string) string {
	for _, key := range keys {
		node = Child(node, key)
	}
	if node == nil {
		return ""
	}
	return node.Value
}

// items returns those of a list, and none for any other node.
func items(list *yaml.Node) []*yaml.Node {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	return list.Content
}

func itemAt(list *yaml.Node, index int) *yaml.Node {
	if index < 0 || index >= len(items(list)) {
		return nil
	}
	return list.Content[index]
}

func itemNames(list *yaml.Node) []string {
	var names []string
	for _, item := range items(list) {
		names = append(names, TextAt(item, "name"))
	}
	return names
}
