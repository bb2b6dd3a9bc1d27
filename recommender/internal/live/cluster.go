// Package live watches the pods, workloads and VPAs of a cluster, keeps the little of each that the recommender
// needs, and says which workloads a pod belongs to.
package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/snugbot/snug/manifests/workload"
)

// NamespaceLabel asks for a VPA for each workload of a namespace where it is "true".
const NamespaceLabel = "snugbot.io/recommend"

// VPAResource is where VPAs are kept.
var VPAResource = vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers")

var (
	podResource       = corev1.SchemeGroupVersion.WithResource("pods")
	namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
)

// A Cluster is the caches.
type Cluster struct {
	informers []cache.SharedIndexInformer
	wanted    func(namespace string) bool
}

// New checks that all can be listed, and prepares the caches. Of an unwanted namespace they keep only names.
func New(ctx context.Context, config *rest.Config, wanted func(namespace string) bool, log *slog.Logger) (*Cluster, error) {
	objects, err1 := dynamic.NewForConfig(config)
	headers, err2 := metadata.NewForConfig(config)
	core, err3 := corev1client.NewForConfig(config)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	for _, resource := range []schema.GroupVersionResource{VPAResource, podResource, namespaceResource} {
		if err := Check(ctx, objects, resource); err != nil {
			return nil, err
		}
	}
	whole := func(resource schema.GroupVersionResource) cache.SharedIndexInformer {
		return dynamicinformer.NewFilteredDynamicInformer(objects, resource, "", 0, cache.Indexers{}, nil).Informer()
	}
	head := func(resource schema.GroupVersionResource) cache.SharedIndexInformer {
		return metadatainformer.NewFilteredMetadataInformer(headers, resource, "", 0, cache.Indexers{}, nil).Informer()
	}
	c := &Cluster{wanted: wanted}
	pods := cache.NewListWatchFromClient(core.RESTClient(), "pods", "", fields.Everything())
	err := errors.Join(
		c.add(whole(VPAResource), func(o metav1.Object) any { return NewVPA(o, content(o)) }),
		c.add(cache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, cache.Indexers{}), func(o metav1.Object) any { return NewPod(o.(*corev1.Pod)) }),
		c.add(head(namespaceResource), func(o metav1.Object) any {
			return &namespace{headerOf(o), strings.EqualFold(o.GetLabels()[NamespaceLabel], "true") && o.GetDeletionTimestamp() == nil}
		}))
	for _, kind := range workload.GroupKinds() {
		version, informer := kind.WithVersion("v1").GroupVersion(), whole
		optional := kind.Kind == "Rollout"
		if optional {
			version.Version = "v1alpha1"
		} else if kind.Kind == "ReplicaSet" || kind.Kind == "Job" {
			informer = head
		}
		resource, typeMeta := version.WithResource(strings.ToLower(kind.Kind)+"s"), metav1.TypeMeta{APIVersion: version.String(), Kind: kind.Kind}
		switch refusal := Check(ctx, objects, resource); {
		case optional && apierrors.IsNotFound(refusal):
		case optional && apierrors.IsForbidden(refusal):
			log.Warn("Rollouts are known only by their pods", "err", refusal)
		case refusal != nil:
			return nil, refusal
		default:
			err = errors.Join(err, c.add(informer(resource), func(o metav1.Object) any { return NewWorkload(typeMeta, o, content(o)) }))
		}
	}
	return c, err
}

// Check lists one object, since an informer would retry a refusal for ever.
func Check(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource) error {
	switch _, err := client.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the CRD %s is not installed (%w); apply the chart's crds folder", resource.GroupResource(), err)
	default:
		return WithRemedy(fmt.Errorf("list %s: %w", resource.GroupResource(), err))
	}
}

// WithRemedy says what to do about a refusal, which itself names the verb and the resource.
func WithRemedy(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; grant that verb, as the chart's role for the recommender does", err)
	}
	return err
}

func content(object metav1.Object) workload.Object {
	if whole, ok := object.(*unstructured.Unstructured); ok {
		return whole.Object
	}
	return nil
}

func (c *Cluster) add(informer cache.SharedIndexInformer, trim func(metav1.Object) any) error {
	c.informers = append(c.informers, informer)
	return errors.Join(
		informer.SetTransform(func(item any) (any, error) {
			switch item.(type) {
			case *header, *namespace, *Pod, *Workload, *VPA:
				return item, nil // an informer may hand an object in twice
			}
			object := item.(metav1.Object)
			if h := headerOf(object); !c.wanted(h.place()) {
				return &h, nil
			}
			return trim(object), nil
		}),
		informer.AddIndexers(cache.Indexers{cache.NamespaceIndex: func(item any) ([]string, error) { return placeOf(item), nil }}))
}

// place is the namespace that an object is in, or that it is.
func (h *header) place() string {
	if h.Namespace == "" {
		return h.Name
	}
	return h.Namespace
}

// placeOf is empty for an object of an unwanted namespace.
func placeOf(item any) []string {
	switch item := item.(type) {
	case *header:
	case *VPA:
		return []string{item.Namespace}
	case interface{ place() string }:
		return []string{item.place()}
	}
	return nil
}

// Run fills the caches, and keeps them current until the context ends. It calls changed with the namespace of each
// change that shouldn't wait, and first killed with each pod that shows a new OOM kill, since the pod may soon be gone.
func (c *Cluster) Run(ctx context.Context, changed func(namespace string), killed func(*Pod)) error {
	handle := func(before, after any) {
		if gone, ok := before.(cache.DeletedFinalStateUnknown); ok {
			before = gone.Obj
		}
		if reflect.DeepEqual(gist(before), gist(after)) {
			return
		}
		if pod, ok := after.(*Pod); ok && len(pod.Kills) > 0 {
			killed(pod)
		}
		for _, name := range slices.Concat(placeOf(before), placeOf(after)) {
			changed(name)
		}
	}
	var synced []cache.InformerSynced
	for _, informer := range c.informers {
		registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(item any) { handle(nil, item) }, UpdateFunc: handle, DeleteFunc: func(item any) { handle(item, nil) },
		})
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSynced)
		go informer.RunWithContext(ctx)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return nil
}

// gist is the part of an object whose change shouldn't wait for the next interval.
func gist(item any) any {
	switch item := item.(type) {
	case *VPA:
		return []any{item.UID, item.Spec, item.Annotations, item.Labels}
	case *Workload:
		if len(item.Containers) > 0 || item.lender.Name != "" {
			return []any{item.UID, item.Containers, item.Reset, item.Ignored, item.lender}
		}
	case *Pod:
		if len(item.Kills) > 0 {
			return item.Kills
		}
	case *namespace:
		return item.labelled
	}
	return nil
}

// View returns what is known of a namespace.
func (c *Cluster) View(name string) *View {
	var all []any
	for _, informer := range c.informers {
		items, _ := informer.GetIndexer().ByIndex(cache.NamespaceIndex, name) // it fails only for an unknown index
		all = append(all, items...)
	}
	return NewView(name, all)
}
