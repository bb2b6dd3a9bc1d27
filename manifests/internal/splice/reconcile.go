package splice

import (
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// An editor walks a file's nodes from top to bottom beside the values that they should have, and collects splices.
type editor struct {
	*source
	lineBreak string
	splices   []splice

	anchors map[string]*binding // what each anchor will mean at this point of the edited file
	aliases map[*yaml.Node]int  // for each anchored node, how many of its aliases are still to come

	unclosed *yaml.Node // a block scalar that ends the file without a line break
	open     bool       // a new block scalar ends the file and needs a line break
}

// A slot is where an existing node stands, with the habits of its surroundings.
type slot struct {
	place
	style
	keyNode *yaml.Node // its key, in a map
	inFlow  bool       // it is between brackets, or has to stay on its line
}

// reconcile returns the splices that make a file say what its tree does.
func reconcile(f *file, habits style) []splice {
	e := &editor{
		source:    newSource(f.text),
		lineBreak: lineBreak(f.text),
		anchors:   map[string]*binding{},
		aliases:   map[*yaml.Node]int{},
	}
	for _, root := range f.roots {
		e.countAliases(root)
	}
	for i, root := range f.roots {
		at := slot{place: top, style: habits.following(root)}
		if f.quoted && isFlow(root) && len(root.Content) == 0 {
			at.inFlow, at.json = true, true
		}
		e.value(root, f.tree.child(i), at)
	}
	if e.open {
		e.insert(len(e.text), "\n")
	}
	return e.splices
}

func (e *editor) splice(start, end int, text string) {
	if start < end || text != "" {
		e.splices = append(e.splices, splice{start, end, strings.ReplaceAll(text, "\n", e.lineBreak)})
	}
}

func (e *editor) insert(at int, text string) { e.splice(at, at, text) }

// value makes the node n say want.
func (e *editor) value(n *yaml.Node, want *Value, at slot) {
	if n.Kind == yaml.AliasNode {
		e.alias(n, want, at)
		return
	}
	e.bind(n, want)
	switch {
	case n.Kind == yaml.ScalarNode:
		e.scalar(n, want, at)
	case !e.canGrow(n, want, at):
		e.replace(n, want.mapped(e.shortened), at)
	case n.Kind == yaml.MappingNode:
		e.mapping(n, want, e.enter(n, at))
	default:
		e.list(n, want, e.enter(n, at))
	}
}

func (e *editor) scalar(n *yaml.Node, want *Value, at slot) {
	same := want.kind == scalarKind && want.tag == tagOf(n) && (want.isNull() || want.text == n.Value)
	// A plain yes is a string to this parser, but not to all.
	if same && want.source == nil && !want.isNull() && isPlain(n) {
		same = canBePlain(want.text, at.inFlow)
	}
	if !same && !e.spliceInside(n, want, at) {
		e.replace(n, want.mapped(e.shortened), at)
	} else if isBlockScalar(n) && e.end(n) == len(e.text) && n.Value != "" && !strings.HasSuffix(n.Value, "\n") {
		e.unclosed = n
	}
}

// canGrow reports whether a collection can become want by changing and adding members.
func (e *editor) canGrow(n *yaml.Node, want *Value, at slot) bool {
	if want.kind == scalarKind || want.tag != n.Tag || (want.kind == mapKind) != (n.Kind == yaml.MappingNode) {
		return false
	}
	if len(n.Content) == 0 {
		return want.size() == 0
	}
	if want.kind == listKind {
		return want.size() >= len(n.Content)
	}
	if at.inFlow && !e.isBracketed(n) {
		return want.size() == 1 && want.entries[0].Key == n.Content[0].Value
	}
	if want.source == n {
		return true
	}
	wanted := want.byKey()
	for key := range pairs(n) {
		if name := resolved(key).Value; !isMerge(key) {
			if len(wanted[name]) == 0 {
				return false
			}
			wanted[name] = wanted[name][1:]
		}
	}
	return true
}

// enter returns the slot of a collection's members.
func (e *editor) enter(n *yaml.Node, at slot) slot {
	at.keyNode, at.key, at.item = nil, "", false
	for key := range pairs(n) {
		if isAmount(key.Value) || key.Value == "requests" || key.Value == "limits" {
			at.style = at.following(n)
			break
		}
	}
	if isFlow(n) {
		at.style, at.inFlow = e.flowStyle(n, at), true
	} else {
		at.indent = e.column(e.start(n))
	}
	return at
}

func (e *editor) list(n *yaml.Node, want *Value, at slot) {
	at.item = true
	for i, item := range n.Content {
		e.value(item, want.child(i), at)
	}
	if added := want.items[len(n.Content):]; len(added) > 0 {
		e.add(n, len(n.Content), e.shortened(List(added...)), at)
	}
}

func (e *editor) mapping(n *yaml.Node, want *Value, at slot) {
	wanted := want.byKey()
	own := ownKeys(n)
	merged := map[string]*Value{}
	for key, value := range pairs(n) {
		name := resolved(key).Value
		in := at
		in.keyNode, in.key = key, name
		if isMerge(key) {
			e.merge(value, merger{wanted, own, merged}, in)
			continue
		}
		if key.Kind == yaml.AliasNode || key.Anchor != "" {
			old := original(key)
			e.value(key, &old, slot{style: at.style, inFlow: true})
		}
		e.value(value, wanted[name][0], in)
		wanted[name] = wanted[name][1:]
	}
	var added []Entry
	for _, entry := range want.entries {
		if given, same := merged[entry.Key], wanted[entry.Key]; !own[entry.Key] && (given == nil || !equal(given, same[len(same)-1])) {
			added = append(added, entry)
		}
	}
	if len(added) > 0 {
		e.addEntries(n, e.shortened(Map(added...)).entries, at)
	}
}
