package estimate

import (
	"math"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/sizing"
)

const (
	dailyFade     = 0.9057
	dayBusyShare  = 0.875
	whenThrottled = 1.25
	// afterKill multiplies the memory that a killed container is known to have used.
	afterKill = 1.2
)

func (u *Usage) estimate(r resource, _ sizing.Profile) (sizing.Estimate, []sizing.Step) {
	killed, _ := u.killedAt()
	target := amount(1.15 * max(float64(u.peak(r)), afterKill*float64(killed)))
	if r == cpu {
		target = amount(1.15 * float64(min(u.earlier.percentile(0.92).top(r), u.mostWanted())))
	}
	return sizing.Estimate{Lower: target * 3 / 4, Target: target, Upper: 2 * target}, nil
}

func amount(value float64) workload.Amount {
	return workload.Amount(min(math.Ceil(value), float64(workload.MaxAmount)))
}

// mostWanted returns the highest CPU that any minute is taken to have wanted.
func (c *calendar) mostWanted() workload.Amount {
	if c.throttled() > 0 {
		return amount(whenThrottled * float64(c.peak(cpu)))
	}
	return c.peak(cpu)
}
