package argo

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/snugbot/snug/gitops/internal/deployer"
	"github.com/snugbot/snug/manifests/roots"
)

type helmOptions struct {
	ReleaseName, Namespace deployer.Text
	ValueFiles             []string
	Values                 string
	ValuesObject           *json.RawMessage
	Parameters             []struct {
		Name, Value deployer.Text
		ForceString deployer.Flag
	}
	FileParameters          []struct{ Name, Path string }
	IgnoreMissingValueFiles deployer.Flag
}

// A release is a source that Helm renders.
type release struct {
	application
	source source
	// tree holds the chart, in dir.
	tree deployer.Tree
	dir  string
	// dry keeps it from fetching, to see first whether this repository has its part.
	dry   bool
	notes []string
}

func (a application) helm(s source, at []string, tree deployer.Tree, dir string) ([]roots.Root, error) {
	if !tree.Absent() && !tree.Exists(tree.Path(path.Join(dir, "Chart.yaml"))) {
		return nil, deployer.Errorf("there is no chart at %s", dir)
	}
	r := &release{application: a, source: s, tree: tree, dir: dir}
	values, err := r.values()
	if err != nil {
		// Argo CD may manage what snug can't, so the source still counts as a reader of the chart's defaults.
		_, _ = tree.Read(tree.Path(path.Join(dir, "values.yaml")))
		return nil, err
	}
	root := roots.Root{Path: tree.Path(dir), Notes: r.notes, Chart: &roots.Chart{
		Release:   cmp.Or(string(s.Helm.ReleaseName), a.object.Ref().Name),
		Namespace: cmp.Or(string(s.Helm.Namespace), a.namespace()),
		Values:    values,
	}}
	root.ParametersAt = slices.Concat(at, []string{"helm", "parameters"})
	// A new valuesObject would replace the string.
	if s.Helm.ValuesObject != nil || s.Helm.Values == "" {
		root.ValuesAt = slices.Concat(at, []string{"helm", "valuesObject"})
	}
	return []roots.Root{root}, nil
}

func (r *release) values() ([]roots.Values, error) {
	layers, err := r.valueFiles()
	if err != nil {
		return nil, err
	}
	options := r.source.Helm
	if options.ValuesObject != nil {
		layers = append(layers, roots.Values{YAML: string(*options.ValuesObject)})
	} else if strings.TrimSpace(options.Values) != "" {
		layers = append(layers, roots.Values{YAML: options.Values})
	}
	// Helm applies every --set before any --set-string, and --set-file last.
	for _, asText := range []deployer.Flag{false, true} {
		for _, p := range options.Parameters {
			if p.ForceString == asText {
				value := escapeCommas(r.substitute(r.source, string(p.Value)))
				layers = append(layers, roots.Values{Set: string(p.Name) + "=" + value, AsText: bool(asText)})
			}
		}
	}
	for _, p := range options.FileParameters {
		tree, name, err := r.locate(p.Path)
		if err != nil {
			return nil, err
		}
		if !tree.Absent() {
			data, err := tree.Values(tree.Path(name))
			if err != nil {
				return nil, err
			}
			layers = append(layers, deployer.Literal(p.Name, string(data)))
		}
	}
	return layers, nil
}

var comma = regexp.MustCompile(`\\?,`)

// escapeCommas keeps a value in one piece, unless it is a {list}.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return comma.ReplaceAllLiteralString(value, `\,`)
}
