// Package edit checks edits against the files that they were made from, and writes them to a folder.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A File is an edit of one file.
type File struct {
	Path   string // from the top of the repository, with slashes
	Before []byte // nil for a new file
	After  []byte
}

// Check makes sure that each file holds its Before, and returns the edits with symbolic links resolved in their paths.
func Check(fsys fs.FS, files []File) ([]File, error) {
	checked := make([]File, len(files))
	names := map[string]string{}
	for i, file := range files {
		resolved, err := check(fsys, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		if other, ok := names[resolved]; ok {
			return nil, fmt.Errorf("%s: edited twice, also as %s", file.Path, other)
		}
		names[resolved] = file.Path
		checked[i] = File{Path: resolved, Before: file.Before, After: file.After}
	}
	return checked, nil
}

func check(fsys fs.FS, file File) (string, error) {
	if !fs.ValidPath(file.Path) {
		return "", errors.New("not a path inside the repository")
	}
	name, err := Resolve(file.Path, func(name string) (string, error) { return linkTarget(fsys, name) })
	if err != nil {
		return "", err
	}
	if slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
		return "", errors.New("belongs to Git itself")
	}
	now, err := fs.ReadFile(fsys, name)
	exists := err == nil
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case exists != (file.Before != nil) || !bytes.Equal(now, file.Before):
		return "", errors.New("has changed since snug read it, so nothing was written: run snug again")
	}
	return name, nil
}

func linkTarget(fsys fs.FS, name string) (string, error) {
	info, err := fs.Lstat(fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil || info.Mode().Type() != fs.ModeSymlink:
		return "", err
	}
	return fs.ReadLink(fsys, name)
}

// maxLinks is as many as Linux follows.
const maxLinks = 40

var errEscapes = errors.New("a symbolic link leads out of the repository")

// Resolve follows the symbolic links in a path, and refuses to leave the top. It calls target only with paths whose
// folders are no links; target returns nothing for a name that is no link or doesn't exist.
func Resolve(name string, target func(name string) (string, error)) (string, error) {
	done, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		if next == ".." {
			return "", errEscapes
		}
		link, err := target(next)
		switch {
		case err != nil:
			return "", err
		case link == "":
			done = next
		case path.IsAbs(link):
			return "", errEscapes
		case links == maxLinks:
			return "", errors.New("too many levels of symbolic links")
		default:
			links++
			rest = append(strings.Split(link, "/"), rest...)
		}
	}
	return done, nil
}
