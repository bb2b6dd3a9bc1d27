package files

import (
	"cmp"
	"io/fs"
	"strings"
)

const remotePrefix = ".snug-remote-"

// RemoteDir returns the folder for files from outside the repository. A key has no slash.
func RemoteDir(key string) string {
	return remotePrefix + key
}

// IsRemote reports whether a name is in a RemoteDir.
func IsRemote(name string) bool {
	return strings.HasPrefix(name, remotePrefix)
}

// Mount shows files in a RemoteDir, which no listing includes.
func (r *Repo) Mount(dir string, fsys fs.FS) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mounts[dir] = fsys
}

// source returns the file system that has a resolved name, and its name there. The caller holds the lock.
func (r *Repo) source(name string) (fs.FS, string) {
	dir, rest, _ := strings.Cut(name, "/")
	if mounted, ok := r.mounts[dir]; ok {
		return mounted, cmp.Or(rest, ".")
	}
	return r.fsys, name
}
