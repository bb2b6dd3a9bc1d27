package argo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

// valueFiles reads each file once: where it is first named, or else where a pattern first matches it.
func (r *release) valueFiles() ([]roots.Values, error) {
	type entry struct {
		file    string
		matched bool
	}
	var entries []entry
	var failure error
	named := map[string]bool{}
	for _, written := range r.source.Helm.ValueFiles {
		files, matched, err := r.filesOf(written)
		// The files after one that fails are read too, so that they count as shared.
		failure = cmp.Or(failure, err)
		for _, file := range files {
			entries = append(entries, entry{file, matched})
			named[file] = named[file] || !matched
		}
	}
	var layers []roots.Values
	for _, e := range entries {
		if layer := (roots.Values{File: e.file}); e.matched != named[e.file] && !slices.Contains(layers, layer) {
			layers = append(layers, layer)
		}
	}
	return layers, failure
}

// filesOf returns the files of one item of valueFiles, and whether it is a pattern.
func (r *release) filesOf(written string) (files []string, isPattern bool, err error) {
	tree, name, err := r.locate(written)
	if err != nil || tree.Absent() {
		return nil, false, err
	}
	optional := bool(r.source.Helm.IgnoreMissingValueFiles)
	if isPattern = strings.ContainsAny(name, "*?["); isPattern {
		if files, err = matching(tree, name); err == nil && files == nil && !optional {
			err = deployer.Errorf("no values file matches %s", name)
		}
	} else if !optional || tree.Exists(tree.Path(name)) {
		files = []string{tree.Path(name)}
	}
	for _, file := range files {
		if _, err := tree.Values(file); err != nil {
			return nil, false, err
		}
	}
	return files, isPattern, err
}

// matching lists a folder's files before those of the folders in it, as Argo CD does.
func matching(tree deployer.Tree, pattern string) ([]string, error) {
	base, rest := doublestar.SplitPattern(pattern)
	if !tree.Exists(tree.Path(base)) {
		return nil, nil
	}
	files, err := tree.Walk(tree.Path(base), func(string) bool { return strings.Contains(rest, "/") || strings.Contains(rest, "**") })
	var found []string
	for _, file := range files {
		if doublestar.MatchUnvalidated(pattern, tree.Shown(file)) {
			found = append(found, file)
		}
	}
	return found, err
}

// locate returns the source that holds a file, and its path there.
func (r *release) locate(written string) (deployer.Tree, string, error) {
	if scheme, _, isURL := strings.Cut(written, "://"); isURL {
		if scheme != "https" && scheme != "http" {
			return r.tree, "", deployer.Errorf("one of its values files is encrypted, or needs a Helm plugin")
		}
		tree, err := r.fetched(roots.Remote{Kind: roots.File, URL: r.substitute(r.source, written)})
		return tree, roots.FileName, err
	}
	first, rest, _ := strings.Cut(written, "/")
	for _, other := range sourcesOf(r.object) {
		if ref := other.fields.Text("ref"); ref == "" || "$"+ref != first {
			continue
		}
		name, err := deployer.Within(".", r.substitute(r.source, rest))
		if err != nil {
			return r.tree, "", err
		}
		url, revision := other.fields.Text("repoURL"), deployer.ParseRevision(other.fields.Text("targetRevision"))
		if r.site.Here(url, true) {
			r.notes = append(r.notes, r.site.RevisionNotes(r.title(), revision)...)
			return deployer.Local(r.scope), name, nil
		}
		tree, err := r.fetched(roots.Remote{Kind: roots.GitTree, URL: url, Version: revision.Name, Path: "."})
		return tree, name, err
	}
	if strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_") {
		return r.tree, "", deployer.Errorf("none of its sources has the ref %s", first[1:])
	}
	name, err := deployer.Within(r.dir, r.substitute(r.source, written))
	return r.tree, name, err
}

func (r *release) fetched(remote roots.Remote) (deployer.Tree, error) {
	if r.dry {
		return deployer.Tree{Scope: r.scope}, nil
	}
	return deployer.Fetch(r.scope, remote)
}
