package pulls

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/snugbot/snug/bot/internal/decide"
	"github.com/snugbot/snug/gitops"
	"github.com/snugbot/snug/manifests/workload"
)

// propose returns the step for a group that has no open pull request.
func (p *Plan) propose(name string, groups []decide.Group) Step {
	step := p.newStep(name, groups)
	if step.Branch, step.Record = p.freeBranch(name); step.Record != nil {
		step.Action, step.Detail = Held, step.Record.Distrust+", so snug leaves it alone; close it to get a new one"
		return step
	}
	step.Action = Opened
	return step
}

// trifling returns skips for a pure decrease that frees less than is worth a restart.
func (p *Plan) trifling(group decide.Group) []workload.Skip {
	least, proposal := p.habits(group.Changes[0].Ref).MinSaving, p.unproved(group)
	if len(least) == 0 || slices.ContainsFunc(p.movesOf(proposal), func(m Move) bool { return !m.lowers() }) {
		return nil
	}
	freed := proposal.Freed()
	var frees []string
	for _, r := range workload.Resources {
		if amount, stated := least[r]; freed[r] > 0 && (!stated || freed[r] >= amount) {
			return nil
		} else if freed[r] > 0 {
			frees = append(frees, roughly(r, freed[r]))
		}
	}
	var skips []workload.Skip
	for _, change := range group.Changes {
		skips = append(skips, change.Skip("", workload.SmallChange, "it would free %s, which is not worth a restart (pullRequests.minSaving)", cmp.Or(list(frees), "nothing")))
	}
	return skips
}

// refusals returns the ended pull requests in which a person said no to a change of the same subject, the newest last.
func (p *Plan) refusals(move Move) []past {
	refusals := p.Memory.refused[move.subject()]
	// A decrease that was taken back is a floor, and doesn't come this far.
	if last, ok := p.Memory.merged[move.subject()]; ok && !last.lowers() && move.From == last.From {
		return append([]past{last}, refusals...)
	}
	return refusals
}

// refuse makes a step Declined if a person has said no to each of its moves.
func (p *Plan) refuse(step *Step) bool {
	var last *Record
	for _, move := range step.moves {
		refusals := p.refusals(move)
		i := slices.IndexFunc(refusals, func(refused past) bool {
			// A container that keeps being killed asks again after a day, and not at each run.
			news := !move.Kill.IsZero() && (refused.Kill.IsZero() || move.Kill.After(refused.Closed.Add(day)))
			return move.resembles(refused.Move) && !news && move.Restores <= refused.Restores
		})
		if i < 0 {
			return false
		}
		if last == nil || refusals[i].Number > last.Number {
			last = refusals[i].Record
		}
	}
	step.Action, step.Record, step.Detail = Declined, last, "about these amounts were declined on "+date(last.Closed)
	if last.State == gitops.PullMerged {
		step.Detail = "about these amounts were merged and then reverted"
	}
	return true
}

// frozen says why nothing may be proposed for moves now, or is empty.
func (p *Plan) frozen(moves []Move) string {
	for _, move := range moves {
		if end, frozen := p.habits(move.Ref).Freeze.Until(p.now); frozen {
			return "a freeze lasts until " + moment(end)
		}
	}
	return ""
}

// postpone makes a step Waiting in a freeze. Room decides about one that is urgent.
func (p *Plan) postpone(step *Step) bool {
	why := p.frozen(step.moves)
	if why == "" || step.value.urgent {
		return false
	}
	step.Action, step.Detail = Waiting, why
	return true
}

// A value ranks proposals: by risk, and then by savings.
type value struct {
	urgent bool
	// shortfall is the largest part of a new request that is lacking today. Savings is in cores.
	shortfall, savings float64
}

// memoryPerCore is what costs about as much as a core does.
const memoryPerCore = 8 * workload.Gi

func valueOf(proposal Proposal, moves []Move) value {
	freed := proposal.Freed()
	v := value{savings: float64(freed[workload.CPU])/float64(workload.Core) + float64(freed[workload.Memory])/float64(memoryPerCore)}
	for _, move := range moves {
		v.urgent = v.urgent || move.urgent()
		if move.To.Request > move.From.Request {
			v.shortfall = max(v.shortfall, 1-float64(move.From.Request)/float64(move.To.Request))
		}
	}
	return v
}

func (v value) compare(other value) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(rank[v.urgent]-rank[other.urgent], cmp.Compare(v.shortfall, other.shortfall), cmp.Compare(v.savings, other.savings))
}

const (
	// idleTime is how long a pull request that nobody touches counts towards the limits.
	idleTime = 30 * day
	// urgentPerHour is how many urgent pull requests may have been opened in the last hour for another to pass a limit
	// or a freeze. A failing node kills many containers at once.
	urgentPerHour = 3
)

// room counts what the limits are about.
type room struct {
	now          time.Time
	open, urgent int
	byNamespace  map[string]int
}

func newRoom(m Memory, now time.Time) room {
	r := room{now: now, byNamespace: map[string]int{}}
	for _, record := range slices.Concat(m.open, m.ended) {
		if record.State == gitops.PullOpen {
			r.count(record, 1)
		}
		if record.Marker.Urgent && now.Sub(record.Created) < time.Hour {
			r.urgent++
		}
	}
	return r
}

func (r *room) count(record *Record, n int) {
	if r.now.Sub(record.Updated) < idleTime {
		r.add(record.Marker.Moves, n)
	}
}

func (r *room) add(moves []Move, n int) {
	r.open += n
	for _, namespace := range namespaces(moves) {
		r.byNamespace[namespace] += n
	}
}

// Full says why a step's pull request can't be opened now, or is empty. Ask in the order of the steps, and call Took for
// each that is opened: one that fails its proof leaves its place to the next.
func (p *Plan) Full(step Step) string {
	why, most := p.frozen(step.moves), p.Config.PullRequests.Limit()
	for _, move := range step.moves {
		if limit := p.habits(move.Ref).NamespaceLimit; limit < most && p.room.byNamespace[move.Namespace] >= limit {
			why = cmp.Or(why, fmt.Sprintf("pullRequests.namespaceLimit allows its namespace %d open at once", limit))
		}
	}
	if p.room.open >= most {
		why = cmp.Or(why, fmt.Sprintf("pullRequests.limit allows %d open at once", most))
	}
	switch {
	case why == "" || !step.value.urgent:
		return why
	case p.room.urgent >= urgentPerHour:
		return fmt.Sprintf("%s, and only %d urgent ones an hour pass that", why, urgentPerHour)
	default:
		return ""
	}
}

// Took counts a step's pull request as opened.
func (p *Plan) Took(step Step) {
	if p.room.add(step.moves, 1); step.value.urgent {
		p.room.urgent++
	}
}
