// Package manifests renders a repository, finds the setting behind each amount, and proves edits by rendering them.
// It works on a file system, and knows no cluster, forge or usage.
//
// A run is Load, then Tree.Locate, then Tree.Prove for any subset of changes, as often as needed.
package manifests

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/graph"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// Options say what to load. Paths are relative to the top of the repository, and a glob also covers all that is below
// a folder which it matches.
type Options struct {
	// Roots are what the measured cluster deploys: folders of manifests, kustomizations or files. Without any, all
	// that the repository could deploy is searched for the measured workloads.
	Roots []string
	// Measured are the workloads that have data, under their live names.
	Measured []workload.Ref
	// Exclude has globs of files that are never edited.
	Exclude []string
	// Undeployed has globs of folders that no cluster deploys, so that sharing a file with them is no reason for an
	// override.
	Undeployed []string
}

// A Tree is a rendered repository.
type Tree struct {
	options   Options
	renderer  *render.Renderer
	graph     *graph.Graph
	roots     []*render.Baseline
	failures  []*render.Error
	objects   []workload.Object
	workloads []*workload.Workload
	byRef     map[workload.Ref]*workload.Workload
	found     map[workload.Ref]*workload.Workload
	missing   map[workload.Ref]Miss
	rootOf    map[workload.Ref]*render.Baseline
}

// Load renders the roots and finds the measured workloads in them. A root that doesn't render costs only its own
// workloads, but it is an error if every root is broken.
func Load(ctx context.Context, fsys fs.FS, options Options) (*Tree, error) {
	repo := files.New(fsys)
	t := &Tree{options: options, renderer: &render.Renderer{Repo: repo}}
	var err error
	if t.graph, err = graph.Scan(repo, t.undeployed); err != nil {
		return nil, err
	}
	roots, err := t.findRoots()
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		baseline, err := t.renderer.Baseline(ctx, root)
		if failure, ok := errors.AsType[*render.Error](err); ok {
			t.failures = append(t.failures, failure)
		} else if err != nil {
			return nil, err
		} else if len(baseline.Objects) > 0 {
			t.roots = append(t.roots, baseline)
		}
		t.graph.AddRoot(root.Path, baseline.Reads)
	}
	if len(t.roots) == 0 && len(t.failures) > 0 && !slices.ContainsFunc(t.failures, isUnavailable) {
		return nil, t.failures[0]
	}
	t.match()
	return t, nil
}

func (t *Tree) findRoots() ([]render.Root, error) {
	if len(t.options.Roots) == 0 {
		return render.Discover(t.renderer.Repo, t.graph, t.undeployed), nil
	}
	var roots []render.Root
	seen := map[string]bool{}
	for _, name := range t.options.Roots {
		if filepath.IsAbs(name) {
			return nil, fmt.Errorf("the root %s must be relative to the top of the repository", name)
		}
		named, err := render.Named(t.renderer.Repo, t.graph, path.Clean(filepath.ToSlash(name)))
		if err != nil {
			return nil, err
		}
		for _, root := range named {
			if !seen[root.Path] {
				seen[root.Path] = true
				roots = append(roots, root)
			}
		}
	}
	return roots, nil
}

// Objects returns what the measured cluster deploys, under live names as far as they are known.
func (t *Tree) Objects() []workload.Object { return t.objects }

// Workloads returns the workloads among Objects.
func (t *Tree) Workloads() []*workload.Workload { return t.workloads }

// Workload returns the one of Workloads that has the name, or nil.
func (t *Tree) Workload(name workload.Ref) *workload.Workload { return t.byRef[name] }

// Failures returns the error of each root that did not render. One may quote a secret, so keep them off the forge.
func (t *Tree) Failures() []error {
	errs := make([]error, len(t.failures))
	for i, failure := range t.failures {
		errs[i] = failure
	}
	return errs
}

func (t *Tree) undeployed(dir string) bool { return covers(t.options.Undeployed, dir) }
func (t *Tree) excluded(name string) bool  { return covers(t.options.Exclude, name) }

func covers(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = path.Clean(glob)
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
	})
}

func isUnavailable(failure *render.Error) bool { return failure.Unavailable }
