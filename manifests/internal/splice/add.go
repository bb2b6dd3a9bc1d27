package splice

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// addEntries adds entries to a map that has some.
func (e *editor) addEntries(n *yaml.Node, entries []Entry, at slot) {
	groups := map[int][]Entry{}
	for _, entry := range entries {
		i := e.position(n, entry.Key, at)
		groups[i] = append(groups[i], entry)
	}
	for _, i := range slices.Sorted(maps.Keys(groups)) {
		e.add(n, i, Map(groups[i]...), at)
	}
}

// position returns the index in a map's content before which a new key goes. That is the end, unless convention or
// a smaller diff speaks against it.
func (e *editor) position(n *yaml.Node, key string, at slot) int {
	end := len(n.Content)
	last, position := end-2, end
	if e.unclosed != nil || at.inFlow && e.needsComma(n) && !comesBefore(n.Content[last].Value, key) {
		position = last
	}
	for i := 0; i < end; i += 2 {
		switch other := n.Content[i]; {
		case isMerge(other):
			return end // some parsers let a merge key override the keys above it
		case comesBefore(key, other.Value):
			position = i
		}
	}
	if position == 0 && !at.inFlow && !e.beginsLine(e.start(n)) {
		return end // the first key shares its line with a dash
	}
	return position
}

// add writes members before the ith node of a collection's content, or after the last.
func (e *editor) add(n *yaml.Node, i int, members Value, at slot) {
	if at.inFlow {
		e.addInFlow(n, i, members, at)
		return
	}
	w := writer{style: at.style}
	if i == 0 {
		w.reach = at.indent
		e.insert(e.beforeHeadComments(e.start(n)), w.lines(members, at.indent)[1:]+"\n")
		return
	}
	end := e.afterFootComments(e.afterTabs(e.childEnd(n, i-1)), at.indent)
	if end == len(e.text) && e.unclosed != nil {
		e.stripUnclosed()
	}
	w.reach = e.reach(end)
	lines := w.lines(members, at.indent)
	e.insertLines(end, lines, w.open)
}

// stripUnclosed keeps the block scalar at the end of a file from gaining the line break that will now follow it.
func (e *editor) stripUnclosed() {
	header := e.blockScalar(e.unclosed).header
	e.splice(header.start, header.end, strings.NewReplacer("+", "", "-", "").Replace(e.text[header.start:header.end])+"-")
	e.unclosed = nil
}

func (e *editor) addInFlow(n *yaml.Node, i int, members Value, at slot) {
	w := writer{style: at.style}
	neighbour := e.offset(lastMember(n))
	if i < len(n.Content) {
		neighbour = e.offset(n.Content[i])
	}
	margin, gap := e.margin(neighbour), w.spaced("")
	if e.beginsLine(neighbour) {
		gap = "\n" + margin
	}
	text := strings.Join(w.members(members, margin), ","+gap)
	if i < len(n.Content) {
		e.insert(neighbour, text+","+gap)
		return
	}
	end, comma := e.childEnd(n, i-1), ","
	if edited := len(e.splices) > 0 && e.splices[len(e.splices)-1].end == end; e.awaitsValue(n) && !edited {
		comma = " ," // or it would become part of the key or the tag
	}
	switch next := e.nextToken(end); {
	case !e.beginsLine(neighbour) || !e.beginsLine(e.end(n)-1):
		e.insert(end, comma+gap+text)
	case e.peek(next) == ',':
		e.insert(e.lineEnd(next), gap+text+",")
	default:
		e.insert(end, comma)
		e.insert(e.lineEnd(end), gap+text)
	}
}

// awaitsValue reports whether a flow collection's last member ends in a colon, an anchor or a tag.
func (s *source) awaitsValue(n *yaml.Node) bool {
	last := n.Content[len(n.Content)-1]
	if last.Kind == yaml.MappingNode && !s.isBracketed(last) {
		return s.awaitsValue(last)
	}
	return isOmitted(last) && (!isBare(last) || s.afterColon(lastMember(n)) > s.end(lastMember(n)))
}

// lastMember returns the last item of a list or the last key of a map.
func lastMember(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.MappingNode {
		return n.Content[len(n.Content)-2]
	}
	return n.Content[len(n.Content)-1]
}

// needsComma reports whether adding a line at the end of a flow collection would also change the line above it.
func (e *editor) needsComma(n *yaml.Node) bool {
	return e.beginsLine(e.offset(lastMember(n))) && e.peek(e.nextToken(e.childEnd(n, len(n.Content)-1))) != ','
}

// flowStyle reads the habits of a collection in brackets.
func (e *editor) flowStyle(n *yaml.Node, at slot) style {
	s := at.style
	if len(n.Content) == 0 || !e.isBracketed(n) {
		return s
	}
	start, first := e.start(n), n.Content[0]
	if !at.inFlow {
		s.json = json.Valid([]byte(e.text[start:e.end(n)]))
	}
	if n.Kind == yaml.MappingNode {
		s.json = first.Style == yaml.DoubleQuotedStyle
		s.tight = s.json && e.skip(e.afterColon(first), blanks+breaks) == e.afterColon(first)
		if s.padding = ""; e.peek(start+1) == ' ' {
			s.padding = " "
		}
	}
	if s.unit = ""; s.json && e.beginsLine(e.offset(first)) {
		s.unit = strings.TrimPrefix(e.margin(e.offset(first)), e.margin(start))
	}
	return s
}
