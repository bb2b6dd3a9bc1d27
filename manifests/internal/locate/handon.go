package locate

import (
	"maps"
	"regexp"
	"slices"

	"github.com/snugbot/snug/manifests/internal/block"
)

// A mapping is one among a release's values that may be all the values of another release.
type mapping struct {
	valuePath
	keys []string
	// offered is set for one that isn't there yet.
	offered bool
}

// valuesKey matches the keys under which a chart may take the values of another.
var valuesKey = regexp.MustCompile(`(?i)values(object|inline)?$`)

func (c *collector) addMapping(at block.Address, keys []string, offered bool) {
	c.mappings = append(c.mappings, mapping{valuePath{unit: c.template.unit, release: c.template.release, address: at}, keys, offered})
}

// valuesHeld returns the keys under which some of a list of apps hold values to hand on.
func valuesHeld(apps []any) []string {
	keys := map[string]bool{}
	for _, app := range apps {
		entries, _ := app.(map[string]any)
		for key, value := range entries {
			if _, isMap := value.(map[string]any); isMap && valuesKey.MatchString(key) {
				keys[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// offer notes that an app which has no values yet may take them where its neighbours hold theirs.
func (c *collector) offer(at block.Address, app any, keys []string) {
	entries, isMap := app.(map[string]any)
	for _, key := range keys {
		if isMap && entries[key] == nil {
			c.addMapping(at.To(key), nil, true)
		}
	}
}

// handOn adds a key of another release below each mapping whose keys that release was given. If some of these bear the
// release's name it takes only those, since in another app's values the key could break the render.
func (c *collector) handOn(below *valuePath) {
	names := letters(below.release.Release + " " + below.unit.CarriedBy().Ref().Name)
	var named, others []mapping
	for _, m := range c.mappings {
		switch {
		case slices.ContainsFunc(m.keys, func(key string) bool { _, given := below.release.Given[key]; return !given }):
		case slices.ContainsFunc(m.address, func(hop block.Hop) bool { return bears(names, hop) }):
			named = append(named, m)
		case !m.offered:
			others = append(others, m)
		}
	}
	if named == nil {
		named = others
	}
	for _, m := range named {
		c.template = m.valuePath
		c.add(&c.absent, slices.Concat(m.address, below.address), below.resource)
	}
}
