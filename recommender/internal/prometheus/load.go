package prometheus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/estimate"
	"github.com/snugbot/snug/recommender/internal/source"
	"github.com/snugbot/snug/recommender/sizing"
)

const (
	// Step is the time that one sample of CPU describes.
	Step = 5 * time.Minute
	// A reply should hold about replyPoints, and a series in it from a day to a week of Steps. That is well within
	// Prometheus's limit of 11,000.
	replyPoints, leastPoints, mostPoints = 1 << 20, 288, 7 * 288
)

// A History is what Prometheus knows of one namespace.
type History struct {
	Containers map[workload.ContainerRef]*Container
	// Partial says, as a phrase, why data may be missing. Then no amount may fall. It is empty for a whole History.
	Partial string
	// Warnings are for the person who runs snug.
	Warnings []string

	// strays are the pods that have usage and are unknown to kube-state-metrics.
	strays map[string]bool
}

// A Container is the past of one container of a workload. Its AppendTo puts that into an estimate.Usage.
type Container struct {
	estimate.Timeline
	// Pods is the number of pods that ran at the end of the window.
	Pods   int
	Flaws  sizing.Flaws
	Tuning sizing.Tuning
}

// A load gathers one History.
type load struct {
	*Client
	scope  source.Scope
	owners owners
	// place has the matchers for the namespace and the wanted pods.
	place []string
	// points is the most that a query asks of each series.
	points int

	// mu guards history.
	mu      sync.Mutex
	history *History
}

// Load reads the history of a namespace's workloads, dead pods included. The scope's window must have both ends.
//
// To keep a Usage up to date, load again from two Steps before its Last, append, and Trim. What was seen before doesn't
// count twice, but for the Flaws.
func (c *Client) Load(ctx context.Context, namespace string, scope source.Scope) (*History, error) {
	l := &load{
		Client: c, scope: scope, place: []string{"namespace=" + strconv.Quote(namespace)},
		history: &History{Containers: map[workload.ContainerRef]*Container{}, strays: map[string]bool{}},
	}
	if err := l.all(ctx, namespace); err != nil {
		return nil, c.explain(err)
	}
	if strays := slices.Sorted(maps.Keys(l.history.strays)); len(strays) > 0 {
		l.warn("has no kube_pod_owner for %d of the pods in %s, such as %s, so they were left out", len(strays), namespace, strays[0])
	}
	slices.Sort(l.history.Warnings)
	l.history.Warnings = slices.Compact(l.history.Warnings)
	return l.history, nil
}

func (l *load) all(ctx context.Context, namespace string) error {
	// The index alone says who owns what and who was killed, so this reads no samples.
	selectors := []string{l.selector(killedMetrics, append(slices.Clone(l.place), killedMatcher)...)}
	for _, metric := range slices.Sorted(maps.Keys(ownerMetrics)) {
		selectors = append(selectors, l.selector(string(metric), l.place...))
	}
	series, err := l.index(ctx, selectors, l.scope.Window.Since.Add(-Step), l.scope.Window.Until)
	if err != nil {
		return err
	}
	if clusters := labelValues(series, "cluster"); len(clusters) > 1 {
		l.warn("holds several clusters, so the busiest counts; choose one with --prometheus-label cluster=%s", clusters[0])
	}
	var unlinked []workload.Ref
	if l.owners, unlinked = newOwners(namespace, series); len(unlinked) > 0 {
		first := slices.MinFunc(unlinked, workload.Ref.Compare)
		l.warn("has no kube_%s_owner for %s, so its pods count for no workload above it; keep that series", strings.ToLower(first.Kind), first)
	}
	l.owners.narrow(l.scope.Filter)
	l.points = min(mostPoints, max(leastPoints, replyPoints/max(1, len(l.owners))))
	if l.scope.Filter.Name != "" && len(l.owners) > 0 {
		prefixes := l.owners.prefixes(l.scope.Filter.Matches)
		if len(prefixes) == 0 {
			return nil
		}
		l.place, l.points = append(l.place, beginsWith("pod", prefixes)), mostPoints
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, q := range l.usage() {
		group.Go(func() error { return l.run(ctx, q, l.scope.Window) })
	}
	killed := slices.DeleteFunc(series, func(labels model.LabelSet) bool {
		return labels["reason"] != killedReason || len(l.owners[string(labels["pod"])]) == 0
	})
	if len(killed) > 0 {
		group.Go(func() error { return l.kills(ctx, labelValues(killed, "container")) })
	}
	return group.Wait()
}

// index lists series, and halves a time that has too many of them, as the pods of a frequent CronJob can be.
func (l *load) index(ctx context.Context, selectors []string, from, to time.Time) ([]model.LabelSet, error) {
	series, warnings, _, err := l.api.Series(ctx, selectors, from, to)
	if length := to.Sub(from); tooMuch(err) && length > time.Hour {
		earlier, err := l.index(ctx, selectors, from, from.Add(length/2))
		if err != nil {
			return nil, err
		}
		later, err := l.index(ctx, selectors, from.Add(length/2), to)
		return append(earlier, later...), err
	}
	l.heed(warnings)
	return series, err
}

// labelValues returns the values of a label, in order.
func labelValues(series []model.LabelSet, name model.LabelName) []string {
	found := map[string]bool{}
	for _, labels := range series {
		if labels[name] != "" {
			found[string(labels[name])] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (l *load) warn(format string, args ...any) {
	l.history.Warnings = append(l.history.Warnings, l.name+" "+fmt.Sprintf(format, args...))
}

func (l *load) heed(warnings v1.Warnings) {
	for _, warning := range warnings {
		if strings.HasPrefix(warning, "PromQL info") {
			continue // Thanos and late releases of Prometheus 2 list remarks on a query as warnings
		}
		// The server's words stay out of Partial, which may be shown on a forge.
		l.history.Partial = "Prometheus warned that its reply may be partial"
		l.warn("may have answered in part, so nothing is lowered: %.200q", warning)
	}
}

// containers returns those that a series counts for.
func (l *load) containers(labels model.Metric) []*Container {
	refs, known := l.owners[string(labels["pod"])]
	if !known {
		l.history.strays[string(labels["pod"])] = true
	}
	var found []*Container
	for _, ref := range refs {
		name := workload.ContainerRef{Ref: ref, Container: string(labels["container"])}
		if l.history.Containers[name] == nil {
			l.history.Containers[name] = &Container{Tuning: l.scope.Tune(name)}
		}
		found = append(found, l.history.Containers[name])
	}
	return found
}

// each makes a visitor that gives every point to the containers that it counts for, with the last moment that it
// describes. A point that touches an ignored time is dropped whole.
func (l *load) each(take func(c *Container, at time.Time, value float64)) func(*model.SampleStream, time.Duration) {
	return func(series *model.SampleStream, length time.Duration) {
		for _, c := range l.containers(series.Metric) {
			for _, point := range series.Values {
				end := point.Timestamp.Time()
				if at := end.Add(-time.Millisecond); !c.Tuning.Drops(end.Add(-length), at) {
					take(c, at, float64(point.Value))
				}
			}
		}
	}
}
