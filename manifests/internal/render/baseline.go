package render

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/workload"
)

// ErrOtherObjects means that an edit added or removed an object.
var ErrOtherObjects = errors.New("the edit adds or removes an object")

// A Baseline is a root as it renders today, which edits are compared with.
type Baseline struct {
	Root
	Output
	// Names has the name of each object in the cluster, which may have a namespace that the render lacks.
	Names    []workload.Ref
	renderer *Renderer
}

// Baseline renders a root as it is.
func (r *Renderer) Baseline(ctx context.Context, root Root) (*Baseline, error) {
	output, err := r.Render(ctx, root, nil)
	baseline := &Baseline{Root: root, Output: output, renderer: r}
	for _, object := range output.Objects {
		baseline.Names = append(baseline.Names, object.Ref())
	}
	return baseline, err
}

// Repo returns the repository of the root.
func (b *Baseline) Repo() *files.Repo {
	return b.renderer.Repo
}

// Live returns the objects under the names that they have in the cluster.
func (b *Baseline) Live() []workload.Object {
	objects := slices.Clone(b.Objects)
	for i, object := range objects {
		if object.Ref() != b.Names[i] {
			metadata := maps.Clone(object.Map("metadata"))
			metadata["namespace"] = b.Names[i].Namespace
			objects[i] = maps.Clone(object)
			objects[i]["metadata"] = map[string]any(metadata)
		}
	}
	return objects
}

// A Delta is what an edit does to a root.
type Delta struct {
	// Objects has the edited render, in the order of the baseline's.
	Objects []workload.Object
	// Amounts has the new text of each field that differs. It is empty for one that was lost.
	Amounts map[workload.Field]string
	// Disturbed lists the objects that differ in anything else.
	Disturbed []workload.Ref
}

// Try renders the root with edits.
func (b *Baseline) Try(ctx context.Context, edits files.Overlay) (Delta, error) {
	output, err := b.renderer.Render(ctx, b.Root, edits)
	if err != nil {
		return Delta{}, err
	}
	if len(output.Objects) != len(b.Objects) {
		return Delta{}, ErrOtherObjects
	}
	delta := Delta{Objects: output.Objects, Amounts: map[workload.Field]string{}}
	for i, after := range output.Objects {
		if reflect.DeepEqual(b.Objects[i], after) {
			continue
		}
		oldAmounts, oldRest := split(b.Names[i], b.Objects[i])
		newAmounts, newRest := split(b.Names[i], after)
		if !reflect.DeepEqual(oldRest, newRest) {
			delta.Disturbed = append(delta.Disturbed, b.Names[i])
		}
		for field, text := range newAmounts {
			if text != oldAmounts[field] {
				delta.Amounts[field] = text
			}
		}
	}
	return delta, nil
}

// split returns the text of every slot of every container, and a copy of the object without them.
func split(name workload.Ref, object workload.Object) (map[workload.Field]string, workload.Object) {
	rest := workload.Object(clone(map[string]any(object)).(map[string]any))
	amounts := map[workload.Field]string{}
	for _, block := range Blocks(rest) {
		resources := block.Holder.Map("resources")
		for _, slot := range workload.Slots {
			field := workload.Field{ContainerRef: workload.ContainerRef{Ref: name, Container: block.Container}, Slot: slot}
			amounts[field] = resources.Text(string(slot.Side), string(slot.Resource))
			delete(resources.Map(string(slot.Side)), string(slot.Resource))
			if len(resources.Map(string(slot.Side))) == 0 {
				delete(resources, string(slot.Side))
			}
		}
		if len(resources) == 0 {
			delete(block.Holder, "resources")
		}
	}
	return amounts, rest
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			copied[key] = clone(item)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = clone(item)
		}
		return copied
	default:
		return value
	}
}
