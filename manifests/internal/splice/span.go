package splice

import (
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// A span is a range of bytes.
type span struct{ start, end int }

// properties finds a node's anchor and tag, and the start of what follows them.
func (s *source) properties(n *yaml.Node) (anchor, tag span, content int) {
	content = s.offset(n)
	for next := content; ; next = s.nextToken(content) {
		switch c := s.peek(next); {
		case c == '&' && n.Anchor != "" && anchor == span{}:
			anchor = span{next, next + 1 + len(n.Anchor)}
			content = anchor.end
		case c == '!' && tag == span{} && (isTagged(n) || n.Kind == yaml.ScalarNode && !isOmitted(n)):
			tag = span{next, s.until(next, blanks+breaks)}
			content = tag.end
		case isOmitted(n):
			return anchor, tag, content
		default:
			return anchor, tag, next
		}
	}
}

// start returns the offset of a node's content, after its anchor and tag.
func (s *source) start(n *yaml.Node) int {
	_, _, content := s.properties(n)
	return content
}

// end returns the offset just after a node, which the parser does not record.
func (s *source) end(n *yaml.Node) int {
	start := s.start(n)
	switch {
	case n.Kind == yaml.AliasNode:
		return start + 1 + len(n.Value)
	case isBlockScalar(n):
		return s.blockScalar(n).end
	case n.Style&quotedStyles != 0:
		return s.quotedEnd(start)
	case n.Kind == yaml.ScalarNode:
		return s.plainEnd(start, n.Value)
	case len(n.Content) == 0:
		return s.nextToken(start+1) + 1
	}
	end := s.childEnd(n, len(n.Content)-1)
	if !s.isBracketed(n) {
		return end
	}
	if end = s.nextToken(end); s.peek(end) == ',' {
		end = s.nextToken(end + 1)
	}
	return min(end+1, len(s.text))
}

// childEnd returns the end of a collection's ith node.
func (s *source) childEnd(n *yaml.Node, i int) int {
	if n.Kind == yaml.MappingNode && i%2 == 1 && isBare(n.Content[i]) {
		return s.afterColon(n.Content[i-1])
	}
	return s.end(n.Content[i])
}

// isBare reports whether a node has no text, anchor or tag. The parser's position for it may be that of the next token.
func isBare(n *yaml.Node) bool { return isOmitted(n) && n.Anchor == "" && !isTagged(n) }

// afterColon returns the offset after a key's colon, or after the key if it has none.
func (s *source) afterColon(key *yaml.Node) int {
	end := s.end(key)
	if colon := s.nextToken(end); s.peek(colon) == ':' {
		return colon + 1
	}
	return end
}

// isBracketed tells flow collections from block ones, and from the map without braces in [key: value].
func (s *source) isBracketed(n *yaml.Node) bool {
	start := s.start(n)
	return isFlow(n) && s.peek(start) != '?' && (len(n.Content) == 0 || start != s.offset(n.Content[0]))
}

func (s *source) quotedEnd(start int) int {
	quote := s.peek(start)
	for at := start + 1; at < len(s.text); at++ {
		switch c := s.text[at]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && s.peek(at+1) == quote:
			at++
		case c == quote:
			return at + 1
		}
	}
	return len(s.text)
}

// plainEnd follows a plain scalar word by word, since its lines may have been folded.
func (s *source) plainEnd(at int, value string) int {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ' ' || r == '\t' || isBreak(r) }) {
		at = min(s.skip(at, blanks+breaks)+len(word), len(s.text))
	}
	return at
}

// A blockScalar is the layout of a scalar that starts with | or >.
type blockScalar struct {
	header span // such as |2-
	indent int  // of the content; 0 if there is none
	end    int  // of the last line that is part of the value
}

func (s *source) blockScalar(n *yaml.Node) blockScalar {
	start := s.start(n)
	b := blockScalar{header: span{start, s.skip(start+1, "+-123456789")}, end: s.lineEnd(start)}
	keep := strings.Contains(s.text[start:b.header.end], "+")
	first := strings.TrimLeft(n.Value, breaks)
	leading := strings.Count(n.Value[:len(n.Value)-len(first)], "\n")
	for line, ok := s.nextLine(start); ok; leading-- {
		depth, end := s.skip(line, " ")-line, s.lineEnd(line)
		if leading == 0 && first != "" {
			b.indent = depth - (len(first) - len(strings.TrimLeft(first, " ")))
		}
		empty := line+depth == end && (b.indent == 0 || depth <= b.indent)
		if !empty && (b.indent == 0 || depth < b.indent) {
			break
		}
		if line, ok = s.nextLine(line); !empty || keep && ok {
			b.end = end
		}
	}
	return b
}

// comments returns the comments between the start and the end of a node.
func (s *source) comments(n *yaml.Node) []string {
	var found []string
	at := s.start(n)
	scan := func(end int) {
		for at < end {
			if s.text[at] == '#' {
				found = append(found, s.text[at:s.lineEnd(at)])
				at = s.lineEnd(at)
			}
			at++
		}
	}
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && !isOmitted(n) {
			if scan(s.start(n)); isBlockScalar(n) {
				scan(s.lineEnd(at))
			}
			at = s.end(n)
		}
		for _, child := range n.Content {
			walk(child)
		}
	}
	if n.Kind != yaml.ScalarNode {
		walk(n)
		scan(s.end(n))
	}
	return found
}
