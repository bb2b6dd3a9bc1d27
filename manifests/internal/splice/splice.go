// Package splice edits YAML and JSON files byte by byte. It parses with kyaml and splices text in at the nodes'
// positions, so comments, quoting, indentation and line ends stay as their author wrote them.
//
// Edits address the expanded tree of a file, in which every use of an alias or a merge key is a value of its own.
// [Apply] makes the edits on that tree, walks the file once to find the splices that make it say the same, and parses
// the result to check that it does.
//
// A file is refused if its values are nested more than 200 deep, counting each alias as a level, or if it expands to
// more than 250,000 values plus one for each of its bytes. Every 64 bytes of a key or a string count as one more value.
package splice

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// An Edit sets the value at a path. Maps and lists that are missing or null on the way are created.
type Edit struct {
	Path  Path
	Value Value
}

// Parse returns the root node of each document, with aliases and merge keys expanded into copies that keep the
// position of what they copy. An empty document is a null, and a file without documents has one empty document.
func Parse(data []byte) ([]*yaml.Node, error) {
	f, err := load(string(data))
	if err != nil {
		return nil, err
	}
	return f.tree.node().Content, nil
}

// Apply returns data with the edits made in order. Every other value stays as it was, also one that shares an anchor
// with an edited value, and so does every byte that can.
func Apply(data []byte, edits []Edit) ([]byte, error) {
	f, err := load(string(data))
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the file is saved as UTF-16: save it as UTF-8 to have it edited")
	}
	for _, edit := range edits {
		if err := f.set(edit.Path, edit.Value); err != nil {
			return nil, fmt.Errorf("set %s: %w", edit.Path, err)
		}
	}
	text, _, err := f.edited(defaultStyle)
	if err != nil {
		return nil, err
	}
	return []byte(text), nil
}

// New returns a YAML file that holds value, with the indentation, list style and line ends of like.
func New(like []byte, value Value) []byte {
	w := writer{style: defaultStyle}
	if roots, err := decode(string(like)); err == nil {
		w.style = w.following(roots...)
	}
	text := strings.TrimPrefix(w.block(value, top), "\n") + "\n"
	return []byte(strings.ReplaceAll(text, "\n", lineBreak(string(like))))
}

// A file is a text with its documents, both as written and as they should become.
type file struct {
	text   string
	roots  []*yaml.Node // as written
	tree   Value        // the list of expanded documents, which edits change
	quoted bool         // the text is the content of a string in quotes
}

// edited returns the text that expands to f.tree, and the splices that lead there. Where the file shows no habit of
// its own it follows outer.
func (f *file) edited(outer style) (string, []splice, error) {
	habits := outer.following(f.roots...)
	if err := f.tree.settle(habits); err != nil {
		return "", nil, err
	}
	splices := reconcile(f, habits)
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	text := spliced(f.text, splices)
	return text, splices, f.check(text)
}

// check parses text and compares it with the tree that the edits ask for.
func (f *file) check(text string) error {
	got, err := load(text)
	if err != nil {
		return fmt.Errorf("cannot edit this layout safely: the result would not parse: %w", err)
	}
	if len(got.roots) != len(f.roots) {
		return errors.New("cannot edit this layout safely: the number of documents would change")
	}
	for i, root := range f.roots {
		if !equal(&got.tree.items[i], &f.tree.items[i]) {
			return fmt.Errorf("line %d: cannot edit this document's layout safely: other values would change", root.Line)
		}
	}
	return nil
}

// A splice replaces the bytes from start up to end.
type splice struct {
	start, end int
	text       string
}

// spliced makes splices that are sorted by start. Two of them may both remove the blank between them.
func spliced(text string, splices []splice) string {
	var out strings.Builder
	done := 0
	for _, s := range splices {
		out.WriteString(text[done:max(done, s.start)])
		out.WriteString(s.text)
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}
