package bot

import (
	"context"
	"io/fs"
	"slices"

	"github.com/snugbot/snug/bot/internal/config"
	"github.com/snugbot/snug/bot/internal/decide"
	"github.com/snugbot/snug/manifests"
	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/sizing"
)

// A run is what one pass over a repository has found and decided. Nothing in it is proved yet.
type run struct {
	Options
	config   config.Config
	tree     *manifests.Tree
	settings []manifests.Setting
	groups   []decide.Group
	// skips is sorted once the run has decided. Unproved gathers those that proofs add.
	skips, unproved []workload.Skip
}

// start reads, renders, locates and decides.
func start(ctx context.Context, o Options, files fs.FS) (*run, error) {
	r := &run{Options: o}
	var err error
	if r.config, err = o.config(files); err != nil {
		return nil, err
	}
	reading, vpas, err := o.read(ctx)
	if err != nil {
		return nil, err
	}
	r.skips = reading.Skips
	if err := r.load(ctx, files, reading.Recommendations); err != nil {
		return nil, err
	}
	in := decide.Input{Workloads: r.tree.Workloads(), Objects: r.tree.Objects(), VPAs: vpas, Config: r.config}
	in.Recommendations = r.match(reading.Recommendations)

	r.log().Info("Finding the settings")
	if r.settings, in.Unsettable, err = r.tree.Locate(ctx, r.fields(in.Recommendations)); err != nil {
		return nil, err
	}
	for _, setting := range r.settings {
		in.Settings = append(in.Settings, setting.Fields())
	}
	result := decide.Decide(in)
	r.warn(result.Warnings)
	r.groups, r.skips = result.Groups, workload.SortSkips(append(r.skips, result.Skips...))
	return r, nil
}

func (r *run) load(ctx context.Context, files fs.FS, recommendations []sizing.Recommendation) error {
	options := manifests.Options{Roots: r.Roots, Exclude: r.config.Exclude, Undeployed: r.config.Undeployed}
	if len(options.Roots) == 0 {
		options.Roots = r.config.Roots
	}
	for _, recommendation := range recommendations {
		options.Measured = append(options.Measured, recommendation.Ref)
	}
	r.log().Info("Rendering the repository")
	var err error
	if r.tree, err = manifests.Load(ctx, files, options); err != nil {
		return err
	}
	for _, failure := range r.tree.Failures() {
		r.log().Warn(failure.Error())
	}
	return nil
}

// match puts each recommendation under the name of the workload that holds its template, and skips those that have none.
func (r *run) match(recommendations []sizing.Recommendation) []sizing.Recommendation {
	var matched []sizing.Recommendation
	index := map[workload.ContainerRef]int{}
	for _, recommendation := range recommendations {
		w, miss := r.tree.Find(recommendation.Ref)
		if w == nil {
			r.skips = append(r.skips, recommendation.Skip("", miss.Reason, "%s", miss.Message))
			continue
		}
		// Where a Rollout and the Deployment that lends it a template both have data, the Rollout runs the pods.
		runsPods := recommendation.Kind == w.Runner.Kind
		recommendation.Ref = w.Ref
		if i, seen := index[recommendation.ContainerRef]; !seen {
			index[recommendation.ContainerRef] = len(matched)
			matched = append(matched, recommendation)
		} else if runsPods {
			matched[i] = recommendation
		}
	}
	return matched
}

// fields returns every amount that a recommendation could move.
func (r *run) fields(recommendations []sizing.Recommendation) []workload.Field {
	var fields []workload.Field
	for _, recommendation := range recommendations {
		container, ok := r.tree.Workload(recommendation.Ref).Container(recommendation.Container)
		if !ok || container.Role == workload.Init {
			continue
		}
		for _, slot := range workload.Slots {
			// No limit is ever added.
			if _, written := container.Size.Get(slot); written || slot.Side == workload.Requests || slices.Contains(container.Unreadable, slot) {
				fields = append(fields, workload.Field{ContainerRef: recommendation.ContainerRef, Slot: slot})
			}
		}
	}
	return fields
}
