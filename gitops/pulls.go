package gitops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snugbot/snug/gitops/internal/forge"
)

// ErrAlreadyOpen means that the branch has an open pull request into the base.
var ErrAlreadyOpen = forge.ErrAlreadyOpen

// A Pull is a pull request: its Number, URL, Branch, Base, head Commit, Title, Body, State, Draft, Author and [Routing],
// and the times when it was Created, Updated, Closed (a merge closes it too) and Merged. The URL of a Local one is a path.
//
// Ours is true if the account that snug is signed in as opened it. Trust nothing in any other.
//
// Forges trim a body and change its line ends, so every body that this package returns is trimmed and has only \n.
type Pull = forge.Pull

// A PullState says whether a pull request is open, and how it ended.
type PullState = forge.State

// The states of a pull request.
const (
	PullOpen   = forge.Open
	PullClosed = forge.Closed // without a merge
	PullMerged = forge.Merged
)

// Pulls returns the open pull requests from this repository's branches under the prefix, into any base, by rising
// number. Those from forks are left out.
func (r *Repository) Pulls(ctx context.Context) ([]Pull, error) {
	return r.list(ctx, "list pull requests", func() ([]Pull, error) { return r.forge.OpenPulls(ctx) })
}

// ClosedPulls is Pulls for the closed and merged ones that were last updated at since or later. It reads no further back.
// Call it after Pulls, so that one that closes in between shows twice and is not missed.
func (r *Repository) ClosedPulls(ctx context.Context, since time.Time) ([]Pull, error) {
	return r.list(ctx, "list closed pull requests", func() ([]Pull, error) { return r.forge.ClosedPulls(ctx, since.Truncate(time.Second)) })
}

func (r *Repository) list(ctx context.Context, action string, read func() ([]Pull, error)) ([]Pull, error) {
	return ask(r, action, func() ([]Pull, error) {
		pulls, err := read()
		pulls = slices.DeleteFunc(pulls, func(p Pull) bool { return !strings.HasPrefix(p.Branch, r.prefix) })
		if err != nil || len(pulls) == 0 {
			return nil, err
		}
		me, err := r.me(ctx)
		for i, p := range pulls {
			pulls[i] = seenBy(me, p)
		}
		slices.SortFunc(pulls, func(a, b Pull) int { return cmp.Compare(a.Number, b.Number) })
		// A list that changes while it is read can show a pull request on two pages.
		return slices.CompactFunc(pulls, func(a, b Pull) bool { return a.Number == b.Number }), err
	})
}

// OpenPull proposes to merge a pushed branch into the base. It returns [ErrAlreadyOpen] if that is proposed already.
func (r *Repository) OpenPull(ctx context.Context, branch, title, body string) (Pull, error) {
	return r.create(ctx, Pull{Branch: branch, Title: title, Body: body})
}

// OpenDraft is OpenPull for a draft. Where the repository has no drafts, it warns and opens an ordinary one.
func (r *Repository) OpenDraft(ctx context.Context, branch, title, body string) (Pull, error) {
	return r.create(ctx, Pull{Branch: branch, Title: title, Body: body, Draft: true})
}

func (r *Repository) create(ctx context.Context, p Pull) (Pull, error) {
	p.Base = r.Base().Name
	return r.write(ctx, "open a pull request for "+p.Branch, func() (Pull, error) { return r.forge.Create(ctx, p) })
}

// UpdatePull replaces the title and body of a pull request. A draft stays one.
func (r *Repository) UpdatePull(ctx context.Context, number int, title, body string) (Pull, error) {
	return r.write(ctx, fmt.Sprintf("update pull request %d", number), func() (Pull, error) {
		return r.forge.Update(ctx, number, title, body)
	})
}

// ClosePull closes a pull request and leaves its branch.
func (r *Repository) ClosePull(ctx context.Context, number int) (Pull, error) {
	return r.write(ctx, fmt.Sprintf("close pull request %d", number), func() (Pull, error) { return r.forge.Close(ctx, number) })
}

// BodyLimit returns a length in bytes up to which the forge takes any body.
func (r *Repository) BodyLimit() int {
	if r.forge == nil {
		return 0
	}
	return r.forge.BodyLimit()
}

// write finds the account first: a token that can't tell its own pull requests must not open one.
func (r *Repository) write(ctx context.Context, action string, change func() (Pull, error)) (Pull, error) {
	return ask(r, action, func() (Pull, error) {
		me, err := r.me(ctx)
		if err != nil {
			return Pull{}, err
		}
		var pull Pull
		err = forge.Await(ctx, func() (err error) {
			pull, err = change()
			return err
		})
		return seenBy(me, pull), err
	})
}

func seenBy(account string, p Pull) Pull {
	p.Ours, p.Body = strings.EqualFold(p.Author, account), tidy(p.Body)
	return p
}

func tidy(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")) }
