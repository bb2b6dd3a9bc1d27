package locate

import (
	"path"
	"slices"
	"strings"

	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/kustomization"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// places lists where a field that has no value of the root's own could get one, from the smallest edit to the largest.
func (l *Locator) places(found *survey, field workload.Field) []edit.Place {
	o := found.objects[field.Ref]
	address := o.block(field.Container).Address.To(string(field.Side), string(field.Resource))

	var places, longer []edit.Place
	if place, ok := l.besideSibling(found, field); ok {
		places = append(places, place)
	}
	for _, doc := range o.documents {
		if doc.feeds > 1 || l.lock(doc.File) != nil {
			continue
		}
		place := edit.InDocument{Document: &doc.Document, Object: o.object, Address: address}
		if !doc.IsOperations() && doc.Has(address) {
			places = append(places, place)
		} else if doc.IsOperations() || doc.completeness() < 2 {
			longer = append(longer, place)
		}
	}
	places = append(places, longer...)
	for _, patch := range l.newPatches(o) {
		places = append(places, edit.InNewPatch{Patch: patch, Object: o.object, Address: address})
	}
	return places
}

// besideSibling returns the field's place in the block from which its container takes another amount.
func (l *Locator) besideSibling(found *survey, field workload.Field) (edit.Place, bool) {
	for _, slot := range workload.Slots {
		sibling := found.winners[workload.Field{ContainerRef: field.ContainerRef, Slot: slot}]
		if sibling == nil || len(sibling.reaches) > 1 || l.lock(sibling.File) != nil {
			continue
		}
		at, n := sibling.Path, len(sibling.Path)
		resource := splice.Key(string(field.Resource))
		switch {
		case at[n-1] != splice.Key(string(slot.Resource)):
		case slot.Side == field.Side:
			return edit.Scalar{File: sibling.File, Path: at[:n-1].To(resource)}, true
		case at[n-2] == splice.Key(string(slot.Side)):
			return edit.Scalar{File: sibling.File, Path: at[:n-2].To(splice.Key(string(field.Side)), resource)}, true
		}
	}
	return nil, false
}

// newPatches lists the patches that could be added for an object, in the narrowest layer first.
func (l *Locator) newPatches(o *origin) []edit.NewPatch {
	var patches []edit.NewPatch
	for i, layer := range o.layers {
		if l.lock(layer.file) != nil {
			continue
		}
		patch := edit.NewPatch{Kustomization: layer.file, Folder: l.patchFolder(layer), APIVersion: o.object.Text("apiVersion")}
		// Kustomize merges lists by name only in the kinds that it knows.
		builtIn := !strings.Contains(o.object.Group(), ".")
		if builtIn && len(o.documents) > 0 && o.documents[0].completeness() == 2 {
			metadata := edit.Child(o.documents[0].Node, "metadata")
			patch.Target = workload.Ref{Namespace: edit.TextAt(metadata, "namespace"), Kind: o.object.Text("kind"), Name: edit.TextAt(metadata, "name")}
			patches = append(patches, patch)
		}
		patch.Target = nameBelow(o.object.Ref(), o.layers[i:])
		if builtIn {
			patch.Form = edit.TargetedMerge
			patches = append(patches, patch)
		}
		patch.Form = edit.Operations
		patches = append(patches, patch)
	}
	return patches
}

// nameBelow returns what an object was called before it passed through layers.
func nameBelow(name workload.Ref, layers []layer) workload.Ref {
	for _, layer := range slices.Backward(layers) {
		name.Name = strings.TrimSuffix(strings.TrimPrefix(name.Name, layer.NamePrefix), layer.NameSuffix)
		if layer.Namespace != "" {
			name.Namespace = ""
		}
	}
	return name
}

// patchFolder returns the subfolder in which a layer keeps its patches, if it has one.
func (l *Locator) patchFolder(layer layer) string {
	for _, patch := range slices.Backward(layer.Patches) {
		written := path.Join(path.Dir(layer.file), patch.Path)
		resolved, _, err := l.Baseline.Repo().Resolve(written)
		if patch.Path != "" && err == nil && resolved == written && !strings.HasPrefix(path.Clean(patch.Path), "..") && l.lock(written) == nil {
			return path.Dir(patch.Path)
		}
	}
	return "."
}

// layer returns the layer of a file that is a kustomization and no component.
func (l *Locator) layer(name string) (layer, bool) {
	file := l.Graph.Kustomization(path.Dir(name))
	if !kustomization.IsFile(name) || file == nil || file.IsComponent() {
		return layer{}, false
	}
	return layer{file: name, breadth: len(l.Graph.Below(path.Dir(name))), File: file}, true
}
