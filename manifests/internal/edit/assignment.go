package edit

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/snugbot/snug/manifests/internal/splice"
)

// An Assignment is a KEY=value, as Kustomize's generators take them: the string at a Path of a file, or without one a
// Line of an env file, counted from 0.
type Assignment struct {
	File string
	Path splice.Path
	Line int
	// Before, Value and After are the parts of its text. Quotes are no part of Value.
	Before, Value, After string
	Name                 string
}

var assignment = regexp.MustCompile(`^(\x{feff}?\s*([\w.-]+)=["']?)([\w.]+)(["']?\s*)$`)

// ParseAssignment returns nil for a text that doesn't give one word to a key.
func ParseAssignment(text string) *Assignment {
	parts := assignment.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	return &Assignment{Before: parts[1], Name: parts[2], Value: parts[3], After: parts[4]}
}

func (a *Assignment) write(d *draft, _ Place, value splice.Value) {
	text := a.Before + value.Scalar() + a.After
	if a.Path != nil {
		d.set(a.File, a.Path, splice.Text(text))
		return
	}
	// The file was read when the assignment was found, and is remembered.
	data, _ := d.repo.View(d.added).Read(a.File)
	lines := slices.Collect(bytes.Lines(data))
	lines[a.Line] = []byte(text)
	d.added[a.File], d.touched = slices.Concat(lines...), append(d.touched, a.File)
}
