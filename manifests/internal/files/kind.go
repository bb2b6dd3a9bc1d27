package files

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// IsData reports whether a file is named as YAML or JSON.
func IsData(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// Hidden reports whether a part of a path begins with a dot.
func Hidden(name string) bool {
	return name != "." && strings.Contains("/"+name, "/.")
}

// IsChart reports whether a folder is the top of a Helm chart.
func (r *Repo) IsChart(dir string) bool {
	return r.Exists(path.Join(dir, "Chart.yaml"))
}

var variantName = regexp.MustCompile(`(?i)^(values[-_.].+|.+[-_.]values)\.ya?ml$`)

// Variants returns the files of a chart that are named as an environment's values, such as values-prod.yaml.
func (r *Repo) Variants(chart string) []string {
	// A folder that can't be listed has none.
	top, _ := r.List(chart)
	nested, _ := r.List(path.Join(chart, "values"))
	named := slices.DeleteFunc(slices.Clone(top.Files), func(name string) bool { return !variantName.MatchString(path.Base(name)) })
	return append(named, slices.DeleteFunc(slices.Clone(nested.Files), func(name string) bool { return !IsData(name) })...)
}
