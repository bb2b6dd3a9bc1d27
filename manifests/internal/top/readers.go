package top

import (
	"context"
	"slices"

	"github.com/snugbot/snug/manifests/internal/cascade"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/roots"
	"github.com/snugbot/snug/manifests/workload"
)

// Note tells the graph what a cascade reads.
func (f Finder) Note(c *cascade.Baseline) {
	f.Graph.AddRoot(c.Name)
	for _, unit := range c.Units {
		node := c.Name
		if unit.Parent != nil || unit.Root.Chart != nil {
			node += " " + unit.ID
			f.Graph.Attach(c.Name, node)
		}
		f.attach(node, unit)
	}
}

func (f Finder) attach(node string, unit *cascade.Unit) {
	starts := f.Entries(unit.Root)
	if root := unit.Root; root.Chart == nil && root.Manifests == nil && root.Objects == nil && root.Path != "" {
		starts = []string{root.Path}
	}
	for _, name := range starts {
		if resolved, _, err := f.Repo.Resolve(name); err == nil && name != "" {
			f.Graph.Attach(node, resolved)
		}
	}
	f.Graph.Attach(node, slices.Concat(unit.Reads, unit.Consulted)...)
}

// NoteOthers tells the graph what the objects of every other cluster read, so that their files count as shared. It
// fetches nothing, and renders only what may lead further.
func (s *Sniffer) NoteOthers(ctx context.Context, engine *cascade.Engine, measured []*cascade.Baseline) error {
	own, below := newTwins(s.Finder, measured), coverage{}
	for _, c := range measured {
		below.add(s.Finder, c)
	}
	tops := slices.DeleteFunc(s.All(func(dir string) bool { return s.Leads(Chart(dir).Root) }), func(top Top) bool {
		return own.isTop(top.Root) || s.covered(top.Root, below, nil) || !s.Leads(below.without(top.Root))
	})
	renderer := engine.Renderer
	light := &cascade.Engine{
		Renderer: &render.Renderer{Repo: renderer.Repo, Helm: renderer.Helm, Cluster: renderer.Cluster, Local: true},
		Expander: engine.Expander, Elsewhere: engine.Elsewhere,
		Skip: func(unit *cascade.Unit) bool { return !s.Leads(unit.Root) },
	}
	others, err := s.Render(ctx, light, tops)
	for i := 0; err == nil && i < len(others); i++ {
		for _, unit := range others[i].Units {
			s.noteOther(others[i], unit, own)
			if written := s.written(unit); written != nil {
				var c *cascade.Baseline
				c, err = light.Baseline(ctx, others[i].Name, roots.Root{Objects: written})
				others = append(others, c)
			}
		}
	}
	return err
}

// written returns the carriers in the files of a unit that doesn't render, as the best guess at what it deploys.
func (s *Sniffer) written(unit *cascade.Unit) []workload.Object {
	if unit.Err == nil || unit.Root.Path == "" || unit.Root.Chart != nil || s.guessed[unit.Root.Path] {
		return nil
	}
	if s.guessed == nil {
		s.guessed = map[string]bool{}
	}
	s.guessed[unit.Root.Path] = true
	var carriers []workload.Object
	for _, name := range s.Files(unit.Root) {
		// What can't be read or parsed offers nothing.
		data, _ := s.Repo.Read(name)
		objects, _ := render.Objects(data)
		carriers = append(carriers, slices.DeleteFunc(objects, func(object workload.Object) bool { return !s.Expander.Carries(object) })...)
	}
	return carriers
}

func (s *Sniffer) noteOther(c *cascade.Baseline, unit *cascade.Unit, own *twins) {
	if unit.Parent == nil && unit.Root.Chart == nil || unit.Parent != nil && own.take(unit) {
		return
	}
	node := c.Name
	if unit.Parent != nil {
		node = cascade.Title(unit.CarriedBy()) + " in " + c.Name
	}
	s.Graph.AddRoot(node)
	s.attach(node, unit)
}

// twins tells the measured cascades where they turn up again below another top, as an app does in its cluster's list.
type twins struct {
	Finder
	tops []roots.Root
	// left counts the measured units that have no twin yet, by their carrier's kind and name.
	left    map[workload.Ref]int
	twinned map[*roots.Chart]bool
}

func newTwins(f Finder, measured []*cascade.Baseline) *twins {
	t := &twins{Finder: f, left: map[workload.Ref]int{}, twinned: map[*roots.Chart]bool{}}
	for _, c := range measured {
		t.tops = append(t.tops, c.Units[0].Root)
		for _, unit := range c.Units[1:] {
			t.left[carrierName(unit)]++
		}
	}
	return t
}

// carrierName leaves out the namespace, which may be given from above.
func carrierName(unit *cascade.Unit) workload.Ref {
	name := unit.CarriedBy().Ref()
	name.Namespace = ""
	return name
}

// isTop reports whether all that a root reads first is read first by a measured top of its kind.
func (t *twins) isTop(root roots.Root) bool {
	entries := t.Entries(root)
	return slices.ContainsFunc(t.tops, func(top roots.Root) bool {
		own := t.Entries(top)
		return (top.Chart == nil) == (root.Chart == nil) && !slices.ContainsFunc(entries, func(name string) bool { return !slices.Contains(own, name) })
	})
}

// take reports whether a unit is the first to repeat a measured one. A second is another cluster's.
func (t *twins) take(unit *cascade.Unit) bool {
	for _, top := range t.tops {
		if top.Chart != nil && !t.twinned[top.Chart] && unit.Root.Chart != nil && slices.Equal(t.Entries(top), t.Entries(unit.Root)) {
			t.twinned[top.Chart] = true
			return true
		}
	}
	name := carrierName(unit)
	if t.left[name] == 0 || !slices.ContainsFunc(unit.Line()[1:], t.holdsTop) {
		return false
	}
	t.left[name]--
	return true
}

func (t *twins) holdsTop(unit *cascade.Unit) bool {
	read := func(name string) bool { return slices.Contains(unit.Reads, name) }
	return slices.ContainsFunc(t.tops, func(top roots.Root) bool {
		if entries := t.Entries(top); top.Chart != nil {
			return read(entries[len(entries)-1])
		}
		return slices.ContainsFunc(t.Entries(top), read)
	})
}
