package edit

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A Document is an object, a merge patch or a JSON patch in a file or in a string.
type Document struct {
	File string
	Path splice.Path
	Node *yaml.Node
}

// IsOperations reports whether the document is a JSON patch.
func (doc *Document) IsOperations() bool {
	return doc.Node.Kind == yaml.SequenceNode
}

// Has reports whether the document holds every list item on the way to an address.
func (doc *Document) Has(address render.Address) bool {
	node := doc.Node
	for _, hop := range address {
		node = Child(node, hop.Key)
		if hop.Items != nil {
			index := slices.Index(itemNames(node), hop.Items[len(hop.Items)-1])
			if index < 0 {
				return false
			}
			node = node.Content[index]
		}
	}
	return true
}

// InDocument is the place in a document that sets a value of a rendered object.
type InDocument struct {
	Document *Document
	Object   workload.Object
	Address  render.Address
}

func (p InDocument) write(d *draft, value splice.Value) {
	if p.Document.IsOperations() {
		for _, operation := range p.operations(d, value) {
			d.set(p.Document.File, p.Document.Path.To(splice.Append), operation)
		}
		return
	}
	path, node := p.Document.Path, p.Document.Node
	for _, hop := range p.Address {
		path, node = path.To(splice.Key(hop.Key)), Child(node, hop.Key)
		if hop.Items == nil {
			continue
		}
		index := d.item(p.Document.File, path, node, hop.Items)
		if path = path.To(splice.Index(index)); node != nil && index < len(node.Content) {
			node = node.Content[index]
		} else {
			node = nil
		}
	}
	d.set(p.Document.File, path, value)
}

// item returns the index of the last of wanted in a list, which it adds if need be. Kustomize moves the items that a
// merge patch names to the front, so the items before it are named too.
func (d *draft) item(file string, path splice.Path, list *yaml.Node, wanted []string) int {
	key, last := file+" "+path.String(), wanted[len(wanted)-1]
	names, ok := d.items[key]
	if !ok {
		names = itemNames(list)
	}
	if !slices.Contains(names, last) {
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				names = append(names, name)
				d.set(file, path.To(splice.Append), splice.Map(text("name", name)))
			}
		}
	}
	d.items[key] = names
	return slices.Index(names, last)
}

// operations returns a JSON patch that sets the value. It tests the name behind each index, so that a base whose
// containers move fails to build rather than size the wrong one.
func (p InDocument) operations(d *draft, value splice.Value) []splice.Value {
	var operations []splice.Value
	first := func(pointer string) bool {
		key := p.Document.File + " " + p.Document.Path.String() + " " + pointer
		defer func() { d.made[key] = true }()
		return !d.made[key]
	}
	pointer, object := "", p.Object
	for i, hop := range p.Address {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(hop.Key)
		if hop.Items != nil {
			index := len(hop.Items) - 1
			pointer, object = pointer+"/"+strconv.Itoa(index), object.List(hop.Key)[index]
			if first(pointer) {
				operations = append(operations, Operation("test", pointer+"/name", splice.Text(hop.Items[index])))
			}
			continue
		}
		if object = object.Map(hop.Key); object == nil && i < len(p.Address)-1 && first(pointer) {
			// One operation adds every missing mapping.
			added := pointer
			for _, rest := range p.Address[i+1:] {
				pointer += "/" + rest.Key
				first(pointer)
			}
			for _, rest := range slices.Backward(p.Address[i+1:]) {
				value = splice.Map(splice.Entry{Key: rest.Key, Value: value})
			}
			return append(operations, Operation("add", added, value))
		}
	}
	return append(operations, Operation("add", pointer, value))
}

// Operation returns one step of a JSON patch.
func Operation(op, pointer string, value splice.Value) splice.Value {
	return splice.Map(text("op", op), text("path", pointer), splice.Entry{Key: "value", Value: value})
}

func text(key, value string) splice.Entry {
	return splice.Entry{Key: key, Value: splice.Text(value)}
}

// Child returns the value of a mapping's key. It is nil if there is none, and for a node that is nil or no mapping.
func Child(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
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

func itemNames(list *yaml.Node) []string {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	names := make([]string, len(list.Content))
	for i, item := range list.Content {
		names[i] = TextAt(item, "name")
	}
	return names
}
