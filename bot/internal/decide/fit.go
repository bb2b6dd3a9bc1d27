package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/snugbot/snug/manifests/workload"
)

// fit cuts the planned moves until every pod would be admitted and scheduled, and every rollout has its quota.
func (p *plan) fit() {
	var budgets []budget
	for _, pod := range p.pods {
		if len(pod.changedKnots()) == 0 {
			continue
		}
		for _, r := range workload.Resources {
			budgets = append(budgets, pod.ownBudget(r)...)
			budgets = append(budgets, pod.rangeBudgets(r)...)
		}
		budgets = append(budgets, pod.nodeBudgets(p.cluster.nodes.Eligible(pod.Workload))...)
	}
	budgets = append(budgets, p.quotaBudgets()...)
	// A cut for one budget can break another, such as a ratio. Moves only ever shrink, so this ends.
	for again := true; again; {
		again = false
		for _, b := range budgets {
			again = b.share() || again
		}
	}
}

// atMost caps what a pod counts for in a slot.
func (p *pod) atMost(slot workload.Slot, most workload.Amount, why string) budget {
	return budget{cells: p.cells[slot.Resource], side: slot.Side, why: why, broken: func() bool {
		return p.total(slot, true) > max(most, p.total(slot, false))
	}}
}

// ownBudget keeps the containers' requests within the pod's own resources.
func (p *pod) ownBudget(r workload.Resource) []budget {
	most, ok := p.Budget.Request(r)
	if !ok {
		return nil
	}
	slot := workload.Slot{Side: workload.Requests, Resource: r}
	return []budget{{
		cells: p.cells[r], side: slot.Side,
		broken: func() bool { return p.Sum(p.amounts(slot, true)) > max(most, p.Sum(p.amounts(slot, false))) },
		why:    fmt.Sprintf("the containers share the pod's own %s; raise spec.resources to go further", r.Format(most)),
	}}
}

// rangeBudgets keeps the pod's totals within its LimitRanges.
func (p *pod) rangeBudgets(r workload.Resource) []budget {
	var budgets []budget
	requests, limits := workload.Slot{Side: workload.Requests, Resource: r}, workload.Slot{Side: workload.Limits, Resource: r}
	for _, l := range p.ranges {
		if !l.Pod {
			continue
		}
		why := func(what, amount string) string {
			return fmt.Sprintf("LimitRange %s sets a pod's %s at %s; change the LimitRange to go further", l.Name, what, amount)
		}
		if most, ok := l.Max[r]; ok {
			why := why("maximum", r.Format(most))
			budgets = append(budgets, p.atMost(limits, most, why), p.atMost(requests, most, why))
		}
		if least, ok := l.Min[r]; ok {
			for _, slot := range []workload.Slot{requests, limits} {
				budgets = append(budgets, budget{cells: p.cells[r], side: slot.Side, falls: true, why: why("minimum", r.Format(least)), broken: func() bool {
					return p.total(slot, true) < min(least, p.total(slot, false))
				}})
			}
		}
		if ratio := l.Ratio[r]; ratio > 0 {
			allowed := func(planned bool) bool { return ratio.Allows(p.total(requests, planned), p.total(limits, planned)) }
			b := budget{cells: p.cells[r], why: why("highest ratio of limit to request", ratio.String()), broken: func() bool { return !allowed(true) && allowed(false) }}
			// Both lower requests and higher limits break a ratio.
			for _, cut := range []budget{{side: workload.Requests, falls: true}, {side: workload.Limits}} {
				b.side, b.falls = cut.side, cut.falls
				budgets = append(budgets, b)
			}
		}
	}
	return budgets
}

// nodeBudgets keeps a pod within one node: the one that holds the most of it or, for a DaemonSet, each of them.
func (p *pod) nodeBudgets(nodes []workload.Node) []budget {
	if len(nodes) == 0 {
		return nil
	}
	now, planned := workload.Amounts{}, workload.Amounts{}
	for _, r := range workload.Resources {
		slot := workload.Slot{Side: workload.Requests, Resource: r}
		now[r], planned[r] = p.total(slot, false), p.total(slot, true)
	}
	// A node that can't hold the pod even without its increases comes last.
	score := func(node workload.Node) (sum float64) {
		for _, r := range workload.Resources {
			sum += float64(min(node.Allocatable[r], planned[r])+1) / float64(planned[r]+1)
			if node.Allocatable[r] < min(now[r], planned[r]) {
				sum -= float64(len(workload.Resources))
			}
		}
		return sum
	}
	node, which := slices.MaxFunc(nodes, func(a, b workload.Node) int { return cmp.Compare(score(a), score(b)) }), "largest"
	var budgets []budget
	for _, r := range workload.Resources {
		if p.Kind == "DaemonSet" {
			node, which = slices.MinFunc(nodes, func(a, b workload.Node) int { return cmp.Compare(a.Allocatable[r], b.Allocatable[r]) }), "smallest"
		}
		budgets = append(budgets, p.atMost(workload.Slot{Side: workload.Requests, Resource: r}, node.Allocatable[r],
			fmt.Sprintf("the %s node that the pod may run on, %s, holds %s; use larger nodes to go further", which, node.Name, r.Format(node.Allocatable[r]))))
	}
	return budgets
}
