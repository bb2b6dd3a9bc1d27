package edit

import (
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/snugbot/snug/manifests/internal/block"
	"github.com/snugbot/snug/manifests/internal/splice"
)

// A Document is an object, a merge patch, a JSON patch or a mapping of values, in a file or in a string.
type Document struct {
	File string
	Path splice.Path
	// Node may be nil for one that isn't there yet.
	Node *yaml.Node
}

// IsOperations reports whether the document is a JSON patch.
func (doc *Document) IsOperations() bool {
	return doc.Node != nil && doc.Node.Kind == yaml.SequenceNode
}

// Depth returns how many hops of an address the document holds, and the node that they lead to.
func (doc *Document) Depth(address block.Address) (int, *yaml.Node) {
	node := doc.Node
	for i, hop := range address {
		next := Child(node, hop.Key)
		switch {
		case hop.Items != nil:
			next = itemAt(next, slices.Index(itemNames(next), hop.Items[hop.Position()]))
		case hop.Append && items(next) == nil:
			next = nil
		case hop.List != nil && !hop.Append:
			next = itemAt(next, hop.Index)
		}
		if next == nil {
			return i, node
		}
		node = next
	}
	return len(address), node
}

// Has reports whether the document holds every list item on the way to an address.
func (doc *Document) Has(address block.Address) bool {
	depth, _ := doc.Depth(address)
	return !slices.ContainsFunc(address[depth:], func(hop block.Hop) bool { return hop.Items != nil || len(hop.List) > 0 })
}

func (doc *Document) write(d *draft, p Place, value splice.Value) {
	if doc.IsOperations() {
		for _, operation := range doc.operations(d, p, value) {
			d.set(doc.File, doc.Path.To(splice.Append), operation)
		}
		return
	}
	path, node, copied := doc.Path, doc.Node, false
	for _, hop := range p.Address {
		path, node = path.To(splice.Key(hop.Key)), Child(node, hop.Key)
		if !hop.IntoList() {
			continue
		}
		if len(hop.List) > 0 && items(node) == nil && !copied {
			// A list replaces the one below it whole, so the override repeats the rest of it.
			if copied = true; d.first(doc, path.String()) {
				d.set(doc.File, path, splice.Data(hop.List))
			}
		}
		switch index := hop.Position(); {
		case hop.Append:
			path = path.To(splice.Append)
		case hop.Items != nil && !copied:
			index = d.item(doc.File, path, node, hop.Items)
			fallthrough
		default:
			path, node = path.To(splice.Index(index)), itemAt(node, index)
		}
	}
	d.set(doc.File, path, value)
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

func text(key, value string) splice.Entry {
	return splice.Entry{Key: key, Value: splice.Text(value)}
}
