package locate

import (
	"context"
	"fmt"
	"slices"

	"github.com/snugbot/snug/manifests/internal/bisect"
	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// firstProbe, as millicores or Mi, is more than any container has.
const firstProbe = 7_000_001

// probes are writes that are rendered together, and thrown away.
type probes []edit.Write

// amount adds a write of a valid quantity that no other has, and returns its text.
func (p *probes) amount(place edit.Place, r workload.Resource) string {
	suffix := "Mi"
	if r == workload.CPU {
		suffix = "m"
	}
	text := fmt.Sprint(firstProbe+len(*p), suffix)
	p.add(place, splice.Text(text))
	return text
}

func (p *probes) add(place edit.Place, value splice.Value) {
	*p = append(*p, edit.Write{Place: place, Value: value})
}

// run renders the probes, less any that break the render.
func (p probes) run(ctx context.Context, baseline *render.Baseline) (render.Delta, error) {
	last := render.Delta{Objects: baseline.Objects}
	_, err := bisect.Sift(ctx, p, func(writes []edit.Write) error {
		overlay, _, err := edit.Apply(baseline.Repo(), writes)
		if err != nil {
			return err
		}
		delta, err := baseline.Try(ctx, overlay)
		if err == nil {
			last = delta
		}
		return err
	})
	return last, err
}

// reach returns the fields at which each probe's text arrived, sorted.
func reach(delta render.Delta) map[string][]workload.Field {
	reached := map[string][]workload.Field{}
	for field, text := range delta.Amounts {
		reached[text] = append(reached[text], field)
	}
	for _, fields := range reached {
		slices.SortFunc(fields, workload.Field.Compare)
	}
	return reached
}
