package sizing

import (
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/snugbot/snug/manifests/workload"
)

// A VPA is the ordinary VerticalPodAutoscaler, which is where a workload's policy is written.
type VPA = vpav1.VerticalPodAutoscaler

// Target returns the workload that a VPA is for. It has no name if the VPA lacks a targetRef.
func Target(vpa *VPA) workload.Ref {
	target := workload.Ref{Namespace: vpa.Namespace}
	if ref := vpa.Spec.TargetRef; ref != nil {
		target.Kind, target.Name = ref.Kind, ref.Name
	}
	return target
}

func nameOf(vpa *VPA) string {
	return workload.Ref{Namespace: vpa.Namespace, Name: vpa.Name}.String()
}

func containerPolicies(vpa *VPA) []vpav1.ContainerResourcePolicy {
	if vpa.Spec.ResourcePolicy == nil {
		return nil
	}
	return vpa.Spec.ResourcePolicy.ContainerPolicies
}

// containerPolicy returns the entry for a container, or nil. As upstream, a named entry replaces the one for "*"
// whole, and of repeated entries the first named one or the last "*" counts.
func containerPolicy(vpa *VPA, container string) *vpav1.ContainerResourcePolicy {
	var fallback *vpav1.ContainerResourcePolicy
	entries := containerPolicies(vpa)
	for i := range entries {
		switch entries[i].ContainerName {
		case container:
			return &entries[i]
		case vpav1.DefaultContainerResourcePolicy:
			fallback = &entries[i]
		}
	}
	return fallback
}

// sizesPods reports whether the update mode is other than Off. The API's default is Recreate.
func sizesPods(vpa *VPA) bool {
	update := vpa.Spec.UpdatePolicy
	return update == nil || update.UpdateMode == nil || *update.UpdateMode != vpav1.UpdateModeOff
}
