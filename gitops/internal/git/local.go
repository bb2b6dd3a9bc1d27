package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Open reads the wanted branches in place. A push then adds objects and moves one branch, and changes nothing else.
func (f Folder) Open(wanted Wanted) (*Repository, error) {
	settings, err := f.settings()
	if err != nil {
		return nil, err
	}
	switch extensions := settings.Section("extensions"); {
	case extensions.Option("objectFormat") == "sha256":
		return nil, fmt.Errorf("%s: %w", f.Top, errSHA256)
	case extensions.Option("refStorage") == "reftable":
		return nil, fmt.Errorf("%s keeps its branches in a reftable, which snug can't read: run git refs migrate --ref-format=files", f.Top)
	}
	storage := f.storage()
	refs, err := references(storage)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.Common, err)
	}
	if wanted.Base, err = chooseBase(refs, wanted.Base, f.Top); err != nil {
		return nil, err
	}
	r, err := read(storage, f, wanted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Top, err)
	}
	return r, nil
}

// Tip returns the hash that a branch is at now, or nothing.
func (f Folder) Tip(branch string) string {
	ref, err := f.storage().Reference(plumbing.NewBranchReferenceName(branch))
	if err != nil {
		return ""
	}
	return ref.Hash().String()
}

// Landed reports whether a commit has been merged into a branch, and when. A squash, a rebase or a cherry-pick counts
// if it kept the seal in its message.
func (f Folder) Landed(commit, branch string) (time.Time, bool) {
	storage := f.storage()
	defer storage.Close()
	head, noHead := object.GetCommit(storage, plumbing.NewHash(commit))
	tip, noTip := object.GetCommit(storage, plumbing.NewHash(f.Tip(branch)))
	if noHead != nil || noTip != nil {
		return time.Time{}, false
	}
	history := object.NewCommitPreorderIter(tip, nil, head.ParentHashes)
	for c, err := history.Next(); err == nil; c, err = history.Next() {
		if c.Hash == head.Hash || slices.Contains(c.ParentHashes, head.Hash) || isSealed(head) && strings.Contains(c.Message, strings.TrimSpace(lastLine(head.Message))) {
			return c.Committer.When, true
		}
	}
	return time.Time{}, false
}

func (f Folder) storage() *filesystem.Storage {
	files := unlocked{dotgit.NewRepositoryFilesystem(osfs.New(f.own), osfs.New(f.Common))}
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRUDefault(), filesystem.Options{AlternatesFS: osfs.New("/")})
}

// unlocked hides Git's lock files, which go-git would read as broken branches.
type unlocked struct{ billy.Filesystem }

func (u unlocked) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := u.Filesystem.ReadDir(dir)
	return slices.DeleteFunc(entries, func(e fs.FileInfo) bool { return strings.HasSuffix(e.Name(), ".lock") }), err
}

// move takes Git's own lock file. go-git's compare-and-set doesn't, and can't see a branch that git gc has packed.
func (f Folder) move(_ context.Context, branch plumbing.ReferenceName, from, to plumbing.Hash) error {
	if f.isCheckedOut(branch) {
		return errors.New("the branch is checked out, and snug changes no work tree: switch to another branch")
	}
	file := filepath.Join(f.Common, filepath.FromSlash(branch.String()))
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w: %s.lock exists", ErrRaced, file)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(lock, to)
	switch err = errors.Join(err, lock.Close()); {
	case err != nil:
	case !slices.Contains([]plumbing.Hash{from, to}, plumbing.NewHash(f.Tip(branchName(branch)))):
		err = ErrRaced
	case to.IsZero():
		err = f.storage().RemoveReference(branch)
	default:
		if err = os.Rename(lock.Name(), file); err == nil {
			return nil
		}
	}
	return errors.Join(err, os.Remove(lock.Name()))
}

func (f Folder) isCheckedOut(branch plumbing.ReferenceName) bool {
	gitDir := os.DirFS(f.Common)
	heads, _ := fs.Glob(gitDir, "worktrees/*/HEAD") // fails only for a bad pattern
	for _, head := range append(heads, "HEAD") {
		if text, err := fs.ReadFile(gitDir, head); err == nil && strings.TrimSpace(string(text)) == "ref: "+branch.String() {
			return true
		}
	}
	return false
}

func (Folder) close() error { return nil }
