package fetch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// layout is the cache's own folder, and the version of what is in it:
//
//	HASH-OF-SOURCE/ID/                an archive, a file or a commit, under its own hash
//	HASH-OF-SOURCE/HASH-OF-NAME.json  an entry
//
// Each is written under another name and then renamed, so runs need no lock.
const layout = "remotes-v1"

// A cache is the folder of the shelves.
type cache string

// A shelf is the cache's part for one source.
type shelf struct {
	dir  string
	from source
}

// An entry says what a version, tag or branch last meant.
type entry struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

var idPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// spareCache serves all the runs of a process that has no other.
var spareCache = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "snug-cache-") })

// openCache drops what has gone unused, unless it can't be fetched again.
func openCache(dir string, offline bool, now time.Time, log *slog.Logger) (cache, error) {
	var err error
	if dir == "" {
		dir, err = os.UserCacheDir()
		dir = filepath.Join(dir, "snug")
	}
	if err == nil && !offline {
		err = checkWritable(filepath.Join(dir, layout))
	}
	if err != nil {
		log.Warn("using a temporary folder as the cache", "cause", err)
		if dir, err = spareCache(); err != nil {
			return "", fmt.Errorf("make a folder for the cache: %w", err)
		}
	}
	c := cache(filepath.Join(dir, layout))
	if !offline {
		c.prune(now)
	}
	return c, nil
}

func checkWritable(dir string) error {
	trial, err := scratch(dir)
	if err != nil {
		return err
	}
	return os.Remove(trial)
}

// scratch makes a new folder in dir.
func scratch(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "scratch-")
}

// prune leaves what it can't remove to a later run.
func (c cache) prune(now time.Time) {
	names, _ := fs.Glob(os.DirFS(string(c)), "*/*")
	shelves, _ := fs.Glob(os.DirFS(string(c)), "*")
	for _, name := range append(names, shelves...) {
		full := filepath.Join(string(c), name)
		if info, err := os.Lstat(full); err != nil || now.Sub(info.ModTime()) <= maxAge {
			continue
		}
		if strings.Contains(name, "/") {
			discard(full)
		} else {
			_ = os.Remove(full) // only if empty
		}
	}
}

// discard takes a folder out of sight at one stroke, and then removes it.
func discard(name string) {
	if bin, err := scratch(filepath.Dir(name)); err == nil {
		_ = os.Rename(name, filepath.Join(bin, "old"))
		_ = os.RemoveAll(bin)
	}
}

// touch marks a use. It may fail, since an offline run can have a read-only cache.
func touch(name string) { _ = os.Chtimes(name, time.Time{}, time.Now()) }

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (c cache) shelf(from source) shelf {
	return shelf{dir: filepath.Join(string(c), hash([]byte(from.identity()))), from: from}
}

func (s shelf) open(id string) (fs.FS, error) {
	if !idPattern.MatchString(id) {
		return nil, fs.ErrNotExist
	}
	touch(filepath.Join(s.dir, id))
	return s.from.open(filepath.Join(s.dir, id), id)
}

func (s shelf) has(id string) bool {
	_, err := s.open(id)
	return err == nil
}

// put keeps the folder that fill writes, under the ID that it returns, provided that the source can open it.
func (s shelf) put(fill func(dir string) (id string, err error)) (string, error) {
	dir, err := scratch(s.dir)
	if err != nil {
		return "", fmt.Errorf("write to the cache: %w", err)
	}
	defer os.RemoveAll(dir)
	id, err := fill(dir)
	if err != nil {
		return "", err
	}
	if _, err := s.from.open(dir, id); err != nil {
		return "", err
	}
	final := filepath.Join(s.dir, id)
	if os.Rename(dir, final) == nil || s.has(id) { // another run may have been first
		return id, nil
	}
	discard(final) // it is damaged
	if err := os.Rename(dir, final); err != nil && !s.has(id) {
		return "", fmt.Errorf("write to the cache: %w", err)
	}
	return id, nil
}

func (s shelf) entryFile(name string) string { return filepath.Join(s.dir, hash([]byte(name))+".json") }

// remember records what a version led to, and opens it.
func (s shelf) remember(got entry, version string) (fs.FS, error) {
	err := s.write(got)
	if isFixed(version) && version != got.Name && !strings.HasPrefix(got.Name, branchPrefix) {
		err = errors.Join(err, s.write(entry{Name: version, ID: got.ID}))
	}
	if err != nil {
		return nil, fmt.Errorf("write to the cache: %w", err)
	}
	return s.open(got.ID)
}

func (s shelf) write(e entry) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	dir, err := scratch(s.dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "new"), s.entryFile(e.Name))
}

func readEntry(file string) (e entry, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}

// recall opens what a name last meant.
func (s shelf) recall(name string) (fs.FS, error) {
	e, err := readEntry(s.entryFile(name))
	if err != nil {
		return nil, err
	}
	touch(s.entryFile(name))
	return s.open(e.ID)
}

// match opens the best that the shelf has for a version.
func (s shelf) match(version string) (name string, files fs.FS, ok bool) {
	listed, _ := fs.Glob(os.DirFS(s.dir), "*.json")
	var names []string
	for _, file := range listed {
		if e, err := readEntry(filepath.Join(s.dir, file)); err == nil {
			names = append(names, e.Name)
		}
	}
	for {
		if name, ok = s.from.pick(names, version); !ok {
			return "", nil, false
		}
		if files, err := s.recall(name); err == nil {
			return name, files, true
		}
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
	}
}
