package graph

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Sharing tells which of one root's files something else deploys too.
type Sharing struct {
	graph      *Graph
	root       string
	namespaces []string
	inside     map[string]bool
	known      map[string]string
}

// Sharing takes the namespaces in which the root's workloads run.
func (g *Graph) Sharing(root string, namespaces []string) *Sharing {
	return &Sharing{graph: g, root: root, namespaces: namespaces, inside: reach(root, g.includes), known: map[string]string{}}
}

// With returns another deployment that an edit of the file would change, or "" if the file is the root's own.
func (s *Sharing) With(node string) string {
	other, ok := s.known[node]
	if !ok {
		s.known[node] = "" // ends a cycle
		other = s.find(node)
		s.known[node] = other
	}
	return other
}

func (s *Sharing) find(node string) string {
	g := s.graph
	switch {
	case g.umbrellas[node] != "":
		return g.umbrellas[node]
	case node == s.root, g.kustomizations[s.root] == nil && s.inside[node] && slices.Contains(g.includedBy[node], s.root):
		return s.above(node)
	case g.roots[node], g.isTop(node):
		return node
	case s.isOtherEnvironment(path.Dir(node)):
		return path.Dir(node)
	}
	for _, parent := range g.includedBy[node] {
		if other := s.With(parent); other != "" {
			return other
		}
	}
	return ""
}

var environment = regexp.MustCompile(`\b(dev|development|test|qa|uat|stg|stage|staging|prod|production)\b`)

// isOtherEnvironment reports whether a folder and the root beside it are named as different environments. Such a
// folder is deployed though the root builds on it.
func (s *Sharing) isOtherEnvironment(dir string) bool {
	mine, theirs := environment.FindString(path.Base(s.root)), environment.FindString(path.Base(dir))
	return mine != "" && theirs != "" && mine != theirs && path.Dir(dir) == path.Dir(s.root) && s.graph.kustomizations[s.root] != nil && !s.graph.undeployed(dir)
}

// above looks at what includes the root itself. That is usually the same deployment seen from higher up, such as a
// cluster's list of apps. It is another one if there are two, or if it turns the root into something else.
func (s *Sharing) above(node string) string {
	ancestors := reach(node, s.graph.includedBy)
	delete(ancestors, node)
	delete(ancestors, s.root)
	var tops []string
	for _, ancestor := range slices.Sorted(maps.Keys(ancestors)) {
		if s.graph.roots[ancestor] || s.graph.isTop(ancestor) {
			tops = append(tops, ancestor)
		}
	}
	if len(tops) == 0 {
		return ""
	}
	below := reach(tops[0], s.graph.includes)
	for ancestor := range ancestors {
		if len(tops) > 1 || below[ancestor] && !s.gathers(ancestor) {
			return tops[0]
		}
	}
	return ""
}

// gathers reports whether a kustomization includes the root as the workloads that it is.
func (s *Sharing) gathers(dir string) bool {
	file := s.graph.kustomizations[dir]
	switch {
	case file == nil:
		// It is an object of Flux or Argo CD.
		return !s.graph.apart[dir]
	case file.Renames():
		return false
	case dir == "." || strings.HasPrefix(s.root+"/", dir+"/"):
		return true
	case path.Dir(dir) == path.Dir(s.root) && s.onlyWraps(dir):
		return false
	default:
		return !file.Alters() && (file.Namespace == "" || slices.Equal(s.namespaces, []string{file.Namespace}))
	}
}

// onlyWraps reports whether the root is the only kustomization that another includes, as an overlay's base is.
func (s *Sharing) onlyWraps(dir string) bool {
	return !slices.ContainsFunc(s.graph.includes[dir], func(node string) bool { return node != s.root && s.graph.kustomizations[node] != nil })
}
