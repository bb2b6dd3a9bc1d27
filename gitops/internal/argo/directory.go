package argo

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

type directoryOptions struct {
	Recurse          deployer.Flag
	Include, Exclude string
}

// roots returns the other files beside an error for those in Jsonnet.
func (d directoryOptions) roots(tree deployer.Tree, dir string) (found []roots.Root, failure error) {
	root := roots.Root{Path: tree.Path(dir)}
	files, err := tree.Walk(root.Path, func(string) bool { return bool(d.Recurse) })
	if err != nil {
		return nil, err
	}
	included, excluded := matcher(d.Include), matcher(d.Exclude)
	for _, file := range files {
		name := strings.TrimPrefix(file, root.Path+"/")
		if d.Exclude != "" && excluded(name) || d.Include != "" && !included(name) {
			continue
		}
		switch path.Ext(name) {
		case ".jsonnet":
			failure = deployer.Errorf("%s is Jsonnet, which snug doesn't render", tree.Shown(file))
		case ".yaml", ".yml", ".json":
			// The render reports a file that can't be read.
			if data, err := tree.Read(file); err != nil || deployer.HoldsObjects(data) && !bytes.Contains(data, []byte("+argocd:skip-file-rendering")) {
				root.Manifests = append(root.Manifests, file)
			}
		}
	}
	if root.Manifests == nil {
		return nil, failure
	}
	slices.Sort(root.Manifests)
	return []roots.Root{root}, failure
}

// matcher returns a pattern in which * crosses a slash. A broken one matches nothing, as in Argo CD.
func matcher(pattern string) func(name string) bool {
	compiled, err := glob.Compile(pattern)
	return func(name string) bool {
		defer func() { _ = recover() }() // some broken patterns compile, and then panic
		return err == nil && compiled.Match(name)
	}
}
