// Package bot runs the whole job: it reads recommendations, decides what to change, proves the edits and proposes
// them. It wires the other packages together, and knows no YAML bytes and no HTTP.
package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/snugbot/snug/bot/internal/config"
	"github.com/snugbot/snug/gitops"
	"github.com/snugbot/snug/recommender"
	"github.com/snugbot/snug/recommender/sizing"
)

// configName is the configuration's name at the top of a repository.
const configName = ".snug.yaml"

// Options say what a run reads.
type Options struct {
	// Source gives the recommendations. If it has a cluster beside a file, that cluster's VPAs are obeyed.
	Source recommender.Source
	// Repo is the repository that deploys the measured cluster.
	Repo gitops.Options
	// Files stands in for Repo in a run that writes nothing.
	Files fs.FS
	// Roots are what the measured cluster deploys. Default: those in the configuration, or else discovered.
	Roots []string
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

// config reads the configuration of a repository. One without the file has the defaults.
func (o Options) config(files fs.FS) (config.Config, error) {
	if o.ConfigFile != "" {
		data, err := os.ReadFile(o.ConfigFile)
		if err != nil {
			return config.Config{}, fmt.Errorf("read the configuration: %w", err)
		}
		return config.Parse(o.ConfigFile, data)
	}
	data, err := fs.ReadFile(files, configName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config.Config{}, fmt.Errorf("read the configuration: %w", err)
	}
	return config.Parse(configName, data)
}

// read returns the source's recommendations, and the VPAs of the source and the cluster.
func (o Options) read(ctx context.Context) (recommender.Reading, []*sizing.VPA, error) {
	o.log().Info("Reading recommendations")
	reading, err := recommender.Read(ctx, o.Source)
	if err != nil {
		return recommender.Reading{}, nil, err
	}
	o.warn(reading.Warnings)
	all := reading.VPAs
	if o.Source.Cluster != nil && (o.Source.VPAFile != "" || o.Source.UsageFile != "" || o.Source.Prometheus.Named()) {
		live, err := recommender.ListVPAs(ctx, o.Source.Cluster, o.Source.Filter)
		if err != nil {
			return recommender.Reading{}, nil, err
		}
		all = append(all, live...)
	}
	vpas := make([]*sizing.VPA, len(all))
	for i := range all {
		vpas[i] = &all[i]
	}
	return reading, vpas, nil
}

// A snapshot is a repository's files, open for reading.
type snapshot struct {
	files fs.FS
	// checkout is nil unless the files are a person's work tree.
	checkout *gitops.Checkout
	close    func() error
}

func (o Options) snapshot(ctx context.Context) (snapshot, error) {
	switch {
	case o.Files != nil:
		return snapshot{files: o.Files, close: func() error { return nil }}, nil
	case gitops.IsURL(o.Repo.Repo):
		o.Repo.FilesOnly = true
		repo, err := o.open(ctx)
		if err != nil {
			return snapshot{}, err
		}
		return snapshot{files: repo.Base().FS, close: repo.Close}, nil
	default:
		checkout, err := gitops.OpenCheckout(cmp.Or(o.Repo.Repo, "."))
		if err != nil {
			return snapshot{}, err
		}
		return snapshot{files: checkout.FS(), checkout: checkout, close: checkout.Close}, nil
	}
}

func (o Options) open(ctx context.Context) (*gitops.Repository, error) {
	o.log().Info("Fetching the repository")
	o.Repo.Log = o.log()
	return gitops.Open(ctx, o.Repo)
}
