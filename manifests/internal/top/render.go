package top

import (
	"context"
	"slices"

	"github.com/snugbot/snug/manifests/internal/cascade"
	"github.com/snugbot/snug/manifests/roots"
)

// Render returns the cascades of tops, less those that an object of another one deploys.
func (s *Sniffer) Render(ctx context.Context, engine *cascade.Engine, tops []Top) ([]*cascade.Baseline, error) {
	// Those that may lead further go first, which spares rendering what they lead to once more.
	var leading, rest []Top
	for _, top := range tops {
		if s.Leads(top.Root) {
			leading = append(leading, top)
		} else {
			rest = append(rest, top)
		}
	}
	var all []*cascade.Baseline
	below := coverage{}
	for _, top := range append(leading, rest...) {
		if top.Root = below.without(top.Root); s.covered(top.Root, below, nil) {
			continue
		}
		c, err := engine.Baseline(ctx, top.Name, top.Root)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
		below.add(s.Finder, c)
	}
	dropped := map[*cascade.Baseline]bool{}
	return slices.DeleteFunc(all, func(c *cascade.Baseline) bool {
		dropped[c] = true
		dropped[c] = s.covered(c.Units[0].Root, below, dropped)
		return dropped[c]
	}), nil
}

// coverage has, for each file, the cascades that read it below their top.
type coverage map[string][]*cascade.Baseline

func (below coverage) add(f Finder, c *cascade.Baseline) {
	for _, unit := range c.Units[1:] {
		for _, name := range slices.Concat(unit.Reads, unit.Consulted, f.Entries(unit.Root), f.Files(unit.Root)) {
			if !slices.Contains(below[name], c) {
				below[name] = append(below[name], c)
			}
		}
	}
}

func (below coverage) has(name string, ignored map[*cascade.Baseline]bool) bool {
	return slices.ContainsFunc(below[name], func(c *cascade.Baseline) bool { return !ignored[c] })
}

func (s *Sniffer) covered(root roots.Root, below coverage, ignored map[*cascade.Baseline]bool) bool {
	return root.Objects == nil && !slices.ContainsFunc(s.Entries(root), func(name string) bool { return !below.has(name, ignored) })
}

// without takes from a folder of manifests the files that an object deploys.
func (below coverage) without(root roots.Root) roots.Root {
	if root.Manifests != nil {
		root.Manifests = slices.DeleteFunc(slices.Clone(root.Manifests), func(name string) bool { return below.has(name, nil) })
	}
	return root
}
