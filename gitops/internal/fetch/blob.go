package fetch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing/fstest"

	"github.com/snugbot/snug/manifests/roots"
)

// blobFile is the one file in the cache's folder for an archive or a file. The folder's ID is its SHA-256.
const blobFile = "data"

func (s shelf) putBlob(data []byte) (string, error) {
	return s.put(func(dir string) (string, error) {
		return hash(data), os.WriteFile(filepath.Join(dir, blobFile), data, 0o600)
	})
}

func readBlob(dir, id string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(dir, blobFile))
	if err == nil && hash(data) != id {
		return nil, errors.New("the copy in the cache is damaged")
	}
	return data, err
}

// packedChart is what the sources of charts share.
type packedChart struct{}

func (packedChart) open(dir, id string) (fs.FS, error) {
	data, err := readBlob(dir, id)
	if err != nil {
		return nil, err
	}
	return unpack(data)
}

// A webFile is a source with one version, whose name is empty.
type webFile struct{ site site }

func (f webFile) identity() string { return "file " + f.site.url.String() }

func (webFile) pick(names []string, _ string) (string, bool) { return "", slices.Contains(names, "") }

func (f webFile) download(ctx context.Context, _ string, to shelf) (entry, error) {
	data, err := f.site.read(ctx, f.site.url)
	if err != nil {
		return entry{}, err
	}
	id, err := to.putBlob(data)
	return entry{ID: id}, err
}

func (webFile) open(dir, id string) (fs.FS, error) {
	data, err := readBlob(dir, id)
	return fstest.MapFS{roots.FileName: {Data: data}}, err
}
