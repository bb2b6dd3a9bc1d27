// Package files reads a repository once, never leaves it, and lays edits over it in memory.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
)

// ErrOutside means that a path or a link leads out of the repository.
var ErrOutside = errors.New("leads out of the repository")

const (
	maxLinks    = 40
	maxFileSize = 64 << 20
)

// A Repo is a repository's files. It remembers what it has read, so every stage of a run sees the same bytes.
// Names are slash-separated and relative to its top.
type Repo struct {
	fsys fs.FS

	mu       sync.Mutex
	entries  map[string]entry
	contents map[string][]byte
}

// An entry is where a name leads once links are followed.
type entry struct {
	real string
	info fs.FileInfo
	err  error
}

// New returns the Repo of a file system.
func New(fsys fs.FS) *Repo {
	return &Repo{fsys: fsys, entries: map[string]entry{}, contents: map[string][]byte{}}
}

// Resolve follows links, and returns the one name under which a file is edited and its readers are counted.
func (r *Repo) Resolve(name string) (resolved string, isDir bool, err error) {
	found := r.lookUp(name)
	if found.err != nil {
		return "", false, found.err
	}
	return found.real, found.info.IsDir(), nil
}

// Exists reports whether there is a file or folder of that name.
func (r *Repo) Exists(name string) bool {
	return r.lookUp(name).err == nil
}

// Read returns a file's bytes, which the caller must not change.
func (r *Repo) Read(name string) ([]byte, error) {
	found := r.lookUp(name)
	switch {
	case found.err != nil:
		return nil, found.err
	case !found.info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", name)
	case found.info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if data, ok := r.contents[found.real]; ok {
		return data, nil
	}
	data, err := fs.ReadFile(r.fsys, found.real)
	if err != nil {
		return nil, err
	}
	r.contents[found.real] = data
	return data, nil
}

// List returns the names of the files and of the folders in a folder, sorted. A link to a folder is in neither, so a
// walk ends and meets each file once.
func (r *Repo) List(dir string) (names, dirs []string, err error) {
	entries, err := fs.ReadDir(r.fsys, dir)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range entries {
		name := path.Join(dir, item.Name())
		if item.IsDir() {
			dirs = append(dirs, name)
		} else if item.Type().IsRegular() || r.linksToFile(name) {
			names = append(names, name)
		}
	}
	return names, dirs, nil
}

func (r *Repo) linksToFile(name string) bool {
	_, isDir, err := r.Resolve(name)
	return err == nil && !isDir
}

func (r *Repo) lookUp(name string) entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.follow(path.Clean(name), 0)
}

func (r *Repo) follow(name string, links int) entry {
	found, ok := r.entries[name]
	if !ok {
		found = r.step(name, links)
		r.entries[name] = found
	}
	return found
}

func (r *Repo) step(name string, links int) entry {
	if !fs.ValidPath(name) || strings.Contains("/"+name+"/", "/.git/") {
		return entry{err: fmt.Errorf("%s %w", name, ErrOutside)}
	}
	if name != "." {
		parent := r.follow(path.Dir(name), links)
		if parent.err != nil {
			return parent
		}
		name = path.Join(parent.real, path.Base(name))
	}
	info, err := fs.Lstat(r.fsys, name)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return entry{real: name, info: info, err: err}
	}
	target, err := fs.ReadLink(r.fsys, name)
	switch {
	case err != nil:
		return entry{err: err}
	case path.IsAbs(target):
		return entry{err: fmt.Errorf("the link %s %w", name, ErrOutside)}
	case links == maxLinks:
		return entry{err: fmt.Errorf("the link %s leads in a circle", name)}
	}
	return r.follow(path.Join(path.Dir(name), target), links+1)
}

// Nested reports whether a folder is the top of another repository, such as a submodule.
func (r *Repo) Nested(dir string) bool {
	_, err := fs.Lstat(r.fsys, path.Join(dir, ".git"))
	return dir != "." && err == nil
}
