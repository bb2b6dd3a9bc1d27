package edit

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A NewPatch is a patch file that a kustomization doesn't have yet. Writes to equal ones share the file.
type NewPatch struct {
	// Kustomization is the file that is to list the patch, and Folder is where the patch goes, relative to it.
	Kustomization, Folder string
	// Target is the object's name as the kustomization knows it, which may differ from the live one.
	Target     workload.Ref
	APIVersion string
	Form       Form
}

// A Form is a kind of patch.
type Form int

// The forms, from the most readable to the most general.
const (
	Merge         Form = iota // a merge patch that names its own target
	TargetedMerge             // a merge patch whose target the kustomization selects
	Operations                // a JSON patch, for a kind whose lists Kustomize can't merge
)

// InNewPatch is the place in a new patch that sets a value of a rendered object.
type InNewPatch struct {
	Patch   NewPatch
	Object  workload.Object
	Address render.Address
}

func (p InNewPatch) write(d *draft, value splice.Value) {
	patch := p.Patch
	doc, ok := d.patches[patch]
	if !ok {
		doc = d.addPatch(patch)
	}
	d.touched = append(d.touched, patch.Kustomization, doc.File)
	place := InDocument{Document: doc, Object: p.Object, Address: p.Address}
	if ok || patch.Form != Operations {
		place.write(d, value)
		return
	}
	d.addFile(doc.File, patch, splice.List(place.operations(d, value)...))
}

// addPatch lists the patch in its kustomization. A JSON patch gets its file with its first operations.
func (d *draft) addPatch(patch NewPatch) *Document {
	name := d.freeName(patch)
	doc := &Document{File: path.Join(path.Dir(patch.Kustomization), name), Path: splice.Path{splice.Index(0)}, Node: &yaml.Node{Kind: yaml.SequenceNode}}
	d.patches[patch] = doc

	identity := []splice.Entry{text("name", patch.Target.Name)}
	if patch.Target.Namespace != "" {
		identity = append(identity, text("namespace", patch.Target.Namespace))
	}
	kind := text("kind", patch.Target.Kind)
	entry := []splice.Entry{text("path", name)}
	if patch.Form != Merge {
		entry = append(entry, splice.Entry{Key: "target", Value: splice.Map(append([]splice.Entry{kind}, identity...)...)})
	}
	d.set(patch.Kustomization, splice.Path{splice.Index(0), splice.Key("patches"), splice.Append}, splice.Map(entry...))

	if patch.Form != Operations {
		doc.Node.Kind = yaml.MappingNode
		d.addFile(doc.File, patch, splice.Map(text("apiVersion", patch.APIVersion), kind, splice.Entry{Key: "metadata", Value: splice.Map(identity...)}))
	}
	return doc
}

func (d *draft) addFile(name string, patch NewPatch, content splice.Value) {
	// Apply reports a kustomization that can't be read.
	like, _ := d.repo.Read(patch.Kustomization)
	d.added[name] = splice.New(like, content)
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9.-]+`)

// freeName returns a name for the patch's file, relative to its kustomization.
func (d *draft) freeName(patch NewPatch) string {
	stem := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(patch.Target.Name), "-"), ".-")
	for n := 1; ; n++ {
		name := path.Join(patch.Folder, stem+"-resources.yaml")
		if n > 1 {
			name = path.Join(patch.Folder, fmt.Sprintf("%s-resources-%d.yaml", stem, n))
		}
		if _, _, err := d.repo.View(d.added).Resolve(path.Join(path.Dir(patch.Kustomization), name)); err != nil {
			return name
		}
	}
}
