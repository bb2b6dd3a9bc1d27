// Package locate finds the setting behind each amount by probing: it gives every candidate a value of its own,
// renders once, and reads off where each value arrived.
package locate

import (
	"context"
	"maps"
	"slices"

	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/graph"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// A Setting is a place that only its root reads, and every field that a value written there reaches.
type Setting struct {
	Place  edit.Place
	Fields []workload.Field
}

// A Locator finds the settings of one root.
type Locator struct {
	Baseline *render.Baseline
	Graph    *graph.Graph
	Sharing  *graph.Sharing
	// Excluded reports whether the configuration forbids editing a file.
	Excluded func(name string) bool

	locks map[string]*lock
}

// Locate returns a setting or a skip for each field. It renders once for the values that exist, and once for each
// kind of place that it has to try for the rest, however many fields there are.
func (l *Locator) Locate(ctx context.Context, fields []workload.Field) ([]Setting, map[workload.Field]workload.Skip, error) {
	l.locks = map[string]*lock{}
	found, err := l.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	var settings []Setting
	skips := map[workload.Field]workload.Skip{}
	taken := map[*value]bool{}
	candidates := map[workload.Field][]edit.Place{}
	for _, field := range fields {
		switch winner := found.winners[field]; {
		case found.isVariable(field):
			skips[field] = field.Skip(field.Resource, workload.NoSource, "the %s is a variable or no quantity; change it where it is defined", field.Slot)
		case winner == nil || l.lock(winner.File) != nil:
			candidates[field] = l.places(found, field)
		case !taken[winner]:
			taken[winner] = true
			settings = append(settings, Setting{Place: winner.Scalar, Fields: winner.reaches})
		}
	}
	inserted, err := l.tryPlaces(ctx, candidates)
	if err != nil {
		return nil, nil, err
	}
	for field := range candidates {
		if place, ok := inserted[field]; ok {
			settings = append(settings, Setting{Place: place, Fields: []workload.Field{field}})
		} else {
			skips[field] = l.explain(found, field)
		}
	}
	slices.SortFunc(settings, func(a, b Setting) int { return a.Fields[0].Compare(b.Fields[0]) })
	return settings, skips, nil
}

// tryPlaces returns for each field the first of its candidates that reaches it and changes nothing else. These are
// probed apart from the values that exist, because a new value hides the one that wins today.
func (l *Locator) tryPlaces(ctx context.Context, candidates map[workload.Field][]edit.Place) (map[workload.Field]edit.Place, error) {
	inserted := map[workload.Field]edit.Place{}
	pending := slices.SortedFunc(maps.Keys(candidates), workload.Field.Compare)
	for rank := 0; ; rank++ {
		pending = slices.DeleteFunc(pending, func(field workload.Field) bool {
			return inserted[field] != nil || rank >= len(candidates[field])
		})
		if len(pending) == 0 {
			return inserted, nil
		}
		var batch probes
		texts := make([]string, len(pending))
		for i, field := range pending {
			texts[i] = batch.amount(candidates[field][rank], field.Resource)
		}
		delta, err := batch.run(ctx, l.Baseline)
		if err != nil {
			return nil, err
		}
		reached := reach(delta)
		for i, field := range pending {
			if slices.Equal(reached[texts[i]], []workload.Field{field}) && !slices.Contains(delta.Disturbed, field.Ref) {
				inserted[field] = candidates[field][rank]
			}
		}
	}
}

// explain says why a field has no setting.
func (l *Locator) explain(found *survey, field workload.Field) workload.Skip {
	var names []string
	if winner := found.winners[field]; winner != nil {
		names = append(names, winner.File)
	}
	for _, doc := range found.objects[field.Ref].documents {
		names = append(names, doc.File)
	}
	for _, name := range names {
		if lock := l.lock(name); lock != nil {
			return field.Skip(field.Resource, lock.reason, "%s", lock.message)
		}
	}
	return field.Skip(field.Resource, workload.NoSource, "no value or patch in %s changes the %s and nothing else; set it by hand", l.Baseline.Path, field.Slot)
}
