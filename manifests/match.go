package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// A Miss is why a measured workload was not found in the repository.
type Miss struct {
	Reason  workload.Reason
	Message string
}

// Find returns the workload that one of Options.Measured stands for, or nil and the cause. For a Rollout that takes its
// template from a Deployment, that is the Deployment.
func (t *Tree) Find(measured workload.Ref) (*workload.Workload, Miss) {
	return t.found[measured], t.missing[measured]
}

// A candidate is a workload as one root renders it.
type candidate struct {
	*workload.Workload
	root *render.Baseline
}

// match pairs measured with rendered workloads, and gives the rendered ones their live namespaces.
func (t *Tree) match() {
	byName := map[string][]candidate{}
	for _, root := range t.roots {
		for _, w := range workload.Parse(root.Objects) {
			for _, name := range slices.Compact([]string{w.Name, w.Runner.Name}) {
				byName[name] = append(byName[name], candidate{w, root})
			}
		}
	}
	t.missing = map[workload.Ref]Miss{}
	claims := map[candidate][]workload.Ref{}
	for _, measured := range slices.Compact(slices.SortedFunc(slices.Values(t.options.Measured), workload.Ref.Compare)) {
		switch fitting := fits(measured, byName[measured.Name]); len(fitting) {
		case 0:
			t.missing[measured] = t.notRendered(measured, byName[measured.Name])
		case 1:
			claims[fitting[0]] = append(claims[fitting[0]], measured)
		default:
			t.missing[measured] = ambiguous(fitting)
		}
	}

	live := map[workload.Ref]workload.Ref{}
	namespaces := map[*render.Baseline]map[workload.Ref]string{}
	t.rootOf = map[workload.Ref]*render.Baseline{}
	for c, claimants := range claims {
		namespace, ok := t.namespaceOf(c, claimants)
		if !ok {
			continue
		}
		if namespaces[c.root] == nil {
			namespaces[c.root] = map[workload.Ref]string{}
		}
		namespaces[c.root][c.Ref] = namespace
		name := workload.Ref{Namespace: namespace, Kind: c.Kind, Name: c.Name}
		t.rootOf[name] = c.root
		for _, measured := range claimants {
			live[measured] = name
		}
	}
	for _, root := range t.roots {
		rename(root, namespaces[root])
	}
	t.collect(live, func(root *render.Baseline) bool { return namespaces[root] != nil })
}

// fits returns the candidates that a measured name could mean. One that states the namespace beats one that doesn't.
func fits(measured workload.Ref, candidates []candidate) []candidate {
	fitting := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !c.Named(measured) })
	exact := slices.DeleteFunc(slices.Clone(fitting), func(c candidate) bool { return c.Namespace != measured.Namespace })
	if len(exact) > 0 && measured.Namespace != "" {
		return exact
	}
	return fitting
}

// namespaceOf returns the one namespace in which a candidate was measured.
func (t *Tree) namespaceOf(c candidate, claimants []workload.Ref) (string, bool) {
	var namespaces []string
	for _, measured := range claimants {
		if namespace := cmp.Or(c.Namespace, measured.Namespace); namespace != "" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	if len(namespaces) <= 1 {
		return strings.Join(namespaces, ""), true
	}
	for _, measured := range claimants {
		t.missing[measured] = Miss{workload.Ambiguous, fmt.Sprintf("%s renders it with no namespace, and it has data in %s; choose one with --namespace",
			c.root.Path, strings.Join(namespaces, " and "))}
	}
	return "", false
}

// rename gives the objects of a root their live namespaces. If its measured workloads agree on one, all objects that
// state none get it.
func rename(root *render.Baseline, namespaces map[workload.Ref]string) {
	var filled []string
	for name, namespace := range namespaces {
		if name.Namespace == "" && !slices.Contains(filled, namespace) {
			filled = append(filled, namespace)
		}
	}
	for i, name := range root.Names {
		if namespace, ok := namespaces[name]; ok {
			root.Names[i].Namespace = namespace
		} else if name.Namespace == "" && len(filled) == 1 {
			root.Names[i].Namespace = filled[0]
		}
	}
}

// collect gathers the measured cluster's objects. A root that was only discovered, and whose workloads have no data,
// belongs to another cluster.
func (t *Tree) collect(live map[workload.Ref]workload.Ref, measured func(*render.Baseline) bool) {
	var others []workload.Object
	for _, root := range t.roots {
		if measured(root) {
			t.objects = append(t.objects, root.Live()...)
		} else if len(t.options.Roots) > 0 || len(workload.Parse(root.Objects)) == 0 {
			others = append(others, root.Objects...)
		}
	}
	t.objects = append(t.objects, others...)
	t.byRef = map[workload.Ref]*workload.Workload{}
	for _, w := range workload.Parse(t.objects) {
		if t.byRef[w.Ref] == nil {
			t.byRef[w.Ref] = w
			t.workloads = append(t.workloads, w)
		}
	}
	t.found = map[workload.Ref]*workload.Workload{}
	for measured, name := range live {
		t.found[measured] = t.byRef[name]
	}
}

func (t *Tree) notRendered(measured workload.Ref, namesakes []candidate) Miss {
	if len(namesakes) > 0 {
		return Miss{workload.NotInRepository, fmt.Sprintf("no root renders %s; %s renders %s", measured, namesakes[0].root.Path, namesakes[0].Ref)}
	}
	if i := slices.IndexFunc(t.failures, isUnavailable); i >= 0 {
		return Miss{workload.ChartUnavailable, "no root that renders holds it, and " + t.failures[i].Summary}
	}
	if len(t.failures) > 0 {
		return Miss{workload.NotInRepository, "no root that renders holds it, and " + t.failures[0].Summary}
	}
	return Miss{workload.NotInRepository, "no root renders it; if this repository deploys it, name its folder with --root"}
}

func ambiguous(fitting []candidate) Miss {
	var roots, names []string
	for _, c := range fitting {
		roots, names = append(roots, c.root.Path), append(names, c.Ref.String())
	}
	roots, names = slices.Compact(roots), slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(roots) > 1:
		return Miss{workload.Ambiguous, fmt.Sprintf("%s each render it; name the measured cluster's with --root %s", strings.Join(roots, " and "), strings.Join(roots, " or --root "))}
	case len(names) > 1:
		return Miss{workload.Ambiguous, fmt.Sprintf("the name fits %s; give the data a kind and a namespace", strings.Join(names, " and "))}
	default:
		return Miss{workload.Ambiguous, fmt.Sprintf("%s renders it %d times; name the folder or file that the measured cluster deploys with --root", roots[0], len(fitting))}
	}
}
