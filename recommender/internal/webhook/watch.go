package webhook

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/live"
	"github.com/snugbot/snug/recommender/internal/source"
	"github.com/snugbot/snug/recommender/pause"
)

// watch fills the caches, and keeps them current until the context ends.
func watch(ctx context.Context, mgr manager.Manager, home string) (*cluster, error) {
	objects, err := dynamic.NewForConfig(mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	headers, err := metadata.NewForConfig(mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	c := &cluster{client: objects, owners: map[schema.GroupKind]ownerCache{}}
	var synced []cache.InformerSynced
	// An informer would retry a refusal for ever, so a short list goes first.
	start := func(informer cache.SharedIndexInformer, resource schema.GroupVersionResource, namespace, selector string) error {
		if _, err := headers.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1, FieldSelector: selector}); err != nil {
			return fmt.Errorf("list %s: %w", resource.GroupResource(), withRemedy(err))
		}
		synced = append(synced, informer.HasSynced)
		err := informer.SetTransform(trim)
		go informer.RunWithContext(ctx)
		return err
	}

	for _, watched := range []struct {
		into                *cache.Indexer
		resource            schema.GroupVersionResource
		namespace, selector string
	}{
		{&c.vpas, live.VPAResource, "", ""},
		{&c.hpas, schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}, "", ""},
		{&c.ranges, schema.GroupVersionResource{Version: "v1", Resource: "limitranges"}, "", ""},
		{&c.quotas, schema.GroupVersionResource{Version: "v1", Resource: "resourcequotas"}, "", ""},
		{&c.pauses, schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, home, "metadata.name=" + pause.Name},
	} {
		informer := dynamicinformer.NewFilteredDynamicInformer(objects, watched.resource, watched.namespace, 0, maps.Clone(indexes),
			func(options *metav1.ListOptions) { options.FieldSelector = watched.selector }).Informer()
		if err := start(informer, watched.resource, watched.namespace, watched.selector); err != nil {
			return nil, err
		}
		*watched.into = informer.GetIndexer()
	}
	for _, kind := range workload.GroupKinds() {
		mapping, err := mgr.GetRESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("look up the kind %s: %w", kind, err)
		}
		informer := metadatainformer.NewFilteredMetadataInformer(headers, mapping.Resource, "", 0, nil, nil).Informer()
		if err := start(informer, mapping.Resource, "", ""); err != nil {
			return nil, err
		}
		c.owners[kind] = ownerCache{informer.GetStore(), mapping.Resource}
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return c, ctx.Err()
}

// trim keeps only what admission reads.
func trim(item any) (any, error) {
	switch item := item.(type) {
	case *metav1.PartialObjectMetadata:
		kept := metav1.ObjectMeta{Namespace: item.Namespace, Name: item.Name, UID: item.UID, ResourceVersion: item.ResourceVersion, OwnerReferences: item.OwnerReferences}
		if value, ok := item.Annotations[workload.IgnoreAnnotation]; ok {
			kept.Annotations = map[string]string{workload.IgnoreAnnotation: value}
		}
		item.ObjectMeta = kept
	case *unstructured.Unstructured:
		if item.GetKind() == "VerticalPodAutoscaler" {
			return parseVPA(item.Object), nil
		}
		item.SetManagedFields(nil)
		item.SetAnnotations(nil)
	}
	return item, nil
}

func withRemedy(err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w; apply the chart's crds folder", source.ErrNoCRD)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant get, list and watch on it, as the chart's role for the webhook does", err)
	default:
		return err
	}
}
