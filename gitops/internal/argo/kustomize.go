package argo

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

type kustomizeOptions struct {
	NamePrefix, NameSuffix, Namespace deployer.Text
	Images, Components                []string
	Replicas                          []struct{ Name, Count deployer.Text }
	Patches                           []types.Patch
	CommonLabels                      map[string]deployer.Text

	IgnoreMissingComponents, LabelWithoutSelector, LabelIncludeTemplates deployer.Flag
}

func (a application) kustomize(s source, at []string, tree deployer.Tree, dir string) ([]roots.Root, error) {
	root := roots.Root{Path: tree.Path(dir), PatchesAt: slices.Concat(at, []string{"kustomize", "patches"})}
	if tree.Kustomization(root.Path) == "" {
		return nil, deployer.Errorf("it has Kustomize options, but there is no kustomization in %s", dir)
	}
	options := s.Kustomize
	components, err := tree.Components(dir, options.Components, options.IgnoreMissingComponents)
	if err != nil {
		return nil, err
	}
	k := types.Kustomization{
		NamePrefix: string(options.NamePrefix), NameSuffix: string(options.NameSuffix), Namespace: string(options.Namespace),
		Patches: options.Patches, Components: components,
	}
	for _, text := range options.Images {
		k.Images = append(k.Images, image(a.substitute(s, text)))
	}
	for _, replicas := range options.Replicas {
		count, err := strconv.ParseInt(string(replicas.Count), 10, 64)
		if err != nil {
			return nil, deployer.Errorf("its count of replicas for %s is not a number", replicas.Name)
		}
		k.Replicas = append(k.Replicas, types.Replica{Name: string(replicas.Name), Count: count})
	}
	if len(options.CommonLabels) > 0 {
		pairs := map[string]string{}
		for key, value := range options.CommonLabels {
			pairs[key] = a.substitute(s, string(value))
		}
		k.Labels = []types.Label{{Pairs: pairs, IncludeSelectors: !bool(options.LabelWithoutSelector), IncludeTemplates: bool(options.LabelIncludeTemplates)}}
	}
	if given(k) {
		root.Kustomize = []types.Kustomization{k}
	}
	return []roots.Root{root}, nil
}

// image reads [OLD=]NAME[:TAG][@DIGEST].
func image(text string) types.Image {
	var found types.Image
	old, name, renamed := strings.Cut(text, "=")
	if !renamed {
		name = old
	}
	name, found.Digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, found.NewTag = name[:colon], name[colon+1:]
	}
	if found.Name = name; renamed {
		found.Name, found.NewName = old, name
	}
	return found
}
