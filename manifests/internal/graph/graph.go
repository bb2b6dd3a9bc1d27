// Package graph knows what includes what in a repository, and so which files a root shares with others.
package graph

import (
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/kustomization"
)

// A Graph has a node for each file and folder that something includes, by resolved name.
type Graph struct {
	includes, includedBy map[string][]string
	kustomizations       map[string]*kustomization.File
	// folders has the files of every folder of the repository that belongs to no kustomization and no chart.
	folders map[string][]string
	files   []string
	charts  []string
	patches map[string]bool
	// roots has the nodes that a cluster deploys.
	roots map[string]bool
	// apart has the roots that are known not to be the measured deployment.
	apart map[string]bool
	// umbrellas has, for a chart's values.yaml, another chart that depends on the chart.
	umbrellas  map[string]string
	undeployed func(dir string) bool
}

// Scan reads every kustomization of a repository. Those for which undeployed is true count only where another
// includes them.
func Scan(repo *files.Repo, undeployed func(dir string) bool) (*Graph, error) {
	g := &Graph{
		includes: map[string][]string{}, includedBy: map[string][]string{}, roots: map[string]bool{}, patches: map[string]bool{},
		kustomizations: map[string]*kustomization.File{}, folders: map[string][]string{}, undeployed: undeployed,
		apart: map[string]bool{}, umbrellas: map[string]string{},
	}
	return g, g.scan(repo, ".")
}

func (g *Graph) scan(repo *files.Repo, dir string) error {
	listing, err := repo.List(dir)
	if err != nil {
		return err
	}
	names := listing.Files
	has := func(name string) bool { return slices.Contains(names, name) }
	if name := kustomization.In(dir, has); name != "" {
		g.addKustomization(repo, dir, name)
	} else if has(path.Join(dir, "Chart.yaml")) {
		g.addChart(repo, dir)
		return nil
	} else {
		g.folders[dir] = names
	}
	g.files = append(g.files, names...)
	for _, sub := range listing.Dirs {
		if path.Base(sub) == "node_modules" || repo.Nested(sub) {
			continue
		}
		if err := g.scan(repo, sub); err != nil {
			return err
		}
	}
	return nil
}

// addKustomization passes over what is broken or missing: rendering reports that, if it matters to the run.
func (g *Graph) addKustomization(repo *files.Repo, dir, name string) {
	data, _ := repo.Read(name)
	file, err := kustomization.Parse(data)
	if err != nil {
		file = kustomization.Guess(data)
	}
	g.kustomizations[dir] = file
	refs, patches := append(file.Refs(), path.Base(name)), file.PatchRefs()
	for _, plugin := range file.Plugins() {
		config, _ := repo.Read(path.Join(dir, plugin))
		patches = append(patches, kustomization.PluginRefs(config)...)
	}
	for _, chart := range file.HelmCharts {
		refs = append(refs, path.Join(file.ChartDir(chart), "values.yaml"))
	}
	for i, ref := range slices.Concat(patches, refs) {
		if included, _, err := repo.Resolve(path.Join(dir, ref)); err == nil {
			g.link(dir, included)
			g.patches[included] = g.patches[included] || i < len(patches)
		}
	}
}

// addChart notes the charts of the repository that a chart depends on. Rendering reports what can't be read.
func (g *Graph) addChart(repo *files.Repo, dir string) {
	g.charts = append(g.charts, dir)
	if g.undeployed(dir) {
		return
	}
	var chart struct{ Dependencies []struct{ Repository string } }
	data, _ := repo.Read(path.Join(dir, "Chart.yaml"))
	_ = yaml.Unmarshal(data, &chart)
	vendored, _ := repo.List(path.Join(dir, "charts"))
	subcharts := slices.Concat(vendored.Dirs, vendored.Linked)
	for _, dependency := range chart.Dependencies {
		if local, ok := strings.CutPrefix(dependency.Repository, "file://"); ok {
			subcharts = append(subcharts, path.Join(dir, local))
		}
	}
	for _, sub := range subcharts {
		if values, _, err := repo.Resolve(path.Join(sub, "values.yaml")); err == nil {
			g.umbrellas[values] = dir
		}
	}
}

func (g *Graph) link(from, to string) {
	if from != to && !slices.Contains(g.includedBy[to], from) {
		g.includes[from] = append(g.includes[from], to)
		g.includedBy[to] = append(g.includedBy[to], from)
	}
}

// AddRoot notes that a cluster deploys a node.
func (g *Graph) AddRoot(node string) {
	g.roots[node] = true
}

// AddApart notes that a node is deployed, and is not the measured root seen from higher up.
func (g *Graph) AddApart(node string) {
	g.roots[node], g.apart[node] = true, true
}

// Attach notes what a node reads: files, folders and other nodes. What it reaches through an earlier one is left out.
func (g *Graph) Attach(node string, reads ...string) {
	included := reach(node, g.includes)
	for _, name := range reads {
		if !included[name] {
			g.link(node, name)
			maps.Copy(included, reach(name, g.includes))
		}
	}
}

// IsPatch reports whether a kustomization applies the file as a patch.
func (g *Graph) IsPatch(name string) bool {
	return g.patches[name]
}

// Files returns those of the repository that are no part of a chart.
func (g *Graph) Files() []string {
	return g.files
}

// Charts returns the folders of the repository's charts.
func (g *Graph) Charts() []string {
	return g.charts
}

// Kustomization returns the kustomization of a folder, or nil.
func (g *Graph) Kustomization(dir string) *kustomization.File {
	return g.kustomizations[dir]
}

// Below returns what a node includes, directly or not.
func (g *Graph) Below(node string) map[string]bool {
	below := reach(node, g.includes)
	delete(below, node)
	return below
}

// Tops returns the kustomizations that no other includes: those that some cluster may deploy.
func (g *Graph) Tops() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.kustomizations)), func(dir string) bool { return !g.isTop(dir) })
}

func (g *Graph) isTop(node string) bool {
	file := g.kustomizations[node]
	return file != nil && !file.IsComponent() && len(g.includedBy[node]) == 0 && !g.undeployed(node)
}

// Included reports whether a kustomization lists the file or folder.
func (g *Graph) Included(node string) bool {
	return slices.ContainsFunc(g.includedBy[node], func(parent string) bool { return g.kustomizations[parent] != nil })
}

// Folders returns the files of each folder that has no kustomization and is no part of a chart.
func (g *Graph) Folders() map[string][]string {
	return g.folders
}

// reach returns a node and all that edges lead to from it.
func reach(node string, edges map[string][]string) map[string]bool {
	seen := map[string]bool{node: true}
	for queue := []string{node}; len(queue) > 0; queue = queue[1:] {
		for _, next := range edges[queue[0]] {
			if !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return seen
}
