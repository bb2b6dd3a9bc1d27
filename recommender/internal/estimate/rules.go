package estimate

import (
	"math"
	"slices"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/sizing"
)

const (
	// halfLifeDays is the age at which a minute counts half in a percentile.
	halfLifeDays = 7
	// busyShare is the share of minutes whose CPU the request should cover before any margin.
	busyShare = 0.92
	// afterKill multiplies the memory that a killed container was seen to use.
	afterKill = 1.2
)

// A rule turns a resource's demand into an Estimate. The margin has a part that grows with the square root of the
// demand, because small containers swing more for their size than large ones.
type rule struct {
	// factor multiplies the demand, and root is what is added at a demand of one unit.
	factor, root float64
	unit         workload.Amount
	// A request is kept while the target is at most rise times it, and at least fall times it.
	rise, fall float64
}

var rules = map[workload.Resource]rule{
	workload.CPU:    {factor: 1, root: 0.06, unit: workload.Core, rise: 1.3, fall: 0.5},
	workload.Memory: {factor: 1.1, root: 0.11, unit: workload.Gi, rise: 1.5, fall: 0.6},
}

// A need is what the samples say about one resource, before any margin.
type need struct {
	// demand is what the target covers. A request below least is never kept.
	demand, least workload.Amount
}

func (u *Usage) need(r workload.Resource) need {
	if r == workload.CPU {
		return need{demand: u.cpu.percentile(r, busyShare), least: u.cpu.percentile(r, 0.5)}
	}
	// A kill hides how much was wanted. The guess starts from what was measured and never from an earlier answer, so
	// repeats don't compound.
	wanted := amount(afterKill * float64(u.killedAt()))
	return need{demand: max(u.memory.peak(), wanted), least: max(u.memory.usualPeak(), wanted)}
}

func (r rule) apply(n need) sizing.Estimate {
	demand := float64(n.demand)
	target := r.factor*demand + r.root*math.Sqrt(demand*float64(r.unit))
	lower := max(target/r.rise, float64(n.least))
	return sizing.Estimate{Lower: amount(lower), Target: amount(target), Upper: amount(target / r.fall)}
}

func amount(value float64) workload.Amount {
	return workload.Amount(min(math.Ceil(value), float64(workload.MaxAmount)))
}

// usualPeak returns the median of the daily peaks.
func (s *Series) usualPeak() workload.Amount {
	peaks := make([]workload.Amount, len(s.days))
	for i, d := range s.days {
		peaks[i] = d.peak
	}
	slices.Sort(peaks)
	return peaks[len(peaks)/2]
}
