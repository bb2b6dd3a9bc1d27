package render

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/manifests/internal/helm"
	"github.com/snugbot/snug/manifests/roots"
)

const (
	maxChartDepth = 24
	maxChartFiles = 20_000
)

// A bundle is a chart's files with those of its dependencies, as helm dependency build would leave them.
type bundle struct {
	*job
	files []*helm.File
	// missing is the error of the first dependency that could not be had.
	missing error
}

// add puts the chart of a folder into the bundle, under a prefix.
func (b *bundle) add(dir, prefix string) error {
	if !b.view.IsChart(dir) {
		return &roots.Error{Summary: shown(dir) + " holds no Chart.yaml"}
	}
	rules := ignore.Empty()
	if data, err := b.view.Peek(path.Join(dir, ignore.HelmIgnore)); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(data)); err != nil {
			return fmt.Errorf("%s: %w", path.Join(shown(dir), ignore.HelmIgnore), err)
		}
	}
	rules.AddDefaults()
	if err := b.walk(dir, ".", prefix, rules); err != nil {
		return err
	}
	for _, dependency := range b.dependencies(dir) {
		if err := b.addDependency(dir, prefix, dependency); err != nil {
			return err
		}
	}
	return nil
}

// entry tells Helm's ignore rules all that they ask about a file.
type entry struct {
	fs.FileInfo
	isDir bool
}

func (e entry) IsDir() bool { return e.isDir }

func (b *bundle) walk(top, dir, prefix string, rules *ignore.Rules) error {
	if strings.Count(path.Join(prefix, dir), "/") > maxChartDepth || len(b.files) > maxChartFiles {
		return &roots.Error{Summary: fmt.Sprintf("the chart %s includes itself, is over %d folders deep or has over %d files", shown(top), maxChartDepth, maxChartFiles)}
	}
	listing, err := b.view.List(path.Join(top, dir))
	if err != nil {
		return err
	}
	for _, file := range listing.Files {
		name := path.Join(dir, path.Base(file))
		if rules.Ignore(name, entry{}) {
			continue
		}
		read := b.view.Peek
		if name == "values.yaml" && prefix == "" {
			read = b.view.Read
		}
		data, err := read(file)
		if err != nil {
			return err
		}
		b.files = append(b.files, &helm.File{Name: path.Join(prefix, name), Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
	}
	for _, sub := range slices.Concat(listing.Dirs, listing.Linked) {
		if name := path.Join(dir, path.Base(sub)); !rules.Ignore(name, entry{isDir: true}) {
			if err := b.walk(top, name, prefix, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

// dependencies returns those of a chart, at their locked versions. Helm reports a file that doesn't parse.
func (b *bundle) dependencies(dir string) []*chart.Dependency {
	read := func(names ...string) []*chart.Dependency {
		var listed struct{ Dependencies []*chart.Dependency }
		for _, name := range names {
			data, _ := b.view.Peek(path.Join(dir, name))
			_ = yaml.Unmarshal(data, &listed)
		}
		return slices.DeleteFunc(listed.Dependencies, func(d *chart.Dependency) bool { return d == nil })
	}
	wanted, locked := read("Chart.yaml", "requirements.yaml"), read("Chart.lock", "requirements.lock")
	for i, dependency := range wanted {
		if len(locked) == len(wanted) && locked[i].Name == dependency.Name {
			dependency.Version = locked[i].Version
		}
	}
	return wanted
}

func (b *bundle) addDependency(dir, prefix string, dependency *chart.Dependency) error {
	at := path.Join(prefix, "charts", dependency.Name)
	present := func(file *helm.File) bool {
		version, packed := strings.CutPrefix(file.Name, at+"-")
		return file.Name == at+"/Chart.yaml" || packed && strings.HasSuffix(version, ".tgz") && strings.IndexAny(version, "v0123456789") == 0
	}
	if dependency.Repository == "" || slices.ContainsFunc(b.files, present) {
		return nil
	}
	if local, ok := strings.CutPrefix(dependency.Repository, "file://"); ok {
		return b.add(path.Join(dir, local), at)
	}
	fetched, err := b.Mount(b.ctx, roots.Remote{Kind: roots.RepositoryChart, URL: dependency.Repository, Name: dependency.Name, Version: dependency.Version})
	if err == nil && !b.Local {
		return b.add(fetched, at)
	}
	if b.missing == nil {
		b.missing = err
	}
	// A stand-in fails only if the values turn the dependency on.
	b.files = append(b.files, &helm.File{Name: at + "/Chart.yaml", Data: fmt.Appendf(nil, "{apiVersion: v2, name: %q, version: 0.0.0}", dependency.Name)})
	if !b.Local {
		b.files = append(b.files, &helm.File{Name: at + "/templates/missing.yaml", Data: []byte(`{{ fail "missing" }}`)})
	}
	return nil
}
