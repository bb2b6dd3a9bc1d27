// Package edit knows the places where a value can be written: over a scalar, into a document or patch that is
// there, or into a new patch. Probes and real edits are both written through it.
package edit

import (
	"fmt"

	"github.com/snugbot/snug/manifests/internal/block"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A Place is where a layer sets a value of a rendered object, or of a release's values.
type Place struct {
	Layer Layer
	// Object is what the layer applies to, as rendered. Only a JSON patch needs it.
	Object  workload.Object
	Address block.Address
}

// A Layer is a *Document, a NewPatch or an InlinePatch. Layers are comparable.
type Layer interface {
	write(d *draft, p Place, value splice.Value)
}

// At returns the place at a path of a file. What is missing on the way to it is created.
func At(file string, path splice.Path) Place {
	return Place{Layer: &Document{File: file, Path: path}}
}

// Key is equal for places that are one.
func (p Place) Key() string {
	if doc, ok := p.Layer.(*Document); ok {
		return fmt.Sprint(doc.File, " ", doc.Path, " ", p.Address)
	}
	return fmt.Sprintf("%#v %s", p.Layer, p.Address)
}

// A Write puts a value in a place.
type Write struct {
	Place Place
	Value splice.Value
}
