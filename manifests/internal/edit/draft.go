package edit

import (
	"fmt"
	"slices"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/splice"
)

// Apply returns the edited files, and for each write the names of the files that it needs.
func Apply(repo *files.Repo, writes []Write) (files.Overlay, [][]string, error) {
	d := &draft{repo: repo, edits: map[string][]splice.Edit{}, added: files.Overlay{}, patches: map[Layer]*Document{}, items: map[string][]string{}, made: map[string]bool{}}
	touched := make([][]string, len(writes))
	for i, w := range writes {
		touched[i] = d.write(w.Place, w.Value)
	}
	// An inline patch is drafted as a file. Once it is whole it goes into its carrier, which may need another.
	for i := 0; i < len(d.inline); i++ {
		name := d.patches[d.inline[i]].File
		needs, err := d.inline[i].finish(d)
		if err != nil {
			return nil, nil, err
		}
		for j := range touched {
			if at := slices.Index(touched[j], name); at >= 0 {
				touched[j] = slices.Replace(touched[j], at, at+1, needs...)
			}
		}
	}
	for _, name := range d.order {
		if d.edits[name] == nil {
			continue
		}
		data, err := d.result(name)
		if err != nil {
			return nil, nil, err
		}
		d.added[name] = data
	}
	return d.added, touched, nil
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
	patches map[Layer]*Document
	inline  []InlinePatch
	// items has the names in each list that the batch has looked at.
	items map[string][]string
	// made has each place that the batch has checked or added.
	made map[string]bool
}

// write returns the files that it needs.
func (d *draft) write(place Place, value splice.Value) []string {
	d.touched = nil
	if place.Parameter != nil {
		value = place.parameter(value)
	}
	place.Layer.write(d, place, value)
	slices.Sort(d.touched)
	return slices.Compact(d.touched)
}

func (d *draft) set(file string, path splice.Path, value splice.Value) {
	if d.edits[file] == nil {
		d.order = append(d.order, file)
	}
	d.edits[file] = append(d.edits[file], splice.Edit{Path: path, Value: value})
	d.touched = append(d.touched, file)
}

// first reports whether the batch meets a place of a document for the first time.
func (d *draft) first(doc *Document, place string) bool {
	key := doc.File + " " + doc.Path.String() + " " + place
	defer func() { d.made[key] = true }()
	return !d.made[key]
}

func (d *draft) result(name string) ([]byte, error) {
	data, err := d.repo.View(d.added).Read(name)
	if err == nil {
		data, err = splice.Apply(data, d.edits[name])
	}
	if err != nil {
		return nil, &Error{File: name, Cause: err}
	}
	return data, nil
}
