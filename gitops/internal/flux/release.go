package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

type releaseSpec struct {
	ReleaseName, TargetNamespace deployer.Text
	ValuesFrom                   []valuesReference
	// Values is only checked for being a mapping.
	Values        struct{}
	PostRenderers []struct{ Kustomize *amendments }
}

func (e expansion) release() ([]roots.Root, error) {
	var spec releaseSpec
	if err := deployer.Decode(e.object.Map("spec"), &spec); err != nil {
		return nil, err
	}
	ref := e.object.Ref()
	namespace := cmp.Or(string(spec.TargetNamespace), ref.Namespace)
	root := roots.Root{
		Chart:     &roots.Chart{Release: spec.name(ref.Name), Namespace: namespace},
		Namespace: namespace,
		ValuesAt:  []string{"spec", "values"},
		PatchesAt: []string{"spec", "postRenderers", strconv.Itoa(max(0, len(spec.PostRenderers)-1)), "kustomize", "patches"},
	}
	for _, renderer := range spec.PostRenderers {
		if renderer.Kustomize != nil {
			root.Kustomize = append(root.Kustomize, renderer.Kustomize.kustomization())
		}
	}
	if err := e.addValues(&root, spec.ValuesFrom); err != nil {
		return nil, err
	}
	if err := e.addChart(&root); err != nil {
		return nil, err
	}
	return []roots.Root{root}, nil
}

// name returns the release's name, shortened as Flux does to the 53 characters that Helm allows.
func (spec releaseSpec) name(object string) string {
	if spec.TargetNamespace != "" {
		object = string(spec.TargetNamespace) + "-" + object
	}
	name := cmp.Or(string(spec.ReleaseName), object)
	if len(name) <= 53 {
		return name
	}
	return fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
}
