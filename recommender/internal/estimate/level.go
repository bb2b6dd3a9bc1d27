package estimate

import (
	"math"

	"github.com/snugbot/snug/manifests/workload"
)

// A Level is an amount in one byte, rounded up by at most 5%. Level 1 reaches to a millicore or a Mi, and the last has
// no end. Level 0 stands for no sample.
type Level uint8

const (
	levels    = math.MaxUint8 + 1
	levelStep = 1.05
)

var levelsPerLog = 1 / math.Log(levelStep)

// LevelOf returns the lowest Level that holds the amount.
func LevelOf(r workload.Resource, amount workload.Amount) Level {
	units := max(1, float64(amount)/float64(r.Unit()))
	return Level(min(levels-1, 1+math.Ceil(math.Log(units)*levelsPerLog)))
}

// top returns the most that a Level holds.
func (l Level) top(r workload.Resource) workload.Amount {
	if l == levels-1 {
		return workload.MaxAmount
	}
	return workload.Amount(float64(r.Unit()) * math.Pow(levelStep, float64(l)-1))
}
