package git

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var (
	errFolder    = errors.New("is a directory")
	errNotFolder = errors.New("not a directory")
)

// A node is a file, link or folder of a treeFS, and its fs.DirEntry.
type node struct {
	objects *objects
	entry   object.TreeEntry
}

func (n node) Name() string      { return n.entry.Name }
func (n node) IsDir() bool       { return n.Mode().IsDir() }
func (n node) Type() fs.FileMode { return n.Mode().Type() }

func (n node) Mode() fs.FileMode {
	switch n.entry.Mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir | 0o755
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Executable:
		return 0o755
	default:
		return 0o644
	}
}

func (n node) Info() (fs.FileInfo, error) {
	if n.IsDir() {
		return info{node: n}, nil
	}
	size, err := n.objects.size(n.entry.Hash)
	return info{node: n, size: size}, err
}

func (n node) read() ([]byte, error) {
	if n.IsDir() {
		return nil, errFolder
	}
	return n.objects.blob(n.entry.Hash)
}

func (n node) entries() ([]object.TreeEntry, error) {
	switch n.entry.Mode {
	case filemode.Dir:
		return n.objects.tree(n.entry.Hash)
	case filemode.Submodule:
		return nil, nil
	default:
		return nil, errNotFolder
	}
}

func (n node) list() ([]fs.DirEntry, error) {
	entries, err := n.entries()
	list := make([]fs.DirEntry, len(entries))
	for i, entry := range entries {
		list[i] = node{objects: n.objects, entry: entry}
	}
	return list, err
}

type info struct {
	node
	size int64
}

func (i info) Size() int64      { return i.size }
func (info) ModTime() time.Time { return time.Time{} }
func (info) Sys() any           { return nil }

type openFile struct {
	*bytes.Reader
	node node
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.node.Info() }
func (openFile) Close() error                 { return nil }

type openFolder struct {
	node node
	rest []fs.DirEntry
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.node.Info() }
func (*openFolder) Close() error                 { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.node.Name(), Err: errFolder}
}

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.rest) {
		n = len(f.rest)
	}
	entries := f.rest[:n:n]
	f.rest = f.rest[n:]
	return entries, nil
}
