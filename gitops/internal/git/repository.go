// Package git reads the tips of branches and pushes single commits, with go-git and without a work tree.
package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// ErrRaced means that a branch is no longer where it was read.
var ErrRaced = errors.New("someone else changed the branch meanwhile")

// A Branch is the tip of a branch.
type Branch struct {
	Name     string
	Commit   string // the tip's hash
	Parent   string // the hash of its first parent, if any
	FS       fs.FS
	Trailers map[string]string
	Ours     bool // the tip is a commit of Push, untouched
}

// Wanted says which branches to read.
type Wanted struct {
	Base   string // empty for the default one
	Prefix string // empty for none but the base
}

// A Repository holds the wanted branches.
type Repository struct {
	objects *objects
	home    home
	base    Branch

	mu       sync.Mutex
	branches map[string]Branch
}

// A home is where the branches live: on a remote, or in a folder.
type home interface {
	// move points a branch at a commit if it is still at from, which is zero for a new branch. A zero to deletes it.
	move(ctx context.Context, branch plumbing.ReferenceName, from, to plumbing.Hash) error
	close() error
}

// CheckBranch refuses a name that Git would.
func CheckBranch(name string) error {
	if plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fmt.Errorf("%q can't be the name of a Git branch", name)
	}
	return nil
}

// chooseBase returns the wanted base, or else the default one, if it is among the references of a repository.
func chooseBase(refs []*plumbing.Reference, wanted, where string) (string, error) {
	branches := map[string]bool{}
	base := wanted
	for _, ref := range refs {
		if ref.Name().IsBranch() {
			branches[branchName(ref.Name())] = true
		} else if ref.Name() == plumbing.HEAD && wanted == "" {
			base = branchName(ref.Target())
		}
	}
	switch {
	case len(branches) == 0:
		return "", fmt.Errorf("%s is empty: commit your manifests to it first", where)
	case branches[base]:
		return base, nil
	case wanted == "":
		return "", fmt.Errorf("HEAD of %s is on no branch: name one with --base", where)
	}
	return "", fmt.Errorf("%s has no branch %q: name another with --base", where, wanted)
}

func branchName(ref plumbing.ReferenceName) string {
	return strings.TrimPrefix(ref.String(), "refs/heads/")
}

func references(storage storer.ReferenceStorer) ([]*plumbing.Reference, error) {
	iter, err := storage.IterReferences()
	if err != nil {
		return nil, err
	}
	var refs []*plumbing.Reference
	err = iter.ForEach(func(ref *plumbing.Reference) error {
		refs = append(refs, ref)
		return nil
	})
	return refs, err
}

// read takes the wanted branches from storage. The base has been chosen.
func read(storage *filesystem.Storage, home home, wanted Wanted) (*Repository, error) {
	refs, err := references(storage)
	if err != nil {
		return nil, err
	}
	r := &Repository{objects: newObjects(storage), home: home, branches: map[string]Branch{}}
	for _, ref := range refs {
		name := branchName(ref.Name())
		underPrefix := wanted.Prefix != "" && strings.HasPrefix(name, wanted.Prefix)
		if !ref.Name().IsBranch() || name != wanted.Base && !underPrefix {
			continue
		}
		branch, err := r.tip(name, ref.Hash())
		if err != nil {
			return nil, err
		}
		if name == wanted.Base {
			r.base = branch
		} else {
			r.branches[name] = branch
		}
	}
	return r, nil
}

func (r *Repository) tip(name string, hash plumbing.Hash) (Branch, error) {
	commit, err := r.objects.commit(hash)
	if err != nil {
		return Branch{}, fmt.Errorf("read branch %s: %w", name, err)
	}
	branch := Branch{
		Name:     name,
		Commit:   hash.String(),
		FS:       treeFS{objects: r.objects, root: commit.TreeHash},
		Trailers: trailers(commit.Message),
		Ours:     isSealed(commit),
	}
	if len(commit.ParentHashes) > 0 {
		branch.Parent = commit.ParentHashes[0].String()
	}
	return branch, nil
}

// Base returns the base branch.
func (r *Repository) Base() Branch { return r.base }

// Branch returns a branch under the prefix, as it was read or last pushed.
func (r *Repository) Branch(name string) (Branch, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	branch, ok := r.branches[name]
	return branch, ok
}

// Push makes a branch hold one commit on the base, unless it has changed since it was read.
func (r *Repository) Push(ctx context.Context, c Commit, signer Signer) (Branch, error) {
	if err := CheckBranch(c.Branch); err != nil {
		return Branch{}, err
	}
	hash, err := r.write(c, signer)
	if err != nil {
		return Branch{}, err
	}
	branch, err := r.tip(c.Branch, hash)
	if err != nil {
		return Branch{}, err
	}
	old, _ := r.Branch(c.Branch)
	if err := r.home.move(ctx, plumbing.NewBranchReferenceName(c.Branch), plumbing.NewHash(old.Commit), hash); err != nil {
		return Branch{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.branches[c.Branch] = branch
	return branch, nil
}

// Delete removes a branch, unless it has changed since it was read. One that wasn't there then is left alone.
func (r *Repository) Delete(ctx context.Context, name string) error {
	old, ok := r.Branch(name)
	if !ok {
		return nil
	}
	if err := r.home.move(ctx, plumbing.NewBranchReferenceName(name), plumbing.NewHash(old.Commit), plumbing.ZeroHash); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.branches, name)
	return nil
}

// Close releases the files, and removes those that Fetch made.
func (r *Repository) Close() error { return errors.Join(r.objects.close(), r.home.close()) }
