package sizing

import vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

// A VPA is the ordinary VerticalPodAutoscaler, which is where a workload's policy is written.
type VPA = vpav1.VerticalPodAutoscaler
