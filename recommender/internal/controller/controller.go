// Package controller is the in-cluster recommender. It gathers the usage of each VPA's workload, keeps it in
// checkpoints, and writes the VPA's status. It works a namespace at a time, so that trouble in one costs no other.
package controller

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/snugbot/snug/recommender/internal/checkpoint"
	"github.com/snugbot/snug/recommender/internal/live"
	"github.com/snugbot/snug/recommender/internal/prometheus"
)

const (
	// workers is how many namespaces are served at once.
	workers = 8
	// writers is how many VPAs of one namespace are served at once.
	writers = 8
	// gathering is how long a change waits for others of its namespace, as a sync makes many.
	gathering = 250 * time.Millisecond
	// requestTimeout bounds each request that is no watch.
	requestTimeout = 30 * time.Second
	// lastSave is the time for saving on the way out. It leaves some of a pod's 30 seconds for giving up the Lease.
	lastSave = 20 * time.Second
)

// Options say what the recommender serves, and how often.
type Options struct {
	// Name is what a VPA's spec.recommenders calls it.
	Name string
	// Interval is the time between samples, and CheckpointInterval the longest that one goes unsaved.
	Interval, CheckpointInterval time.Duration
	Shard                        Shard
	Log                          *slog.Logger
}

type recommender struct {
	Options
	cluster *live.Cluster
	client  dynamic.Interface
	events  events.EventRecorder
	// Usage comes from history if there is one, and otherwise from usage.
	history *prometheus.Client
	usage   metricsclient.PodMetricsesGetter

	// mu guards spaces, and the fields of each that say so.
	mu     sync.Mutex
	spaces map[string]*space
}

// Add puts the recommender on a manager, to run while it leads. Without a history it samples the metrics API.
func Add(ctx context.Context, mgr manager.Manager, o Options, history *prometheus.Client) error {
	r := &recommender{Options: o, history: history, events: mgr.GetEventRecorder("snug-recommender"), spaces: map[string]*space{}}
	config := *mgr.GetConfig()
	config.Timeout = requestTimeout
	var err error
	if r.client, err = dynamic.NewForConfig(&config); err != nil {
		return err
	}
	if r.usage, err = metricsclient.NewForConfig(&config); err != nil {
		return err
	}
	if r.cluster, err = live.New(ctx, mgr.GetConfig(), o.Shard.Holds, o.Log); err != nil {
		return err
	}
	if err := r.cluster.Check(ctx, live.Query{Resource: checkpoint.Resource}); err != nil {
		return err
	}
	return errors.Join(metrics.Registry.Register(r), mgr.Add(manager.RunnableFunc(r.lead)))
}

// lead serves until the context ends, and then saves what is unsaved.
func (r *recommender) lead(ctx context.Context) error {
	loop, err := controller.NewTypedUnmanaged("recommender", controller.TypedOptions[string]{
		Reconciler: r, MaxConcurrentReconciles: workers, CacheSyncTimeout: time.Hour,
	})
	if err != nil {
		return err
	}
	err = loop.Watch(source.TypedFunc[string](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
		return r.cluster.Run(ctx, func(namespace string) { queue.AddAfter(namespace, gathering) }, r.noteKill)
	}))
	if err != nil {
		return err
	}
	r.Log.Info("recommending", "name", r.Name, "shard", r.Shard.String(), "interval", r.Interval)
	if err := loop.Start(ctx); ctx.Err() == nil {
		return err
	}
	r.saveAll(ctx)
	return nil
}

func (r *recommender) saveAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSave)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(4 * workers)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.spaces {
		for _, t := range s.trackers {
			group.Go(func() error { return ignoreRace(r.save(ctx, t, time.Now())) })
		}
	}
	if err := group.Wait(); err != nil {
		r.Log.Error("the newest history is lost", "err", live.WithRemedy(err))
	}
}

// Reconcile serves one namespace. It returns no error: what fails is reported once and tried again at the next interval.
func (r *recommender) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	p := r.begin(namespace, time.Now())
	p.run(ctx)
	if idle := r.end(p); idle {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(p.due), time.Millisecond)}, nil
}

// space must be called with mu held.
func (r *recommender) space(namespace string) *space {
	if r.spaces[namespace] == nil {
		r.spaces[namespace] = &space{failing: map[step]time.Time{}}
	}
	return r.spaces[namespace]
}

func (r *recommender) noteKill(pod *live.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.space(pod.Namespace)
	s.killed = append(s.killed, pod)
}

func (r *recommender) begin(namespace string, now time.Time) *pass {
	view := r.cluster.View(namespace)
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &pass{recommender: r, space: r.space(namespace), view: view, now: now}
	p.lately, p.killed = p.killed, nil
	return p
}

// end forgets a namespace that has nothing to serve.
func (r *recommender) end(p *pass) (idle bool) {
	figures := p.figures()
	r.mu.Lock()
	defer r.mu.Unlock()
	p.shown = figures
	if idle = len(p.view.VPAs) == 0 && !p.view.Labelled && len(p.killed) == 0; idle {
		delete(r.spaces, p.view.Namespace)
	}
	return idle
}
