package checkpoint

import (
	"slices"
	"strings"
	"time"

	"github.com/snugbot/snug/recommender/internal/estimate"
)

// A Container is the history of one container, over all its pods.
type Container struct {
	estimate.Usage
	Name string
	// Loaded is the time up to which the Usage holds what Prometheus knows. It is zero before the first load.
	Loaded time.Time
}

// Containers are in the order of their names. For the few of a workload, a map would take a tenth of all memory.
type Containers []*Container

func (all Containers) find(name string) (int, bool) {
	return slices.BinarySearchFunc(all, name, func(c *Container, name string) int { return strings.Compare(c.Name, name) })
}

// Get returns nil for a name that is unknown.
func (all Containers) Get(name string) *Container {
	if index, found := all.find(name); found {
		return all[index]
	}
	return nil
}

// Put replaces any container of the same name.
func (all *Containers) Put(c *Container) {
	if index, found := all.find(c.Name); found {
		(*all)[index] = c
	} else {
		*all = slices.Insert(*all, index, c)
	}
}

// Names lists the names in order.
func (all Containers) Names() []string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.Name
	}
	return names
}
