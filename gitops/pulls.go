package gitops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snugbot/snug/gitops/internal/forge"
)

// ErrAlreadyOpen means that the branch has an open pull request into the base.
var ErrAlreadyOpen = forge.ErrAlreadyOpen

// A Pull is a pull request: its Number, URL, Branch, Base, Title, Body and State. The URL of a Local one is a path.
type Pull = forge.Pull

// A PullState says whether a pull request is open.
type PullState = forge.State

// The states of a pull request.
const (
	PullOpen   = forge.Open
	PullClosed = forge.Closed
)

// pullRequests is what each forge provides.
type pullRequests interface {
	// List returns the open pull requests from branches of the repository itself.
	List(ctx context.Context) ([]Pull, error)
	Create(ctx context.Context, p Pull) (Pull, error)
	Update(ctx context.Context, number int, title, body string) (Pull, error)
	Close(ctx context.Context, number int) (Pull, error)
	BodyLimit() int
}

// Pulls returns the open pull requests from this repository's branches under the prefix, into any base, by rising
// number. Those from forks are left out.
func (r *Repository) Pulls(ctx context.Context) ([]Pull, error) {
	if r.pulls == nil {
		return nil, errFilesOnly
	}
	pulls, err := r.pulls.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("list pull requests: %w", err)
	}
	pulls = slices.DeleteFunc(pulls, func(p Pull) bool { return !strings.HasPrefix(p.Branch, r.prefix) })
	slices.SortFunc(pulls, func(a, b Pull) int { return cmp.Compare(a.Number, b.Number) })
	// A list that changes while it is read can show a pull request on two pages.
	return slices.CompactFunc(pulls, func(a, b Pull) bool { return a.Number == b.Number }), nil
}

// OpenPull proposes to merge a pushed branch into the base. It returns [ErrAlreadyOpen] if that is proposed already.
func (r *Repository) OpenPull(ctx context.Context, branch, title, body string) (Pull, error) {
	return r.write("open a pull request for "+branch, func() (Pull, error) {
		return r.pulls.Create(ctx, Pull{Branch: branch, Base: r.Base().Name, Title: title, Body: body})
	})
}

// UpdatePull replaces the title and body of a pull request.
func (r *Repository) UpdatePull(ctx context.Context, number int, title, body string) (Pull, error) {
	return r.write(fmt.Sprintf("update pull request %d", number), func() (Pull, error) {
		return r.pulls.Update(ctx, number, title, body)
	})
}

// ClosePull closes a pull request and leaves its branch.
func (r *Repository) ClosePull(ctx context.Context, number int) (Pull, error) {
	return r.write(fmt.Sprintf("close pull request %d", number), func() (Pull, error) {
		return r.pulls.Close(ctx, number)
	})
}

// BodyLimit returns a length in bytes up to which the forge takes any body.
func (r *Repository) BodyLimit() int {
	if r.pulls == nil {
		return 0
	}
	return r.pulls.BodyLimit()
}

func (r *Repository) write(action string, do func() (Pull, error)) (Pull, error) {
	if r.pulls == nil {
		return Pull{}, errFilesOnly
	}
	pull, err := do()
	if err != nil {
		return Pull{}, fmt.Errorf("%s: %w", action, err)
	}
	return pull, nil
}
