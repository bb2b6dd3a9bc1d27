package estimate

import (
	"math"
	"math/bits"

	"github.com/snugbot/snug/manifests/workload"
)

// A Level is an amount in one byte: a tiny floating-point number of millicores or Mi, exact up to 31 and rounded up by
// at most a sixteenth beyond. The last, from about 250 cores or Gi, has no end. Level 0 stands for no sample.
type Level uint8

const (
	levels       = math.MaxUint8 + 1
	fractionBits = 4
)

// LevelOf returns the lowest Level that holds the amount.
func LevelOf(r workload.Resource, amount workload.Amount) Level {
	units := uint64(r.RoundUp(amount) / r.Unit())
	shift := max(0, bits.Len64(units)-fractionBits-1)
	return Level(min(levels-1, 1+shift<<fractionBits+int(units>>shift)))
}

// top returns the most that a Level holds.
func (l Level) top(r workload.Resource) workload.Amount {
	if l == levels-1 {
		return workload.MaxAmount
	}
	code := int(l) - 1
	shift := max(0, code>>fractionBits-1)
	return workload.Amount((code-shift<<fractionBits+1)<<shift-1) * r.Unit()
}
