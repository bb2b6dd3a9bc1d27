package splice

import (
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// An embedded file is the content of a string.
type embedded struct {
	*file
	splices []splice // the edits to its text
}

// settle gives each string that edits have entered its new text.
func (v *Value) settle(habits style) error {
	for i := range v.size() {
		if err := v.child(i).settle(habits); err != nil {
			return err
		}
	}
	if v.inner == nil {
		return nil
	}
	var err error
	if v.text, v.inner.splices, err = v.inner.edited(habits); err != nil {
		return v.errorf("in the string: %w", err)
	}
	return nil
}

// spliceInside carries the splices of an embedded file over to the string that holds it. It reports false if the
// string's style cannot express them.
func (e *editor) spliceInside(n *yaml.Node, want *Value, at slot) bool {
	if want.inner == nil || want.source != n || n.Value == "" {
		return false
	}
	start, end := e.start(n), e.end(n)
	indent := 0
	if isBlockScalar(n) {
		indent = e.blockScalar(n).indent
		end, _ = e.nextLine(end)
	}
	characters := e.characters(n, indent)
	var splices []splice
	for _, s := range want.inner.splices {
		to := span{characters[s.start].start, characters[s.end].end}
		if s.start == s.end {
			to.start = to.end
		}
		text := strings.ReplaceAll(encoded(s.text, n.Style, indent), "\n", e.lineBreak)
		splices = append(splices, splice{to.start - start, to.end - start, text})
	}
	if !readsAs(spliced(e.text[start:end], splices), want.text, at) {
		return false
	}
	for _, s := range splices {
		e.splices = append(e.splices, splice{start + s.start, start + s.end, s.text})
	}
	return true
}

// encoded prepares text for the middle of a scalar.
func encoded(text string, style yaml.Style, indent int) string {
	switch {
	case style&yaml.DoubleQuotedStyle != 0:
		return escaped(text)
	case style&yaml.SingleQuotedStyle != 0:
		return strings.ReplaceAll(text, "'", "''")
	}
	lines := strings.Split(text, "\n")
	for i := 1; i < len(lines); i++ {
		if lines[i] != "" || i == len(lines)-1 {
			lines[i] = spaces(indent) + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// readsAs reports whether a scalar's source gives want when it stands in a slot.
func readsAs(scalar, want string, at slot) bool {
	text := spaces(max(at.indent, 0)) + "- " + scalar
	if at.inFlow {
		text = "[" + scalar + "]"
	}
	roots, err := decode(text)
	return err == nil && len(roots[0].Content) == 1 && roots[0].Content[0].Value == want
}

// characters maps each offset in a scalar's value to the file: start is where the character after it starts, and end
// is where the character before it ends. Folding and indentation lie between the two.
func (s *source) characters(n *yaml.Node, indent int) []span {
	at, limit := s.start(n), s.end(n)
	switch {
	case isBlockScalar(n):
		at = s.afterBreak(at, n, indent)
	case !isPlain(n):
		at++
	}
	offsets := make([]span, len(n.Value)+1)
	offsets[0].end = at
	for i, want := range n.Value {
		offsets[i].start = at
		for at < limit {
			next, matches := s.character(at, want, n, indent)
			if offsets[i].start, at = at, next; matches {
				break
			}
		}
		offsets[i+utf8.RuneLen(want)].end = at
	}
	return offsets
}

// character reads one character of a scalar's source. It returns where the next starts, and whether it stands for want.
func (s *source) character(at int, want rune, n *yaml.Node, indent int) (int, bool) {
	r, size := utf8.DecodeRuneInString(s.text[at:])
	switch {
	case isBreak(r):
		return s.afterBreak(at, n, indent), want == ' ' || isBreak(want)
	case r == '\'' && n.Style&yaml.SingleQuotedStyle != 0:
		return at + 2, true
	case r != '\\' || n.Style&yaml.DoubleQuotedStyle == 0:
		return at + size, r == want
	}
	escape, size := utf8.DecodeRuneInString(s.text[at+1:])
	if isBreak(escape) {
		return s.afterBreak(at, n, indent), false
	}
	return at + 1 + size + hexDigits[escape], true
}

var hexDigits = map[rune]int{'x': 2, 'u': 4, 'U': 8}

// afterBreak returns where a scalar goes on in the next line, after its indentation.
func (s *source) afterBreak(at int, n *yaml.Node, indent int) int {
	next, _ := s.nextLine(at)
	if isBlockScalar(n) {
		return min(s.skip(next, " "), next+indent)
	}
	return s.skip(next, blanks)
}
