package pulls

import "slices"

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
