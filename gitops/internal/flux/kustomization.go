package flux

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

type kustomizationSpec struct {
	SourceRef                                     reference
	Path, TargetNamespace, NamePrefix, NameSuffix deployer.Text
	Components                                    []string
	IgnoreMissingComponents                       deployer.Flag
	PostBuild                                     postBuild
	amendments
}

// amendments are what a Kustomization shares with a post-renderer.
type amendments struct {
	Patches               []types.Patch
	PatchesStrategicMerge []json.RawMessage
	PatchesJSON6902       []struct {
		Patch  json.RawMessage
		Target *types.Selector
	}
	Images []struct{ Name, NewName, NewTag, Digest deployer.Text }
}

func (a amendments) hasPatches() bool {
	return len(a.Patches)+len(a.PatchesStrategicMerge)+len(a.PatchesJSON6902) > 0
}

// kustomization keeps the old kinds of patch apart, since Kustomize applies each kind at another moment.
//
//nolint:staticcheck // repositories still hold the deprecated fields
func (a amendments) kustomization() types.Kustomization {
	var k types.Kustomization
	for _, patch := range a.Patches {
		k.Patches = append(k.Patches, types.Patch{Patch: patch.Patch, Target: patch.Target})
	}
	for _, patch := range a.PatchesStrategicMerge {
		k.PatchesStrategicMerge = append(k.PatchesStrategicMerge, types.PatchStrategicMerge(patch))
	}
	for _, patch := range a.PatchesJSON6902 {
		k.PatchesJson6902 = append(k.PatchesJson6902, types.Patch{Patch: string(patch.Patch), Target: patch.Target})
	}
	for _, image := range a.Images {
		k.Images = append(k.Images, types.Image{
			Name: string(image.Name), NewName: string(image.NewName), NewTag: string(image.NewTag), Digest: string(image.Digest),
		})
	}
	return k
}

func (e expansion) kustomization() ([]roots.Root, error) {
	var spec kustomizationSpec
	if err := deployer.Decode(e.object.Map("spec"), &spec); err != nil {
		return nil, err
	}
	source, err := e.gitSource(spec.SourceRef.from(e.object))
	if err != nil {
		return nil, err
	}
	dir, err := source.within(string(spec.Path))
	if err != nil {
		return nil, err
	}

	root := roots.Root{Variables: e.variables(spec.PostBuild), PatchesAt: []string{"spec", "patches"}}
	tree := deployer.Local(e.scope)
	switch {
	case source.url() == "", e.isHere(source, dir):
		root.Notes = e.notes(source)
	case !spec.hasPatches():
		return nil, deployer.Errorf("its files are in %s", deployer.Repository(source.url()))
	default:
		if tree, err = e.fetch(source, dir, ""); err != nil || tree.Absent() {
			return nil, err
		}
	}
	if root.Path = tree.Path(dir); !tree.Exists(root.Path) {
		return nil, deployer.Errorf("its path %s does not exist", dir)
	}

	k := spec.kustomization()
	k.Namespace, k.NamePrefix, k.NameSuffix = string(spec.TargetNamespace), string(spec.NamePrefix), string(spec.NameSuffix)
	if k.Components, err = tree.Components(dir, spec.Components, spec.IgnoreMissingComponents); err != nil {
		return nil, err
	}
	files := newArchive(tree, source)
	generated := !files.hasKustomization(root.Path)
	if generated {
		if root.Manifests, err = files.resources(root.Path); err != nil || len(root.Manifests)+len(k.Components) == 0 {
			return nil, err
		}
	}
	if generated || !reflect.ValueOf(k).IsZero() {
		root.Kustomize = []types.Kustomization{k}
	}
	return []roots.Root{root}, nil
}

type postBuild struct {
	Substitute     map[string]deployer.Text
	SubstituteFrom []reference
}

// variables leaves out those that can't be read.
func (e expansion) variables(post postBuild) *roots.Variables {
	if len(post.Substitute)+len(post.SubstituteFrom) == 0 {
		return nil
	}
	values := map[string]string{}
	for _, from := range post.SubstituteFrom {
		maps.Copy(values, entries(e.find("", from.from(e.object))))
	}
	for name, value := range post.Substitute {
		values[name] = string(value)
	}
	for name, value := range values {
		if values[name] = strings.ReplaceAll(value, "\n", ""); roots.Encrypted([]byte(value)) {
			delete(values, name)
		}
	}
	return &roots.Variables{Values: values, OptOut: kustomizeGroup + "/substitute"}
}
