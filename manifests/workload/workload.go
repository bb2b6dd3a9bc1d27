package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// IgnoreAnnotation keeps snug from sizing a workload on which it is "true".
const IgnoreAnnotation = "snugbot.io/ignore"

// A Workload is an object that holds a pod template.
type Workload struct {
	Ref
	// Runner is the object that runs the pods: the workload itself, or a Rollout that takes the workload's template
	// through workloadRef. Replicas and Restart describe the runner.
	Runner      Ref
	Annotations map[string]string
	// Containers has the init containers first, as a pod starts them.
	Containers []Container
	// Replicas is nil where the object can't tell: for a DaemonSet, or a count that is a ${VARIABLE}.
	// It is the minimum of an autoscaler that scales the workload.
	Replicas *int
	Restart  Restart
	// Autoscalers lists the HPAs and KEDA ScaledObjects that scale the workload.
	Autoscalers []Autoscaler
	// Budget is the pod's own resources block, which its containers share.
	Budget Size
	// Pods is the number of pods that a live object's status reports, and nil without a status.
	Pods *int

	pod Object
}

// A Container is one container of a pod template.
type Container struct {
	Name string
	Role Role
	Size Size
	// Unreadable holds each slot whose text is no quantity, such as a ${VARIABLE}. Size has nothing for it.
	Unreadable []Slot
	Heap       Heap
}

// A Role says when a container runs.
type Role int

// The roles.
const (
	Main    Role = iota
	Sidecar      // an init container that keeps running
	Init         // an init container that ends before the others start
)

// ContainerLists are the keys of a pod's spec that hold containers.
var ContainerLists = []string{"initContainers", "containers"}

// Container returns the container of that name.
func (w *Workload) Container(name string) (Container, bool) {
	index := slices.IndexFunc(w.Containers, func(c Container) bool { return c.Name == name })
	if index < 0 {
		return Container{}, false
	}
	return w.Containers[index], true
}

// Running returns the names of the containers that live as long as the pod: those that snug sizes.
func (w *Workload) Running() []string {
	var names []string
	for _, container := range w.Containers {
		if container.Role != Init {
			names = append(names, container.Name)
		}
	}
	return names
}

// Ignored reports whether the workload, or its runner, has the IgnoreAnnotation.
func (w *Workload) Ignored() bool {
	return strings.EqualFold(w.Annotations[IgnoreAnnotation], "true")
}

// Named reports whether a reference, such as a VPA's or an HPA's target, fits the workload or its runner.
func (w *Workload) Named(ref Ref) bool {
	return w.Fits(ref) || w.Runner.Fits(ref)
}

// Immutable reports whether a changed template would fail to apply: a Job's can't change, unless the Job is a hook
// or is replaced on sync.
func (w *Workload) Immutable() bool {
	replaced := w.Annotations["helm.sh/hook"] != "" || w.Annotations["argocd.argoproj.io/hook"] != "" ||
		strings.Contains(w.Annotations["argocd.argoproj.io/sync-options"], "Force=true") ||
		strings.EqualFold(w.Annotations["kustomize.toolkit.fluxcd.io/force"], "enabled")
	return w.Kind == "Job" && !replaced
}

// Parse returns the workloads among objects, in their order, with what the other objects say about each.
func Parse(objects []Object) []*Workload {
	var workloads []*Workload
	byName := map[string][]*Workload{}
	configMaps := map[Ref]Object{}
	for _, object := range distinct(objects, "ConfigMap") {
		configMaps[object.Ref()] = object.Map("data")
	}
	for _, object := range objects {
		if w := parseWorkload(object, configMaps); w != nil {
			workloads = append(workloads, w)
			byName[w.Name] = append(byName[w.Name], w)
		}
	}
	for _, object := range objects {
		if !object.Is("argoproj.io", "Rollout") {
			continue
		}
		template := object.target("spec", "workloadRef")
		for _, w := range byName[template.Name] {
			if w.Fits(template) {
				w.runBy(object)
			}
		}
	}
	return Autoscaled(workloads, objects)
}

func (w *Workload) runBy(runner Object) {
	w.Runner, w.Replicas, w.Restart = runner.Ref(), replicas(runner), restart(runner)
	if status := runner.Map("status"); status.Text("observedGeneration") != "" {
		// A status leaves out a count of zero.
		pods, _ := strconv.Atoi(cmp.Or(status.Text("replicas"), status.Text("currentNumberScheduled")))
		w.Pods = &pods
	}
	if ignore, ok := runner.annotations()[IgnoreAnnotation]; ok && !w.Ignored() {
		w.Annotations[IgnoreAnnotation] = ignore
	}
}

func parseWorkload(object Object, configMaps map[Ref]Object) *Workload {
	path := object.PodPath()
	if path == nil {
		return nil
	}
	return parsePod(object.Ref(), object, object.Map(path...), configMaps)
}

// ParsePod returns a live pod as if it were the template of its owner, or nil if it has no container.
func ParsePod(owner Ref, pod Object) *Workload {
	return parsePod(owner, pod, pod.Map("spec"), nil)
}

func parsePod(ref Ref, object, pod Object, configMaps map[Ref]Object) *Workload {
	w := &Workload{Ref: ref, Annotations: object.annotations(), pod: pod}
	w.Budget = Size{Requests: pod.amounts("resources", "requests"), Limits: pod.amounts("resources", "limits")}
	w.runBy(object)
	configMap := func(name string) Object { return configMaps[Ref{w.Namespace, "ConfigMap", name}] }
	for _, container := range pod.List("initContainers") {
		role := Init
		if container.Text("restartPolicy") == "Always" {
			role = Sidecar
		}
		w.Containers = append(w.Containers, parseContainer(container, role, configMap))
	}
	for _, container := range pod.List("containers") {
		w.Containers = append(w.Containers, parseContainer(container, Main, configMap))
	}
	if len(w.Containers) == 0 {
		return nil
	}
	return w
}

func parseContainer(object Object, role Role, configMap func(name string) Object) Container {
	container := Container{Name: object.Text("name"), Role: role, Heap: parseHeap(object, configMap)}
	for _, slot := range Slots {
		text := object.Text("resources", string(slot.Side), string(slot.Resource))
		if text == "" {
			continue
		}
		if amount, err := slot.Resource.Parse(text); err == nil {
			container.Size = container.Size.With(slot, amount)
		} else {
			container.Unreadable = append(container.Unreadable, slot)
		}
	}
	return container
}

func replicas(object Object) *int {
	switch object.Text("kind") {
	case "DaemonSet":
		return nil
	case "CronJob":
		return object.count("spec", "jobTemplate", "spec", "parallelism")
	case "Job":
		return object.count("spec", "parallelism")
	default:
		return object.count("spec", "replicas")
	}
}

// count reads a number that defaults to one.
func (o Object) count(path ...string) *int {
	text := o.Text(path...)
	if text == "" {
		return new(1)
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return nil
	}
	return &count
}

// target reads a reference to another object of the same namespace.
func (o Object) target(path ...string) Ref {
	ref := o.Map(path...)
	return Ref{Namespace: o.Ref().Namespace, Kind: ref.Text("kind"), Name: ref.Text("name")}
}
