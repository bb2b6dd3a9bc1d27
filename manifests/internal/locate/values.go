package locate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/snugbot/snug/manifests/internal/block"
	"github.com/snugbot/snug/manifests/internal/cascade"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// A valuePath is a key among a release's values, whether or not a file of the repository sets it.
type valuePath struct {
	unit     *cascade.Unit
	release  *render.Release
	address  block.Address
	resource workload.Resource
	reaches  []workload.Field
}

// valuePaths returns the keys that could set each field, the best first. It probes the values that the charts have,
// defaults included, and then those that they lack.
func (l *Locator) valuePaths(ctx context.Context, fields []workload.Field) (map[workload.Field][]*valuePath, error) {
	collectors := map[*cascade.Unit]*collector{}
	for _, field := range fields {
		if unit := l.targets[field.ContainerRef].Unit; collectors[unit] == nil {
			collectors[unit] = l.collect(unit)
		}
	}
	probe := func(wanted func(workload.Field) bool, of func(*collector) []*valuePath) (map[workload.Field]*valuePath, error) {
		var paths []*valuePath
		seen := map[*cascade.Unit]bool{}
		for _, field := range fields {
			if unit := l.targets[field.ContainerRef].Unit; wanted(field) && !seen[unit] {
				seen[unit], paths = true, append(paths, of(collectors[unit])...)
			}
		}
		return l.probePaths(ctx, paths)
	}
	present, err := probe(func(f workload.Field) bool { return l.targets[f.ContainerRef].text(f.Slot) != "" }, func(c *collector) []*valuePath { return c.present })
	if err != nil {
		return nil, err
	}
	absent, err := probe(func(f workload.Field) bool { return present[f] == nil || len(present[f].reaches) > 1 }, func(c *collector) []*valuePath { return c.absent })
	if err != nil {
		return nil, err
	}

	paths := map[workload.Field][]*valuePath{}
	for _, field := range fields {
		order := []*valuePath{present[field], absent[field]}
		if present[field] == nil {
			order[0] = besidePresent(present, field)
		} else if absent[field] != nil && len(absent[field].reaches) < len(present[field].reaches) {
			slices.Reverse(order)
		}
		paths[field] = slices.DeleteFunc(order, func(path *valuePath) bool { return path == nil })
	}
	return paths, nil
}

// besidePresent returns an absent field's key in the block that gives only its container another amount.
func besidePresent(present map[workload.Field]*valuePath, field workload.Field) *valuePath {
	for _, slot := range workload.Slots {
		if sibling := present[workload.Field{ContainerRef: field.ContainerRef, Slot: slot}]; sibling != nil && len(sibling.reaches) == 1 && endsInSlot(sibling.address) {
			return &valuePath{unit: sibling.unit, release: sibling.release, address: sibling.address[:len(sibling.address)-2].To(string(field.Side), string(field.Resource))}
		}
	}
	return nil
}

// endsInSlot reports whether an address leads into an ordinary block, as one that ends in requests.cpu does.
func endsInSlot(address block.Address) bool {
	n := len(address)
	return n >= 2 && slices.Contains(workload.Slots, workload.Slot{Side: workload.Side(address[n-2].Key), Resource: workload.Resource(address[n-1].Key)})
}

// probePaths hands quantities straight to the charts, and returns the key that wins for each field.
func (l *Locator) probePaths(ctx context.Context, paths []*valuePath) (map[workload.Field]*valuePath, error) {
	texts := map[*valuePath]string{}
	for i, path := range paths {
		texts[path] = probeText(i, path.resource)
	}
	delta, err := sift(ctx, l, paths, func(some []*valuePath) (cascade.Edits, error) {
		values := map[string]map[string]map[string]any{}
		for _, path := range some {
			if values[path.unit.ID] == nil {
				values[path.unit.ID] = map[string]map[string]any{}
			}
			releases := values[path.unit.ID]
			if releases[path.release.Name] == nil {
				releases[path.release.Name] = block.Clone(path.release.Given)
			}
			path.address.Set(releases[path.release.Name], texts[path])
		}
		return cascade.Edits{Values: values}, nil
	})
	winners, reached := map[workload.Field]*valuePath{}, reach(delta)
	for _, path := range paths {
		path.reaches = reached[texts[path]]
		for _, field := range path.reaches {
			winners[field] = path
		}
	}
	return winners, err
}

// A collector gathers the keys of one unit's releases that hold an amount, and those that could.
type collector struct {
	amounts         amounts
	template        valuePath
	present, absent []*valuePath
}

func (l *Locator) collect(unit *cascade.Unit) *collector {
	c := &collector{amounts: l.amounts}
	for _, release := range unit.Releases {
		var values map[string]any
		if json.Unmarshal(release.All, &values) == nil {
			c.template = valuePath{unit: unit, release: release}
			c.walk(nil, nil, values)
		}
	}
	return c
}

var (
	blockKey = regexp.MustCompile(`(?i)resources?(requirements|spec)?$|^(size|sizing|compute)$`)
	sideKey  = regexp.MustCompile(`(?i)(request|limit)s?$`)
	// containerKeys are those beside which a chart may take a block that its defaults don't mention.
	containerKeys = []string{"image", "resourcesPreset"}
)

func (c *collector) add(to *[]*valuePath, address block.Address, r workload.Resource) {
	path := c.template
	path.address, path.resource = address, r
	*to = append(*to, &path)
}

func (c *collector) addBlock(address block.Address) {
	for _, slot := range workload.Slots {
		c.add(&c.absent, address.To(string(slot.Side), string(slot.Resource)), slot.Resource)
	}
}

func (c *collector) walk(at block.Address, labels []string, mapping map[string]any) {
	if _, has := mapping["resources"]; !has && (len(at) == 0 || slices.ContainsFunc(containerKeys, func(key string) bool { return mapping[key] != nil })) {
		c.addBlock(at.To("resources"))
	}
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		// Each subchart has a copy of the global values, and the parent's own win.
		if key != "global" || len(at) == 0 {
			c.entry(at, append(labels, key), mapping[key])
		}
	}
}

func (c *collector) entry(at block.Address, labels []string, value any) {
	key := labels[len(labels)-1]
	inner, isMap := value.(map[string]any)
	_, isRequests := inner["requests"].(map[string]any)
	_, isLimits := inner["limits"].(map[string]any)
	inBlock := len(labels) > 1 && blockKey.MatchString(labels[len(labels)-2]) && (key == "requests" || key == "limits")
	switch r, named := resourceIn(labels[len(labels)-1:]); {
	case isRequests || isLimits || blockKey.MatchString(key) && (value == nil || isMap && (len(inner) == 0 || key == "resources")):
		c.addBlock(at.To(key))
	case named && (value == nil || value == "") && sideKey.MatchString(key):
		c.add(&c.absent, at.To(key), r)
	case !named && !inBlock && isMap && len(inner) == 0 && sideKey.MatchString(key):
		c.add(&c.absent, at.To(key, "cpu"), workload.CPU)
		c.add(&c.absent, at.To(key, "memory"), workload.Memory)
	}
	switch value := value.(type) {
	case map[string]any:
		c.walk(at.To(key), labels, value)
	case []any:
		for i, item := range value {
			if inner, ok := item.(map[string]any); ok {
				c.walk(append(slices.Clone(at), block.Hop{Key: key, List: value, Index: i}), labels, inner)
			}
		}
	case string, float64:
		if r, ok := c.amounts.match(labels, fmt.Sprint(value)); ok {
			c.add(&c.present, at.To(key), r)
		}
	}
}
