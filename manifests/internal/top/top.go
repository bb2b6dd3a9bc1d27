// Package top finds the roots at which rendering starts: those that a person names, and all that a repository offers.
package top

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/graph"
	"github.com/snugbot/snug/manifests/internal/kustomization"
	"github.com/snugbot/snug/manifests/roots"
)

// A Top is a root that no object leads to.
type Top struct {
	// Name is what would follow --root to choose it. It is the top's node in the graph too.
	Name string
	roots.Root
}

// A Finder finds the tops of one repository.
type Finder struct {
	Repo  *files.Repo
	Graph *graph.Graph
	// Undeployed reports whether the configuration says that no cluster deploys a folder or file.
	Undeployed func(name string) bool
}

// Chart returns the top of a chart with values files. The release is named after the folder.
func Chart(dir string, values ...string) Top {
	top := Top{Name: dir, Root: roots.Root{Path: dir, Chart: &roots.Chart{Release: path.Base(dir)}}}
	if dir == "." {
		top.Chart.Release = "release-name"
	}
	for _, name := range values {
		top.Name += " --values " + name
		top.Chart.Values = append(top.Chart.Values, roots.Values{File: name})
	}
	return top
}

// Named returns the tops that a path stands for. In a folder of manifests, each kustomization is a top of its own.
// Values are for a chart.
func (f Finder) Named(name string, values []string) ([]Top, error) {
	dir, isDir, err := f.Repo.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the root %s does not exist; a root is relative to the top of the repository", name)
	} else if err != nil {
		return nil, fmt.Errorf("the root %w", err)
	}
	if !isDir && (kustomization.IsFile(dir) || path.Base(dir) == "Chart.yaml") {
		dir, isDir = path.Dir(dir), true
	}
	switch {
	case !isDir:
		return []Top{plain(dir, []string{dir})}, nil
	case f.Repo.IsChart(dir) && (len(values) > 0 || kustomization.In(dir, f.Repo.Exists) == ""):
		return []Top{Chart(dir, values...)}, nil
	case kustomization.In(dir, f.Repo.Exists) != "":
		return []Top{built(dir)}, nil
	}
	var (
		manifests []string
		tops      []Top
	)
	if err := f.collect(dir, &manifests, &tops); err != nil {
		return nil, err
	}
	// Where the folder holds a base beside its overlays, the cluster gets only the overlays.
	bases := map[string]bool{}
	for _, top := range tops {
		maps.Copy(bases, f.Graph.Below(top.Path))
	}
	tops = slices.DeleteFunc(tops, func(top Top) bool {
		file := f.Graph.Kustomization(top.Path)
		return bases[top.Path] || file != nil && file.IsComponent()
	})
	if manifests = slices.DeleteFunc(manifests, func(name string) bool { return bases[name] }); len(manifests) > 0 {
		tops = append(tops, plain(dir, manifests))
	}
	if len(tops) == 0 {
		return nil, fmt.Errorf("the root %s holds no manifest, kustomization or chart", name)
	}
	return tops, nil
}

func built(dir string) Top {
	return Top{Name: dir, Root: roots.Root{Path: dir}}
}

func plain(dir string, manifests []string) Top {
	return Top{Name: dir, Root: roots.Root{Path: dir, Manifests: manifests}}
}

func (f Finder) collect(dir string, manifests *[]string, tops *[]Top) error {
	listing, err := f.Repo.List(dir)
	if err != nil {
		return err
	}
	*manifests = append(*manifests, f.manifests(listing.Files)...)
	for _, sub := range listing.Dirs {
		switch {
		case files.Hidden(path.Base(sub)):
		case kustomization.In(sub, f.Repo.Exists) != "":
			*tops = append(*tops, built(sub))
		case f.Repo.IsChart(sub):
		default:
			if err := f.collect(sub, manifests, tops); err != nil {
				return err
			}
		}
	}
	return nil
}

// All returns what a cluster might deploy: each kustomization that no other includes, each folder of manifests that
// no kustomization reads, and each wanted chart with each environment's values.
func (f Finder) All(wantChart func(dir string) bool) []Top {
	var tops []Top
	for _, dir := range f.Graph.Tops() {
		tops = append(tops, built(dir))
	}
	for _, dir := range slices.Sorted(maps.Keys(f.Graph.Folders())) {
		names := slices.DeleteFunc(f.manifests(f.Graph.Folders()[dir]), f.Graph.Included)
		if len(names) > 0 && !f.Undeployed(dir) {
			tops = append(tops, plain(dir, names))
		}
	}
	for _, dir := range f.Graph.Charts() {
		if f.Undeployed(dir) || !wantChart(dir) {
			continue
		}
		variants := slices.DeleteFunc(f.Repo.Variants(dir), f.Undeployed)
		for _, name := range variants {
			tops = append(tops, Chart(dir, name))
		}
		if len(variants) == 0 {
			tops = append(tops, Chart(dir))
		}
	}
	return tops
}

// manifests returns the resolved names of the files that may hold objects.
func (f Finder) manifests(names []string) []string {
	var found []string
	for _, name := range names {
		if resolved, _, err := f.Repo.Resolve(name); err == nil && files.IsData(name) && !files.Hidden(path.Base(name)) {
			found = append(found, resolved)
		}
	}
	return found
}

// Entries returns the files through which a root is read: its kustomization, its manifests or its chart's values.
func (f Finder) Entries(root roots.Root) []string {
	switch {
	case root.Chart != nil:
		names := []string{path.Join(root.Path, "values.yaml")}
		for _, layer := range root.Chart.Values {
			if layer.File != "" {
				names = append(names, layer.File)
			}
		}
		return names
	case root.Manifests != nil || root.Objects != nil || root.Path == "":
		return root.Manifests
	default:
		return []string{kustomization.In(root.Path, f.Repo.Exists)}
	}
}
