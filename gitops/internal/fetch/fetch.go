// Package fetch gets charts, Git trees and files from outside the repository, through a cache on disk. It trusts
// neither the addresses nor the servers behind them.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/snugbot/snug/manifests/roots"
)

// Options are the fields of gitops.Fetcher.
type Options struct {
	Local           map[string]string
	Offline         bool
	CacheDir        string
	CredentialsFile string
	Log             *slog.Logger
}

// A Client serves one run.
type Client struct {
	offline bool
	log     *slog.Logger
	local   copies
	logins  logins
	network *network
	cache   func() (cache, error)

	indexes memo[*index]
	results memo[fs.FS]
}

// A source is a chart or a repository with all its versions, or a file.
type source interface {
	// identity tells sources apart in the cache.
	identity() string
	// pick returns the one among the names of versions that a Remote's version means.
	pick(names []string, version string) (string, bool)
	// download asks the server what a version means, and puts that on the shelf unless it is there.
	download(ctx context.Context, version string, to shelf) (entry, error)
	// open returns the files of what download put in a folder.
	open(dir, id string) (fs.FS, error)
}

// New reads the local copies and the credentials.
func New(o Options) (*Client, error) {
	c := &Client{offline: o.Offline, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), network: newNetwork(maxSilence)}
	c.cache = sync.OnceValues(func() (cache, error) { return openCache(o.CacheDir, o.Offline, time.Now(), c.log) })
	var err error
	if c.local, err = readCopies(o.Local); err != nil {
		return nil, err
	}
	if c.logins, err = readLogins(o.CredentialsFile, c.log); err != nil {
		return nil, err
	}
	return c, nil
}

// Fetch is a roots.Fetch.
func (c *Client) Fetch(ctx context.Context, remote roots.Remote) (fs.FS, error) {
	if files, ok := c.local.find(remote); ok {
		return files, nil
	}
	remote.URL, remote.Version = strings.TrimSpace(remote.URL), strings.TrimSpace(remote.Version)
	from, version, err := c.locate(remote)
	if err != nil {
		return nil, explain(remote, err)
	}
	files, err := c.results.get(from.identity()+" "+version, func() (fs.FS, error) {
		return c.get(ctx, from, version, describe(remote))
	})
	if err != nil {
		return nil, explain(remote, err)
	}
	return files, nil
}

// locate returns a Remote's source and version. It sends nothing.
func (c *Client) locate(remote roots.Remote) (source, string, error) {
	switch {
	case remote.URL == "":
		return nil, "", errors.New("its source is not in the repository")
	case remote.Kind == roots.GitTree:
		from, err := c.gitRepository(remote.URL)
		return from, cmp.Or(remote.Version, "HEAD"), err
	case remote.Kind == roots.OCIChart:
		return c.ociChart(remote.URL, remote.Version)
	case remote.Kind == roots.RepositoryChart && isOCI(remote.URL):
		return c.ociChart(strings.TrimRight(remote.URL, "/")+"/"+remote.Name, remote.Version)
	}
	at, err := c.site(remote.URL)
	if remote.Kind == roots.File {
		return webFile{at}, "", err
	}
	return indexedChart{client: c, site: at, name: remote.Name}, remote.Version, err
}

func (c *Client) get(ctx context.Context, from source, version, what string) (fs.FS, error) {
	store, err := c.cache()
	if err != nil {
		return nil, err
	}
	kept := store.shelf(from)
	if isFixed(version) {
		if files, err := kept.recall(version); err == nil {
			return files, nil
		}
	}
	if c.offline {
		if _, files, ok := kept.match(version); ok {
			return files, nil
		}
		return nil, errors.New("it is not in the cache: run once without --offline")
	}

	c.log.Debug("fetching", "remote", what)
	limited, cancel := context.WithTimeoutCause(ctx, maxTime, outage{fmt.Errorf("it took more than %s", maxTime)})
	defer cancel()
	got, err := from.download(limited, version, kept)
	if err == nil {
		return kept.remember(got, version)
	}
	err = cmp.Or(context.Cause(limited), plain(err))
	if _, isOutage := errors.AsType[outage](err); isOutage {
		if name, files, ok := kept.match(version); ok {
			c.log.Warn("using the cache, which may be out of date", "remote", what, "version", name, "cause", err)
			return files, nil
		}
	}
	return nil, err
}

// A memo does each job once, however many ask for it at a time.
type memo[T any] struct{ jobs sync.Map }

func (m *memo[T]) get(key string, job func() (T, error)) (T, error) {
	once, _ := m.jobs.LoadOrStore(key, sync.OnceValues(job))
	return once.(func() (T, error))()
}
