package splice

import (
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// replace writes v in place of a node. The node's anchor and comments stay, and its tag and quotes if they suit v.
func (e *editor) replace(n *yaml.Node, v Value, at slot) {
	_, tag, start := e.properties(n)
	if isTagged(n) && tagOf(n) == v.tag {
		v.style &^= yaml.TaggedStyle
	} else if tag != (span{}) {
		e.remove(tag)
	}
	if n.Kind == yaml.ScalarNode && v.kind == scalarKind && tagOf(n) != "" {
		v, at = restyled(v, n, at)
	}
	old := span{start, e.end(n)}
	switch {
	case isBare(n) && at.place == top:
		e.fillDocument(start, v, at)
		return
	case isBare(n) && at.keyNode != nil:
		old.start = e.afterColon(at.keyNode)
		old.end = old.start
	}
	if at.inFlow {
		e.replaceInFlow(n, old, v, at)
	} else {
		e.replaceInBlock(n, old, v, at)
	}
}

// restyled gives a scalar the quoting of the one that it replaces.
func restyled(v Value, old *yaml.Node, at slot) (Value, slot) {
	if v.style&blockStyles == 0 || !strings.Contains(v.text, "\n") {
		v.style = v.style&yaml.TaggedStyle | old.Style&^yaml.TaggedStyle
	}
	if isPlain(old) && canBePlain(v.text, at.inFlow) {
		at.amountQuotes = 0
		at.json = at.json && !isTagged(old) && old.Tag != yaml.NodeTagString
	}
	return v, at
}

// remove deletes an anchor or a tag with the blank that set it apart.
func (e *editor) remove(property span) {
	if strings.IndexByte(blanks, e.peek(property.start-1)) >= 0 && !e.beginsLine(property.start) {
		property.start--
	} else {
		property.end = e.skip(property.end, blanks)
	}
	e.splice(property.start, property.end, "")
}

func (e *editor) replaceInFlow(n *yaml.Node, old span, v Value, at slot) {
	w := writer{style: at.style}
	margin := e.margin(old.start)
	text := w.flow(v, at.key, margin, true)
	for _, comment := range e.comments(n) {
		text += " " + comment + "\n" + margin + spaces(at.step)
	}
	if isOmitted(n) {
		if text = " " + text; isBare(n) && old.start == e.end(at.keyNode) {
			text = ":" + text
		}
	}
	e.splice(old.start, old.end, text)
}

func (e *editor) replaceInBlock(n *yaml.Node, old span, v Value, at slot) {
	w := writer{style: at.style, reach: e.reach(old.end)}
	ownLine := !isOmitted(n) && e.beginsLine(old.start)
	// Only a bare dash can have a map or a list on its line.
	if at.below = at.item && (ownLine || n.Anchor != "" || isTagged(n)); at.item && !at.below {
		w.dash = max(e.column(old.start)-at.indent, 2)
	}
	text := w.block(v, at.place)
	if isBlockScalar(n) {
		text = e.underHeader(n, v, &w, at.place, text)
	}
	for _, comment := range e.comments(n) {
		text += "\n" + spaces(max(at.indent, 0)) + comment
		w.open = false
	}
	previous := e.skipBack(old.start, blanks+breaks)
	switch {
	case ownLine && text[0] == '\n':
		old.start, text = e.lineStart(old.start), text[1:]
	case text[0] == '\n':
		old.start = e.skipBack(old.start, blanks)
	case isOmitted(n):
		text = " " + text
	case !ownLine || at.place == top || !isBlockCollection(n) && e.column(old.start) > at.indent:
	case strings.Contains(e.text[e.lineStart(previous):previous], "#"):
		old.start, text = e.lineStart(old.start), spaces(at.indent+at.step)+text
	default:
		old.start, text = previous, " "+text
	}
	e.spliceLines(old, text, w.open)
	if isPlain(n) && strings.TrimSpace(text) != v.text {
		e.dropTabs(old.end)
	}
}

// dropTabs empties the blank lines with tabs below an offset, for a value that they may not follow.
func (e *editor) dropTabs(at int) {
	for end := e.afterTabs(at); e.lineEnd(at) < end; {
		at, _ = e.nextLine(at)
		e.splice(at, e.skip(at, blanks), "")
	}
}

// underHeader adapts the text that replaces a block scalar to its indentation and to the comment on its header.
func (e *editor) underHeader(old *yaml.Node, v Value, w *writer, at place, text string) string {
	b := e.blockScalar(old)
	if b.indent > at.indent {
		if same, ok := w.blockScalar(v, at, b.indent); ok {
			text = joined(v.properties(), same)
		}
	}
	comment := e.text[b.header.end:e.lineEnd(b.header.end)]
	first := strings.IndexByte(text+"\n", '\n')
	return text[:first] + comment + text[first:]
}

// replacePair writes entries in place of a key and its value.
func (e *editor) replacePair(value *yaml.Node, entries Value, at slot) {
	old := span{e.offset(at.keyNode), e.end(value)}
	w := writer{style: at.style, reach: e.reach(old.end)}
	if at.inFlow {
		e.splice(old.start, old.end, strings.Join(w.members(entries, e.margin(old.start)), w.spaced(",")))
		return
	}
	text := w.lines(entries, at.indent)[1+at.indent:]
	e.spliceLines(old, text, w.open)
}

// spliceLines puts the first line of text in place of old, and the others below, so a trailing comment keeps its line.
func (e *editor) spliceLines(old span, text string, open bool) {
	first := strings.IndexByte(text+"\n", '\n')
	line := text[:first]
	// The parser lets a comment touch a quote or a bracket, but not plain text.
	if e.peek(old.end) == '#' {
		line += " "
	}
	e.splice(old.start, old.end, line)
	e.insertLines(e.lineEnd(old.end), text[first:], open)
}

// insertLines inserts lines that each start with a line break at the end of a line.
func (e *editor) insertLines(at int, lines string, open bool) {
	if e.insert(at, lines); at == len(e.text) {
		e.open = open
	}
}

// fillDocument writes the root of an empty document, below its comments. The document ends at end.
func (e *editor) fillDocument(end int, v Value, at slot) {
	w := writer{style: at.style}
	text := strings.TrimPrefix(w.block(v, top), "\n")
	if e.column(end) == 0 {
		e.insert(end, text+"\n")
	} else {
		e.insertLines(end, "\n"+text, w.open)
	}
}
