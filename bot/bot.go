// Package bot runs the whole job: it reads recommendations, decides what to change, proves the edits and proposes
// them. It wires the other packages together, and knows no YAML bytes and no HTTP.
package bot

import (
	"cmp"
	"io/fs"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/snugbot/snug/gitops"
	"github.com/snugbot/snug/recommender"
)

// Options say what a run reads.
type Options struct {
	// Source gives the recommendations. If it has a cluster beside a file, that cluster's VPAs are obeyed.
	Source recommender.Source
	// Repo is the repository that deploys the measured cluster.
	Repo gitops.Options
	// MoreRepos are further repositories for Propose, each reached with the options of Repo.
	MoreRepos []string
	// Files stands in for Repo in a run that writes nothing.
	Files fs.FS
	// Roots are what the measured cluster deploys. Default: those in the configuration, or else discovered.
	Roots []string
	// Values are the values files of a root that is a chart, and Release is the name of its release.
	Values  []string
	Release string
	// Cluster is the measured cluster's name, which chooses among those in the configuration.
	Cluster string
	// Hub is the cluster whose Argo CD or Flux deploys the measured one, if that is another. Destination is the
	// measured cluster's name there.
	Hub         *rest.Config
	Destination string
	// Charts has a folder or archive to use in place of a remote chart, by the chart's name. With Offline only these
	// and the cache are used. RegistryConfig names a file of credentials for the hosts of charts.
	Charts         map[string]string
	Offline        bool
	RegistryConfig string
	// ConfigFile replaces the repository's .snug.yaml.
	ConfigFile string
	// Log gets progress and warnings. Default: none are shown.
	Log *slog.Logger
}

func (o Options) log() *slog.Logger {
	return cmp.Or(o.Log, slog.New(slog.DiscardHandler))
}

func (o Options) warn(warnings []string) {
	for _, warning := range warnings {
		o.log().Warn(warning)
	}
}
