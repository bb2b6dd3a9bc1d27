package helm

import (
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
)

var (
	valueInTemplate = regexp.MustCompile(`\.Values((?:\)?\.\w+)+)`)
	sizeWord        = regexp.MustCompile(`(?i)resource|cpu|mem`)
)

// mentions returns the keys that speak of sizes among those that a chart's templates spell out, as in
// ".worker.resources". Prefix is where the chart's values are among the release's.
func mentions(c *chart.Chart, prefix string) []string {
	var keys []string
	for _, file := range c.Templates {
		for _, match := range valueInTemplate.FindAllSubmatch(file.Data, -1) {
			if sizeWord.Match(match[1]) {
				keys = append(keys, prefix+strings.ReplaceAll(string(match[1]), ")", ""))
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if sub.Metadata.Type == "library" {
			keys = append(keys, mentions(sub, prefix)...)
		} else {
			keys = append(keys, mentions(sub, prefix+"."+sub.Name())...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
