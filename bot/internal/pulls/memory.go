package pulls

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snugbot/snug/gitops"
)

// A Record is a pull request and its marker.
type Record struct {
	gitops.Pull
	Marker Marker
	// Distrust says why there is no Marker. Such a pull request is never written to.
	Distrust string

	// above and below are the body around the marker.
	above, below string
	// claim is the marker even if it isn't trusted: it can only keep snug away.
	claim Marker
	// elsewhere says that the marker names another bot, and newer that it has a later format.
	elsewhere, newer bool
}

const closing = "**snug closed this:** "

// Marked returns the body with another marker. It loses the words of a closing that did not happen or was undone.
func (r *Record) Marked(m Marker) string {
	return r.above + m.String() + "\n\n" + r.text(m.Withdrawn)
}

// Withdrawn returns the body of a pull request that snug is about to close.
func (r *Record) Withdrawn(why string) string {
	marker := r.Marker
	marker.Withdrawn = true
	return r.above + marker.String() + "\n\n" + closing + prose(fmt.Sprintf("%.500s", why)) + ".\n\n" + r.text(false)
}

func (r *Record) text(withClosing bool) string {
	text := strings.TrimLeft(r.below, "\n")
	if strings.HasPrefix(text, closing) && !withClosing {
		_, text, _ = strings.Cut(text, "\n\n")
	}
	return text
}

// Read returns the record of a pull request.
func Read(pull gitops.Pull) *Record {
	r := &Record{Pull: pull}
	marker, above, below, err := parseBody(pull.Body)
	r.claim, r.newer = marker, errors.Is(err, errNewer)
	switch {
	case !pull.Ours:
		r.Distrust = "another account opened it"
	case err != nil:
		r.Distrust = err.Error()
	default:
		r.Marker, r.above, r.below = marker, above, below
	}
	return r
}

// Memory is what one bot's pull requests say of the past. The zero Memory is that of a first run.
type Memory struct {
	Bot
	// open and ended are trusted. The first is by number, and the second by the time of closing.
	open, ended []*Record
	// onBranch has the first open pull request of each branch, whoever's it is.
	onBranch map[string]*Record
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
	m := Memory{Bot: bot, onBranch: map[string]*Record{}, merged: map[subject]past{}, refused: map[subject][]past{}, raised: map[subject][]past{}}
	last, roots := map[int]int{}, slices.Compact(slices.Sorted(maps.Values(bot.Discovered)))
	for i, pull := range pulls {
		last[pull.Number] = i
	}
	for i, pull := range pulls {
		if last[pull.Number] != i {
			continue
		}
		record := Read(pull)
		record.elsewhere = record.claim.Moves != nil && !bot.wrote(record.claim, roots)
		if pull.State == gitops.PullOpen && m.onBranch[pull.Branch] == nil {
			m.onBranch[pull.Branch] = record
		}
		switch {
		case record.Distrust != "" || record.elsewhere || pull.Base != bot.Base:
		case pull.State == gitops.PullOpen:
			m.open = append(m.open, record)
		default:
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
