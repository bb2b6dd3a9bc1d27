package estimate

import "github.com/snugbot/snug/manifests/workload"

// crashLoop is the number of kills in a day that no node's shortage explains.
const crashLoop = 3

// killedAt returns the most memory that a killed container is known to have used, and the highest limit that one had.
// Both are measurements and never an earlier answer, so repeated kills don't compound.
func (c *calendar) killedAt() (used, limit workload.Amount) {
	for i, d := range c.days {
		if d.Kills == 0 {
			continue
		}
		// The sample that reports a kill is often the restarted container's, so the whole day and the one before count.
		seen := d.Peak[memory]
		if i > 0 && c.days[i-1].Number == d.Number-1 {
			seen = max(seen, c.days[i-1].Peak[memory])
		}
		// Samples miss the last rush to a limit. A lone kill far below it was the node's, unless the container has
		// hardly been seen at all.
		if 2*seen >= d.Limit || d.Kills >= crashLoop || seen == 0 || c.minutes(memory) < crashLoop {
			seen = max(seen, d.Limit)
		}
		used, limit = max(used, seen), max(limit, d.Limit)
	}
	return used, limit
}
