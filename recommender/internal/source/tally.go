package source

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/estimate"
)

// A tally gathers the rows of one pass over a usage file.
type tally struct {
	filter workload.Filter
	window Window
	// first and last are the times of the oldest and the newest row in the file, and end that of the newest in the window.
	first, last, end time.Time
	// overlong says that the window waits for the file's last row and will leave some rows out.
	overlong  bool
	timelines map[workload.ContainerRef]*timeline
	spellings map[workload.ContainerRef]*spelling
	previous  *spelling
	// ignored counts unusable values, in the order of workload.Resources.
	ignored [2]int
}

// A spelling is a container's name as the file has it.
type spelling struct {
	ref workload.ContainerRef
	// timeline is nil for a container that the filter leaves out.
	timeline *timeline
	next     *spelling
}

func newTally(filter workload.Filter, window Window) *tally {
	return &tally{
		filter: filter, window: window, previous: &spelling{},
		timelines: map[workload.ContainerRef]*timeline{}, spellings: map[workload.ContainerRef]*spelling{},
	}
}

func (t *tally) add(r *row) {
	if t.first.IsZero() || r.time.Before(t.first) || r.time.After(t.last) {
		t.stretch(r.time)
	}
	if t.overlong {
		return
	}
	line := t.spelling(r.ref).timeline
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

func (t *tally) stretch(to time.Time) {
	if t.first.IsZero() || to.Before(t.first) {
		t.first = to
	}
	if to.After(t.last) {
		t.last = to
	}
	t.overlong = t.window.Since.IsZero() && t.last.Sub(t.first) >= defaultSpan
}

// spelling tries first the container that followed the previous row's last time. That spares the map in a file that
// is sorted by container or by time.
func (t *tally) spelling(ref workload.ContainerRef) *spelling {
	found := t.previous.next
	if found == nil || found.ref != ref {
		if found = t.spellings[ref]; found == nil {
			found = t.learn(ref)
		}
		t.previous.next = found
	}
	t.previous = found
	return found
}

func (t *tally) learn(ref workload.ContainerRef) *spelling {
	// The fields share their memory with the whole row.
	for _, field := range []*string{&ref.Namespace, &ref.Kind, &ref.Name, &ref.Container} {
		*field = strings.Clone(*field)
	}
	// Kubernetes has no capitals in names, so any come from a spreadsheet.
	proper := workload.ContainerRef{
		Ref:       workload.Ref{Namespace: strings.ToLower(ref.Namespace), Kind: workload.Kind(ref.Kind), Name: strings.ToLower(ref.Name)},
		Container: strings.ToLower(ref.Container),
	}
	if t.timelines[proper] == nil && t.filter.Matches(proper.Ref) {
		t.timelines[proper] = newTimeline()
	}
	t.spellings[ref] = &spelling{ref: ref, timeline: t.timelines[proper]}
	return t.spellings[ref]
}

func possibleName(ref workload.ContainerRef) bool {
	return !slices.ContainsFunc([]string{ref.Namespace, ref.Name, ref.Container}, func(name string) bool {
		return name != "" && len(validation.IsDNS1123Subdomain(name)) > 0
	})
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
		if !possibleName(ref) {
			result.warn("%s: no container in Kubernetes can be called %.200q; look for a stray character", name, ref)
		}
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
