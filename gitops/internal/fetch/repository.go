package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// An indexedChart is a chart in a Helm repository over HTTP.
type indexedChart struct {
	packedChart
	client *Client
	site   site
	name   string
}

func (c indexedChart) indexURL() *url.URL { return c.site.url.JoinPath("/index.yaml") }

func (c indexedChart) identity() string { return "chart " + c.indexURL().String() + " " + c.name }

func (indexedChart) pick(names []string, version string) (string, bool) {
	return newest(names, version)
}

func (c indexedChart) download(ctx context.Context, version string, to shelf) (entry, error) {
	listed, err := c.find(ctx, version)
	if err != nil {
		return entry{}, err
	}
	got := entry{Name: listed.Version, ID: strings.ToLower(strings.TrimPrefix(listed.Digest, "sha256:"))}
	if to.has(got.ID) {
		return got, nil
	}
	data, err := c.archive(ctx, listed.URLs[0])
	if err != nil {
		return entry{}, fmt.Errorf("download version %s: %w", listed.Version, plain(err))
	}
	if got.ID != "" && got.ID != hash(data) {
		return entry{}, fmt.Errorf("the archive of version %s doesn't have the digest that index.yaml gives it", listed.Version)
	}
	got.ID, err = to.putBlob(data)
	return got, err
}

func (c indexedChart) find(ctx context.Context, version string) (listing, error) {
	all, err := c.client.indexes.get(c.indexURL().String(), func() (*index, error) {
		data, err := c.site.read(ctx, c.indexURL())
		if err != nil {
			return nil, fmt.Errorf("read index.yaml: %w", err)
		}
		return newIndex(data), nil
	})
	if err != nil {
		return listing{}, err
	}
	listings, err := all.versions(c.name)
	if err != nil {
		return listing{}, err
	}
	byName := map[string]listing{}
	for _, listed := range slices.Backward(listings) { // the first of two wins
		if len(listed.URLs) > 0 {
			byName[listed.Version] = listed
		}
	}
	if len(byName) == 0 {
		return listing{}, errors.New("the repository has no such chart")
	}
	names := slices.Collect(maps.Keys(byName))
	name, ok := newest(names, version)
	if !ok {
		return listing{}, noVersion(names)
	}
	return byName[name], nil
}

// archive reads an address from the index. Some, such as Bitnami's, are in a registry.
func (c indexedChart) archive(ctx context.Context, address string) ([]byte, error) {
	if strings.HasPrefix(address, "oci://") {
		chart, version, err := c.client.ociChart(address, "")
		if err != nil {
			return nil, err
		}
		return chart.archive(ctx, version)
	}
	target, err := url.Parse(address)
	if err != nil {
		return nil, errBadURL
	}
	if target.Host == "" && target.RawQuery == "" { // as with Helm, a signature in the query serves the archives too
		target.RawQuery = c.site.url.RawQuery
	}
	if target = c.indexURL().ResolveReference(target); target.Scheme != "https" && target.Scheme != "http" {
		return nil, errors.New("its address in index.yaml must begin with https://, http:// or oci://")
	}
	return c.site.read(ctx, target)
}
