package render

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/graph"
	"github.com/snugbot/snug/manifests/internal/kustomization"
)

// Named returns the roots that a path stands for. In a folder of manifests, each kustomization is a root of its own.
func Named(repo *files.Repo, g *graph.Graph, name string) ([]Root, error) {
	dir, isDir, err := repo.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the root %s does not exist; a root is relative to the top of the repository", name)
	} else if err != nil {
		return nil, fmt.Errorf("the root %w", err)
	}
	if !isDir && kustomization.IsFile(dir) {
		dir, isDir = path.Dir(dir), true
	}
	switch {
	case !isDir:
		return []Root{{Path: dir, Manifests: []string{dir}}}, nil
	case kustomization.In(dir, repo.Exists) != "":
		return []Root{{Path: dir}}, nil
	case repo.Exists(path.Join(dir, "Chart.yaml")):
		return nil, fmt.Errorf("the root %s is a Helm chart, which snug can't render", name)
	}
	plain := Root{Path: dir}
	var roots []Root
	if err := collect(repo, dir, &plain, &roots); err != nil {
		return nil, err
	}
	// Where the folder holds a base beside its overlays, the cluster gets only the overlays.
	bases := map[string]bool{}
	for _, root := range roots {
		maps.Copy(bases, g.Below(root.Path))
	}
	roots = slices.DeleteFunc(roots, func(root Root) bool {
		file := g.Kustomization(root.Path)
		return bases[root.Path] || file != nil && file.IsComponent()
	})
	if plain.Manifests = slices.DeleteFunc(plain.Manifests, func(name string) bool { return bases[name] }); len(plain.Manifests) > 0 {
		roots = append(roots, plain)
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("the root %s holds no manifest and no kustomization", name)
	}
	return roots, nil
}

func collect(repo *files.Repo, dir string, plain *Root, roots *[]Root) error {
	names, dirs, err := repo.List(dir)
	if err != nil {
		return err
	}
	plain.Manifests = append(plain.Manifests, manifests(repo, names)...)
	for _, sub := range dirs {
		switch {
		case hidden(path.Base(sub)), repo.Exists(path.Join(sub, "Chart.yaml")):
		case kustomization.In(sub, repo.Exists) != "":
			*roots = append(*roots, Root{Path: sub})
		default:
			if err := collect(repo, sub, plain, roots); err != nil {
				return err
			}
		}
	}
	return nil
}

// Discover returns all that a cluster might deploy: each kustomization that no other includes, and each folder of
// manifests that no kustomization reads.
func Discover(repo *files.Repo, g *graph.Graph, undeployed func(dir string) bool) []Root {
	var roots []Root
	for _, dir := range g.Tops() {
		roots = append(roots, Root{Path: dir})
	}
	for _, dir := range slices.Sorted(maps.Keys(g.Folders())) {
		names := slices.DeleteFunc(manifests(repo, g.Folders()[dir]), g.Included)
		if len(names) > 0 && !hidden(dir) && !undeployed(dir) {
			roots = append(roots, Root{Path: dir, Manifests: names})
		}
	}
	return roots
}

// manifests returns the resolved names of the files that may hold objects.
func manifests(repo *files.Repo, names []string) []string {
	var found []string
	for _, name := range names {
		if resolved, _, err := repo.Resolve(name); err == nil && isManifest(name) && !hidden(path.Base(name)) {
			found = append(found, resolved)
		}
	}
	return found
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func hidden(name string) bool {
	return name != "." && strings.Contains("/"+name, "/.")
}
