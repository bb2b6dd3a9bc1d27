package source

import (
	"strings"
	"time"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/estimate"
)

// A tally gathers the rows of one pass over a usage file.
type tally struct {
	filter workload.Filter
	window Window
	// first and last are the times of the oldest and the newest row in the file, and end that of the newest in the window.
	first, last, end time.Time
	timelines        map[workload.ContainerRef]*timeline
	// spelled finds a timeline by the file's own spelling. It holds nil for a container that the filter leaves out.
	spelled map[workload.ContainerRef]*timeline
	// ignored counts unusable values, in the order of workload.Resources.
	ignored [2]int
}

func newTally(filter workload.Filter, window Window) *tally {
	return &tally{
		filter: filter, window: window,
		timelines: map[workload.ContainerRef]*timeline{}, spelled: map[workload.ContainerRef]*timeline{},
	}
}

// overlong reports whether the window waits for the file's last row and will leave some rows out.
func (t *tally) overlong() bool {
	return t.window.Since.IsZero() && !t.last.Before(t.first.Add(defaultSpan))
}

func (t *tally) add(r *row) {
	if t.first.IsZero() || r.time.Before(t.first) {
		t.first = r.time
	}
	if r.time.After(t.last) {
		t.last = r.time
	}
	if t.overlong() {
		return
	}
	line := t.timeline(r.ref)
	if !t.window.holds(r.time) {
		return
	}
	if r.time.After(t.end) {
		t.end = r.time
	}
	if line == nil {
		return
	}
	for i, amount := range r.amounts {
		if amount == unusable {
			t.ignored[i]++
		}
	}
	line.add(r)
}

func (t *tally) timeline(ref workload.ContainerRef) *timeline {
	if line, known := t.spelled[ref]; known {
		return line
	}
	// The fields share their memory with the whole row.
	for _, field := range []*string{&ref.Namespace, &ref.Kind, &ref.Name, &ref.Container} {
		*field = strings.Clone(*field)
	}
	proper := ref
	proper.Kind = workload.Kind(ref.Kind)
	if t.timelines[proper] == nil && t.filter.Matches(proper.Ref) {
		t.timelines[proper] = newTimeline()
	}
	t.spelled[ref] = t.timelines[proper]
	return t.timelines[proper]
}

func (t *tally) result(name string, chosen bool) Result {
	var result Result
	for ref, line := range t.timelines {
		recommendation, skips := line.finish().Recommend(ref, estimate.Circumstances{
			End:          t.end,
			Pods:         line.running(t.end),
			Chosen:       chosen,
			Intermittent: ref.Kind == "CronJob" || ref.Kind == "Job" || !line.steady,
		})
		if len(recommendation.Estimates) > 0 {
			result.Recommendations = append(result.Recommendations, recommendation)
		}
		result.Skips = append(result.Skips, skips...)
	}
	for i, count := range t.ignored {
		if count > 0 {
			result.warn("%s: ignored %s in %d of the rows, where it is empty, negative or not a number", name, columnNames[cpuColumn+column(i)], count)
		}
	}
	switch {
	case t.last.IsZero():
		result.warn("%s has a header and no rows", name)
	case t.end.IsZero():
		result.warn("%s has no row in the window: its rows run from %s to %s", name, stamp(t.first), stamp(t.last))
	case len(t.timelines) == 0:
		result.warn("%s has no row of that namespace or workload", name)
	}
	result.sort()
	return result
}
