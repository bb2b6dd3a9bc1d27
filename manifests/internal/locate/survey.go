package locate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/kustomization"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A mark is a key that a probe adds to a document, or an annotation that it adds to a kustomization. Kustomize carries
// marks along like any other key, so a rendered object shows what it was made from, whatever it is called by then.
const markPrefix = "snug-probe-"

// A survey is what one render of marked files shows.
type survey struct {
	winners map[workload.Field]*value
	objects map[workload.Ref]*origin
}

// An origin is a rendered object and what it was made from.
type origin struct {
	object workload.Object
	blocks []render.Block
	// documents went into the object: the object's own first, then its patches.
	documents []*document
	// layers are the kustomizations that the object passed through, from the narrowest to the root.
	layers []layer
}

type layer struct {
	file    string
	breadth int
	*kustomization.File
}

func (l *Locator) survey(ctx context.Context) (*survey, error) {
	var (
		found  scan
		layers []layer
		batch  probes
	)
	for _, name := range l.Baseline.Reads {
		data, err := l.Baseline.Repo().Read(name)
		if err != nil {
			return nil, err
		}
		found.file(name, nil, data)
		if layer, ok := l.layer(name); ok {
			layers = append(layers, layer)
		}
	}
	texts := make([]string, len(found.values))
	for i, v := range found.values {
		texts[i] = batch.amount(v.Scalar, v.resource)
	}
	for i, doc := range found.documents {
		if mark := markPrefix + strconv.Itoa(i); doc.IsOperations() {
			batch.add(edit.Scalar{File: doc.File, Path: doc.Path.To(splice.Append)}, edit.Operation("add", "/"+mark, splice.Text("x")))
		} else {
			batch.add(edit.Scalar{File: doc.File, Path: doc.Path.To(splice.Key(mark))}, splice.Text("x"))
		}
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(a.breadth, b.breadth) })
	for i, layer := range layers {
		batch.add(edit.Scalar{File: layer.file, Path: splice.Path{splice.Index(0), splice.Key("commonAnnotations"), splice.Key(markPrefix + strconv.Itoa(i))}}, splice.Text("x"))
	}

	delta, err := batch.run(ctx, l.Baseline)
	if err != nil {
		return nil, err
	}
	s := &survey{winners: map[workload.Field]*value{}, objects: map[workload.Ref]*origin{}}
	reached := reach(delta)
	for i, v := range found.values {
		v.reaches = reached[texts[i]]
		for _, field := range v.reaches {
			s.winners[field] = v
		}
	}
	for i, marked := range delta.Objects {
		object := l.Baseline.Objects[i]
		o := &origin{object: object, blocks: render.Blocks(object), documents: marks(marked, found.documents), layers: marks(marked.Map("metadata", "annotations"), layers)}
		for _, doc := range o.documents {
			doc.feeds++
		}
		slices.SortStableFunc(o.documents, func(a, b *document) int { return cmp.Compare(b.completeness(), a.completeness()) })
		if len(o.blocks) > 0 {
			s.objects[l.Baseline.Names[i]] = o
		}
	}
	return s, nil
}

// marks returns the items whose marks are among a mapping's keys, in their own order.
func marks[T any](mapping workload.Object, items []T) []T {
	var indexes []int
	for key := range mapping {
		number, marked := strings.CutPrefix(key, markPrefix)
		if index, err := strconv.Atoi(number); marked && err == nil && index >= 0 && index < len(items) {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	found := make([]T, len(indexes))
	for i, index := range indexes {
		found[i] = items[index]
	}
	return found
}

// completeness tells an object from its patches: only the object has to have a selector or a schedule.
func (doc *document) completeness() int {
	spec := edit.Child(doc.Node, "spec")
	switch {
	case edit.Child(spec, "selector") != nil || edit.Child(spec, "schedule") != nil:
		return 2
	case doc.IsOperations():
		return 0
	default:
		return 1
	}
}

func (o *origin) block(container string) render.Block {
	return o.blocks[slices.IndexFunc(o.blocks, func(block render.Block) bool { return block.Container == container })]
}

// isVariable reports whether the field renders as something other than a quantity.
func (s *survey) isVariable(field workload.Field) bool {
	text := s.objects[field.Ref].block(field.Container).Holder.Text("resources", string(field.Side), string(field.Resource))
	_, err := field.Resource.Parse(text)
	return text != "" && err != nil
}
