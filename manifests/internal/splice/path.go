package splice

import (
	"slices"
	"strconv"
	"strings"
)

type stepKind int

const (
	keyStep stepKind = iota
	indexStep
	insideStep
	appendStep
)

// A Step leads from a value to one of its parts. Steps are comparable.
type Step struct {
	kind  stepKind
	key   string
	index int
}

var (
	// Inside enters a string that holds YAML or JSON. The next step is the Index of a document in it.
	Inside = Step{kind: insideStep}
	// Append leads to a new last item of a list. It can only end a path.
	Append = Step{kind: appendStep}
)

// Key leads to a map's entry.
func Key(name string) Step { return Step{kind: keyStep, key: name} }

// Index leads to a list's item or a file's document, counting from 0.
func Index(i int) Step { return Step{kind: indexStep, index: i} }

// Key returns the name that the step leads to, and whether it leads into a map.
func (s Step) Key() (string, bool) { return s.key, s.kind == keyStep }

// Index returns the position that the step leads to, and whether it is an [Index].
func (s Step) Index() (int, bool) { return s.index, s.kind == indexStep }

// String returns the step as it appears in a path.
func (s Step) String() string {
	switch {
	case s.kind == indexStep:
		return "[" + strconv.Itoa(s.index) + "]"
	case s.kind == insideStep:
		return ">"
	case s.kind == appendStep:
		return "[+]"
	case s.key == "" || strings.ContainsAny(s.key, ".[]>\" \n"):
		return "[" + strconv.Quote(s.key) + "]"
	}
	return "." + s.key
}

// A Path leads from the top of a file to a value. Its first step is the Index of a document.
type Path []Step

// To returns a copy of the path that goes on by steps.
func (p Path) To(steps ...Step) Path { return slices.Concat(p, steps) }

// String returns a form such as [0].patches[1].patch>[0].spec. Different paths have different forms.
func (p Path) String() string {
	var out strings.Builder
	for _, step := range p {
		out.WriteString(step.String())
	}
	return out.String()
}
