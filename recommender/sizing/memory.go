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

// answerKills raises what an OOM kill shows to be too low, and keeps memory from falling back. The answer depends
// only on what the killed container had, so a kill that stays in the window is answered once.
func (c *Course) answerKills(history *History) {
	if history == nil || history.OOMKills == 0 {
		return
	}
	const why = "the container was OOM-killed in the window, so memory stays above where that happened; it can fall once the kill has left the window"
	used := history.OOMMemory
	if used == 0 {
		c.Floor(workload.Requests, c.Now.Request, workload.OOMKilled, why)
		c.Killed = c.Target > c.round(c.Now.Request)
		return
	}
	// A limit under reach was the killer's. Samples miss the last rush, so where the killed container's limit is
	// unknown, that is any limit which is lower than the answer. A request that must follow gets the smaller answer.
	answer := used.Scale(5, 4)
	reach := used + 1
	if history.OOMLimit == 0 {
		if !c.follows() {
			answer = used.Scale(3, 2)
		}
		reach = answer
	}
	killedAt := used
	if c.Now.Limit > 0 && c.Now.Limit < reach {
		killedAt, c.leastLimit = max(used, c.Now.Limit), c.round(answer)
	}
	c.Floor(workload.Requests, killedAt, workload.OOMKilled, why)
	c.Floor(workload.Limits, answer, workload.OOMKilled, why)
	if c.leastLimit > 0 && c.follows() {
		c.Target = max(c.Target, min(c.requestFor(c.leastLimit), c.most()))
	}
	c.Killed = c.leastLimit > 0 || c.Now.Request < used.Scale(5, 4) && c.Target > c.round(c.Now.Request)
}
