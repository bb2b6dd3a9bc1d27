package gitops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snugbot/snug/gitops/internal/forge"
)

// Routing is a pull request's Labels, Reviewers and Assignees. A reviewer can be a team, as OWNER/TEAM, except on GitLab.
type Routing = forge.Routing

// Route adds to a pull request what it lacks of the routing, and removes nothing. It writes nothing if nothing is
// missing, and doesn't ask again someone who has reviewed. A name that fails doesn't keep the others from being added.
//
// It can't tell what was never added from what a person removed, or a team whose member took the review over. So call it
// until it has succeeded once, and no more.
func (r *Repository) Route(ctx context.Context, p Pull, want Routing) error {
	return r.do(fmt.Sprintf("pull request %d", p.Number), func() error {
		var faults []error
		add := func(what string, names, present []string, one func(context.Context, int, string) error) {
			for _, name := range missing(names, present) {
				if err := forge.Await(ctx, func() error { return one(ctx, p.Number, name) }); err != nil {
					faults = append(faults, fmt.Errorf("add the %s %q: %w", what, name, forge.Plain(err)))
				}
			}
		}
		add("label", want.Labels, p.Labels, r.forge.Label)
		add("assignee", accounts(want.Assignees), p.Assignees, r.forge.Assign)
		// No forge lets an author review, and GitHub takes those who have reviewed off the list.
		if reviewers := missing(accounts(want.Reviewers), append([]string{p.Author}, p.Reviewers...)); len(reviewers) > 0 {
			reviews, err := r.forge.Reviews(ctx, p.Number)
			if err != nil {
				return errors.Join(append(faults, forge.Plain(err))...)
			}
			add("reviewer", reviewers, slices.Collect(maps.Keys(reviews)), r.forge.AskReview)
		}
		return errors.Join(faults...)
	})
}

func missing(names, present []string) []string {
	var absent []string
	for _, name := range names {
		if !forge.Has(present, name) && !forge.Has(absent, name) {
			absent = append(absent, name)
		}
	}
	return absent
}

// accounts takes off the @ that people write before a name.
func accounts(names []string) []string {
	bare := make([]string, len(names))
	for i, name := range names {
		bare[i] = strings.TrimPrefix(name, "@")
	}
	return bare
}

// Approved reports whether a pull request has an approval that nobody has dismissed and its giver has not taken back.
func (r *Repository) Approved(ctx context.Context, number int) (bool, error) {
	return ask(r, fmt.Sprintf("read the reviews of pull request %d", number), func() (bool, error) {
		reviews, err := r.forge.Reviews(ctx, number)
		return slices.Contains(slices.Collect(maps.Values(reviews)), true), err
	})
}

// Comments returns the bodies of snug's own comments on a pull request, the oldest first.
func (r *Repository) Comments(ctx context.Context, number int) ([]string, error) {
	return ask(r, fmt.Sprintf("read the comments of pull request %d", number), func() ([]string, error) {
		me, err := r.me(ctx)
		if err != nil {
			return nil, err
		}
		comments, err := r.forge.Comments(ctx, number)
		var ours []string
		for _, c := range comments {
			if strings.EqualFold(c.Author, me) {
				ours = append(ours, tidy(c.Body))
			}
		}
		return ours, err
	})
}

// Comment adds a comment to a pull request in any state.
func (r *Repository) Comment(ctx context.Context, number int, body string) error {
	return r.do(fmt.Sprintf("comment on pull request %d", number), func() error { return r.forge.Comment(ctx, number, body) })
}

// SetAutoMerge says whether the forge merges a pull request once its required checks and reviews pass, which is at once
// if nothing is required. It writes only if the setting differs, and turns it on only while the head is p.Commit.
// It waits up to a minute for the forge to see that commit and check it.
//
// The setting can outlast a push, so turn it off before pushing what must not be merged unseen. The Local forge can't
// turn it on, and returns [errors.ErrUnsupported].
func (r *Repository) SetAutoMerge(ctx context.Context, p Pull, on bool) error {
	return r.do(fmt.Sprintf("set auto-merge for pull request %d", p.Number), func() error {
		return forge.Await(ctx, func() error { return r.forge.SetAutoMerge(ctx, p, on) })
	})
}
