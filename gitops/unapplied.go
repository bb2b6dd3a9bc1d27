package gitops

import "strings"

// Unapplied says why a merged edit of an object with these annotations would not reach the cluster.
func Unapplied(annotations map[string]string) []string {
	var notes []string
	if policy := annotations["kustomize.toolkit.fluxcd.io/ssa"]; strings.EqualFold(policy, "Ignore") || strings.EqualFold(policy, "IfNotPresent") {
		notes = append(notes, "Flux won't apply a merged edit, since the workload has kustomize.toolkit.fluxcd.io/ssa: "+policy)
	}
	if strings.EqualFold(annotations["kustomize.toolkit.fluxcd.io/reconcile"], "disabled") {
		notes = append(notes, "Flux won't apply a merged edit, since the workload has kustomize.toolkit.fluxcd.io/reconcile: disabled")
	}
	return notes
}
