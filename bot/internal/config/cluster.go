package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Cluster binds what one cluster deploys to its usage, so that staging's usage never sizes production.
type Cluster struct {
	// Roots and Values are clean paths from the top of the repository.
	Roots, Values []string
	// Destination is the cluster's name in a hub's Argo CD or Flux.
	Destination string
	// PrometheusLabels choose its series.
	PrometheusLabels map[string]string
}

// Clusters returns the names of the clusters that the file binds, sorted.
func (c Config) Clusters() []string {
	return slices.Sorted(maps.Keys(c.clusters))
}

// Cluster returns the cluster of a name. In a file that binds no clusters, any name has the file's roots.
func (c Config) Cluster(name string) (Cluster, error) {
	names := c.Clusters()
	bound, ok := c.clusters[name]
	switch {
	case len(names) == 0:
	case name == "" && len(names) == 1:
		bound = c.clusters[names[0]]
	case name == "":
		return Cluster{}, fmt.Errorf("the configuration has several clusters; name the measured one with --cluster %s", strings.Join(names, " or --cluster "))
	case !ok:
		return Cluster{}, fmt.Errorf("the configuration has no cluster %q; %s", name, suggest(name, names))
	}
	if len(bound.Roots) == 0 {
		bound.Roots = c.Roots
	}
	return bound, nil
}

func cluster(v value) (Cluster, error) {
	var c Cluster
	err := v.fields(keys{
		"roots":            into(&c.Roots, listOf(repositoryPath)),
		"values":           into(&c.Values, listOf(repositoryPath)),
		"destination":      into(&c.Destination, value.text),
		"prometheusLabels": into(&c.PrometheusLabels, mapOf(value.text)),
	})
	return c, err
}
