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
	"sync"

	"github.com/snugbot/snug/gitops/internal/forge"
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
	forge  forge.Forge // nil with Options.FilesOnly
	signer git.Signer
	prefix string
	url    string

	mu      sync.Mutex
	account string // asked for once, when it is needed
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
	r := &Repository{prefix: o.BranchPrefix}
	if r.signer, err = git.NewSigner(o.Credentials.SigningKey); err != nil {
		return nil, err
	}
	if address.IsFolder() {
		err = r.openLocal(address.Path, o)
	} else {
		err = r.openRemote(ctx, address, o)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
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
	return ask(r, "push "+c.Branch, func() (Branch, error) {
		if err := r.own(c.Branch); err != nil {
			return Branch{}, err
		}
		return r.git.Push(ctx, c, r.signer)
	})
}

// DeleteBranch removes a branch under the prefix with whatever it held when it was read, so ask [Branch].Ours first. If
// the branch has changed since, it returns [ErrRaced]. A branch that is gone is no error.
func (r *Repository) DeleteBranch(ctx context.Context, name string) error {
	return r.do("delete "+name, func() error {
		if err := r.own(name); err != nil {
			return err
		}
		return r.git.Delete(ctx, name)
	})
}

func (r *Repository) own(branch string) error {
	if !strings.HasPrefix(branch, r.prefix) || branch == r.Base().Name {
		return fmt.Errorf("snug writes only to its own branches, under %s", r.prefix)
	}
	return nil
}

// do runs an action that needs the forge, and names it in an error.
func (r *Repository) do(action string, run func() error) error {
	if r.forge == nil {
		return errFilesOnly
	}
	if err := run(); err != nil {
		return fmt.Errorf("%s: %w", action, forge.Plain(err))
	}
	return nil
}

// ask is do for an action with a result.
func ask[T any](r *Repository, action string, run func() (T, error)) (T, error) {
	var result T
	err := r.do(action, func() error {
		found, err := run()
		if err == nil {
			result = found
		}
		return err
	})
	return result, err
}

// me returns the account that snug is signed in as.
func (r *Repository) me(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.account == "" {
		account, err := r.forge.Account(ctx)
		if err == nil && account == "" {
			err = errors.New("the forge names none")
		}
		if err != nil {
			return "", fmt.Errorf("find the token's account: %w", forge.Plain(err))
		}
		r.account = account
	}
	return r.account, nil
}
