package files

import (
	"bytes"
	"maps"
	"slices"
)

// An Overlay holds the new bytes of edited and added files, by resolved name.
type Overlay map[string][]byte

// A View is a Repo with an Overlay on top, for one render. It notes what was read.
type View struct {
	*Repo
	overlay Overlay
	// seen has each file that was read, and is true for those that may hold settings.
	seen map[string]bool
}

// View lays an overlay, which may be nil, over the repository.
func (r *Repo) View(overlay Overlay) *View {
	return &View{Repo: r, overlay: overlay, seen: map[string]bool{}}
}

// Resolve is Repo.Resolve, and knows added files.
func (v *View) Resolve(name string) (resolved string, isDir bool, err error) {
	if _, ok := v.overlay[name]; ok {
		return name, false, nil
	}
	return v.Repo.Resolve(name)
}

// Read returns a file's bytes as edited.
func (v *View) Read(name string) ([]byte, error) {
	return v.read(name, true)
}

// Peek is Read for a file that holds no setting, such as a chart's template. Reads leaves it out.
func (v *View) Peek(name string) ([]byte, error) {
	return v.read(name, false)
}

func (v *View) read(name string, holdsSettings bool) ([]byte, error) {
	name, _, err := v.Resolve(name)
	if err != nil {
		return nil, err
	}
	data, ok := v.overlay[name]
	if !ok {
		if data, err = v.Repo.Read(name); err != nil {
			return nil, err
		}
	}
	v.seen[name] = v.seen[name] || holdsSettings
	return data, nil
}

// Reads returns the resolved names of the files that were read, sorted.
func (v *View) Reads() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.seen)), func(name string) bool { return !v.seen[name] })
}

// SameUnder reports whether all that was read would read the same under another overlay.
func (v *View) SameUnder(other Overlay) bool {
	for name := range v.seen {
		mine, edited := v.overlay[name]
		theirs, editedToo := other[name]
		if edited != editedToo || !bytes.Equal(mine, theirs) {
			return false
		}
	}
	return true
}
