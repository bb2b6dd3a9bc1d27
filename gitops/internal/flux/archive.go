package flux

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/snugbot/snug/gitops/internal/deployer"
)

// ignoredByDefault holds for a source without patterns of its own. Flux lists more, but none that holds objects.
const ignoredByDefault = ".github/\n.circleci/"

// An archive is the files of a source that Flux hands to a build.
type archive struct {
	deployer.Tree
	copies copies
	ignore []gitignore.Pattern
	// inherited has the patterns of the .sourceignore files in a folder and above it.
	inherited map[string][]gitignore.Pattern
}

func newArchive(tree deployer.Tree, source gitSource) archive {
	return archive{tree, source.copies, patterns(source.repository.Text("spec", "ignore"), nil), map[string][]gitignore.Pattern{}}
}

func patterns(text string, domain []string) []gitignore.Pattern {
	var list []gitignore.Pattern
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			list = append(list, gitignore.ParsePattern(line, domain))
		}
	}
	return list
}

func (a archive) patternsIn(dir string) []gitignore.Pattern {
	list, known := a.inherited[dir]
	if known {
		return list
	}
	var domain []string
	if dir != "." {
		list, domain = a.patternsIn(path.Dir(dir)), strings.Split(dir, "/")
	}
	if data, err := a.Read(a.Path(path.Join(dir, ".sourceignore"))); err == nil {
		list = slices.Concat(list, patterns(string(data), domain))
	}
	a.inherited[dir] = list
	return list
}

func (a archive) has(file string) bool {
	name := a.Shown(file)
	list := slices.Concat(a.patternsIn(path.Dir(name)), a.ignore)
	if len(list) == 0 {
		list = patterns(ignoredByDefault, nil)
	}
	return a.copies.hold(name) && !gitignore.NewMatcher(list).Match(strings.Split(name, "/"), false)
}

func (a archive) hasKustomization(dir string) bool {
	file := a.Kustomization(dir)
	return file != "" && a.has(file)
}

// resources lists what Flux would put in the kustomization of a folder that has none: every YAML file below it, and a
// folder with a kustomization as one item.
func (a archive) resources(dir string) ([]string, error) {
	found := []string{}
	files, err := a.Walk(dir, func(sub string) bool {
		if a.hasKustomization(sub) {
			found = append(found, sub)
			return false
		}
		return !a.Exists(path.Join(sub, "Chart.yaml"))
	})
	for _, file := range files {
		if extension := path.Ext(file); extension != ".yaml" && extension != ".yml" || !a.has(file) {
			continue
		}
		// The render reports a file that can't be read.
		if data, err := a.Read(file); err != nil || deployer.HoldsObjects(data) {
			found = append(found, file)
		}
	}
	slices.Sort(found)
	return found, err
}
