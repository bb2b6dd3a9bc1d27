package gitops

import (
	"context"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/snugbot/snug/gitops/internal/fetch"
	"github.com/snugbot/snug/manifests/roots"
)

// A Fetcher gets the charts, Git trees and files that a repository names. It serves one run: it remembers what each
// range and branch meant, and which hosts failed. Its fields must not change once it is in use.
type Fetcher struct {
	// Local has the folder or .tgz file that stands in for every version of a chart, by the chart's name.
	Local map[string]string
	// Offline uses only Local and the cache.
	Offline bool
	// CacheDir may be shared by concurrent runs. Default: snug in the user's cache folder, or else a temporary folder.
	CacheDir string
	// CredentialsFile has the format of Docker's config.json. Default: Helm's file, and then Docker's.
	CredentialsFile string
	// Log gets progress and warnings. Default: none are shown.
	Log *slog.Logger

	once   sync.Once
	client *fetch.Client
	err    error
}

// Check reports a local copy that is no chart, or a CredentialsFile that can't be read. It writes and sends nothing.
func (f *Fetcher) Check() error {
	f.once.Do(func() {
		f.client, f.err = fetch.New(fetch.Options{
			Local: f.Local, Offline: f.Offline, CacheDir: f.CacheDir, CredentialsFile: f.CredentialsFile, Log: f.Log,
		})
	})
	return f.err
}

// Fetch is a roots.Fetch.
func (f *Fetcher) Fetch(ctx context.Context, remote roots.Remote) (fs.FS, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return f.client.Fetch(ctx, remote)
}
