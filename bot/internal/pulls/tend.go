package pulls

import (
	"fmt"
	"slices"

	"github.com/snugbot/snug/bot/internal/decide"
	"github.com/snugbot/snug/manifests/workload"
)

// tend returns the step for an open pull request, given the changes that belong in it now.
func (p *Plan) tend(record *Record, groups []decide.Group) Step {
	step := p.newStep(record.Marker.Group, groups)
	step.Record, step.Branch, step.Title = record, record.Branch, record.Title
	with := func(action Action, detail string) Step {
		step.Action, step.Detail = action, detail
		return step
	}
	moves := record.Marker.Moves
	branch, exists := p.Branch(record.Branch)
	switch step.Unseen = !exists || !p.covers(record); {
	case !exists:
		return with(Held, "its branch was made or deleted during this run")
	case step.Unseen:
		return with(Held, outOfScope)
	case !branch.Ours:
		return with(Held, touched)
	case len(groups) == 0:
		if why := p.needless(record); why != "" {
			return with(Closed, why)
		}
		if slices.ContainsFunc(moves, func(m Move) bool { return !p.borderline(m) }) {
			return with(Held, "this run has too little to say whether it is still needed")
		}
		return with(Unchanged, "")
	}
	why, forced := p.outdated(record, step.moves)
	if why == "" {
		return with(Unchanged, "")
	}
	if freeze := p.frozen(step.moves); freeze != "" && !step.value.urgent {
		return with(Held, why+", but "+freeze)
	}
	step.Forced = forced
	return with(Updated, why)
}

const (
	outOfScope = "it has workloads that this run leaves out"
	touched    = "someone else has committed to the branch"
)

// inScope reports whether a run looks at a workload. A source may know it by the name of its runner.
func (p *Plan) inScope(ref workload.Ref) bool {
	w := p.workloads[ref]
	return p.Filter.Matches(ref) || w != nil && p.Filter.Matches(w.Runner)
}

func (p *Plan) covers(record *Record) bool {
	return !slices.ContainsFunc(record.Marker.Moves, func(m Move) bool { return !p.inScope(m.Ref) })
}

// Foreign reports whether a step is about nothing that a narrowed run looks at.
func (p *Plan) Foreign(step Step) bool {
	return step.Unseen && len(step.Groups) == 0 && !slices.ContainsFunc(step.Record.Marker.Moves, func(m Move) bool { return p.inScope(m.Ref) })
}

// duplicate returns the step for the second open pull request of a group.
func (p *Plan) duplicate(record, first *Record) Step {
	step := Step{Action: Closed, Detail: SameAs(first), Title: record.Title, Branch: record.Branch, Record: record, Twin: record.Branch == first.Branch}
	branch, _ := p.Branch(record.Branch)
	if step.Unseen = !p.covers(record); step.Unseen {
		step.Action, step.Detail = Held, outOfScope
	} else if !step.Twin && !branch.Ours {
		step.Action, step.Detail = Held, touched
	}
	return step
}

// SameAs says why a duplicate is closed.
func SameAs(first *Record) string {
	return fmt.Sprintf("pull request %d is about the same workloads", first.Number)
}

// Outdated reports whether an update is still called for, once what failed its proof is left out.
func (p *Plan) Outdated(step Step, proved Proposal) bool {
	why, _ := p.outdated(step.Record, p.movesOf(proved))
	return why != ""
}

// outdated says why a pull request should get the wanted moves, or is empty, and whether that outweighs an approval.
func (p *Plan) outdated(record *Record, wanted []Move) (why string, forced bool) {
	marker, drift := record.Marker, ""
	has := bySubject(marker.Moves)
	for _, move := range wanted {
		old, ok := has[move.subject()]
		delete(has, move.subject())
		switch {
		case ok && old.From != move.From:
			return "the base has other amounts now", true
		case move.urgent() && (!ok || move.To.above(old.To) && (move.Kill.After(old.Kill) || move.Restores > old.Restores)):
			return "it has an OOM kill or throttling to answer", true
		case ok && p.undercut(old) && move.To.above(old.To):
			return "the container was OOM-killed with more memory than this would give it", true
		case !ok:
			drift = "there is more to change"
		case p.differs(move, old.To):
			drift = "the need has changed"
		}
	}
	for _, old := range has {
		if p.evidence(old, marker.Group) != "" {
			drift = "part of it is no longer needed"
			forced = forced || p.undercut(old)
		}
	}
	switch branch, _ := p.Branch(record.Branch); {
	case branch.Trailers[amountsTrailer] != amounts(marker.Moves):
		return "its text and its branch disagree", true
	case conflicts(p.Base.FS, marker.Spots):
		return "it conflicts with " + p.Base.Name, true
	default:
		return drift, forced
	}
}

// undercut reports whether a proposed decrease of memory goes below where a container is now known to have been killed.
func (p *Plan) undercut(move Move) bool {
	history := p.data[move.ContainerRef].History
	return move.Resource == workload.Memory && move.lowers() && history != nil && history.OOMKills > 0 &&
		(history.OOMMemory == 0 || move.To.Request < history.OOMMemory)
}

// differs reports whether the wanted amounts are far enough from the proposed ones for a push. No drift passes a cap.
func (p *Plan) differs(wanted Move, proposed Pair) bool {
	bound := slices.ContainsFunc(p.skipsOf(wanted), func(s workload.Skip) bool { return s.Reason == workload.DoesNotFit || s.Reason == workload.Policy })
	return bound && proposed.above(wanted.To) || p.far(wanted, proposed.Request, wanted.To.Request) || p.far(wanted, proposed.Limit, wanted.To.Limit)
}

func (p *Plan) far(move Move, from, to workload.Amount) bool {
	least, change := p.Config.For(move.ContainerRef, move.Resource).MinChange, max(to-from, from-to)
	return change > 0 && change >= least.Amount && change*100 >= from*workload.Amount(least.Percent)
}

// AutoMerge reports whether the forge should merge a pull request by itself, if it is up to date.
func (p *Plan) AutoMerge(m Marker) bool {
	return m.Safe && p.frozen(m.Moves) == "" && !slices.ContainsFunc(m.Moves, func(move Move) bool {
		habits := p.habits(move.Ref)
		// Nor what a person has had doubts about.
		doubted := len(p.refusals(move)) > 0 || move.lowers() && (len(p.Memory.raised[move.subject()]) > 0 || p.takenBack(move))
		w := p.workloads[move.Ref]
		return !habits.AutoMerge || habits.Draft || !move.within(habits.AutoMergePercent) || doubted || w == nil || Proposal{}.downtime(w)
	})
}

// takenBack reports whether the last merged amounts of a subject were raised since, or were a restore.
func (p *Plan) takenBack(move Move) bool {
	last, ok := p.Memory.merged[move.subject()]
	return ok && (last.Restores > 0 || move.From.above(last.To))
}
