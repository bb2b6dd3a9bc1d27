package top

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/manifests/internal/cascade"
	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/roots"
)

// environments returns a root that is a chart as other clusters may deploy it, though no object says so: with its last
// values file exchanged for one that shares a key with it, and stands beside it or has its name in a neighbouring folder.
func (f Finder) environments(root roots.Root) []Top {
	if root.Chart == nil || len(root.Chart.Values) == 0 {
		return nil
	}
	entries := f.Entries(root)
	common, last := entries[1:len(entries)-1], entries[len(entries)-1]
	// A folder that can't be listed holds nothing.
	beside, _ := f.Repo.List(path.Dir(last))
	above, _ := f.Repo.List(path.Dir(path.Dir(last)))
	names := slices.Clone(beside.Files)
	for _, dir := range above.Dirs {
		if !f.Repo.IsChart(dir) {
			names = append(names, path.Join(dir, path.Base(last)))
		}
	}
	var tops []Top
	keys := f.keys(last)
	for _, name := range f.manifests(names) {
		if !slices.Contains(entries, name) && !f.Undeployed(name) && slices.ContainsFunc(f.keys(name), func(key string) bool { return slices.Contains(keys, key) }) {
			tops = append(tops, Chart(root.Path, append(slices.Clone(common), name)...))
		}
	}
	return tops
}

// keys returns those at the top of a values file, and none for a file that is no mapping.
func (f Finder) keys(name string) []string {
	var values map[string]json.RawMessage
	data, _ := f.Repo.Read(name)
	_ = yaml.Unmarshal(data, &values)
	return slices.Collect(maps.Keys(values))
}

// noteLinks takes a folder outside the measured ones for another deployment of the manifests that it links to.
func (f Finder) noteLinks(measured []*cascade.Baseline) {
	var own []string
	for _, c := range measured {
		for _, unit := range c.Units {
			if unit.Root.Manifests != nil {
				own = append(own, unit.Root.Path)
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(f.Graph.Folders())) {
		linked := slices.DeleteFunc(f.manifests(f.Graph.Folders()[dir]), func(name string) bool { return path.Dir(name) == dir })
		inside := func(root string) bool { return root == "." || strings.HasPrefix(dir+"/", root+"/") }
		if len(linked) > 0 && !files.Hidden(dir) && !f.Undeployed(dir) && !slices.ContainsFunc(own, inside) {
			f.Graph.AddApart(dir)
			f.Graph.Attach(dir, linked...)
		}
	}
}
