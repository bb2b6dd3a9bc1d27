package prometheus

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snugbot/snug/recommender/internal/estimate"
	"github.com/snugbot/snug/recommender/internal/source"
)

// Read estimates for every container in the scope. The window ends now at the latest.
func (c *Client) Read(ctx context.Context, scope source.Scope, now time.Time) (source.Result, error) {
	window, chosen := &scope.Window, !scope.Window.Since.IsZero()
	if window.Until.IsZero() || window.Until.After(now) {
		window.Until = now
	}
	if !chosen {
		window.Since = window.Until.Add(-estimate.Window)
	}
	if err := window.Check(); err != nil {
		return source.Result{}, err
	}
	var result source.Result
	namespaces, err := c.namespaces(ctx, scope, &result)
	if err != nil {
		return source.Result{}, c.explain(err)
	}

	var (
		mu                 sync.Mutex
		containers, strays int
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, namespace := range namespaces {
		group.Go(func() error {
			history, err := c.Load(ctx, namespace, scope)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			containers, strays = containers+len(history.Containers), strays+len(history.strays)
			result.Warnings = append(result.Warnings, history.Warnings...)
			for ref, container := range history.Containers {
				usage := estimate.Usage{Flaws: container.Flaws}
				container.AppendTo(&usage)
				result.Estimate(ref, &usage, estimate.Circumstances{
					Profile: container.Tuning.Profile, End: window.Until.Add(-time.Millisecond), Pods: container.Pods, Chosen: chosen, Partial: history.Partial,
				})
			}
			return nil
		})
	}
	switch err := group.Wait(); {
	case err != nil:
		return source.Result{}, err
	case containers == 0 && strays > 0:
		return source.Result{}, fmt.Errorf("%s has usage but no kube_pod_owner, which says whose pod is whose; have it scrape kube-state-metrics", c.name)
	case containers == 0:
		result.Warn("%s has no usage of any such workload in the window; check the namespace, label and tenant, and that it scrapes cAdvisor", c.name)
	}
	result.Finish(c.name)
	return result, nil
}

func (c *Client) namespaces(ctx context.Context, scope source.Scope, result *source.Result) ([]string, error) {
	if scope.Filter.Namespace != "" {
		return []string{scope.Filter.Namespace}, nil
	}
	values, warnings, _, err := c.api.LabelValues(ctx, "namespace", []string{c.selector(memoryMetric)}, scope.Window.Since, scope.Window.Until)
	for _, warning := range warnings {
		result.Warn("%s may have left out namespaces: %.200q", c.name, warning)
	}
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return names, err
}
