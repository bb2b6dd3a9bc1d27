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
	dayMinutes  = 24 * 60
)

// A calendar is the part of a Usage for which neither the order of samples nor repeats matter.
type calendar struct {
	// days is in order, and lacks those without a sample or a kill.
	days []day
	// first and last are the Unix times of each resource's oldest and newest sample. They and lastKill are 0 for none.
	first, last [resources]int64
	lastKill    int64
}

// A day runs from midnight UTC. Checkpoints hold it as it is laid out here.
type day struct {
	Peak [resources]workload.Amount
	// Limit is the highest memory limit that a killed container had.
	Limit  workload.Amount
	Number int32
	// Hours has a bit for each hour that has a sample.
	Hours            [resources]uint32
	Minutes          [resources]uint16
	Throttled, Kills uint16
	// Busy is the CPU that the day's busiest hours wanted.
	Busy level
}

func dayOf(minute int64) int32 { return int32(minute / dayMinutes) }

// measured is false for a day without samples, and for one of which an imported history knows only that it had some.
func (d day) measured(r resource) bool { return d.Peak[r] > 0 || d.Minutes[r] > 0 }

// observe notes a sample and returns its levels.
func (c *calendar) observe(s Sample) (seen [resources]level) {
	at := s.Time.Unix()
	var d *day
	for r, amount := range s.amounts() {
		if amount < 0 || amount > workload.MaxAmount {
			continue
		}
		if d == nil {
			d = c.day(int32(at / daySeconds))
		}
		d.Hours[r] |= 1 << (at % daySeconds / hourSeconds)
		d.Peak[r] = max(d.Peak[r], amount)
		c.stretch(resource(r), at, at)
		seen[r] = levelOf(resource(r), amount)
	}
	return seen
}

func (c *calendar) stretch(r resource, first, last int64) {
	if c.last[r] == 0 || first < c.first[r] {
		c.first[r] = first
	}
	c.last[r] = max(c.last[r], last)
}

// Killed notes an OOM kill, with the container's memory limit or zero. It is safe to report a kill again: only one that
// is newer than all others, or the first of its day, adds to the count.
func (c *calendar) Killed(at time.Time, limit workload.Amount) {
	d := c.day(int32(at.Unix() / daySeconds))
	if d.Kills == 0 || at.Unix() > c.lastKill {
		d.Kills = sum(d.Kills, 1)
	}
	d.Limit, c.lastKill = max(d.Limit, min(limit, workload.MaxAmount)), max(c.lastKill, at.Unix())
}

// Last returns the time of the newest sample, or the zero time.
func (c *calendar) Last() time.Time {
	return moment(max(c.last[cpu], c.last[memory]))
}

func (c *calendar) lastDay() int32 { return dayOf(max(c.last[cpu], c.last[memory]) / 60) }

func moment(unix int64) time.Time {
	if unix == 0 {
		return time.Time{}
	}
	return time.Unix(unix, 0).UTC()
}

func sum(a, b uint16) uint16 { return a + min(b, math.MaxUint16-a) }

func (c *calendar) find(number int32) (int, bool) {
	return slices.BinarySearchFunc(c.days, number, func(d day, number int32) int { return cmp.Compare(d.Number, number) })
}

func (c *calendar) day(number int32) *day {
	// Without gaps, a day's place follows from its number.
	if len(c.days) > 0 {
		if index := int(number - c.days[0].Number); index >= 0 && index < len(c.days) && c.days[index].Number == number {
			return &c.days[index]
		}
	}
	index, found := c.find(number)
	if !found {
		c.days = slices.Insert(c.days, index, day{Number: number})
	}
	return &c.days[index]
}

// drop removes the oldest days.
func (c *calendar) drop(count int) {
	c.days = slices.Delete(c.days, 0, count)
	for r := range resources {
		index := slices.IndexFunc(c.days, func(d day) bool { return d.Hours[r] != 0 })
		if index < 0 {
			c.first[r], c.last[r] = 0, 0
			continue
		}
		d := c.days[index]
		c.first[r] = max(c.first[r], int64(d.Number)*daySeconds+int64(bits.TrailingZeros32(d.Hours[r]))*hourSeconds)
	}
	if c.kills() == 0 {
		c.lastKill = 0
	}
}

func (c *calendar) include(other *calendar) {
	for _, from := range other.days {
		d := c.day(from.Number)
		for r := range resources {
			d.Peak[r], d.Hours[r], d.Minutes[r] = max(d.Peak[r], from.Peak[r]), d.Hours[r]|from.Hours[r], sum(d.Minutes[r], from.Minutes[r])
		}
		d.Limit, d.Kills, d.Busy = max(d.Limit, from.Limit), max(d.Kills, from.Kills), max(d.Busy, from.Busy)
		d.Throttled = sum(d.Throttled, from.Throttled)
	}
	for r := range resources {
		if other.last[r] != 0 {
			c.stretch(r, other.first[r], other.last[r])
		}
	}
	c.lastKill = max(c.lastKill, other.lastKill)
}

func (c *calendar) total(of func(day) int) int {
	total := 0
	for _, d := range c.days {
		total += of(d)
	}
	return total
}

func (c *calendar) minutes(r resource) int {
	return c.total(func(d day) int { return int(d.Minutes[r]) })
}

func (c *calendar) kills() int { return c.total(func(d day) int { return int(d.Kills) }) }

func (c *calendar) measuredDays(r resource) []day {
	return slices.DeleteFunc(slices.Clone(c.days), func(d day) bool { return !d.measured(r) })
}

func (c *calendar) peak(r resource) workload.Amount {
	var peak workload.Amount
	for _, d := range c.days {
		peak = max(peak, d.Peak[r])
	}
	return peak
}

// span is the time that the samples describe: the last stands for one usual step, up to an hour.
func (c *calendar) span(r resource) time.Duration {
	between := time.Duration(c.last[r]-c.first[r]) * time.Second
	return between + min(time.Hour, between/time.Duration(max(1, c.minutes(r)-1)))
}

// coverage returns how many hours have a sample, of those from the first sample to the end.
func (c *calendar) coverage(r resource, end time.Time) (covered, hours int) {
	covered = c.total(func(d day) int { return bits.OnesCount32(d.Hours[r]) })
	return covered, int(max(end.Unix(), c.last[r])/hourSeconds-c.first[r]/hourSeconds) + 1
}
