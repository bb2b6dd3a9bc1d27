package estimate

import (
	"math"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/sizing"
)

const halfLifeDays = 7

func (u *Usage) estimate(r workload.Resource) sizing.Estimate {
	target := 1.15 * float64(u.memory.peak())
	if r == workload.CPU {
		busy := float64(u.cpu.percentile(r, 0.9))
		target = busy + 70*math.Sqrt(busy/1000)
	}
	return sizing.Estimate{Lower: workload.Amount(target / 1.25), Target: workload.Amount(target), Upper: workload.Amount(target / 0.6)}
}
