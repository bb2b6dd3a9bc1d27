package sizing

import (
	"fmt"

	"github.com/snugbot/snug/manifests/workload"
)

func (c *Course) boundByHeap(heap workload.Heap) {
	if heap.Need > 0 {
		c.Floor(workload.Requests, heap.Need, workload.HeapSetting,
			fmt.Sprintf("%s needs %s with the memory beside it; shrink the heap to go further", heap.Setting, c.Resource.Format(c.round(heap.Need))))
	}
	if heap.Follows != "" {
		c.Floor(workload.Limits, c.Now.Limit, workload.HeapSetting,
			heap.Follows+" sizes the heap from the memory limit, which would fall with the request; lower the limit by hand if a smaller heap will do")
	}
}

// boundLimitDecrease makes a memory limit fall with care, because one that is too low kills.
func (c *Course) boundLimitDecrease(container Container) {
	if !c.follows() {
		return
	}
	floor := func(least workload.Amount, format string, args ...any) {
		c.Floor(workload.Limits, least, workload.Guaranteed, "the limit falls with the request, and "+fmt.Sprintf(format, args...))
	}
	data := container.Recommendation
	if raw, ok := data.Estimates[c.Resource]; ok {
		capped, _ := c.Apply(raw)
		floor(capped.Upper, "goes no lower than the upper bound of %s; set the request below the limit by hand to size it alone", c.Resource.Format(capped.Upper))
	}
	if data.History != nil {
		peak := data.History.Peak[c.Resource]
		floor(peak, "goes no lower than the peak of %s; set the request below the limit by hand to size it alone", c.Resource.Format(c.round(peak)))
	}
	floor(c.Now.Limit-c.Now.Limit.Scale(workload.Amount(c.MaxLimitDecrease), 100),
		"by at most %d%% at a time (maxLimitDecrease); a later pull request takes the next step", c.MaxLimitDecrease)
}

// afterKill is a quarter more: the step that answers an OOM kill. Samples miss the last moments of a container, so a
// kill counts as one at any amount that is less than this step above the usage that was seen.
func afterKill(amount workload.Amount) workload.Amount {
	return amount.Scale(5, 4)
}

// answerKills raises what an OOM kill shows to be too low, once, and keeps memory from falling back.
func (c *Course) answerKills(history *History) {
	if history == nil || history.OOMKills == 0 {
		return
	}
	const why = "the container was OOM-killed in the window, so memory stays above where that happened; it can fall once the kill has left the window"
	seen := history.OOMMemory
	reached := func(amount workload.Amount) bool { return seen == 0 || amount < afterKill(seen) }
	killedAt := seen
	if c.Now.Limit > 0 && reached(c.Now.Limit) {
		killedAt = max(seen, c.Now.Limit)
		c.leastLimit = c.round(afterKill(killedAt))
	}
	if seen == 0 {
		killedAt = max(killedAt, c.Now.Request)
	}
	c.Floor(workload.Requests, killedAt, workload.OOMKilled, why)
	// No answer to this kill, now or earlier, is above this floor, so none is taken back.
	c.Floor(workload.Limits, max(afterKill(afterKill(seen)), c.leastLimit), workload.OOMKilled, why)
	if c.leastLimit > 0 && c.follows() {
		c.Target = max(c.Target, min(c.requestFor(c.leastLimit), c.most()))
	}
	c.Killed = c.leastLimit > 0 || reached(c.Now.Request) && c.Target > c.round(c.Now.Request)
}
