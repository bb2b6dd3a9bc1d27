package prometheus

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/snugbot/snug/manifests/workload"
)

// ownerMetrics say, for each metric, which kind of object it describes and which label names it.
var ownerMetrics = map[model.LabelValue]struct {
	kind  string
	label model.LabelName
}{
	"kube_pod_owner":        {"Pod", "pod"},
	"kube_replicaset_owner": {"ReplicaSet", "replicaset"},
	"kube_job_owner":        {"Job", "job_name"},
}

// owners has the workloads of each pod that kube-state-metrics knew in the window. A bare pod has none. A pod has
// several if it was adopted, or its name was used again, and then counts for each.
type owners map[string][]workload.Ref

// newOwners also returns the ReplicaSets and Jobs that have pods and no series of their own.
func newOwners(namespace string, series []model.LabelSet) (found owners, unlinked []workload.Ref) {
	parents := map[workload.Ref][]workload.Ref{}
	for _, labels := range series {
		metric, ok := ownerMetrics[labels[model.MetricNameLabel]]
		if !ok {
			continue
		}
		child := workload.Ref{Namespace: namespace, Kind: metric.kind, Name: string(labels[metric.label])}
		parent := workload.Ref{Namespace: namespace, Kind: string(labels["owner_kind"]), Name: string(labels["owner_name"])}
		known := parents[child]
		// A static pod's owner is its Node, which is no workload.
		owned := labels["owner_is_controller"] != "false" && !slices.Contains([]string{"", "<none>", "Node"}, parent.Kind)
		if owned && !slices.Contains(known, parent) {
			known = append(known, parent)
		}
		parents[child] = known
	}
	found = owners{}
	for child, direct := range parents {
		if child.Kind != "Pod" {
			continue
		}
		var tops []workload.Ref
		for _, parent := range direct {
			above, described := parents[parent]
			if tops = append(tops, above...); len(above) == 0 {
				tops = append(tops, parent)
			}
			if !described && (parent.Kind == "ReplicaSet" || parent.Kind == "Job") {
				unlinked = append(unlinked, parent)
			}
		}
		slices.SortFunc(tops, workload.Ref.Compare)
		found[child.Name] = slices.Compact(tops)
	}
	return found, unlinked
}

// narrow leaves the workloads that pass the filter. Other pods stay known.
func (o owners) narrow(filter workload.Filter) {
	for pod, refs := range o {
		o[pod] = slices.DeleteFunc(refs, func(ref workload.Ref) bool { return !filter.Matches(ref) })
	}
}

// prefixes returns, for each workload that is wanted, what the names of its pods begin with. That only keeps a query
// short: it decides no pod's workload.
func (o owners) prefixes(wanted func(workload.Ref) bool) []string {
	shared := map[workload.Ref]string{}
	for pod, refs := range o {
		for _, ref := range refs {
			if !wanted(ref) {
				continue
			}
			prefix, seen := shared[ref]
			if !seen {
				prefix = pod
			}
			for !strings.HasPrefix(pod, prefix) {
				prefix = prefix[:len(prefix)-1]
			}
			shared[ref] = prefix
		}
	}
	return slices.Collect(maps.Values(shared))
}
