// Package edit knows the places where a value can be written: over a scalar, into a document or patch that is
// there, or into a new patch. Probes and real edits are both written through it.
package edit

import (
	"fmt"
	"slices"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/splice"
)

// A Place is somewhere that a value can be written.
type Place interface {
	write(d *draft, value splice.Value)
}

// A Write puts a value in a place.
type Write struct {
	Place Place
	Value splice.Value
}

// A Scalar is the place at a path of a file. What is missing on the way to it is created.
type Scalar struct {
	File string
	Path splice.Path
}

func (s Scalar) write(d *draft, value splice.Value) {
	d.set(s.File, s.Path, value)
}

// Apply returns the edited files, and for each write the names of the files that it needs.
func Apply(repo *files.Repo, writes []Write) (files.Overlay, [][]string, error) {
	d := &draft{repo: repo, edits: map[string][]splice.Edit{}, added: files.Overlay{}, patches: map[NewPatch]*Document{}, items: map[string][]string{}, made: map[string]bool{}}
	touched := make([][]string, len(writes))
	for i, w := range writes {
		d.touched = nil
		w.Place.write(d, w.Value)
		slices.Sort(d.touched)
		touched[i] = slices.Compact(d.touched)
	}
	overlay := d.added
	for _, name := range d.order {
		data, err := repo.View(d.added).Read(name)
		if err == nil {
			overlay[name], err = splice.Apply(data, d.edits[name])
		}
		if err != nil {
			return nil, nil, &Error{File: name, Cause: err}
		}
	}
	return overlay, touched, nil
}

// An Error is a file that could not take its edits.
type Error struct {
	File  string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.File, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

// A draft collects the edits of a batch, and remembers what earlier writes of the batch have created.
type draft struct {
	repo    *files.Repo
	edits   map[string][]splice.Edit
	order   []string
	touched []string
	added   files.Overlay
	patches map[NewPatch]*Document
	// items has the names in each list that the batch has looked at.
	items map[string][]string
	// made has each path that the batch's JSON operations have checked or added.
	made map[string]bool
}

func (d *draft) set(file string, path splice.Path, value splice.Value) {
	if d.edits[file] == nil {
		d.order = append(d.order, file)
	}
	d.edits[file] = append(d.edits[file], splice.Edit{Path: path, Value: value})
	d.touched = append(d.touched, file)
}
