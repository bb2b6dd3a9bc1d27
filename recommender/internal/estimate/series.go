package estimate

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/snugbot/snug/manifests/workload"
)

const (
	hourSeconds = 60 * 60
	daySeconds  = 24 * hourSeconds
)

// A Series is what is kept of one resource of one container: a decaying histogram and each day's peak.
type Series struct {
	// weights counts minutes by Level. One on the day newest weighs 1, and older ones less.
	weights [levels]float32
	newest  int32
	minutes int
	// days is in order, and lacks those without a sample.
	days        []day
	first, last time.Time
}

// A day runs from midnight UTC.
type day struct {
	number int32
	// hours has a bit for each hour that has a sample.
	hours uint32
	peak  workload.Amount
}

func dayNumber(t time.Time) int32 {
	return int32(t.Unix() / daySeconds)
}

// Observe notes a sample of any replica. Order and repeats don't matter.
func (s *Series) Observe(t time.Time, amount workload.Amount) {
	if len(s.days) == 0 || t.Before(s.first) {
		s.first = t
	}
	if t.After(s.last) {
		s.last = t
	}
	today := s.day(dayNumber(t))
	today.hours |= 1 << (t.Unix() % daySeconds / hourSeconds)
	today.peak = max(today.peak, amount)
}

// Count adds a minute to the histogram. A source calls it once for each minute that it observed, with the highest
// sample of that minute, so that neither quiet replicas nor repeated samples dilute a percentile.
func (s *Series) Count(t time.Time, level Level) {
	number := dayNumber(t)
	if number > s.newest {
		decay := decay(number - s.newest)
		for i := range s.weights {
			s.weights[i] *= decay
		}
		s.newest = number
	}
	s.weights[level] += decay(s.newest - number)
	s.minutes++
}

// decay returns the weight that is left after so many days.
func decay(days int32) float32 {
	return withinHalfLife[days%halfLifeDays] / float32(int64(1)<<min(days/halfLifeDays, 62))
}

var withinHalfLife = func() (weights [halfLifeDays]float32) {
	for days := range weights {
		weights[days] = float32(math.Exp2(-float64(days) / halfLifeDays))
	}
	return weights
}()

func (s *Series) day(number int32) *day {
	if last := len(s.days) - 1; last >= 0 && s.days[last].number == number {
		return &s.days[last]
	}
	index, found := slices.BinarySearchFunc(s.days, number, func(d day, number int32) int { return cmp.Compare(d.number, number) })
	if !found {
		s.days = slices.Insert(s.days, index, day{number: number})
	}
	return &s.days[index]
}

// percentile returns an amount that the share of the histogram's weight doesn't exceed.
func (s *Series) percentile(r workload.Resource, share float64) workload.Amount {
	var total, below float64
	for _, weight := range s.weights {
		total += float64(weight)
	}
	for level, weight := range s.weights {
		if below += float64(weight); below >= share*total {
			return min(Level(level).top(r), s.peak())
		}
	}
	return s.peak()
}

func (s *Series) peak() workload.Amount {
	var peak workload.Amount
	for _, d := range s.days {
		peak = max(peak, d.peak)
	}
	return peak
}

// span is the time that the samples describe: the last stands for one usual step, up to an hour.
func (s *Series) span() time.Duration {
	between := s.last.Sub(s.first)
	return between + min(time.Hour, between/time.Duration(max(1, s.minutes-1)))
}

// coverage returns how many hours have a sample, of those from the first sample to the end.
func (s *Series) coverage(end time.Time) (covered, hours int) {
	for _, d := range s.days {
		covered += bits.OnesCount32(d.hours)
	}
	return covered, int(end.Unix()/hourSeconds-s.first.Unix()/hourSeconds) + 1
}
