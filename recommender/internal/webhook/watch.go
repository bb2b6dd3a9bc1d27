package webhook

import (
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/live"
	"github.com/snugbot/snug/recommender/pause"
)

// watch fills the caches, and keeps them current until the context ends.
func watch(ctx context.Context, config *rest.Config, o Options) (*cluster, error) {
	watcher, err := live.NewWatcher(config, indexes)
	if err != nil {
		return nil, err
	}
	c, core := &cluster{}, corev1.SchemeGroupVersion
	if c.client, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	for _, watched := range []struct {
		into *cache.Indexer
		live.Query
	}{
		{&c.vpas, live.Query{Resource: live.VPAResource}},
		{&c.hpas, live.Query{Resource: autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")}},
		{&c.ranges, live.Query{Resource: core.WithResource("limitranges")}},
		{&c.quotas, live.Query{Resource: core.WithResource("resourcequotas")}},
		{&c.pauses, live.Query{Resource: core.WithResource("configmaps"), Namespace: o.Home, Name: pause.Name}},
	} {
		if *watched.into, err = watcher.Watch(ctx, watched.Query, trim); err != nil {
			return nil, err
		}
	}
	if c.owners, err = watcher.Workloads(ctx, false, o.Log); err != nil {
		return nil, err
	}
	if err := watcher.Start(ctx, cache.ResourceEventHandlerFuncs{}); err != nil {
		return nil, err
	}
	return c, ctx.Err()
}

// trim keeps only what admission reads.
func trim(meta metav1.Object, whole workload.Object) any {
	if whole.Text("kind") == "VerticalPodAutoscaler" {
		return parseVPA(whole)
	}
	meta.SetManagedFields(nil)
	meta.SetAnnotations(nil)
	return meta
}
