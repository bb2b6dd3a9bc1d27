// Package estimate turns a container's samples into a recommendation, the same way for every source. What it keeps
// doesn't grow with the number of samples. docs/estimator.md explains the method.
package estimate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/sizing"
)

const (
	// enough is the least history that shows a whole daily cycle.
	enough = 24 * time.Hour
	// leastCoverage is the share of hours that must have a sample before an amount may fall.
	leastCoverage = 0.5
)

// Usage is what is kept of one container. The zero value is empty and ready for use.
type Usage struct {
	cpu, memory Series
	kills       int
	killDays    []int32
}

// Of returns the Series of a resource.
func (u *Usage) Of(r workload.Resource) *Series {
	if r == workload.CPU {
		return &u.cpu
	}
	return &u.memory
}

// Killed notes an OOM kill. A source calls it once for each.
func (u *Usage) Killed(t time.Time) {
	u.kills++
	if number := dayNumber(t); !slices.Contains(u.killDays, number) {
		u.killDays = append(u.killDays, number)
	}
}

// Circumstances are what a source knows beyond the samples.
type Circumstances struct {
	// End is the time of the source's newest sample in the window, of any container.
	End time.Time
	// Pods is the number of pods that ran at End.
	Pods int
	// Chosen says that a person chose the window, so it is enough however short.
	Chosen bool
	// Intermittent says that the pods run to completion, so a gap is no missing data.
	Intermittent bool
}

// Recommend returns the container's need, and a Skip for what has too little history. The Recommendation is of use
// only if it has an estimate.
func (u *Usage) Recommend(ref workload.ContainerRef, c Circumstances) (sizing.Recommendation, []workload.Skip) {
	recommendation := sizing.Recommendation{ContainerRef: ref, Estimates: map[workload.Resource]sizing.Estimate{}, History: u.history(c.Pods)}
	var skips []workload.Skip
	for _, r := range workload.Resources {
		series := u.Of(r)
		short := !c.Chosen && series.span() < enough
		switch {
		case series.minutes == 0:
			skips = append(skips, ref.Skip(r, workload.NotEnoughHistory, "the window holds no usable sample; check the source, --since and --until"))
		case short && (r != workload.Memory || u.kills == 0):
			skips = append(skips, ref.Skip(r, workload.NotEnoughHistory,
				"there are %s of history and 24 hours are needed; wait, or say with --since that the window is enough", length(series.span())))
		default:
			recommendation.Estimates[r] = rules[r].apply(u.need(r))
			recommendation.Doubt = cmp.Or(recommendation.Doubt, doubt(series, short, c))
		}
	}
	if len(skips) == len(workload.Resources) && skips[0].Message == skips[1].Message {
		skips[0].Resource = ""
		skips = skips[:1]
	}
	return recommendation, skips
}

func doubt(series *Series, short bool, c Circumstances) string {
	covered, hours := series.coverage(c.End)
	switch {
	case short:
		return fmt.Sprintf("there are only %s of history", length(series.span()))
	case !c.Intermittent && float64(covered) < leastCoverage*float64(hours):
		return fmt.Sprintf("the samples cover only %d of %d hours", covered, hours)
	default:
		return ""
	}
}

func length(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "under 2 minutes"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	default:
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
}

func (u *Usage) history(pods int) *sizing.History {
	history := &sizing.History{Pods: pods, Typical: workload.Amounts{}, Peak: workload.Amounts{}, OOMKills: u.kills, OOMMemory: u.killedAt()}
	for _, r := range workload.Resources {
		series := u.Of(r)
		if series.minutes == 0 {
			continue
		}
		if history.Samples == 0 || series.first.Before(history.First) {
			history.First = series.first.UTC()
		}
		if series.last.After(history.Last) {
			history.Last = series.last.UTC()
		}
		history.Samples = max(history.Samples, series.minutes)
		history.Typical[r], history.Peak[r] = series.percentile(r, 0.5), series.peak()
	}
	return history
}

// killedAt returns the most memory that was seen around a kill. The sample that reports a kill is often the restarted
// container's, so it looks at the whole day and the one before.
func (u *Usage) killedAt() workload.Amount {
	var most workload.Amount
	for _, d := range u.memory.days {
		if slices.Contains(u.killDays, d.number) || slices.Contains(u.killDays, d.number+1) {
			most = max(most, d.peak)
		}
	}
	return most
}
