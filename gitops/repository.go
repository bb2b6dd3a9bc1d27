// Package gitops reads and writes the repository that deploys a cluster: a person's checkout, or a remote and the pull
// requests on its forge. It needs no git program.
package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/snugbot/snug/gitops/internal/git"
)

// ErrRaced means that someone else moved, made or deleted a branch after it was read. Nothing was pushed.
var ErrRaced = git.ErrRaced

var errFilesOnly = errors.New("the repository was opened only for its files")

// A Branch is a branch as it was read or last pushed: its Name, the hash of its tip (Commit), that commit's first
// Parent, its files (FS) and its Trailers. Ours is true if the tip is a commit of Push that nobody has added to, amended
// or rebased.
//
// FS has ReadDir, ReadFile, Stat, Lstat and ReadLink, is safe for concurrent use, and follows no link out of the tree.
type Branch = git.Branch

// A Commit is what Push puts on a Branch: a Message, Trailers (a map, of one line each), Files, and the AuthorName,
// AuthorEmail and Time, which serve for the committer too.
type Commit = git.Commit

// A Repository is the base and snug's branches as they were when it was opened, and their forge. Open one for each run.
// It is safe for concurrent use.
type Repository struct {
	git    *git.Repository
	pulls  pullRequests // nil with Options.FilesOnly
	prefix string
	url    string
}

// Open fetches the tips of the base and of the branches under the prefix into a temporary folder. The Local forge reads
// them where they are. No work tree is touched.
func Open(ctx context.Context, o Options) (*Repository, error) {
	o.BranchPrefix = cmp.Or(o.BranchPrefix, "snug/")
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if err := o.check(); err != nil {
		return nil, err
	}
	address, err := o.address()
	if err != nil {
		return nil, err
	}
	if address.IsFolder() {
		return openLocal(address.Path, o)
	}
	return openRemote(ctx, address, o)
}

// Close removes the temporary folder. The files of its branches can't be read afterwards.
func (r *Repository) Close() error { return r.git.Close() }

// URL returns the repository's address, without credentials. For a folder it is that of its origin, or nothing.
func (r *Repository) URL() string { return r.url }

// Base returns the branch that pull requests merge into.
func (r *Repository) Base() Branch { return r.git.Base() }

// Branch returns a branch under the prefix, if it exists.
func (r *Repository) Branch(name string) (Branch, bool) { return r.git.Branch(name) }

// Push makes a branch under the prefix hold exactly one commit on the base, and returns it. It replaces whatever the
// branch held when it was read, so ask [Branch].Ours first. If the branch has changed since, it returns [ErrRaced].
func (r *Repository) Push(ctx context.Context, c Commit) (Branch, error) {
	if r.pulls == nil {
		return Branch{}, errFilesOnly
	}
	if !strings.HasPrefix(c.Branch, r.prefix) || c.Branch == r.Base().Name {
		return Branch{}, fmt.Errorf("push %s: snug writes only to its own branches, under %s", c.Branch, r.prefix)
	}
	branch, err := r.git.Push(ctx, c)
	if err != nil {
		return Branch{}, fmt.Errorf("push %s: %w", c.Branch, err)
	}
	return branch, nil
}
