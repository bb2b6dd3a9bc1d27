package source

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/estimate"
)

// A timeline gathers one container's rows, in any order and with any repeats, into the one value for each minute that
// the estimator wants. The window bounds its size, whatever the number of rows.
type timeline struct {
	usage estimate.Usage
	// strips are keyed by their first minute, in Unix time.
	strips map[int64]*strip
	kills  map[int64]bool
	// pods has the newest sample of each pod that may be among the last to run. It is pruned at the size pruneAt.
	pods    map[string]*time.Time
	pruneAt int
	last    time.Time
	// steady is set by a pod that no CronJob made.
	steady bool
}

// A strip holds the same minute of consecutive hours, so a file with a row every 5 minutes fills a fifth as many as
// one with a row every minute. Each cell has the highest level of each resource.
type strip [stripHours][2]estimate.Level

const (
	stripHours = 64
	// together is how close the newest samples of pods are when they run at the same time.
	together = 5 * time.Minute
	// stale is how old the newest sample is when no pod runs any more. It allows for an hourly export.
	stale = 2 * time.Hour
)

// cronJobPod is how Kubernetes ends the name of a CronJob's pod: the scheduled minute and a random suffix.
var cronJobPod = regexp.MustCompile(`-[23]\d{7}-[a-z0-9]{5}$`)

func newTimeline() *timeline {
	return &timeline{strips: map[int64]*strip{}, kills: map[int64]bool{}, pods: map[string]*time.Time{}}
}

func (t *timeline) add(r *row) {
	minute := r.time.Unix() / 60
	offset := minute / 60 % stripHours
	cells := t.strips[minute-offset*60]
	if cells == nil {
		cells = new(strip)
		t.strips[minute-offset*60] = cells
	}
	for i, resource := range workload.Resources {
		if amount := r.amounts[i]; amount != unusable {
			t.usage.Of(resource).Observe(r.time, amount)
			cells[offset][i] = max(cells[offset][i], estimate.LevelOf(resource, amount))
		}
	}
	if r.killed {
		t.kills[minute] = true
	}
	t.see(r.pod, r.time)
}

func (t *timeline) see(pod string, at time.Time) {
	if at.After(t.last) {
		t.last = at
	}
	if newest := t.pods[pod]; newest != nil {
		if at.After(*newest) {
			*newest = at
		}
		return
	}
	t.steady = t.steady || !cronJobPod.MatchString(pod)
	if len(t.pods) >= t.pruneAt {
		t.prune()
	}
	t.pods[strings.Clone(pod)] = new(at)
}

func (t *timeline) prune() {
	maps.DeleteFunc(t.pods, func(_ string, newest *time.Time) bool { return t.last.Sub(*newest) >= together })
	t.pruneAt = 2*len(t.pods) + 16
}

// running returns the number of pods that ran at the end.
func (t *timeline) running(end time.Time) int {
	if end.Sub(t.last) >= stale {
		return 0
	}
	t.prune()
	return len(t.pods)
}

// finish hands the minutes to the estimator, in a fixed order so that its sums round alike in every run.
func (t *timeline) finish() *estimate.Usage {
	for _, start := range slices.Sorted(maps.Keys(t.strips)) {
		for offset, cell := range t.strips[start] {
			for i, level := range cell {
				if level != 0 {
					t.usage.Of(workload.Resources[i]).Count(time.Unix(start*60+int64(offset)*3600, 0), level)
				}
			}
		}
	}
	for minute := range t.kills {
		t.usage.Killed(time.Unix(minute*60, 0))
	}
	return &t.usage
}
