package pulls

import (
	"slices"
	"time"

	"github.com/snugbot/snug/gitops"
)

// Memory is what one bot's pull requests say of the past. The zero Memory is that of a first run.
type Memory struct {
	Bot
	// ids has the bot's own, and then those that it had with other roots.
	ids []string
	// open and ended are trusted. The first is by number, and the second by the time of closing.
	open, ended []*Record
	// onBranch has the first open pull request of each branch, whoever's it is.
	onBranch map[string]*Record
	// lastEnd has when a pull request of each branch last ended, whoever's it was.
	lastEnd map[string]time.Time
	// merged has the last merged move of each subject.
	merged map[subject]past
	// refused has the moves that people closed or took back since then, and raised all that they ever raised again.
	refused, raised map[subject][]past
}

// A past move is one of an ended pull request.
type past struct {
	Move
	*Record
}

// Remember reads the open and then the closed pull requests of a repository. One that is listed twice has just closed.
func Remember(pulls []gitops.Pull, bot Bot) Memory {
	m := Memory{
		Bot: bot, ids: []string{bot.id(bot.owner(bot.Roots))}, onBranch: map[string]*Record{}, lastEnd: map[string]time.Time{},
		merged: map[subject]past{}, refused: map[subject][]past{}, raised: map[subject][]past{},
	}
	last, wrote := map[int]int{}, bot.author()
	for i, pull := range pulls {
		last[pull.Number] = i
	}
	for i, pull := range pulls {
		if last[pull.Number] != i {
			continue
		}
		record := Read(pull)
		record.elsewhere = record.claim.Moves != nil && !wrote(record.claim)
		if pull.State == gitops.PullOpen && m.onBranch[pull.Branch] == nil {
			m.onBranch[pull.Branch] = record
		}
		if pull.Closed.After(m.lastEnd[pull.Branch]) {
			m.lastEnd[pull.Branch] = pull.Closed
		}
		if record.Distrust != "" || record.elsewhere || pull.Base != bot.Base {
			continue
		}
		if id := bot.id(record.Marker.Owner); !slices.Contains(m.ids, id) {
			m.ids = append(m.ids, id)
		}
		if pull.State == gitops.PullOpen {
			m.open = append(m.open, record)
		} else {
			m.ended = append(m.ended, record)
		}
	}
	slices.SortStableFunc(m.ended, func(a, b *Record) int { return a.Closed.Compare(b.Closed) })
	for _, record := range m.ended {
		m.learn(record)
	}
	return m
}

func (m *Memory) learn(record *Record) {
	for _, move := range record.Marker.Moves {
		s := move.subject()
		switch {
		case record.State == gitops.PullMerged:
			m.merged[s] = past{move, record}
			delete(m.refused, s)
			if !move.Raised.IsZero() {
				m.raised[s] = append(m.raised[s], past{move, record})
			}
		case !record.Marker.Withdrawn:
			m.refused[s] = append(m.refused[s], past{move, record})
		}
	}
}

// Twins returns this bot's open pull requests on a branch, but for the one with the lowest number, and that one.
func (m Memory) Twins(branch string) (first *Record, others []*Record) {
	others = slices.DeleteFunc(slices.Clone(m.open), func(r *Record) bool { return r.Branch != branch })
	if len(others) == 0 {
		return nil, nil
	}
	return others[0], others[1:]
}
