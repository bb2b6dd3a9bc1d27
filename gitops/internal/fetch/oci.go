package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
)

// chartLayers are the media types of a chart's archive, today's and that of Helm before 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// An ociChart is a chart in a registry. Its versions are named with the "+" that a tag writes as "_".
type ociChart struct {
	packedChart
	client    *Client
	reference registry.Reference // without a tag
}

// isOCI reports whether a Helm repository is a registry. Argo CD names one without a scheme.
func isOCI(address string) bool { return strings.HasPrefix(withScheme(address, "oci"), "oci://") }

// ociChart returns the chart at an address, and the version: the given one, or else the address's own.
func (c *Client) ociChart(address, version string) (ociChart, string, error) {
	reference, err := registry.ParseReference(strings.ReplaceAll(strings.TrimRight(strings.TrimPrefix(address, "oci://"), "/"), "+", "_"))
	isFolder := !strings.HasPrefix(address, "oci://") && !strings.ContainsAny(strings.Trim(reference.Registry, "."), ".:")
	if err != nil || isFolder {
		return ociChart{}, "", errors.New("the address must be like oci://HOST/PATH or https://HOST/PATH")
	}
	version = cmp.Or(version, reference.Reference)
	if _, digest, ok := strings.Cut(version, "@"); ok {
		version = digest
	}
	reference.Reference = ""
	return ociChart{client: c, reference: reference}, versionOf(version), nil
}

func versionOf(tag string) string {
	if version := strings.Replace(tag, "_", "+", 1); isFixed(version) {
		return version
	}
	return tag
}

func (c ociChart) identity() string { return "oci " + c.reference.String() }

func (ociChart) pick(names []string, version string) (string, bool) {
	if name, ok := newest(names, version); ok || version != "" {
		return name, ok
	}
	return newest(names, "latest")
}

func (c ociChart) download(ctx context.Context, version string, to shelf) (got entry, err error) {
	err = c.talk(ctx, func(repo *remote.Repository) error {
		name, layer, err := c.find(ctx, repo, version)
		if err != nil {
			return err
		}
		if got = (entry{Name: name, ID: strings.TrimPrefix(string(layer.Digest), "sha256:")}); to.has(got.ID) {
			return nil
		}
		data, err := content.FetchAll(ctx, repo, layer)
		if err == nil {
			got.ID, err = to.putBlob(data)
		}
		return err
	})
	return got, err
}

func (c ociChart) archive(ctx context.Context, version string) (data []byte, err error) {
	err = c.talk(ctx, func(repo *remote.Repository) error {
		_, layer, err := c.find(ctx, repo, version)
		if err == nil {
			data, err = content.FetchAll(ctx, repo, layer)
		}
		return err
	})
	return data, err
}

// talk runs an exchange over HTTPS, or over HTTP with a registry on this machine that speaks nothing else.
func (c ociChart) talk(ctx context.Context, exchange func(*remote.Repository) error) error {
	s := &registrySession{client: c.client, url: &url.URL{Scheme: "https", Host: c.reference.Host()}}
	err := exchange(s.repository(c.reference))
	if isPlainHTTP(err) && isLoopback(s.url.Hostname()) && ctx.Err() == nil {
		s.url.Scheme = "http"
		err = exchange(s.repository(c.reference))
	}
	return s.explain(err)
}

// find returns the name of the version that is meant, and its archive.
func (c ociChart) find(ctx context.Context, repo *remote.Repository, version string) (string, ocispec.Descriptor, error) {
	if _, notRange := semver.NewConstraint(cmp.Or(version, "*")); notRange != nil || isFixed(version) {
		layer, err := chartLayer(ctx, repo, version)
		// The tag may be spelled with or without a "v", or have a build's suffix.
		if refused, _ := errors.AsType[refusal](err); refused.status != http.StatusNotFound || notRange != nil {
			return version, layer, err
		}
	}
	var names []string
	err := repo.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			names = append(names, versionOf(tag))
		}
		if len(names) > maxTags {
			return fmt.Errorf("it has more than %d tags", maxTags)
		}
		return nil
	})
	if err != nil {
		return "", ocispec.Descriptor{}, err
	}
	name, ok := c.pick(names, version)
	if !ok {
		return "", ocispec.Descriptor{}, noVersion(names)
	}
	layer, err := chartLayer(ctx, repo, name)
	return name, layer, err
}

func chartLayer(ctx context.Context, repo *remote.Repository, version string) (ocispec.Descriptor, error) {
	described, body, err := repo.FetchReference(ctx, strings.ReplaceAll(version, "+", "_"))
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer body.Close()
	if described.Size > maxYAML {
		return ocispec.Descriptor{}, tooLarge("its manifest", maxYAML)
	}
	data, err := content.ReadAll(body, described)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("read its manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if !slices.Contains(chartLayers, layer.MediaType) {
			continue
		}
		if layer.Size > maxReply {
			return ocispec.Descriptor{}, tooLarge("its archive", maxReply)
		}
		return layer, layer.Digest.Validate()
	}
	return ocispec.Descriptor{}, errors.New("it is an image or another artifact, and not a Helm chart")
}
