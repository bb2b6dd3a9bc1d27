// Package helm renders charts with Helm's engine. A goroutine can't be stopped, so that happens in worker processes of
// the same binary, with limits on time and memory.
package helm

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// A File is one of a chart's, by its path in the chart.
type File = archive.BufferedFile

// A Cluster is what a chart may ask about the cluster. The zero Cluster is a recent one.
type Cluster struct {
	Version     string
	APIVersions []string
}

// A Request is a release to render.
type Request struct {
	Files              []*File
	Release, Namespace string
	// Values is a result of EncodeValues.
	Values  []byte
	Cluster Cluster
	// Describe asks for Reply.Values and Reply.Mentions.
	Describe bool
}

// A Reply is a rendered release.
type Reply struct {
	// Documents has the output as JSON.
	Documents [][]byte
	// Values is JSON of all that the templates saw, with the defaults of the chart and its subcharts.
	Values []byte
	// Mentions has the keys that the templates spell out and that speak of sizes, dotted and sorted.
	Mentions []string
	// Failure is empty for a chart that rendered.
	Failure string
}

// defaultVersion is fixed, since Helm's own default differs between a binary and its tests.
const defaultVersion = "v1.34.0"

// assumedAPIs are taken as served when no cluster says otherwise. Charts fail without the first when monitoring is on,
// and hide their VPA without the second.
var assumedAPIs = []string{"monitoring.coreos.com/v1", "monitoring.coreos.com/v1/ServiceMonitor", "autoscaling.k8s.io/v1", "autoscaling.k8s.io/v1/VerticalPodAutoscaler"}

func (c Cluster) capabilities() (*common.Capabilities, error) {
	if c.Version == "" {
		c = Cluster{Version: defaultVersion, APIVersions: assumedAPIs}
	}
	version, err := common.ParseKubeVersion(c.Version)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(capabilities.APIVersions, c.APIVersions)
	return capabilities, nil
}

func template(request Request) (Reply, error) {
	loaded, err := loader.LoadFiles(request.Files)
	if err != nil {
		return Reply{}, err
	}
	var values map[string]any
	if err := utiljson.Unmarshal(request.Values, &values); err != nil {
		return Reply{}, err
	}
	acceptPresent(loaded)
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return Reply{}, err
	}
	capabilities, err := request.Cluster.capabilities()
	if err != nil {
		return Reply{}, err
	}
	// The schema is not checked: Helm would follow its references to any host.
	release := common.ReleaseOptions{Name: request.Release, Namespace: request.Namespace, Revision: 1, IsInstall: true}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, values, release, capabilities, true)
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	if request.Describe {
		reply.Mentions = mentions(loaded, "")
		if reply.Values, err = json.Marshal(top["Values"]); err != nil {
			return Reply{}, err
		}
	}
	rendered, err := engine.Engine{CustomTemplateFuncs: steadyFunctions()}.RenderWithContext(context.Background(), loaded, top)
	if err != nil {
		return Reply{}, err
	}
	reply.Documents, err = documents(rendered)
	return reply, err
}

// acceptPresent lets a subchart stand in for whichever version is asked for, as a local copy has to.
func acceptPresent(parent *chart.Chart) {
	for _, wanted := range parent.Metadata.Dependencies {
		fits := func(sub *chart.Chart) bool {
			return sub.Name() == wanted.Name && chartutil.IsCompatibleRange(wanted.Version, sub.Metadata.Version)
		}
		if !slices.ContainsFunc(parent.Dependencies(), fits) {
			wanted.Version = ">=0.0.0-0"
		}
	}
	for _, sub := range parent.Dependencies() {
		acceptPresent(sub)
	}
}

func documents(rendered map[string]string) ([][]byte, error) {
	var all [][]byte
	size := 0
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if size += len(rendered[name]); size > maxOutput {
			return nil, fmt.Errorf("the output is larger than %d MiB", maxOutput>>20)
		}
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(separated(rendered[name]))))
		for {
			document, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil {
				document, err = yaml.YAMLToJSON(document)
			}
			if err != nil {
				return nil, fmt.Errorf("the output of %s: %w", name, err)
			}
			all = append(all, document)
		}
	}
	return all, nil
}

// separated ends the line after each "---", as Helm does. Templates often trim that line end away. It ends the last line
// too, which the reader would drop if it filled its buffer exactly.
func separated(text string) string {
	return strings.ReplaceAll("\n"+strings.TrimSpace(text), "\n---", "\n---\n") + "\n"
}
