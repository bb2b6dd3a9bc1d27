package files

import (
	"maps"
	"slices"
)

// An Overlay holds the new bytes of edited and added files, by resolved name.
type Overlay map[string][]byte

// A View is a Repo with an Overlay on top, for one render. It notes what was read.
type View struct {
	*Repo
	overlay Overlay
	reads   map[string]bool
}

// View lays an overlay, which may be nil, over the repository.
func (r *Repo) View(overlay Overlay) *View {
	return &View{Repo: r, overlay: overlay, reads: map[string]bool{}}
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
	v.reads[name] = true
	return data, nil
}

// Reads returns the resolved names of the files that were read, sorted.
func (v *View) Reads() []string {
	return slices.Sorted(maps.Keys(v.reads))
}
