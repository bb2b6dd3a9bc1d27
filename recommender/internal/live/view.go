package live

import (
	"cmp"
	"slices"

	"github.com/snugbot/snug/manifests/workload"
)

// maxOwners ends the walk up a chain of owners, which nothing keeps from being a circle.
const maxOwners = 8

// A View is one namespace at one moment. What it points to is shared, and must not be changed.
type View struct {
	Namespace string
	// Labelled says that the namespace asks for a VPA for each workload.
	Labelled bool
	// VPAs is sorted by name.
	VPAs      []*VPA
	Pods      []*Pod
	Workloads map[workload.Ref]*Workload
	lenders   map[workload.Ref]bool
}

// NewView sorts trimmed objects into a View.
func NewView(name string, items []any) *View {
	v := &View{Namespace: name, Workloads: map[workload.Ref]*Workload{}, lenders: map[workload.Ref]bool{}}
	for _, item := range items {
		switch item := item.(type) {
		case *namespace:
			v.Labelled = item.labelled
		case *Pod:
			v.Pods = append(v.Pods, item)
		case *Workload:
			if v.Workloads[item.Ref()] = item; item.lender.Name != "" {
				v.lenders[item.lender] = true
			}
		case *VPA:
			if item.DeletionTimestamp == nil {
				v.VPAs = append(v.VPAs, item)
			}
		}
	}
	slices.SortFunc(v.VPAs, func(a, b *VPA) int { return cmp.Compare(a.Name, b.Name) })
	return v
}

// Owners returns the workloads that a pod belongs to, the nearest first. Labels and names play no part.
func (v *View) Owners(pod *Pod) []workload.Ref {
	return v.climb(pod.owner)
}

// Lineage returns a workload and those that it belongs to.
func (v *View) Lineage(ref workload.Ref) []workload.Ref {
	start := owner{kind: ref.Kind, name: ref.Name}
	if w := v.Workloads[ref]; w != nil {
		start.uid = w.UID
	}
	return v.climb(start)
}

// climb ends at the first kind that isn't watched, such as an operator's, which it includes. After a Rollout comes the
// workload that lends it a template.
func (v *View) climb(next owner) []workload.Ref {
	var refs []workload.Ref
	for next.name != "" && len(refs) < maxOwners {
		ref := workload.Ref{Namespace: v.Namespace, Kind: next.kind, Name: next.name}
		w := v.Workloads[ref]
		if w == nil {
			return append(refs, ref)
		} else if w.UID != next.uid {
			break // the owner is gone, and another has its name
		}
		if refs, next = append(refs, ref), w.owner; w.lender.Name != "" {
			refs = append(refs, w.lender)
		}
	}
	return refs
}

// Template returns the workload that holds the pod template of another, which is mostly itself. It is nil if the
// template is unknown.
func (v *View) Template(ref workload.Ref) *Workload {
	w := v.Workloads[ref]
	if w != nil && w.lender.Name != "" {
		w = v.Workloads[w.lender]
	}
	if w == nil || len(w.Containers) == 0 {
		return nil
	}
	return w
}

// Lends reports whether a Rollout runs the workload's template.
func (v *View) Lends(ref workload.Ref) bool {
	return v.lenders[ref]
}
