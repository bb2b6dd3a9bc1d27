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
	Scope
	// first and last are the times of the oldest and the newest row in the file, and end that of the newest in the window.
	first, last, end time.Time
	// overlong says that the window waits for the file's last row and will leave some rows out.
	overlong  bool
	timelines map[workload.ContainerRef]*timeline
	spellings map[workload.ContainerRef]*spelling
	previous  *spelling
}

// A spelling is a container's name as the file has it.
type spelling struct {
	ref workload.ContainerRef
	// timeline is nil for a container that the filter leaves out.
	timeline *timeline
	next     *spelling
}

func newTally(scope Scope) *tally {
	return &tally{
		Scope: scope, previous: &spelling{},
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
	if !t.Window.holds(r.time) {
		return
	}
	if r.time.After(t.end) {
		t.end = r.time
	}
	if line != nil {
		line.add(r)
	}
}

func (t *tally) stretch(to time.Time) {
	if t.first.IsZero() || to.Before(t.first) {
		t.first = to
	}
	if to.After(t.last) {
		t.last = to
	}
	t.overlong = t.Window.Since.IsZero() && t.last.Sub(t.first) >= estimate.Window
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
	if t.timelines[proper] == nil && t.Filter.Matches(proper.Ref) {
		t.timelines[proper] = newTimeline(t.Tune(proper))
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
		usage := estimate.Usage{Flaws: line.flaws}
		line.samples.AppendTo(&usage)
		result.Estimate(ref, &usage, estimate.Circumstances{
			Profile: line.tuning.Profile, End: t.end, Pods: line.running(t.end), Chosen: chosen, Intermittent: !line.steady,
		})
		if !possibleName(ref) {
			result.Warn("%s: no container in Kubernetes can be called %.200q; look for a stray character", name, ref)
		}
	}
	switch {
	case t.last.IsZero():
		result.Warn("%s has a header and no rows", name)
	case t.end.IsZero():
		result.Warn("%s has no row in the window: its rows run from %s to %s", name, stamp(t.first), stamp(t.last))
	case len(t.timelines) == 0:
		result.Warn("%s has no row of that namespace or workload", name)
	}
	result.Finish(name)
	return result
}
