package splice

import (
	"sort"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	byteOrderMark = "\ufeff"
	blanks        = " \t"
	breaks        = "\r\n\u0085\u2028\u2029" // all that the parser counts as the end of a line
)

// A source is a text, indexed to turn the parser's lines and columns into byte offsets.
type source struct {
	text  string
	runes []int // the offset of each character, and of the end
	lines []int // the index in runes of each line's first character
}

func newSource(text string) *source {
	s := &source{text: text, runes: make([]int, 0, len(text)+1), lines: []int{0}}
	for i, r := range text {
		if i == 0 && strings.HasPrefix(text, byteOrderMark) {
			continue
		}
		s.runes = append(s.runes, i)
		if isBreak(r) && !strings.HasPrefix(text[i:], "\r\n") {
			s.lines = append(s.lines, len(s.runes))
		}
	}
	s.runes = append(s.runes, len(text))
	return s
}

func isBreak(r rune) bool { return (r < ' ' || r > '~') && strings.ContainsRune(breaks, r) }

// lineBreak returns the line end that most of a text's lines have.
func lineBreak(text string) string {
	switch feeds := strings.Count(text, "\n"); {
	case feeds == 0 && strings.Contains(text, "\r"):
		return "\r"
	case 2*strings.Count(text, "\r\n") > feeds:
		return "\r\n"
	}
	return "\n"
}

// offset returns where a node starts, which is at its anchor or tag if it has one.
func (s *source) offset(n *yaml.Node) int {
	if n.Line < 1 || n.Line > len(s.lines) {
		return len(s.text)
	}
	return s.runes[min(s.lines[n.Line-1]+n.Column-1, len(s.runes)-1)]
}

// peek returns the byte at an offset, or 0 outside the text.
func (s *source) peek(at int) byte {
	if at < 0 || at >= len(s.text) {
		return 0
	}
	return s.text[at]
}

// line returns the number of the line that holds at, counting from 1.
func (s *source) line(at int) int {
	return max(sort.Search(len(s.lines), func(i int) bool { return s.runes[s.lines[i]] > at }), 1)
}

func (s *source) lineStart(at int) int { return s.runes[s.lines[s.line(at)-1]] }

// lineEnd returns the offset of the next line break, or of the end.
func (s *source) lineEnd(at int) int { return s.until(at, breaks) }

// nextLine returns the start of the line after the one that holds at, and whether there is a line break before it.
func (s *source) nextLine(at int) (int, bool) {
	next := s.line(at)
	if next == len(s.lines) {
		return len(s.text), false
	}
	return s.runes[s.lines[next]], true
}

// column counts the bytes before an offset in its line.
func (s *source) column(at int) int { return at - s.lineStart(at) }

// margin returns the indentation of the line that holds at.
func (s *source) margin(at int) string {
	start := s.lineStart(at)
	return s.text[start:s.skip(start, blanks)]
}

func (s *source) beginsLine(at int) bool { return s.skipBack(at, blanks) == s.lineStart(at) }

func (s *source) until(at int, chars string) int {
	if i := strings.IndexAny(s.text[at:], chars); i >= 0 {
		return at + i
	}
	return len(s.text)
}

func (s *source) skip(at int, chars string) int {
	return len(s.text) - len(strings.TrimLeft(s.text[at:], chars))
}

func (s *source) skipBack(at int, chars string) int {
	return len(strings.TrimRight(s.text[:at], chars))
}

// nextToken skips white space and comments.
func (s *source) nextToken(at int) int {
	for at = s.skip(at, blanks+breaks); s.peek(at) == '#'; {
		at = s.skip(s.lineEnd(at), blanks+breaks)
	}
	return at
}

// afterFootComments returns the end of the line at an offset, or of the comments right below it that are indented
// deeper than indent, since those belong to what stands above them.
func (s *source) afterFootComments(at, indent int) int {
	for {
		next, _ := s.nextLine(at)
		first := s.skip(next, blanks)
		if s.peek(first) != '#' || first-next <= indent {
			return s.lineEnd(at)
		}
		at = first
	}
}

// afterTabs returns the end of the line at an offset, or of the last of the blank lines below it that holds a tab.
// The parser takes such lines only after text without quotes.
func (s *source) afterTabs(at int) int {
	end := s.lineEnd(at)
	if i := strings.LastIndexByte(s.text[end:s.skip(end, blanks+breaks)], '\t'); i >= 0 {
		return s.lineEnd(end + i)
	}
	return end
}

// beforeHeadComments returns the start of the line at an offset, or of the comments right above it in its column.
func (s *source) beforeHeadComments(at int) int {
	start, column := s.lineStart(at), s.column(at)
	for start > s.runes[0] {
		above := s.lineStart(start - 1)
		if first := s.skip(above, blanks); s.peek(first) != '#' || first-above != column {
			break
		}
		start = above
	}
	return start
}

// reach returns how deep the blank lines and the comment that follow a line are indented. A block scalar that ends
// there has to be indented deeper, or it would swallow them.
func (s *source) reach(at int) int {
	depth := 0
	for next, ok := s.nextLine(at); ok; next, ok = s.nextLine(next) {
		first := s.skip(next, blanks)
		if first < s.lineEnd(first) && s.peek(first) != '#' {
			break
		}
		if strings.Contains(s.text[next:first], "\t") {
			return len(s.text)
		}
		depth = max(depth, first-next)
		if s.peek(first) == '#' {
			break
		}
	}
	return depth
}
