package bot

import (
	"context"
	"slices"

	"github.com/snugbot/snug/bot/internal/decide"
	"github.com/snugbot/snug/manifests/workload"
)

// Advice is a container's recommendation, both as it was estimated and under its caps.
type Advice = decide.Advice

// A Report has advice or a skip for every container that has data.
type Report struct {
	// Advice is sorted by container.
	Advice []Advice
	Skips  []workload.Skip
}

// Recommend reads the source and applies policy.
func Recommend(ctx context.Context, o Options) (Report, error) {
	repo, err := o.snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	defer repo.close()
	in, err := o.read(ctx, repo)
	if err != nil {
		return Report{}, err
	}
	report := decide.Advise(in.reading.Recommendations, in.vpas, in.config)
	o.warn(report.Warnings)
	return Report{Advice: report.Advice, Skips: workload.SortSkips(slices.Concat(in.reading.Skips, report.Skips))}, nil
}
