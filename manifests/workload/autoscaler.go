package workload

import (
	"cmp"
	"slices"
)

// An Autoscaler is a HorizontalPodAutoscaler or a KEDA ScaledObject.
type Autoscaler struct {
	Ref
	target  Ref
	minimum *int
	metrics []utilisation
}

// utilisation is a metric that divides usage by the request. An empty container stands for the whole pod.
type utilisation struct {
	resource  Resource
	container string
}

// ScaledOn returns an autoscaler that would scale differently if the container's request moved.
func (w *Workload) ScaledOn(container string, r Resource) (Autoscaler, bool) {
	for _, scaler := range w.Autoscalers {
		if slices.Contains(scaler.metrics, utilisation{r, ""}) || slices.Contains(scaler.metrics, utilisation{r, container}) {
			return scaler, true
		}
	}
	return Autoscaler{}, false
}

// Autoscaled returns copies of the workloads that also know the autoscalers among objects.
func Autoscaled(workloads []*Workload, objects []Object) []*Workload {
	byTarget := map[string][]Autoscaler{}
	for _, object := range objects {
		if scaler, ok := parseAutoscaler(object); ok {
			byTarget[scaler.target.Name] = append(byTarget[scaler.target.Name], scaler)
		}
	}
	var scaled []*Workload
	for _, original := range workloads {
		w := *original
		w.Autoscalers = slices.Clone(w.Autoscalers)
		for _, name := range slices.Compact([]string{w.Name, w.Runner.Name}) {
			for _, scaler := range byTarget[name] {
				w.scaleBy(scaler)
			}
		}
		scaled = append(scaled, &w)
	}
	return scaled
}

func (w *Workload) scaleBy(scaler Autoscaler) {
	known := slices.ContainsFunc(w.Autoscalers, func(other Autoscaler) bool {
		return other.Ref == scaler.Ref && slices.Equal(other.metrics, scaler.metrics)
	})
	if known || !w.Named(scaler.target) {
		return
	}
	w.Autoscalers = append(w.Autoscalers, scaler)
	if scaler.minimum != nil && w.Replicas != nil {
		w.Replicas = new(max(*w.Replicas, *scaler.minimum))
	}
}

func parseAutoscaler(object Object) (Autoscaler, bool) {
	scaler := Autoscaler{Ref: object.Ref(), target: object.target("spec", "scaleTargetRef")}
	switch {
	case object.Is("autoscaling", "HorizontalPodAutoscaler"):
		scaler.minimum, scaler.metrics = object.count("spec", "minReplicas"), hpaMetrics(object.Map("spec"))
	case object.Is("keda.sh", "ScaledObject"):
		scaler.target.Kind = cmp.Or(scaler.target.Kind, "Deployment")
		scaler.minimum, scaler.metrics = object.count("spec", "minReplicaCount"), kedaMetrics(object.Map("spec"))
	default:
		return Autoscaler{}, false
	}
	return scaler, true
}

func hpaMetrics(spec Object) []utilisation {
	listed := spec.List("metrics")
	if len(listed) == 0 {
		// Version 1 knows only CPU utilisation, and later versions default to it.
		return []utilisation{{resource: CPU}}
	}
	var metrics []utilisation
	for _, metric := range listed {
		for _, source := range []Object{metric.Map("resource"), metric.Map("containerResource")} {
			if source.Text("target", "averageUtilization") != "" || source.Text("targetAverageUtilization") != "" {
				metrics = append(metrics, utilisation{Resource(source.Text("name")), source.Text("container")})
			}
		}
	}
	return metrics
}

func kedaMetrics(spec Object) []utilisation {
	var metrics []utilisation
	for _, trigger := range spec.List("triggers") {
		if cmp.Or(trigger.Text("metricType"), trigger.Text("metadata", "type")) == "Utilization" {
			metrics = append(metrics, utilisation{Resource(trigger.Text("type")), trigger.Text("metadata", "containerName")})
		}
	}
	return metrics
}
